package review

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"render-ci/internal/frontend"
	"render-ci/internal/manifest"
	"render-ci/internal/model"
	"render-ci/internal/secret"
	"render-ci/internal/workspace"
)

// index finds objects by identity. One that a file gives without a namespace is the same as one with.
type index[T any] map[manifest.ID]T

func (i index[T]) add(id manifest.ID, value T) {
	if _, found := i.find(id); !found {
		i[manifest.ID{Kind: id.Kind, Namespace: id.Namespace, Name: id.Name}] = value
		i[manifest.ID{Kind: id.Kind, Namespace: "*", Name: id.Name}] = value
	}
}

func (i index[T]) find(id manifest.ID) (value T, found bool) {
	for _, namespace := range []string{cmp.Or(id.Namespace, "*"), ""} {
		if value, found = i[manifest.ID{Kind: id.Kind, Namespace: namespace, Name: id.Name}]; found {
			break
		}
	}
	return value, found
}

// alignSurveys has both sides describe each Application that one of them does, or that is among the objects. One that both
// leave out is another environment's to show.
func (c *comparison) alignSurveys(committed []*manifest.Object) {
	names := frontend.ApplicationsIn(committed, c.base.Objects, c.head.Objects)
	for _, definition := range slices.Concat(c.baseSurvey.Definitions, c.headSurvey.Definitions) {
		names[definition.Name] = true
	}
	for _, failure := range c.base.Errors {
		names[failure.App] = true
	}
	c.baseSurvey.Include(names)
	c.headSurvey.Include(names)
}

// withDefinitions adds a survey's definitions, unless they are among the objects already. Of namesakes it takes this
// environment's own. One that differs and is no other environment's either is left as the unseen rest of its file.
func withDefinitions(objects []*manifest.Object, survey *frontend.Survey) []*manifest.Object {
	if len(survey.Definitions) == 0 {
		return objects
	}
	present := index[*manifest.Object]{}
	for _, object := range objects {
		present.add(object.ID, object)
	}
	rank := func(definition frontend.Definition) int {
		return slices.Index([]model.Neglect{"", model.Excluded, model.NotInConfig}, definition.Skipped)
	}
	slices.SortStableFunc(survey.Definitions, func(a, b frontend.Definition) int { return rank(a) - rank(b) })
	for _, definition := range survey.Definitions {
		if shown, found := present.find(definition.ID); !found {
			present.add(definition.ID, definition.Object)
			objects = append(slices.Clip(objects), definition.Object)
		} else if shown.App != model.DeployApp && !shown.Head().Get("spec").Equal(definition.Head().Get("spec")) &&
			!definition.Elsewhere() {
			survey.Rest[definition.Origin.File] += definition.YAML()
		}
	}
	return objects
}

func indexOf(definitions []frontend.Definition) index[frontend.Definition] {
	all := index[frontend.Definition]{}
	for _, definition := range definitions {
		all.add(definition.ID, definition)
	}
	return all
}

// accountForDefinitions drops the changes that are another environment's, and those that only repeat a template's.
// It notes what a changed definition deploys that was not rendered.
func (c *comparison) accountForDefinitions(changes []model.Change) (shown []model.Change) {
	before, after := indexOf(c.baseSurvey.Definitions), indexOf(c.headSurvey.Definitions)
	repeats := map[manifest.ID][]model.Change{}
	for _, change := range changes {
		was, existed := before.find(change.Object)
		is, exists := after.find(change.Object)
		// A definition in the rendered file has the app that rendered it, and is this environment's to show.
		if (existed || exists) && change.App == change.Object.Name && (!existed || was.Elsewhere()) && (!exists || is.Elsewhere()) {
			continue
		}
		if exists && is.Skipped != "" && !workspace.IsRemote(is.Origin.File) {
			c.doubts = append(c.doubts, model.Doubt{File: is.Origin.File, Reason: is.Skipped, App: is.Label()})
		}
		if was.Follows != is.Follows && was.Follows != "" && is.Follows != "" {
			change.Flag(model.Sync,
				fmt.Sprintf("it follows %s of this repository instead of %s, while the working tree is what was rendered",
					is.Follows, was.Follows))
		}
		if existed && exists && is.Generator != nil && was.Generator != nil && was.Parameters == is.Parameters &&
			!was.Generator.Equal(is.Generator) {
			repeats[is.Generator.ID] = append(repeats[is.Generator.ID], change)
		} else {
			shown = append(shown, change)
		}
	}
	for _, generator := range slices.SortedFunc(maps.Keys(repeats), manifest.CompareIDs) {
		at := slices.IndexFunc(shown, func(change model.Change) bool {
			return change.Object.Kind == generator.Kind && change.Object.Name == generator.Name
		})
		if at < 0 {
			shown = append(shown, repeats[generator]...)
		} else {
			for _, generated := range repeats[generator] {
				if len(shown[at].Reasons) == 0 { // the template itself does not tell
					shown[at].Risks, shown[at].Reasons = generated.Risks, generated.Reasons
				}
			}
		}
	}
	return shown
}

// withoutUntriedValues hides the values that a definition gives to apps which were not rendered here, as any may be
// meant for a Secret. A set's template has been tried if one of its apps has.
func (c *comparison) withoutUntriedValues(objects []*manifest.Object) []*manifest.Object {
	type named struct{ kind, name string }
	tried, untried := map[named]bool{}, map[named]bool{}
	for _, definition := range slices.Concat(c.baseSurvey.Definitions, c.headSurvey.Definitions) {
		name := cmp.Or(definition.Deploys, definition.Name)
		if definition.Generates && definition.Skipped == "" && len(c.head.Errors)+len(c.base.Errors) == 0 {
			continue
		}
		outcome := tried
		if definition.Skipped != "" || c.head.Lacks(name) || c.base.Lacks(name) {
			outcome = untried
		}
		if outcome[named{definition.Kind, definition.Name}] = true; definition.Generator != nil {
			outcome[named{definition.Generator.Kind, definition.Generator.Name}] = true
		}
	}
	objects = slices.Clone(objects)
	for i, object := range objects {
		own := named{object.Kind, object.Name}
		if !secret.GivesValues(object.ID) || !untried[own] {
			continue
		}
		objects[i] = new(*object)
		for _, path := range secret.ValuesGivenBy(object.Head()) {
			if !tried[own] || object.Kind != "ApplicationSet" || path[1].Key == "generators" {
				objects[i].Generated = append(slices.Clip(objects[i].Generated), path)
			}
		}
	}
	return objects
}
