package determinism

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"render-ci/internal/manifest"
	"render-ci/internal/pipeline/helm"
	"render-ci/internal/pipeline/helm/tripwire"
	"render-ci/internal/secret"
)

const (
	// Probes are renders, so only the values nearest to a call are tried.
	candidatesPerField = 8
	probesPerApp       = 96
	probeText          = "render-ci-trial"
)

// ValueFix is a chart's value that mends a field and does no harm, as a render with it has shown.
type ValueFix struct {
	Key string
	// To is the setting of a switch, and "" for a value of the user's own.
	To     string
	Effect Effect
}

// candidate is a value to try.
type candidate struct {
	ValueFix
	keys  []string
	value any
	// byName is set for one that is only named like an existing secret.
	byName bool
}

type valueKey struct {
	release *helm.Release
	ValueFix
	// only is the one template that was run, or "" for all.
	only string
}

// valueProbe is a release with a value changed. It is nil if that did not render.
type valueProbe struct {
	// outputs and objects are those with the first stand-ins.
	outputs helm.Outputs
	objects func() ([]*manifest.Object, error)
	// varying takes the renders with the other stand-ins, which most guesses never need.
	varying func() ([]*Object, error)
}

// variesAt returns how many objects from the template of one have a field that varies.
func (p *valueProbe) variesAt(object *manifest.Object, path manifest.Path) (count int) {
	varying, _ := p.varying() // safeAmong refuses what does not render
	for _, other := range varying {
		if sameSource(other.Sample(), object) && other.Varies(path) {
			count++
		}
	}
	return count
}

func (p *valueProbe) renders() bool {
	if p == nil {
		return false
	}
	_, err := p.varying()
	return err == nil
}

// ValueFixes returns up to two values, either of which would stop a field from varying.
func (a *Analysis) ValueFixes(object *Object, field *Field) []ValueFix {
	causes := a.Causes(object, field)
	for _, release := range a.result.Releases {
		if len(causes) == 0 || !slices.Contains(release.Execution.Trace.Fired, causes[0]) {
			continue
		}
		before := a.try(release, candidate{}, "")
		// Counting, and not looking for the name, keeps a value that only renames the object from passing.
		count := func(probe *valueProbe) int { return probe.variesAt(object.Sample(), field.Path) }
		if before.renders() && count(before) > 0 {
			t := trial{before: before, object: object.Sample(), path: field.Path, guards: a.mayBeCredential(object, field)}
			guesses := a.chartOf(release).candidates(causes[0].At, causes[0].Helper, t.object, field.Path.LastKey())
			return a.safeAmong(release, guesses, t, RemovesField, count)
		}
	}
	return nil
}

// mayBeCredential is false for a time, for metadata, and for an identifier outside a Secret.
func (a *Analysis) mayBeCredential(object *Object, field *Field) bool {
	isIdentifier := !object.Is("", "Secret") && !secret.IsCredentialName(field.Path.LastKey()) &&
		!slices.ContainsFunc(a.Causes(object, field), func(call tripwire.Call) bool { return call.Function != "uuidv4" })
	return a.IsRandom(object, field) && !field.IsPresence() && !isIdentifier &&
		!slices.ContainsFunc(field.Path, func(step manifest.Step) bool { return step.Key == "metadata" })
}

// SecretFixes returns up to two values, either of which has a chart leave out a key of a Secret.
func (a *Analysis) SecretFixes(object *manifest.Object, path manifest.Path) []ValueFix {
	for _, release := range a.result.Releases {
		if !slices.ContainsFunc(release.Objects, func(own *manifest.Object) bool { return sameSource(own, object) }) {
			continue
		}
		if before := a.try(release, candidate{}, ""); before.renders() {
			t := trial{before: before, object: object, path: path, guards: true}
			guesses := a.chartOf(release).candidates(object.Origin, "", object, path.LastKey())
			return a.safeAmong(release, guesses, t, UsesCertManager, t.havingField)
		}
	}
	return nil
}

// safeAmong returns the best two of the guesses that mend a field, whose effect is no worse than worst.
// It renders no guess that could not be among them. faults counts the objects that are yet to be mended.
func (a *Analysis) safeAmong(release *helm.Release, guesses []candidate, t trial, worst Effect,
	faults func(*valueProbe) int) []ValueFix {
	const most = 2
	hasOptions := slices.ContainsFunc(a.Fired, picks) // of which a value may settle on the first
	// The object's template by itself shows whether a guess mends it, unless it needs the others to have run.
	only := t.object.Origin.File
	before := a.try(release, candidate{}, only)
	if !before.renders() || faults(before) != faults(t.before) {
		only, before = "", t.before
	}
	mends := func(guess candidate) bool {
		after := a.try(release, guess, only)
		return after != nil && (hasOptions || !maps.Equal(after.outputs, before.outputs)) &&
			faults(after) < faults(before) && after.renders()
	}
	var found []ValueFix
	isWanted := func(effect Effect) bool {
		rank, isKnown := slices.BinarySearchFunc(found, effect, func(fix ValueFix, effect Effect) int {
			return cmp.Compare(fix.Effect, effect)
		})
		return effect <= worst && rank < most && !isKnown
	}
	for _, guess := range guesses {
		if !slices.ContainsFunc(t.possibleEffects(guess, a.chartOf(release).knowsCertManager), isWanted) || !mends(guess) {
			continue
		}
		after := a.try(release, guess, "")
		if after == nil {
			continue
		}
		if guess.Effect = t.effectOf(guess, after); isWanted(guess.Effect) {
			found = append(found, guess.ValueFix)
			slices.SortFunc(found, func(a, b ValueFix) int { return cmp.Compare(a.Effect, b.Effect) })
		}
	}
	return found[:min(len(found), most)]
}

// try runs a release's templates, or only one, with one value changed.
func (a *Analysis) try(release *helm.Release, change candidate, only string) *valueProbe {
	outcomes, key := a.valueProbes, valueKey{release, change.ValueFix, only}
	if outcome, tried := outcomes[key]; tried || len(outcomes) >= probesPerApp || a.result.Context.Err() != nil {
		return outcome
	}
	outcomes[key] = nil
	value := change.value
	for _, name := range slices.Backward(change.keys) {
		value = map[string]any{name: value}
	}
	run := func(variant int) (helm.Outputs, tripwire.Trace, error) {
		if only != "" {
			return release.Try(helm.Table(value), a.script(variant), only)
		}
		known, ran := a.executions[executionKey{slices.Index(a.result.Releases, release), variant}]
		if ran && len(change.keys) == 0 {
			return known.Baseline, known.Trace, nil
		}
		return release.Try(helm.Table(value), a.script(variant))
	}
	first, trace, err := run(0)
	if err != nil {
		return nil
	}
	varying := func() ([]*Object, error) {
		runs := []helm.Outputs{first}
		for variants := trace.Variants; len(runs) < variants; {
			rendered, trace, err := run(len(runs))
			if err != nil {
				return nil, err
			}
			runs, variants = append(runs, rendered), max(variants, trace.Variants)
		}
		return compareOutputs(release, runs...)
	}
	objects := func() ([]*manifest.Object, error) { return a.chartOf(release).objectsIn(first) }
	outcomes[key] = &valueProbe{first, sync.OnceValues(objects), sync.OnceValues(varying)}
	return outcomes[key]
}

// templateOutput is what one template printed.
type templateOutput struct{ name, text string }

// objectsIn parses each output once, as a value leaves most of them as they were.
func (t *chartText) objectsIn(outputs helm.Outputs) (all []*manifest.Object, _ error) {
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		objects, err := t.parsed.Get(templateOutput{name, outputs[name]}, func() ([]*manifest.Object, error) {
			return t.release.ObjectsIn(helm.Outputs{name: outputs[name]}, false)
		})
		if err != nil {
			return nil, err
		}
		all = append(all, objects...)
	}
	return all, nil
}
