package run

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"

	"render-ci/internal/determinism"
	"render-ci/internal/diag"
	"render-ci/internal/manifest"
	"render-ci/internal/model"
	"render-ci/internal/pipeline"
	"render-ci/internal/run/rendercache"
	"render-ci/internal/secret/treat"
	"render-ci/internal/workspace"
)

// leftOut is an app that has Secrets which the rendered file leaves out.
type leftOut struct {
	*checkedApp
	project *Project
	app     model.App
}

func (r *environmentRun) noteLeftOut(app model.App, checked *checkedApp) {
	for _, provided := range checked.Provided {
		for _, earlier := range r.leftOut {
			if slices.ContainsFunc(earlier.Provided, func(other model.ProvidedSecret) bool {
				return other.Namespace == provided.Namespace && other.Name == provided.Name && (other.LostSuffix || provided.LostSuffix)
			}) {
				r.warn(app.Name, *diag.Errorf(app.At, "without its hash suffix, Secret %s is the one that app %s uses too",
					provided.Name, earlier.app.Name).WithFix("if their values differ, rename one"))
				break
			}
		}
	}
	if len(checked.Provided) > 0 {
		r.leftOut = append(r.leftOut, leftOut{checked, r.Project, app})
	}
}

func (e *Environment) leftOutLiterals() (literals []string) {
	for _, own := range e.leftOut {
		literals = append(literals, own.Literals...)
	}
	return literals
}

// providedSecrets lists each Secret once, with the keys that any app expects of it.
func (e *Environment) providedSecrets() (all []model.ProvidedSecret) {
	for _, own := range e.leftOut {
		all = append(all, own.Provided...)
	}
	compare := func(a, b model.ProvidedSecret) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	}
	slices.SortStableFunc(all, compare)
	var listed []model.ProvidedSecret
	for _, provided := range all {
		if len(listed) == 0 || compare(listed[len(listed)-1], provided) != 0 {
			listed = append(listed, provided)
		}
		last := &listed[len(listed)-1]
		keys := append(append([]string{}, last.Keys...), provided.Keys...) // never null in JSON
		slices.Sort(keys)
		last.Keys = slices.Compact(keys)
	}
	return listed
}

// LeftOut returns the Secrets that the environment's file leaves out, for comparing with another version of it. It passes
// over an app whose inputs are the same in both. The cache holds nothing of their content, so it may take a render.
func (e *Environment) LeftOut(ctx context.Context, other *Environment) ([]*manifest.Object, error) {
	var secrets []*manifest.Object
	for _, own := range e.leftOut {
		if slices.ContainsFunc(other.leftOut, own.isSame) {
			continue
		}
		if own.leftOutSecrets != nil {
			secrets = append(secrets, own.leftOutSecrets...)
			continue
		}
		treated, err := limit(ctx, own.project, own.app, func(ctx context.Context) (treat.Result, error) {
			result, err := pipeline.Render(ctx, own.app, own.project.Workspace.Reader(), own.project.shared)
			if err != nil {
				return treat.Result{}, err
			}
			return treat.Apply(e.Config.Secrets, result, determinism.Analyze(result))
		})
		if err != nil {
			return nil, diag.Locate(err, own.app.At)
		}
		secrets = append(secrets, treated.LeftOut...)
	}
	return secrets, nil
}

func (l leftOut) isSame(other leftOut) bool {
	local := func(inputs workspace.Inputs) workspace.Inputs { // the cache keeps only these
		inputs = maps.Clone(inputs)
		maps.DeleteFunc(inputs, func(input workspace.Input, _ string) bool { return workspace.IsRemote(input.Name) })
		return inputs
	}
	return rendercache.SameSettings(l.project.Config.File, l.app, other.app) && reflect.DeepEqual(l.Provided, other.Provided) &&
		reflect.DeepEqual(l.Remotes, other.Remotes) && maps.Equal(local(l.Inputs), local(other.Inputs))
}
