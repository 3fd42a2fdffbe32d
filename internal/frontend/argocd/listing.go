package argocd

import (
	"path"

	"render-ci/internal/config"
	"render-ci/internal/diag"
	"render-ci/internal/frontend"
	"render-ci/internal/manifest"
	"render-ci/internal/workspace"
)

// listing is what a pattern of argocd.applications leads to. The first environment that has the pattern reads it for all.
type listing struct {
	pattern   string
	sightings []sighting
	// parsed are the files that it takes, and missed those that differ only by their extension.
	parsed map[string]bool
	missed []string
	rest   *frontend.Common

	errors   []*diag.Error
	warnings []diag.Error
}

// listingKey is all that a listing and its families depend on, besides the files.
type listingKey struct {
	pattern, repoURLs string
	clusters          *config.ArgoCDCluster
}

// series is some Applications that are written out one after another.
type series struct {
	*family
	inUsualNamespace bool
}

// listOnce returns nil for a chart or a kustomization. The error is that of the pattern itself.
func (w *walk) listOnce(pattern string) (*listing, error) {
	listed, err := w.shared.listings.Get(listingKey{pattern, valuesOf(w.argo.RepoURLs), clustersKey(w.argo)},
		func() (*listing, error) { return w.forAll().list(pattern) })
	if listed != nil {
		for _, failure := range listed.errors {
			w.fail("", failure, failure.At)
		}
		w.found.Warnings, w.common = append(w.found.Warnings, listed.warnings...), append(w.common, listed.rest)
	}
	return listed, err
}

func (w *walk) list(pattern string) (*listing, error) {
	glob := pattern
	if w.Files.Is(workspace.Directory, pattern) {
		if glob = path.Join(pattern, "*"); w.toolFor(pattern) != "directory" {
			return nil, nil
		}
	}
	names, err := w.Files.Glob(glob)
	if err != nil {
		names = nil
	}
	l := &listing{pattern: pattern, parsed: map[string]bool{}, missed: w.withOtherExtension(pattern)}
	var found []*manifest.Object
	var holders []string
	for _, name := range names {
		if w.isOutput(name) || (name != pattern && !manifest.IsFileName(name)) {
			continue
		}
		objects, err := w.readFile(name)
		if l.parsed[name] = err == nil; err != nil {
			w.fail("", err, diag.Position{File: name})
		} else if len(objects) > 0 {
			found, holders = append(found, objects...), append(holders, name)
		}
		w.warnOfMisspeltKinds(name)
	}
	l.sightings, l.errors, l.warnings = w.inSeries(found), w.found.Errors[""], w.found.Warnings
	files := w.Files
	l.rest = frontend.NewCommon(func() frontend.Survey {
		rest := map[string]string{}
		for _, name := range holders {
			text, _ := files.ReadText(name) // it has been read
			rest[name] = otherDocuments(text)
		}
		return frontend.Survey{Rest: rest}
	})
	if err == nil && len(found)+len(l.errors) == 0 {
		err = diag.Failf("no Application or ApplicationSet in %s", pattern).WithFix("correct the path, or remove it from argocd")
	}
	return l, err
}

// inSeries keeps the order. A set is on its own, and so is a faulty Application, for each environment to report or exclude.
func (w *walk) inSeries(objects []*manifest.Object) (sightings []sighting) {
	var applications []*application
	inUsualNamespace := false
	flush := func() {
		if len(applications) > 0 {
			sightings = append(sightings, sighting{series: &series{w.newFamily(applications), inUsualNamespace}})
		}
		applications, inUsualNamespace = nil, false
	}
	for _, object := range objects {
		alone := sighting{object: object, written: object}
		if data, err := object.Head().MarshalJSON(); err == nil && object.Kind == applicationKind {
			if one, err := decodeApplication(data, alone.place()); err == nil {
				one.written, applications = object, append(applications, one)
				inUsualNamespace = inUsualNamespace || object.Namespace == usualNamespace
				continue
			}
		}
		flush()
		sightings = append(sightings, alone)
	}
	flush()
	return sightings
}
