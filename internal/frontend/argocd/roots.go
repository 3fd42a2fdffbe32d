package argocd

import (
	"path"
	"slices"
	"strings"

	"render-ci/internal/diag"
	"render-ci/internal/manifest"
	"render-ci/internal/model"
	"render-ci/internal/once"
)

// roots returns the Applications and ApplicationSets that the config points to.
func (w *walk) roots() []sighting {
	var all []sighting
	var apps []model.App
	var askedAt []diag.Position
	var listings []*listing
	for _, pattern := range w.argo.Applications {
		listed, err := w.listOnce(pattern.Value)
		if listed == nil {
			apps, askedAt = append(apps, w.bootstrapApp(pattern)), append(askedAt, pattern.At)
			continue
		}
		if listings, all = append(listings, listed), append(all, listed.sightings...); err != nil {
			w.fail("", err, pattern.At)
		}
	}
	bootstraps := len(apps)
	for _, name := range w.argo.FromApps {
		index := slices.IndexFunc(w.Environment.Apps, func(app model.App) bool { return app.Name == name.Value })
		if index < 0 {
			w.fail("", diag.Errorf(name.At, "the environment has no app %q", name.Value).
				WithFix("name one from apps, or remove it from argocd.fromApps"), name.At)
			continue
		}
		apps, askedAt = append(apps, w.Environment.Apps[index]), append(askedAt, name.At)
	}
	for i, objects := range w.Render(w.ctx, apps) {
		found := w.sightings(objects, nil)
		if len(found) == 0 && objects != nil {
			w.fail("", diag.Errorf(askedAt[i], "%s renders no Application or ApplicationSet", apps[i].Name).
				WithFix("correct it, or remove it from argocd"), askedAt[i])
		}
		if all = append(all, found...); i >= bootstraps {
			w.fromConfigApps = append(w.fromConfigApps,
				slices.DeleteFunc(slices.Clone(objects), func(object *manifest.Object) bool { return !object.IsApplication() })...)
		}
	}
	w.warnOfOtherExtension(listings)
	return all
}

// bootstrapApp renders a kustomization or chart that someone applies by hand, to get at its
// Applications. Its name has a slash, so no other app can have it.
func (w *walk) bootstrapApp(dir model.Setting) model.App {
	app := w.newApp(dir.Value+"/", dir.At)
	app.Cluster.APIVersions = w.servedAPIs()
	if w.toolFor(dir.Value) == "kustomize" {
		app.Sources = []model.Source{{Kustomize: &model.Kustomize{Path: dir, LoadAnywhere: w.argo.LoadAnywhere,
			Cluster: new(app.Cluster)}}}
	} else {
		release := normalize(path.Base(w.Files.Abs(dir.Value)))
		app.Sources = []model.Source{{Helm: &model.Helm{Chart: dir, Release: release, Namespace: "argocd", Hooks: model.HooksDeployer}}}
	}
	return app
}

// readFile returns a file's Applications and ApplicationSets. Its other documents need not be objects.
func (w *walk) readFile(name string) ([]*manifest.Object, error) {
	if objects, known := w.parsed[name]; known {
		return objects, nil
	}
	text, err := w.Files.ReadText(name)
	if err != nil {
		return nil, err
	}
	var objects []*manifest.Object
	for _, document := range manifest.Split(text, diag.Position{File: name, Line: 1}) {
		if !mentionsApplication(document.Text) {
			continue
		}
		parsed, err := manifest.Parser{}.Parse(document)
		if err != nil {
			return nil, err
		}
		for _, at := range parsed.Misread {
			w.warn(diag.Errorf(at, "%s", manifest.Misreading).WithFix("put it in quotes"))
		}
		objects = append(objects,
			slices.DeleteFunc(parsed.Objects, func(object *manifest.Object) bool { return !object.IsApplication() })...)
	}
	w.parsed[name] = objects
	return objects, nil
}

var kindLine = once.Regexp(`kind["']?\s*:\s*["']?Application(Set)?\b`)

func mentionsApplication(text string) bool {
	return strings.Contains(text, group+"/") && kindLine().MatchString(text)
}

// sightings returns the Applications and ApplicationSets among rendered objects. Objects from the
// render cache have no lines, so those always come from reading the object's file again.
func (w *walk) sightings(objects []*manifest.Object, ancestors lineage) []sighting {
	var found []sighting
	for _, object := range objects {
		if !object.IsApplication() {
			continue
		}
		seen := sighting{object: object, ancestors: ancestors}
		inFile, _ := w.readFile(object.Origin.File) // a template need not parse
		for _, written := range inFile {
			if written.Kind == object.Kind && written.Name == object.Name &&
				(written.Namespace == "" || written.Namespace == object.Namespace || seen.written == nil) {
				seen.written = written
			}
		}
		found = append(found, seen)
	}
	return found
}
