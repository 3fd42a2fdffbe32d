package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"render-ci/internal/model"
	"render-ci/internal/report"
	"render-ci/internal/review"
	"render-ci/internal/run"
)

const (
	textFormat   = "text"
	jsonFormat   = "json"
	githubFormat = "github"
)

// reportFormat is a way to write a report, and the commands that offer it.
type reportFormat struct {
	name     string
	write    func(io.Writer, *model.Result) error
	commands []string
}

// reportFormats are all but text, which needs a terminal.
var reportFormats = []reportFormat{
	{jsonFormat, report.WriteJSON[*model.Result], []string{"render", "check", "diff", "comment", "publish", "compare"}},
	{"markdown", report.Markdown, []string{"render", "check", "diff", "comment", "publish", "compare"}},
	{githubFormat, report.GitHub, []string{"check", "comment", "publish"}},
	{"sarif", report.SARIF, []string{"check", "comment"}},
	{"codequality", report.CodeQuality, []string{"check", "comment"}},
	{"html", report.HTML, []string{"diff", "publish", "compare"}},
}

func addReportFormatFlag(command *cobra.Command) *formatFlag {
	names := []string{textFormat}
	for _, format := range reportFormats {
		if slices.Contains(format.commands, command.Name()) {
			names = append(names, format.name)
		}
	}
	return addFormatFlag(command, names...)
}

// formatFlag is --format, limited to the formats of one command. The first is the default.
type formatFlag struct {
	name    string
	allowed []string
}

func addFormatFlag(command *cobra.Command, allowed ...string) *formatFlag {
	flag := &formatFlag{allowed[0], allowed}
	command.Flags().Var(flag, "format", "output format: "+strings.Join(allowed, ", "))
	complete := cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp)
	_ = command.RegisterFlagCompletionFunc("format", complete) // the flag exists
	return flag
}

func (f *formatFlag) String() string { return f.name }
func (f *formatFlag) Type() string   { return "FORMAT" }

func (f *formatFlag) Set(name string) error {
	if !slices.Contains(f.allowed, name) {
		return fmt.Errorf("use one of %s", strings.Join(f.allowed, ", "))
	}
	f.name = name
	return nil
}

// shardFlag is --shard I/N.
type shardFlag struct{ shard **model.Shard }

func addShardFlag(command *cobra.Command, shard **model.Shard) {
	command.Flags().Var(shardFlag{shard}, "shard", "take only part I of N of the environments, for a CI matrix")
}

func (shardFlag) String() string { return "" }
func (shardFlag) Type() string   { return "I/N" }

func (f shardFlag) Set(text string) error {
	before, after, _ := strings.Cut(text, "/")
	index, _ := strconv.Atoi(before)
	count, _ := strconv.Atoi(after)
	if index < 1 || index > count {
		return errors.New("write it as I/N with I from 1 to N, such as 2/4")
	}
	*f.shard = &model.Shard{Index: index, Count: count}
	return nil
}

// writeReport puts a report on stdout, and its errors on stderr too.
// mend is the command that brings stale files up to date, if that is worth saying.
func (s *session) writeReport(result *model.Result, format, mend string) error {
	s.locate(result)
	out := s.terminal(s.stdout)
	report.Problems(s.terminal(s.stderr), "error", result.Errors)
	if i := slices.IndexFunc(reportFormats, func(known reportFormat) bool { return known.name == format }); i >= 0 {
		return reportFormats[i].write(s.stdout, result)
	}
	return report.Text(out, result, mend)
}

// numberInHead prepares a result for annotations, which GitHub shows on the pull request's own commit.
func (s *session) numberInHead(ctx context.Context, result *model.Result) {
	if s.locate(result); s.configPath != "" && os.Getenv("GITHUB_SHA") != "" {
		review.NumberInHead(ctx, result, filepath.Dir(s.configPath), s.options.Offline)
	}
}

// failedReport stands in for a run that could not start, so that a script still gets a report in its format.
func failedReport(err error) *model.Result {
	result := model.NewResult("")
	result.Errors = append(result.Errors, model.NewProblem("", "", err))
	return result
}

func (s *session) writeTimings(timings []run.Timing) {
	t := s.terminal(s.stderr)
	t.Line(report.Bold.Span("%9s %9s %9s %9s  %s", "total", "helm", "kustomize", "policy", "app"))
	for _, timing := range timings {
		milliseconds := func(d time.Duration) string { return fmt.Sprintf("%6.0f ms", d.Seconds()*1000) }
		name := timing.Environment + ": " + timing.App
		if timing.Cached {
			name += " (cached)"
		} else if timing.NotStored != "" {
			name += " (not stored: " + timing.NotStored + ")"
		}
		t.Line(report.Plain.Span("%s %s %s %s  %s", milliseconds(timing.Total), milliseconds(timing.Helm),
			milliseconds(timing.Kustomize), milliseconds(timing.Policy), name))
	}
}
