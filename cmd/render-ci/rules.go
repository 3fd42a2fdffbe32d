package main

import (
	"github.com/spf13/cobra"

	"render-ci/internal/policy"
	"render-ci/internal/report"
)

// listedRule is the JSON of rules, a public format.
type listedRule struct {
	ID      string          `json:"id"`
	Default policy.Severity `json:"default"`
	Summary string          `json:"summary"`
}

func newRulesCommand(s *session) *cobra.Command {
	command := &cobra.Command{
		Use:     "rules",
		Short:   "List the rules",
		Example: "  render-ci rules",
		Args:    cobra.NoArgs,
	}
	format := addFormatFlag(command, textFormat, jsonFormat)
	command.RunE = func(*cobra.Command, []string) error {
		var rules []listedRule
		for _, rule := range policy.Rules() {
			rules = append(rules, listedRule{rule.ID, rule.Default, rule.Summary})
		}
		if format.name == jsonFormat {
			return report.WriteJSON(s.stdout, rules)
		}
		t := s.terminal(s.stdout)
		for _, rule := range rules {
			t.Line(report.Bold.Span("%-24s ", rule.ID), report.Plain.Span("%-8s %s", rule.Default, rule.Summary))
		}
		return t.Err()
	}
	return command
}
