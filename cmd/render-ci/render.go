package main

import (
	"github.com/spf13/cobra"

	"render-ci/internal/report"
	"render-ci/internal/run"
)

func newRenderCommand(s *session) *cobra.Command {
	command := &cobra.Command{
		Use:   "render [ENV...]",
		Short: "Write rendered/<env>.yaml for each environment",
		Long: `Render each environment, write its file, remove the files of environments that
are gone, bring the lock up to date, and report findings.

An environment that fails to render, or that holds a plaintext secret with no
waiver, keeps its old file.`,
		Example: `  render-ci render
  render-ci render prod staging
  render-ci -C deploy render --format json`,
	}
	return s.runsEnvironments(command, run.Request{WriteFiles: true, WriteLock: true}, textFormat, jsonFormat, "markdown")
}

func newCheckCommand(s *session) *cobra.Command {
	command := &cobra.Command{
		Use:   "check [ENV...]",
		Short: "Fail if rendered files are out of date or break a rule",
		Long: `Render each environment in memory and compare it with its file. Nothing in the
repository is written.

Exits 1 on a stale, missing or orphaned file, a stale lock, or an error finding,
and 2 if something could not be rendered.`,
		Example: `  render-ci check
  render-ci check prod
  render-ci check --format sarif > render-ci.sarif
  render-ci check --shard 2/4 --format json > shard-2.json`,
	}
	return s.runsEnvironments(command, run.Request{}, textFormat, jsonFormat, "markdown", "github", "sarif", "codequality")
}

// runsEnvironments completes render and check, which differ only in their request.
func (s *session) runsEnvironments(command *cobra.Command, request run.Request, formats ...string) *cobra.Command {
	format := addFormatFlag(command, formats...)
	addShardFlag(command, &request.Shard)
	timings := command.Flags().Bool("timings", false, "show on stderr how long each app took")
	command.ValidArgsFunction = s.completeEnvironments
	command.RunE = func(command *cobra.Command, environments []string) error {
		request.Environments = environments
		project, err := s.open()
		var result *report.Report
		if err == nil {
			result, err = project.Run(command.Context(), request)
		}
		switch {
		case command.Context().Err() != nil:
			return command.Context().Err()
		case err != nil:
			result = failedReport(err)
		case *timings:
			s.writeTimings(project.Timings())
		}
		mend := ""
		if !request.WriteFiles {
			mend = s.commandLine(append([]string{"render"}, environments...)...)
		}
		if err := s.writeReport(result, format.name, mend); err != nil {
			return err
		}
		return exitWith(result.Verdict())
	}
	return command
}
