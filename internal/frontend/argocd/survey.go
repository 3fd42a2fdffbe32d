package argocd

import (
	"cmp"
	"maps"
	"path"
	"strings"

	"render-ci/internal/diag"
	"render-ci/internal/frontend"
	"render-ci/internal/manifest"
	"render-ci/internal/model"
	"render-ci/internal/once"
)

// met is what the walk came across, and the Applications that it stands for.
type met struct {
	sighting
	*family
	ancestors lineage
}

func (w *walk) survey() frontend.Survey {
	survey := frontend.Survey{Read: setOf(w.parameterFiles), Common: w.common}
	shown := w.shown()
	for _, m := range w.met {
		if m.object != nil && (m.object.Kind != applicationKind || len(m.applications) != 1) {
			own := definitionOf(m.object, m)
			own.Elsewhere = func() bool {
				return len(m.applications) > 0 && len(w.selection(m.family, m.ancestors)) == 0 && len(w.unselected(m)) == 0
			}
			if own.Generates = m.object.Kind == setKind; matchesAny(w.argo.Exclude, own.Name) {
				own.Skipped = model.Excluded
			}
			own.Follows = w.notePaths(own, own.Head().Get("spec", "generators"), own.Skipped, &survey)
			w.notePaths(own, own.Head().Get("spec", "template"), own.Skipped, &survey)
			survey.Definitions = append(survey.Definitions, own)
		}
		indexes := m.named(shown)
		if w.describe(m, indexes, &survey); len(indexes) < len(m.applications) {
			survey.Others = append(survey.Others, w.others(m))
		}
	}
	survey.LeftOut = func(names map[string]bool) (more frontend.Survey) {
		names = maps.Clone(names)
		maps.DeleteFunc(names, func(name string, _ bool) bool { return shown[name] })
		maps.Copy(shown, names)
		for _, m := range w.met {
			w.describe(m, m.named(names), &more)
		}
		return more
	}
	return survey
}

func setOf(names []string) map[string]bool {
	set := map[string]bool{}
	for _, name := range names {
		set[name] = true
	}
	return set
}

func definitionOf(object *manifest.Object, m met) frontend.Definition {
	definition := frontend.Definition{Object: object.With(manifest.Keys("status"), manifest.Value{})}
	definition.App, definition.Parent = object.Name, m.sighting.ancestors.lastApplication()
	return definition
}

// describe adds some of a family's Applications to a survey.
func (w *walk) describe(m met, indexes []int, survey *frontend.Survey) {
	var set frontend.Definition
	if len(indexes) > 0 && m.object != nil && m.object.Kind == setKind {
		set = definitionOf(m.object, m)
	}
	for _, i := range indexes {
		a := m.applications[i]
		definition := frontend.Definition{Object: a.asObject(m.object), Generator: set.Object, Parameters: a.parameters,
			Parent: set.Parent}
		if set.Object == nil {
			definition = definitionOf(definition.Object, m)
		}
		if definition.Elsewhere = func() bool { return w.isElsewhere(m, i) }; definition.Object != nil {
			survey.Definitions = append(survey.Definitions, w.complete(definition, a, survey))
		}
	}
}

// complete says in an Application's definition what has become of it.
func (w *walk) complete(definition frontend.Definition, a *application, survey *frontend.Survey) frontend.Definition {
	for _, name := range []string{a.Metadata.Name, normalize(a.Metadata.Namespace) + "_" + a.Metadata.Name} {
		if n := w.nodes[name]; n != nil && n.selected && n.deploysLike(a) {
			definition.Deploys = name
		}
	}
	neglect := model.Neglect("")
	switch name := a.Metadata.Name; {
	case matchesAny(w.argo.Exclude, name):
		neglect, definition.Skipped = model.Excluded, model.Excluded
	case len(w.found.Errors[name]) > 0:
		neglect = model.AppFailed
	case definition.Deploys == "" && (!w.found.Claimed[name] || w.nodes[name] == nil || !w.nodes[name].deploysLike(a)):
		neglect, definition.Skipped = model.NotInConfig, model.NotInConfig
	}
	definition.Follows = w.notePaths(definition, definition.Head().Get("spec"), neglect, survey)
	return definition
}

var templateTag = once.Regexp(`\{\{.*?\}\}`)

// notePaths finds the sources and git generators in a value that name this repository, and returns their revisions.
// If their app was not rendered, for a reason, it notes their paths. A tag of a template may stand for anything.
func (w *walk) notePaths(of frontend.Definition, value manifest.Value, reason model.Neglect, survey *frontend.Survey) string {
	var revisions []string
	note := func(parts ...string) {
		if pattern := templateTag().ReplaceAllString(path.Join(parts...), "*"); reason != "" && strings.Trim(pattern, "*/") != "" {
			survey.Skipped = append(survey.Skipped,
				frontend.Skipped{Pattern: w.Files.FromRoot(pattern), Reason: reason, App: of.Label(), Name: of.Name})
		}
	}
	value.Walk(func(_ manifest.Path, source manifest.Value) bool {
		address, dir := source.Get("repoURL").Text(), source.Get("path").Text()
		if address == "" {
			return true
		}
		here, _ := w.isThisRepository(address) // a rendered Application reports the error
		revision := cmp.Or(source.Get("targetRevision").Text(), source.Get("revision").Text(), "HEAD")
		isPinned := here && w.pinned[revision]
		if isPinned && dir != "" {
			survey.Skipped = append(survey.Skipped, frontend.Skipped{Pattern: w.Files.FromRoot(dir), Reason: model.Pinned, Name: of.Name})
		} else if here && !isPinned {
			revisions = append(revisions, revision)
		}
		if here = here || strings.Contains(address, "{{"); here {
			note(dir)
			for _, list := range []string{"files", "directories"} {
				for _, entry := range source.Get(list).Items() {
					if !entry.Get("exclude").IsTrue() {
						note(entry.Get("path").Text())
					}
				}
			}
		}
		for _, file := range source.Get("helm", "valueFiles").Items() {
			if ref, rest, _ := strings.Cut(file.Text(), "/"); ref == "" || ref[0] == '$' {
				note(rest)
			} else if here {
				note(dir, file.Text())
			}
		}
		return false
	})
	return strings.Join(revisions, " and ")
}

// asObject returns an Application as it is written or rendered or, unless that is nil, as the ApplicationSet controller
// creates it. from is the object of its sighting.
func (a *application) asObject(from *manifest.Object) *manifest.Object {
	if from == nil || from.Kind != setKind {
		return cmp.Or(from, a.written)
	}
	a.generating.Do(func() { a.generated = generate(a, from) })
	return a.generated
}

func generate(a *application, set *manifest.Object) *manifest.Object {
	value := manifest.FirstDocument(string(a.data)).
		With(manifest.Keys("apiVersion"), manifest.String(set.APIVersion)).
		With(manifest.Keys("kind"), manifest.String(applicationKind)).
		With(manifest.NamespacePath, set.Head().At(manifest.NamespacePath))
	parsed, err := manifest.Parser{}.Parse(manifest.Document{Text: value.YAML(), Start: diag.Position{File: set.Origin.File}})
	if err != nil || len(parsed.Objects) != 1 {
		return nil
	}
	parsed.Objects[0].App = a.Metadata.Name
	return parsed.Objects[0]
}

// otherDocuments returns what a file holds besides Applications and ApplicationSets.
func otherDocuments(text string) (rest string) {
	documents, _ := manifest.ParseValues(text, diag.Position{}) // a template among them need not parse
	if documents == nil {
		return text
	}
	for _, document := range documents {
		for _, item := range document.Get("items").Items() {
			rest += otherDocuments(item.YAML())
		}
		id := manifest.ID{APIVersion: document.Get("apiVersion").Text(), Kind: document.Get("kind").Text()}
		if !id.IsApplication() && document.Len() > 0 && !document.Get("items").IsList() {
			rest += document.YAML()
		}
	}
	return rest
}
