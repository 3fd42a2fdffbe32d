package report

import "render-ci/internal/diff"

// writeDifferences lists what makes an environment's file stale.
func writeDifferences(t *Terminal, differences []diff.Change) {
	for _, change := range differences {
		t.Line(Plain.Span("  %-8s %s", change.Action, change.Object), Faint.Span(" (app %s)", change.App))
	}
}

// writeChanges shows the comparison with the base.
func writeChanges(t *Terminal, r *Report) { writeDifferences(t, r.Changes) }
