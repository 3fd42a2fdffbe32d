package argocd

import (
	"fmt"
	"maps"
	"slices"

	"render-ci/internal/config"
	"render-ci/internal/frontend"
	"render-ci/internal/secret"
)

// shown returns the names of the Applications that a survey has to describe. The others are left to the environments
// that select them, so that none of a fleet goes through all.
func (w *walk) shown() map[string]bool {
	names := maps.Clone(w.found.Claimed)
	for name := range w.found.Errors {
		names[name] = true
	}
	for _, n := range w.nodes {
		names[n.Metadata.Name] = true
	}
	for _, m := range w.met {
		if len(m.applications) == 1 {
			names[m.applications[0].Metadata.Name] = true
		} else if len(w.selection(m.family, m.ancestors)) < len(m.applications) {
			for _, i := range slices.Concat(w.unselected(m), m.withSecrets()) {
				names[m.applications[i].Metadata.Name] = true
			}
		}
	}
	// One of the others says for all that a set's template has not been tried with them.
	for _, m := range w.met {
		if i := slices.IndexFunc(m.applications, func(a *application) bool { return !names[a.Metadata.Name] }); i >= 0 {
			names[m.applications[i].Metadata.Name] = true
		}
	}
	return names
}

// named returns the indexes of the Applications with some names, in order.
func (f *family) named(names map[string]bool) (indexes []int) {
	if len(f.applications) <= len(names) {
		return slices.DeleteFunc(f.all(), func(i int) bool { return !names[f.applications[i].Metadata.Name] })
	}
	for name := range names {
		indexes = append(indexes, f.by.name[name]...)
	}
	slices.Sort(indexes)
	return indexes
}

// withSecrets returns the Applications that hold one. A diff that sees it there hides its repeats.
func (m met) withSecrets() []int {
	m.searching.Do(func() {
		m.secretive = slices.DeleteFunc(m.all(), func(i int) bool {
			object := m.applications[i].asObject(m.object)
			return object == nil || len(secret.Find(object)) == 0
		})
	})
	return m.secretive
}

func rootsOf(argo *config.ArgoCD) string {
	return valuesOf(argo.Applications) + " " + valuesOf(argo.FromApps)
}

// unselected returns, in order, the Applications that no environment with the same roots selects.
func (w *walk) unselected(m met) []int {
	w.shared.grouping.Do(func() {
		w.shared.peers = map[string][]*config.ArgoCD{}
		for _, environment := range w.Config.Environments {
			if argo := environment.ArgoCD; argo != nil {
				w.shared.peers[rootsOf(argo)] = append(w.shared.peers[rootsOf(argo)], argo)
			}
		}
	})
	roots := rootsOf(w.argo)
	left, _ := m.unselected.Get(roots+fmt.Sprint(m.ancestors), func() ([]int, error) {
		selected := map[int]bool{}
		for _, peer := range w.shared.peers[roots] {
			if len(selected) == len(m.applications) {
				break
			}
			for _, i := range (&walk{argo: peer, shared: w.shared}).selection(m.family, m.ancestors) {
				selected[i] = true
			}
		}
		return slices.DeleteFunc(m.all(), func(i int) bool { return selected[i] }), nil
	})
	return left
}

// isElsewhere reports whether an Application is not this environment's, but that of another with the same roots.
func (w *walk) isElsewhere(m met, i int) bool {
	if w.selects(m.applications[i], m.ancestors) {
		return false
	}
	_, isNobodys := slices.BinarySearch(w.unselected(m), i)
	return !isNobodys
}

// others returns what a family's Applications name, for the environments that leave them to others.
func (w *walk) others(m met) *frontend.Common {
	common, _ := m.others.Get(fmt.Sprint(w.pinned), func() (*frontend.Common, error) {
		own := w.forAll()
		own.pinned, own.argo = w.pinned, &config.ArgoCD{RepoURLs: w.argo.RepoURLs} // none that is left out is excluded
		return frontend.NewCommon(func() (survey frontend.Survey) {
			own.describe(m, m.all(), &survey)
			return frontend.Survey{Skipped: survey.Skipped}
		}), nil
	})
	return common
}
