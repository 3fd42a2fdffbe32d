package argocd

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"render-ci/internal/config"
	"render-ci/internal/diag"
	"render-ci/internal/frontend"
	"render-ci/internal/manifest"
	"render-ci/internal/model"
	"render-ci/internal/once"
)

// family is what an Application, an ApplicationSet or a series stands for. The environments of a fleet all come across one
// and each take a few of its Applications, so a family is made once, and no environment goes through all of it.
type family struct {
	applications []*application
	offer        *frontend.Offer
	// by holds the indexes of the Applications under each value that a selection can ask for.
	by struct{ destination, name, namespace, label map[string][]int }

	// excluded is by the patterns of argocd.exclude, and parents by the namespace that Argo CD runs in.
	excluded once.Map[string, []int]
	parents  once.Map[string, *parents]
	// clusters are those by which destinations are known.
	clusters *config.ArgoCDCluster

	// unselected is by the roots and the ancestors, and others by the pinned revisions.
	unselected once.Map[string, []int]
	others     once.Map[string, *frontend.Common]
	searching  sync.Once
	secretive  []int
}

// parents are the Applications that may hold others. That is found out only for one that some environment does not select.
type parents struct {
	mutex            sync.Mutex
	known, undecided []int
}

func (w *walk) newFamily(applications []*application) *family {
	f := &family{applications: applications, clusters: clustersKey(w.argo),
		offer: &frontend.Offer{Warnings: map[string]*diag.Error{}}}
	by := &f.by
	by.destination, by.name, by.namespace, by.label = map[string][]int{}, map[string][]int{}, map[string][]int{}, map[string][]int{}
	for i, a := range applications {
		file := func(index map[string][]int, value string) { index[value] = append(index[value], i) }
		name, cluster := a.Metadata.Name, w.clusterOf(a)
		file(by.destination, cluster.Name)
		file(by.destination, cluster.Server)
		file(by.name, name)
		file(by.namespace, a.Spec.Destination.Namespace)
		for key, value := range a.Metadata.Labels {
			file(by.label, key+"="+value)
		}
		f.offer.Warnings[name] = a.place.key("metadata", "name").
			errorf("no environment selects Application %s, so it is neither rendered nor checked", name).
			WithFix("widen an environment's argocd.select, or "+excludeFix, name)
	}
	return f
}

// matching returns what an index has under the values that fit one of some patterns.
func matching(index map[string][]int, patterns []model.Setting) (indexes []int) {
	for _, pattern := range patterns {
		if model.GlobFor(pattern.Value) == pattern.Value {
			indexes = append(indexes, index[pattern.Value]...)
			continue
		}
		for value, own := range index {
			if model.Matches(pattern.Value, value) {
				indexes = append(indexes, own...)
			}
		}
	}
	return indexes
}

func (f *family) all() []int {
	indexes := make([]int, len(f.applications))
	for i := range indexes {
		indexes[i] = i
	}
	return indexes
}

// candidates returns at least the Applications that a selection takes.
func (f *family) candidates(selection config.Selection, ancestors lineage) []int {
	if len(selection.Destinations) > 0 {
		return matching(f.by.destination, selection.Destinations)
	}
	var narrowed [][]int
	for key, value := range selection.Labels {
		if !slices.ContainsFunc(ancestors, func(a ancestor) bool { return a.Labels[key] == value }) {
			narrowed = append(narrowed, f.by.label[key+"="+value])
		}
	}
	if names := selection.Names; len(names) > 0 &&
		!slices.ContainsFunc(ancestors, func(a ancestor) bool { return matchesAny(names, a.Name) }) {
		narrowed = append(narrowed, matching(f.by.name, names))
	}
	if len(selection.Namespaces) > 0 {
		narrowed = append(narrowed, matching(f.by.namespace, selection.Namespaces))
	}
	if len(narrowed) == 0 {
		return f.all()
	}
	return slices.MinFunc(narrowed, func(a, b []int) int { return len(a) - len(b) })
}

// selection returns the Applications that the environment selects.
func (w *walk) selection(f *family, ancestors lineage) []int {
	narrowing := w.argo.Select
	if f.clusters != clustersKey(w.argo) {
		narrowing.Destinations = nil
	}
	candidates := slices.Compact(slices.Sorted(slices.Values(f.candidates(narrowing, ancestors))))
	return slices.DeleteFunc(candidates, func(i int) bool { return !w.selects(f.applications[i], ancestors) })
}

// wanted returns, in their order, the Applications of a family that the environment selects or has to look into.
// It notes those that it claims.
func (w *walk) wanted(f *family, ancestors lineage) (wanted []*application) {
	w.found.Offers = append(w.found.Offers, f.offer)
	excluded, _ := f.excluded.Get(valuesOf(w.argo.Exclude), func() ([]int, error) {
		return matching(f.by.name, w.argo.Exclude), nil
	})
	// passed says, of those that need no looking into, whether they are selected.
	passed := map[int]bool{}
	for _, i := range w.selection(f, ancestors) {
		passed[i] = true
	}
	for _, i := range excluded {
		passed[i] = false
	}
	p, _ := f.parents.Get(cmp.Or(w.ownNamespace, usualNamespace), func() (*parents, error) {
		return &parents{undecided: f.all()}, nil
	})
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.undecided = slices.DeleteFunc(p.undecided, func(i int) bool {
		_, isPassed := passed[i]
		if !isPassed && w.mayHoldApplications(f.applications[i]) {
			p.known = append(p.known, i)
		}
		return !isPassed
	})
	for i := range passed {
		w.found.Claimed[f.applications[i].Metadata.Name] = true
	}
	for _, i := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(p.known), maps.Keys(passed))))) {
		if selected, isPassed := passed[i]; selected || !isPassed {
			wanted = append(wanted, f.applications[i])
		}
	}
	return wanted
}

func valuesOf(settings []model.Setting) (text string) {
	for _, setting := range settings {
		text += fmt.Sprintf("%q", setting.Value)
	}
	return text
}

// expansionKey is all that expanding a set depends on, besides the files.
type expansionKey struct {
	set      string
	at       diag.Position
	clusters *config.ArgoCDCluster
	repoURLs string

	followRevisions, newGitFileGlobbing bool
}

// expanded is a set's family, and what was noted on the way to it.
type expanded struct {
	*family
	warnings       []diag.Error
	unordered      []model.Finding
	pinned         map[string]bool
	parameterFiles *frontend.Common
}

// expandOnce returns the family of a set, which the first environment to ask for it makes.
func (w *walk) expandOnce(data []byte, set *applicationSet, from sighting, at place) (*family, error) {
	key := expansionKey{string(data), at.at(), clustersKey(w.argo), valuesOf(w.argo.RepoURLs),
		w.argo.FollowRevisions, w.argo.NewGitFileGlobbing}
	result, err := w.shared.expansions.Get(key, func() (expanded, error) {
		own := w.forAll()
		applications, err := own.expand(set, from.object, at)
		own.mutex.Lock() // an abandoned expansion may still be at work
		defer own.mutex.Unlock()
		read := own.parameterFiles
		return expanded{w.newFamily(applications), own.found.Warnings, own.found.Unordered, maps.Clone(own.pinned),
			frontend.NewCommon(func() frontend.Survey { return frontend.Survey{Read: setOf(read)} })}, err
	})
	w.found.Warnings = append(w.found.Warnings, result.warnings...)
	w.found.Unordered = append(w.found.Unordered, result.unordered...)
	w.common = append(w.common, result.parameterFiles)
	maps.Copy(w.pinned, result.pinned)
	return result.family, err
}

// forAll returns a walk for work that is done on behalf of every environment.
func (w *walk) forAll() *walk {
	own := &walk{Request: w.Request, ctx: w.ctx, argo: w.argo, shared: w.shared, pinned: map[string]bool{},
		parsed: map[string][]*manifest.Object{}, found: frontend.Found{Errors: map[string][]*diag.Error{}}}
	own.Files = w.SharedFiles
	return own
}

// clusterIndex has the declared clusters and the one that Argo CD runs in, and the first of each name and server.
type clusterIndex struct {
	all              []config.ArgoCDCluster
	byName, byServer map[string]int
}

// clustersKey is the same for environments that share their list of clusters.
func clustersKey(argo *config.ArgoCD) *config.ArgoCDCluster {
	if len(argo.Clusters) == 0 {
		return nil
	}
	return &argo.Clusters[0]
}

func (w *walk) knownClusters() clusterIndex {
	index, _ := w.shared.clusters.Get(clustersKey(w.argo), func() (clusterIndex, error) {
		index := clusterIndex{w.argo.Clusters, map[string]int{}, map[string]int{}}
		if !slices.ContainsFunc(index.all, func(cluster config.ArgoCDCluster) bool { return cluster.Server == inClusterServer }) {
			index.all = append(slices.Clip(index.all), config.ArgoCDCluster{Name: inClusterName, Server: inClusterServer})
		}
		for i, cluster := range slices.Backward(index.all) {
			index.byName[cluster.Name], index.byServer[strings.TrimSuffix(cluster.Server, "/")] = i, i
		}
		return index, nil
	})
	return index
}
