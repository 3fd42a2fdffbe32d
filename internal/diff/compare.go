package diff

import (
	"slices"

	"render-ci/internal/manifest"
)

// Differences lists the objects in which a committed file differs from a fresh render.
// Nothing is folded as noise: every difference makes the file stale.
func Differences(environment string, committed, rendered []*manifest.Object) []Change {
	remaining := map[manifest.Key][]*manifest.Object{}
	for _, object := range committed {
		remaining[object.Key()] = append(remaining[object.Key()], object)
	}
	var changes []Change
	add := func(action Action, object *manifest.Object) {
		changes = append(changes, Change{Environment: environment, App: object.App, Action: action, Object: object.ID, Risks: []Risk{}, Fields: []Field{}})
	}
	for _, object := range rendered {
		candidates := remaining[object.Key()]
		if len(candidates) == 0 {
			add(Added, object)
			continue
		}
		index := slices.IndexFunc(candidates, object.Equal)
		if index < 0 {
			add(Modified, object)
			index = 0
		}
		remaining[object.Key()] = slices.Delete(candidates, index, index+1)
	}
	for _, object := range committed {
		if slices.Contains(remaining[object.Key()], object) {
			add(Removed, object)
		}
	}
	return changes
}
