package main

import (
	"github.com/spf13/cobra"

	"render-ci/internal/report"
)

func newVendorCommand(s *session) *cobra.Command {
	return &cobra.Command{
		Use:   "vendor",
		Short: "Store the locked inputs in the repository, for use without a network",
		Long: `Bring the lock up to date, copy each chart, git tree and file that it pins into
render-ci.vendor/ (or remote.vendor), and remove the copies that are no longer
needed. Every command looks there first, and checks what it finds against the lock.

Pinned tools are not vendored, because a pull request could then supply the
program that CI runs.`,
		Example: `  render-ci vendor
  render-ci check --offline`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			project, lock, err := s.writeLock(command.Context())
			if err != nil {
				return err
			}
			t := s.terminal(s.stdout)
			showLock(t, lock)
			vendored, err := project.Sources.Vendor(command.Context())
			if err != nil {
				return err
			}
			if vendored.Inputs > 0 || len(vendored.Removed) > 0 {
				t.Line(report.Bold.Span("%s ", vendored.Dir), report.Plain.Span("holds %s", report.Plural(vendored.Inputs, "input")))
			}
			for _, name := range vendored.Added {
				t.Line(report.Plain.Span("  + %s", name))
			}
			for _, name := range vendored.Removed {
				t.Line(report.Plain.Span("  - %s", name))
			}
			for _, tool := range vendored.Tools {
				t.Line(report.Plain.Span("%s is not vendored: install it where there is no network.", tool))
			}
			return t.Err()
		},
	}
}
