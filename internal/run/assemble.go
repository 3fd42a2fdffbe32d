package run

import (
	"context"
	"errors"
	"path"
	"slices"

	"render-ci/internal/config"
	"render-ci/internal/diag"
	"render-ci/internal/diff"
	"render-ci/internal/manifest"
	"render-ci/internal/model"
	"render-ci/internal/origin"
	"render-ci/internal/output"
	"render-ci/internal/output/deploy"
	"render-ci/internal/pipeline"
	"render-ci/internal/policy"
)

// join makes one list of the apps' objects. If two clash, the later app fails alone.
func (r *environmentRun) join(ofApps [][]*manifest.Object) []*manifest.Object {
	all := slices.Concat(ofApps...)
	objects, err := manifest.Join(all)
	if err == nil {
		r.noteCopies(all, objects)
		return objects
	}
	for i, own := range ofApps {
		if more, err := manifest.Join(slices.Concat(objects, own)); err == nil {
			objects = more
		} else {
			name := r.Apps[i].Name
			if clash, isClash := errors.AsType[manifest.ClashError](err); isClash {
				if clash.Apps[0] == name {
					slices.Reverse(clash.Apps[:])
				}
				r.Clashes = append(r.Clashes, clash.Apps)
				err = r.explainClash(clash)
			}
			r.fail("", err)
			r.checked[name], r.failedFiles = nil, append(r.failedFiles, r.read[name]...)
		}
	}
	return objects
}

// explainClash corrects the advice for objects that may never meet, as one of them goes to another cluster.
func (r *environmentRun) explainClash(clash manifest.ClashError) error {
	for _, app := range r.Apps {
		if app.HasKubeConfig && clash.Apps[0] != clash.Apps[1] && slices.Contains(clash.Apps[:], app.Name) {
			return diag.Locate(clash, app.At).WithFix(
				"an environment is one cluster, and a kubeConfig sends %s to another; list it under flux.exclude", app.Name)
		}
	}
	return clash
}

// assemble arranges the objects as the files will hold them, and runs the rules that need them all.
func (r *environmentRun) assemble(ctx context.Context, objects []*manifest.Object) (err error) {
	environment := r.Environment.Config
	if len(objects)+len(r.leftOut) == 0 && len(r.Errors) == 0 {
		return diag.Errorf(environment.At, "the environment renders no objects").
			WithFix("check its apps: deploying an empty file would prune everything")
	}
	r.Objects = objects
	var deployers []*manifest.Object
	if environment.Deploy != nil {
		if objects, deployers, err = r.planDeploy(objects); err != nil {
			return err
		}
	}
	objects = r.Output.Arrange(objects)
	if r.Objects = objects; len(deployers) > 0 {
		all, err := manifest.SortUnique(slices.Concat(objects, deployers))
		if err != nil {
			return err
		}
		r.Objects = all
	}
	files := r.Workspace.Reader()
	check := policy.EnvironmentCheck{Apps: r.Apps, Objects: objects, Deployers: deployers, Files: files,
		AlsoIn: r.alsoIn, LeftOut: r.leftOutLiterals()}
	for _, found := range r.found {
		check.Definitions, check.Unordered = append(check.Definitions, found.ToJudge...),
			append(check.Unordered, found.Unordered...)
	}
	outcome, err := r.Policy.CheckEnvironment(environment, check)
	if err != nil {
		return err
	}
	r.read[""] = append(r.read[""], files.Inputs().Files()...)
	r.trace(ctx, outcome.Findings)
	r.add(outcome)
	return nil
}

func (r *environmentRun) noteCopies(ofApps, joined []*manifest.Object) {
	if len(ofApps) == len(joined) {
		return
	}
	owners := map[manifest.Key]string{}
	for _, object := range joined {
		owners[object.Key()] = object.App
	}
	r.alsoIn = map[manifest.Key][]string{}
	for _, object := range ofApps {
		if owner, found := owners[object.Key()]; found && owner != object.App && !object.Unnamed {
			r.alsoIn[object.Key()] = append(r.alsoIn[object.Key()], object.App)
		}
	}
}

// WithMoves adds to an environment's changes the objects that have left an app, in the layouts where each is deployed apart.
// before holds an object once for each app that had it.
func (p *Project) WithMoves(changes []model.Change, before []*manifest.Object, e *Environment) []model.Change {
	if p.Config.Output.Layout == config.ByEnvironment || e.Config == nil || len(e.Errors) > 0 {
		return changes
	}
	return diff.WithMoves(changes, e.Config.Name, before, output.ObjectsIn(p.Files(e)))
}

// planDeploy returns the objects for the apps' directories, and those that have the deployer apply them.
func (r *environmentRun) planDeploy(objects []*manifest.Object) (kept, deployers []*manifest.Object, err error) {
	environment := r.Environment.Config
	plan := deploy.Plan{Environment: environment, Apps: r.Apps, PathOf: func(app string) string {
		return path.Join(r.Workspace.Prefix(), r.Output.AppDir(environment.Name, app))
	}}
	for _, survey := range r.surveys(objects) {
		plan.Definitions = append(plan.Definitions, survey.Definitions...)
	}
	kept, stranded := plan.WithoutDefinitions(objects, r.appsOf(objects))
	plan.ApplyLargeCRDsOnTheServer(kept)
	plan.KeepWhatHelmKeeps(kept)
	deployers, err = plan.Objects(r.appsOf(kept), stranded)
	r.add(r.Policy.CheckDeployers(environment, slices.DeleteFunc(slices.Clone(deployers), func(deployer *manifest.Object) bool {
		return slices.ContainsFunc(objects, func(object *manifest.Object) bool { return object.ID == deployer.ID })
	})))
	return kept, deployers, err
}

// appsOf returns the apps that have one of some objects, or a copy of one.
func (r *environmentRun) appsOf(objects []*manifest.Object) map[string]bool {
	apps := map[string]bool{}
	for _, object := range objects {
		for _, app := range append([]string{object.App}, r.alsoIn[object.Key()]...) {
			apps[app] = true
		}
	}
	return apps
}

// trace finds the sources of findings about a whole environment. That takes a fresh render of
// their apps; if one fails, its findings keep the file that they have.
func (r *environmentRun) trace(ctx context.Context, findings []model.Finding) {
	for _, app := range r.Apps {
		var indexes []int
		var own []model.Finding
		for i, finding := range findings {
			if finding.Untraced && finding.App == app.Name {
				indexes, own = append(indexes, i), append(own, finding)
			}
		}
		if len(own) == 0 {
			continue
		}
		traced, _ := Inspect(ctx, r.Project, app, nil, func(result *pipeline.Result) []model.Finding {
			origin.Trace(result, own)
			return own
		})
		for i, finding := range traced {
			findings[indexes[i]] = finding
		}
	}
}
