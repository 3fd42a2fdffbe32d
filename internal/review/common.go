package review

import (
	"maps"
	"slices"

	"render-ci/internal/frontend"
)

// changedPart cuts down what many environments have read to what bears on a changed file.
func (r *reviewer) changedPart(common *frontend.Common) frontend.Survey {
	part, _ := r.parts.Get(common, func() (frontend.Survey, error) {
		all, files := common.Survey(), r.base.head.Workspace.Reader()
		part := frontend.Survey{Read: maps.Clone(all.Read), Rest: maps.Clone(all.Rest)}
		maps.DeleteFunc(part.Rest, func(name, _ string) bool { return !r.differs(name) })
		maps.DeleteFunc(part.Read, func(name string, _ bool) bool {
			return !slices.ContainsFunc(slices.Collect(maps.Keys(withLinks(map[string]bool{name: true}, files))), r.differs)
		})
		return part, nil
	})
	return part
}

func (r *reviewer) differs(name string) bool {
	_, differs := r.changed[name]
	return differs
}

// othersKey is a part of the surveys of one side.
type othersKey struct {
	*frontend.Common
	onBase bool
}

// skippedIn returns what a survey has skipped. The Applications of other environments give the same doubts wherever they
// are left out, so each is there only the first time.
func (r *reviewer) skippedIn(survey frontend.Survey, onBase bool) []frontend.Skipped {
	skipped, described := slices.Clone(survey.Skipped), map[string]bool{}
	for _, definition := range survey.Definitions {
		described[definition.Name] = described[definition.Name] || definition.Kind == "Application"
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, others := range survey.Others {
		key := othersKey{others, onBase}
		pending, isKnown := r.pending[key]
		if !isKnown {
			pending = others.Survey().Skipped
		}
		r.pending[key] = nil
		for _, s := range pending {
			if described[s.Name] {
				r.pending[key] = append(r.pending[key], s)
			} else {
				skipped = append(skipped, s)
			}
		}
	}
	for _, s := range skipped {
		r.skipped[s.Pattern] = true
	}
	return skipped
}
