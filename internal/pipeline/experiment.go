package pipeline

import (
	"bytes"
	"context"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/engine"

	"render-ci/internal/diag"
	"render-ci/internal/manifest"
)

// ForProbes returns the context in which probes of this app are cheapest. With stand-ins, a chart that
// uses randomness runs once instead of twice, and makes no keys.
func (r *Result) ForProbes(ctx context.Context) context.Context {
	if slices.ContainsFunc(r.Releases, func(release *Release) bool { return release.Execution.failed }) {
		return ctx
	}
	return WithStandIns(ctx)
}

// TryValues renders some of a release's templates, named as in objects' origins, with more values
// over the supplied ones. It is an experiment, and much cheaper than a render of the app.
func (r *Release) TryValues(values map[string]any, templates []string) ([]*manifest.Object, error) {
	trial := *r
	trial.Supplied = mergeMaps(r.Supplied, values)
	enabled, dot, err := trial.TemplateContext()
	if err != nil {
		return nil, err
	}
	trial.Enabled = enabled
	isWanted := func(c *chart.Chart, file *chart.File) bool {
		return slices.Contains(templates, path.Join(r.Chart.Dir(c), file.Name))
	}
	isShared := func(file *chart.File) bool {
		return strings.HasPrefix(path.Base(file.Name), "_") || bytes.Contains(file.Data, []byte("define "))
	}
	for _, c := range trial.Charts() {
		var callers []byte // a template may include another by its file's name, to take its digest
		for _, file := range c.Templates {
			if isWanted(c, file) || isShared(file) {
				callers = append(callers, file.Data...)
			}
		}
		c.Templates = slices.DeleteFunc(slices.Clone(c.Templates), func(file *chart.File) bool {
			return !isWanted(c, file) && !isShared(file) && !bytes.Contains(callers, []byte(path.Base(file.Name)))
		})
	}
	outputs, err := engine.Render(enabled, dot)
	if err != nil {
		return nil, err
	}
	trial.Spec.SkipCRDs = true
	var objects []*manifest.Object
	for _, document := range trial.documentsOf(outputs) {
		if !slices.Contains(templates, document.Start.File) {
			continue
		}
		parsed, err := manifest.Parser{}.Parse(document)
		if err != nil {
			return nil, err
		}
		objects = append(objects, parsed.Objects...)
	}
	return objects, nil
}

// LineInBlock returns the place of a row, counted from 0, of a block of text such as an inline patch,
// which a file holds in the entry at a position. If the file spells the block otherwise, it is that position.
func (r *Result) LineInBlock(entry diag.Position, block string, row int) diag.Position {
	const farthest = 12 // the lines of a patch's target may come first
	rows := strings.Split(block, "\n")
	if entry.Line == 0 || row < 0 || row >= len(rows) {
		return entry
	}
	text, _ := r.Files.ReadText(entry.File) // without it the entry stands
	lines := strings.Split(text, "\n")
	alike := func(a, b string) bool { return strings.TrimSpace(a) == strings.TrimSpace(b) }
	for start := entry.Line; start < entry.Line+farthest && start+row < len(lines); start++ {
		if slices.EqualFunc(rows[:row+1], lines[start:start+row+1], alike) {
			return diag.Position{File: entry.File, Line: start + row + 1}
		}
	}
	return entry
}
