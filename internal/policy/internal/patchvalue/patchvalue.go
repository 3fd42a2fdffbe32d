// Package patchvalue finds the fields that an overlay patches although a value of the chart sets them.
// It guesses the value from the template, and proves the guess by rendering that template with the value set.
package patchvalue

import (
	"cmp"
	"slices"
	"strings"

	"render-ci/internal/diag"
	"render-ci/internal/manifest"
	"render-ci/internal/pipeline"
	"render-ci/internal/pipeline/helm"
	"render-ci/internal/pipeline/helm/valueuse"
	"render-ci/internal/pipeline/kustomize"
)

// Limits on the work for one overlay. What is not proved within them is not reported.
const (
	mostRenders     = 6
	mostAssignments = 200
	mostGuesses     = 3
)

// Exposed is a patched field, and the value that gives the same without the patch.
type Exposed struct {
	Object manifest.ID
	Path   manifest.Path
	At     diag.Position
	Value  []string
}

// guess is a value that might do what an assignment does.
type guess struct {
	*assignment
	// name is the value that the chart offers. The probe sets keys, at or below it, to setting.
	name, keys []string
	setting    any
	// likeness is higher for a name that says more of the field.
	likeness int
}

// Find returns a patch's first field for each value. An overlay without patches costs nothing.
func Find(result *pipeline.Result, overlay *kustomize.Overlay, usage func() *valueuse.Chart) []Exposed {
	var assignments []assignment
	for _, k := range overlay.Kustomizations {
		for i := range k.Patches {
			assignments = append(assignments, assignmentsOf(overlay, k, &k.Patches[i])...)
		}
	}
	var queue []guess
	for i := range min(len(assignments), mostAssignments) {
		a := &assignments[i]
		if a.rendered = a.outcome(result.Objects); a.rendered != nil {
			queue = append(queue, guesser{overlay.Release, usage()}.guesses(a)...)
		}
	}
	var exposed []Exposed
	batchSize := len(queue)
	for renders := 0; renders < mostRenders && len(queue) > 0 && result.Context.Err() == nil; renders++ {
		batch, rest := nextBatch(queue, batchSize)
		proved, err := try(overlay.Release, batch)
		if err != nil && len(batch) > 1 { // one of them has the wrong shape
			batchSize = len(batch) / 2
			continue
		}
		queue = rest
		slices.SortStableFunc(proved, func(a, b guess) int { return a.line - b.line })
		for i, g := range proved {
			says := func(other guess) bool { return other.patch == g.patch && slices.Equal(other.name, g.name) }
			queue = slices.DeleteFunc(queue, func(other guess) bool { return other.assignment == g.assignment || says(other) })
			if !slices.ContainsFunc(proved[:i], says) {
				exposed = append(exposed, Exposed{g.rendered.ID, g.path, g.position(result), g.name})
			}
		}
	}
	return exposed
}

func (a assignment) position(result *pipeline.Result) diag.Position {
	if a.patch.File != "" {
		return diag.Position{File: a.patch.File, Line: a.line}
	}
	return kustomize.LineInBlock(result.Files, a.kustomization.At(a.patch.Field), a.patch.Text, a.line-1)
}

// nextBatch takes the guesses that one render can tell apart.
func nextBatch(queue []guess, size int) (batch, rest []guess) {
	for _, g := range queue {
		confusable := func(other guess) bool {
			shared := min(len(g.keys), len(other.keys))
			return g.value.Equal(other.value) || slices.Equal(g.keys[:shared], other.keys[:shared])
		}
		if len(batch) < size && !slices.ContainsFunc(batch, confusable) {
			batch = append(batch, g)
		} else {
			rest = append(rest, g)
		}
	}
	return batch, rest
}

func try(release *helm.Release, batch []guess) (proved []guess, err error) {
	values := map[string]any{}
	var templates []string
	for _, g := range batch {
		parent := values
		for _, key := range g.keys[:len(g.keys)-1] {
			if parent[key] == nil {
				parent[key] = map[string]any{}
			}
			parent = parent[key].(map[string]any)
		}
		parent[g.keys[len(g.keys)-1]], templates = g.setting, append(templates, g.object.Origin.File)
	}
	objects, err := release.TryObjects(values, templates)
	for _, g := range batch {
		if slices.ContainsFunc(objects, func(object *manifest.Object) bool {
			return object.Key() == g.object.Key() && g.holdsIn(object)
		}) {
			proved = append(proved, g)
		}
	}
	return proved, err
}

type guesser struct {
	release *helm.Release
	usage   *valueuse.Chart
}

// readsOf returns what a template can read, once for each alias of its chart.
func (g guesser) readsOf(template string) (all []valueuse.Reads) {
	for _, scope := range g.usage.Scopes {
		for _, file := range scope.Chart.Templates {
			if scope.Chart.NameOf(file) == template {
				all = append(all, g.usage.Template(scope, file))
			}
		}
	}
	return all
}

// guesses returns the values, among those that the object's template names, that are called like
// the field or one of its parents, or that now hold the field's text.
func (g guesser) guesses(a *assignment) []guess {
	var guesses []guess
	current := a.object.Head().At(a.path)
	for _, reads := range g.readsOf(a.object.Origin.File) {
		for _, name := range reads.Paths() {
			if slices.Contains(name, "global") {
				continue
			}
			last := strings.ToLower(name[len(name)-1])
			found := byName(a, name)
			switch text, _ := helm.ValueAt(g.release.Values, name...).(string); {
			case found != nil:
			case a.path.LastKey() == "image" && strings.HasSuffix(last, "tag") && strings.Contains(a.value.Text(), ":"):
				found = &guess{a, name, name, a.value.Text()[strings.LastIndex(a.value.Text(), ":")+1:], 1}
			case a.path.LastKey() == "replicas" && strings.Contains(last, "replica"), text != "" && text == current.Text():
				found = &guess{a, name, name, a.value.Unstructured(), 1}
			}
			if found != nil && (current.IsScalar() || !g.isShared(name, a.object)) {
				guesses = append(guesses, *found)
			}
		}
	}
	slices.SortStableFunc(guesses, func(a, b guess) int { return cmp.Or(b.likeness-a.likeness, len(b.name)-len(a.name)) })
	return guesses[:min(len(guesses), mostGuesses)]
}

// isShared reports whether other objects are made from a value too. Setting it would add to them all, as the patch does not.
func (g guesser) isShared(name []string, object *manifest.Object) bool {
	return slices.ContainsFunc(g.release.Objects, func(other *manifest.Object) bool {
		return other.Origin.File != object.Origin.File && !other.IsCRD() &&
			slices.ContainsFunc(g.readsOf(other.Origin.File), func(reads valueuse.Reads) bool { return reads.Names(name) })
	})
}

// byName guesses that a value such as podAnnotations or extraEnv stands for the innermost field whose name it ends in.
func byName(a *assignment, name []string) *guess {
	last := strings.ToLower(name[len(name)-1])
	for depth, step := range slices.Backward(a.path) {
		if step.IsItem() || step.Key == "spec" || !strings.HasSuffix(last, strings.ToLower(step.Key)) {
			continue
		}
		found := &guess{assignment: a, name: name, keys: slices.Clone(name), setting: a.value.Unstructured(), likeness: 2}
		if a.appended {
			found.setting = []any{found.setting}
		}
		below := a.path[depth+1:]
		for ; len(below) > 0 && !below[0].IsItem(); below = below[1:] {
			found.keys = append(found.keys, below[0].Key)
		}
		for _, step := range slices.Backward(below) {
			if !step.IsItem() {
				found.setting = map[string]any{step.Key: found.setting}
				continue
			}
			if item, isMap := found.setting.(map[string]any); isMap && step.Key != "" {
				item[step.Key] = step.Match
			}
			found.setting = []any{found.setting}
		}
		if last == strings.ToLower(step.Key) {
			found.likeness++
		}
		if strings.HasPrefix(last, "pod") && len(a.path) > 1 && a.path[1].Key == "template" {
			found.likeness += 2
		}
		return found
	}
	return nil
}
