package report

import (
	"slices"

	"render-ci/internal/diff"
	"render-ci/internal/policy"
)

// Totals are the counts that a workflow decides by. Each environment counts on its own.
type Totals struct {
	// Risks counts the changed objects with a risk other than a restart.
	Risks, Restarts int
	// Errors and Warnings count findings and problems together.
	Errors, Warnings int
	Loosened         int
}

// Totals counts what the report holds.
func (r *Report) Totals() Totals {
	totals := Totals{Errors: len(r.Errors) + r.Count(policy.Error), Warnings: len(r.Warnings) + r.Count(policy.Warning), Loosened: len(r.Loosened)}
	for _, change := range r.Changes {
		totals.Risks += countIf(isDangerous(change))
		totals.Restarts += countIf(slices.Contains(change.Risks, diff.Restart))
	}
	return totals
}

func isDangerous(change diff.Change) bool {
	return slices.ContainsFunc(change.Risks, func(risk diff.Risk) bool { return risk != diff.Restart })
}

// HasNews reports whether there is anything to tell a reviewer that is not as true of the base.
func (r *Report) HasNews() bool {
	return r.Verdict() != Clean || len(r.Changes) > 0 || len(r.Loosened) > 0 ||
		slices.ContainsFunc(r.Findings, func(finding policy.Finding) bool { return !finding.OnBase })
}
