// Package argocd turns Argo CD Applications and ApplicationSets into apps of the one pipeline.
package argocd

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"render-ci/internal/config"
	"render-ci/internal/diag"
	"render-ci/internal/frontend"
	"render-ci/internal/gitrepo"
	"render-ci/internal/manifest"
	"render-ci/internal/model"
	"render-ci/internal/once"
)

// Frontend implements frontend.Frontend for an environment's argocd key. It keeps what the environments of one project share.
type Frontend struct {
	expansions once.Map[expansionKey, expanded]
	listings   once.Map[listingKey, *listing]
	clusters   once.Map[*config.ArgoCDCluster, clusterIndex]
	// mentions says of a source's path whether Applications are written there. tracked is by checkout.
	mentions once.Map[string, bool]
	tracked  once.Map[string, []string]

	// peers are the environments, by their roots.
	peers    map[string][]*config.ArgoCD
	grouping sync.Once
}

var deployer = &model.Deployer{
	Name: "Argo CD", HookAnnotation: "argocd.argoproj.io/hook",
	HookEvents: []string{"pre-install", "post-install", "pre-upgrade", "post-upgrade", "pre-delete", "post-delete",
		"crd-install"},
}

// maxDepth is the limit on Applications inside Applications. It ends a chart that renders itself under ever new names.
const maxDepth = 16

// walk is one discovery in progress.
type walk struct {
	frontend.Request
	ctx    context.Context
	argo   *config.ArgoCD
	shared *Frontend

	servedAPIs func() []string
	tracked    func() []string
	// ownNamespace is the one that Argo CD runs in, or "" if that is not known.
	ownNamespace string

	// nodes are the Applications that have been taken up, by the name of their app.
	nodes map[string]*node
	// parsed holds the Applications and ApplicationSets of each file that has been read.
	parsed map[string][]*manifest.Object
	// fromConfigApps are the Applications and ApplicationSets that apps of the config render.
	fromConfigApps []*manifest.Object
	// common are the files that were read on behalf of all environments.
	common []*frontend.Common
	met    []met

	mutex sync.Mutex // guards pinned, parameterFiles, and the errors and warnings of found
	// pinned are the revisions of this repository for which the working tree does not stand in.
	pinned         map[string]bool
	parameterFiles []string
	found          frontend.Found
}

// sighting is an Application or ApplicationSet, and how it was reached. Or else it has only a series.
type sighting struct {
	series *series
	object *manifest.Object
	// written is the object as its file has it, with lines, or nil if a template made it.
	written   *manifest.Object
	ancestors lineage
}

// node is an Application that gets rendered: to be in the environment, or only to find others in it.
type node struct {
	*application
	from      sighting
	ancestors lineage
	selected  bool
	app       model.App
	objects   []*manifest.Object
}

// Discover follows the environment's Applications, and those that they render.
func (f *Frontend) Discover(ctx context.Context, d frontend.Request) frontend.Found {
	if d.Environment.ArgoCD == nil {
		return frontend.Found{}
	}
	cluster := d.Environment.Cluster
	w := &walk{
		Request: d, ctx: ctx, argo: d.Environment.ArgoCD, shared: f,
		tracked: func() []string {
			names, _ := f.tracked.Get(d.Checkout, func() ([]string, error) { return gitrepo.Tracked(ctx, d.Checkout), nil })
			return names
		},
		ownNamespace: d.Environment.ArgoCD.Namespace,
		servedAPIs: sync.OnceValue(func() []string {
			return slices.Concat(watchedAPIs(cluster.KubeVersion), cluster.APIVersions)
		}),
		nodes: map[string]*node{}, parsed: map[string][]*manifest.Object{}, pinned: map[string]bool{},
		found: frontend.Found{Errors: map[string][]*diag.Error{}, Claimed: map[string]bool{}},
	}
	for level := w.roots(); len(level) > 0 && ctx.Err() == nil; {
		var nodes []*node
		for _, sighting := range level {
			nodes = append(nodes, w.takeUp(sighting)...)
		}
		level = w.render(nodes)
	}
	return w.finish()
}

func (w *walk) fail(name string, err error, at diag.Position) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	problem := diag.Locate(err, at)
	if !slices.ContainsFunc(w.found.Errors[name], func(other *diag.Error) bool { return *other == *problem }) {
		w.found.Errors[name] = append(w.found.Errors[name], problem)
	}
}

func (w *walk) warn(warning *diag.Error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.found.Warnings = append(w.found.Warnings, *warning)
}

// takeUp returns the Applications that a sighting stands for, and that are still to be rendered.
func (w *walk) takeUp(from sighting) []*node {
	if from.series != nil {
		if from.series.inUsualNamespace {
			w.ownNamespace = cmp.Or(w.ownNamespace, usualNamespace)
		}
		return w.takeFrom(met{sighting: from, family: from.series.family})
	}
	object, at := from.object, from.place()
	if object.Namespace == usualNamespace {
		w.ownNamespace = cmp.Or(w.ownNamespace, usualNamespace)
	}
	if matchesAny(w.argo.Exclude, object.Name) {
		w.found.Claimed[object.Name] = true
		excluded := met{from, &family{}, from.ancestors}
		if object.Kind == applicationKind { // a set may have been excluded because it cannot be expanded
			excluded.family, _, _ = w.familyOf(from, at)
		}
		w.met = append(w.met, excluded)
		return nil
	}
	if cycle := from.ancestors.cycleTo(object.Kind, object.Name); len(cycle) > 2 {
		w.warn(at.errorf("Applications form a cycle: %s", strings.Join(cycle, " > ")).
			WithFix("break it, unless they are meant to manage each other; each is rendered once"))
		return nil
	} else if cycle != nil {
		return nil // it manages itself, as many roots do
	}
	family, ancestors, err := w.familyOf(from, at)
	if err != nil {
		w.fail(object.Name, err, at.at())
	}
	return w.takeFrom(met{from, family, ancestors})
}

func (s sighting) place() place {
	at := place{file: s.object.Origin.File}
	if s.written != nil {
		at.written = s.written.Head()
	}
	return at
}

func (w *walk) takeFrom(m met) (nodes []*node) {
	w.met = append(w.met, m)
	for _, application := range w.wanted(m.family, m.ancestors) {
		n := &node{application: application, from: m.sighting, ancestors: m.ancestors, selected: w.selects(application, m.ancestors)}
		if m.series != nil {
			n.from = sighting{object: application.written, written: application.written}
		}
		name := application.Metadata.Name
		if isNew, err := w.register(n); err != nil {
			w.fail(name, err, application.place.key("metadata", "name").at())
		} else if isNew {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// familyOf returns an empty family along with an error.
func (w *walk) familyOf(from sighting, at place) (*family, lineage, error) {
	data, err := from.object.Head().MarshalJSON()
	if err != nil {
		return w.newFamily(nil), nil, err
	}
	if from.object.Kind == applicationKind {
		one, err := decodeApplication(data, at)
		if err != nil {
			return w.newFamily(nil), nil, err
		}
		return w.newFamily([]*application{one}), from.ancestors, nil
	}
	var set applicationSet
	if _, err := decode(data, &set, at); err != nil {
		return w.newFamily(nil), nil, err
	}
	generated, err := w.expandOnce(data, &set, from, at)
	if err == nil && len(generated.applications) == 0 {
		w.warn(at.key("spec", "generators").errorf("ApplicationSet %s generates no Applications", set.Metadata.Name).
			WithFix("check its paths and selectors, and argocd.clusters; or list it under argocd.exclude"))
	}
	return generated, from.ancestors.with(setKind, set.Metadata), err
}

// register names a node's app, and reports whether it has yet to be followed.
func (w *walk) register(n *node) (isNew bool, err error) {
	name := n.Metadata.Name
	if other := w.nodes[name]; other != nil && !other.deploysLike(n.application) &&
		other.Metadata.Namespace != "" && n.Metadata.Namespace != "" && other.Metadata.Namespace != n.Metadata.Namespace {
		name = normalize(n.Metadata.Namespace) + "_" + name // Argo CD's own name for one outside its namespace
	}
	switch other := w.nodes[name]; {
	case slices.ContainsFunc(w.Environment.Apps, func(app model.App) bool { return app.Name == name }):
		return false, diag.Failf("Application %s has the name of an app of the config", name).
			WithFix("rename that app, or "+excludeFix, name)
	case other != nil && !other.deploysLike(n.application):
		return false, diag.Failf("Application %s is defined differently at %s", name, other.place.at()).
			WithFix("rename one or, if they belong to different installations of Argo CD, list them in different environments")
	case other != nil && (other.selected || !n.selected):
		return false, nil
	case len(n.ancestors) >= maxDepth:
		return false, diag.Failf("Applications are nested more than %d deep, starting at %s", maxDepth, n.ancestors[0].Name).
			WithFix("look for one that renders itself under a new name")
	case len(w.nodes) >= maxApplications:
		w.fail("", diag.Errorf(w.argo.At, "more than %d Applications in one environment", maxApplications).
			WithFix("split it with argocd.select"), w.argo.At)
		return false, nil
	}
	n.app.Name, w.nodes[name] = name, n
	return true, nil
}

// render renders one level of Applications, and returns the next.
func (w *walk) render(nodes []*node) []sighting {
	failed := make([]bool, len(nodes))
	var group sync.WaitGroup
	for i, n := range nodes {
		group.Go(func() { // each may wait for a download
			var err error
			if n.app, err = w.appOf(n.application, n.app.Name); err != nil {
				failed[i], n.selected = true, false
				w.fail(n.Metadata.Name, err, n.app.At)
			}
		})
	}
	group.Wait()
	var ready []*node
	var apps []model.App
	for i, n := range nodes {
		if !failed[i] {
			ready, apps = append(ready, n), append(apps, n.app)
		}
	}
	var next []sighting
	for i, objects := range w.Render(w.ctx, apps) {
		n := ready[i]
		if n.objects = objects; len(objects) > 0 &&
			!slices.ContainsFunc(objects, func(object *manifest.Object) bool { return !object.IsApplication() }) {
			w.found.Claimed[n.Metadata.Name] = true // all that it deploys is accounted for by name
		}
		next = append(next, w.sightings(objects, n.ancestors.with(applicationKind, n.Metadata))...)
	}
	return next
}

func (w *walk) finish() frontend.Found {
	var selected []*node
	for _, n := range w.nodes {
		if n.selected {
			selected = append(selected, n)
			w.checkNamespaces(n)
		}
	}
	slices.SortFunc(selected, func(a, b *node) int { return strings.Compare(a.app.Name, b.app.Name) })
	if len(selected) == 0 && len(w.found.Errors) == 0 && (len(w.found.Claimed) > 0 ||
		slices.ContainsFunc(w.found.Offers, func(offer *frontend.Offer) bool { return len(offer.Warnings) > 0 })) {
		w.fail("", diag.Errorf(w.argo.At, "argocd.select and argocd.exclude leave none of the Applications").
			WithFix("check their patterns"), w.argo.At)
	}
	w.checkDestinations(selected)
	applications := w.toJudge(selected)

	found := w.found
	found.Survey = w.survey
	found.ToJudge, found.Warnings, found.Partial = applications, nil, w.argo.Select.At.File != "" || len(w.argo.Exclude) > 0
	for _, n := range selected {
		found.Apps = append(found.Apps, n.app)
	}
	// A set's Applications share their lines, and so their warnings.
	said := map[string]bool{}
	for _, warning := range slices.SortedFunc(slices.Values(w.found.Warnings), func(a, b diag.Error) int {
		return cmp.Or(strings.Compare(a.At.File, b.At.File), a.At.Line-b.At.Line, strings.Compare(a.Message, b.Message))
	}) {
		text := warning.Error()
		if warning.Fix == pinnedFix { // once for a revision, however many follow it
			text = warning.Message
		}
		if !said[text] {
			said[text], found.Warnings = true, append(found.Warnings, warning)
		}
	}
	return found
}

// readParameterFile reads a file that gives parameters to a generator or a source.
func (w *walk) readParameterFile(name string) (string, error) {
	w.mutex.Lock()
	w.parameterFiles = append(w.parameterFiles, name)
	w.mutex.Unlock()
	return w.Files.ReadText(name)
}
