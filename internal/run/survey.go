package run

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"render-ci/internal/frontend"
	"render-ci/internal/manifest"
	"render-ci/internal/model"
)

// Survey says what an environment was made from, and what it passed over.
func (e *Environment) Survey() frontend.Survey {
	return e.SurveyWith(func(common *frontend.Common) frontend.Survey { return common.Survey() })
}

// SurveyWith is Survey, with only some part of the files that many environments have in common.
func (e *Environment) SurveyWith(part func(*frontend.Common) frontend.Survey) frontend.Survey {
	all := frontend.Survey{Read: map[string]bool{}, Rest: map[string]string{}}
	var objects [][]*manifest.Object
	for _, checked := range e.checked {
		if checked != nil {
			objects = append(objects, checked.Objects)
		}
	}
	for _, survey := range e.surveys(objects...) {
		for _, common := range survey.Common {
			maps.Copy(all.Read, part(common).Read)
			maps.Copy(all.Rest, part(common).Rest)
		}
		all.Definitions = append(all.Definitions, survey.Definitions...)
		maps.Copy(all.Read, survey.Read)
		maps.Copy(all.Rest, survey.Rest)
		all.Skipped, all.Others = append(all.Skipped, survey.Skipped...), append(all.Others, survey.Others...)
		if survey.LeftOut != nil { // only Argo CD's leaves any out
			all.LeftOut = survey.LeftOut
		}
	}
	for _, name := range e.failedFiles {
		all.Skipped = append(all.Skipped, frontend.Skipped{Pattern: name, Reason: model.AppFailed})
	}
	defines := map[manifest.ID]bool{}
	for _, definition := range all.Definitions {
		defines[definition.ID] = true
	}
	for _, name := range slices.Sorted(maps.Keys(e.checked)) {
		checked := e.checked[name]
		if checked == nil {
			continue
		}
		_, inOutput := e.read[name]
		var rest strings.Builder
		for _, object := range checked.Objects {
			if !inOutput && !defines[object.ID] { // it was rendered only to find others, and this goes unseen
				rest.WriteString(object.YAML())
			}
		}
		for _, file := range checked.Inputs.Files() {
			switch {
			case slices.Contains(checked.Carried, file):
			case slices.Contains(checked.Unseen, file):
				all.Skipped = append(all.Skipped, frontend.Skipped{Pattern: file, Reason: model.Encrypted})
			case inOutput:
				all.Read[file] = true
			default:
				all.Rest[file] += rest.String()
			}
		}
	}
	return all
}

// surveys returns those of the front ends, and leaves out no definition that is among some objects.
func (e *Environment) surveys(objects ...[]*manifest.Object) (surveys []frontend.Survey) {
	for _, found := range e.found {
		if found.Survey != nil {
			survey := found.Survey()
			survey.Include(frontend.ApplicationsIn(objects...))
			surveys = append(surveys, survey)
		}
	}
	return surveys
}

// Lacks reports whether an error may be why the environment has no objects of an app.
func (e *Environment) Lacks(app string) bool {
	if len(e.Errors) == 0 {
		return false
	}
	if e.checked[app] != nil { // one that failed may have been built all the same, only to find others
		_, inOutput := e.read[app]
		return !inOutput && slices.ContainsFunc(e.Errors, func(problem model.Problem) bool { return problem.App == app })
	}
	// What a front end follows can lead to any app.
	return slices.ContainsFunc(e.found, func(found frontend.Found) bool { return found.Survey != nil }) ||
		slices.ContainsFunc(e.Errors, func(problem model.Problem) bool { return problem.App == app || problem.App == "" })
}

func valueFilesOf(app model.App) (names []string) {
	for _, source := range app.Sources {
		for _, layer := range cmp.Or(source.Helm, &model.Helm{}).Values {
			if layer.File != "" {
				names = append(names, layer.File)
			}
		}
	}
	return names
}
