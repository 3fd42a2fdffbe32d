package diff

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"render-ci/internal/manifest"
)

// Shared is a change that is the same in each of its Environments. It is worded as in the first of
// them, except that a namespace or a hash suffix that they do not share is left out of Object.
type Shared struct {
	Change
	Environments []string
}

var hashSuffixes = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`-[bcdfghkmt2456789]{10}\b`) })

// Group merges the changes that are the same in several environments, and puts the riskiest first.
// Two changes are the same if they add and remove the same lines at the same fields, with the same risks.
func Group(changes []Change) []Shared {
	var groups []Shared
	indexes := map[[sha256.Size]byte][]int{}
	for _, change := range changes {
		key := fingerprint(change)
		// Namesakes in two namespaces of one environment stay two changes.
		open := slices.IndexFunc(indexes[key], func(i int) bool { return !slices.Contains(groups[i].Environments, change.Environment) })
		if open < 0 {
			indexes[key] = append(indexes[key], len(groups))
			groups = append(groups, Shared{change, []string{change.Environment}})
			continue
		}
		group := &groups[indexes[key][open]]
		group.Environments = append(group.Environments, change.Environment)
		if group.Object.Namespace != change.Object.Namespace {
			group.Object.Namespace = ""
		}
		if group.Object.Name != change.Object.Name || group.RenamedFrom != change.RenamedFrom {
			group.Object.Name, _ = manifest.CutHashSuffix(change.Object)
			group.RenamedFrom = ""
		}
	}
	slices.SortStableFunc(groups, func(a, b Shared) int {
		return cmp.Or(a.rank()-b.rank(), strings.Compare(a.App, b.App), manifest.CompareIDs(a.Object, b.Object))
	})
	return groups
}

// rank orders changes by their gravest risk, with harmless noise last.
func (c Change) rank() int {
	if gravest := slices.IndexFunc(Risks, func(risk Risk) bool { return slices.Contains(c.Risks, risk) }); gravest >= 0 {
		return gravest
	}
	if c.IsNoise() {
		return len(Risks) + 1
	}
	return len(Risks)
}

func fingerprint(change Change) [sha256.Size]byte {
	name, _ := manifest.CutHashSuffix(change.Object)
	text := fmt.Appendf(nil, "%q %q %q %q %q %q %q %d\n", change.App, change.Action, change.Object.APIVersion, change.Object.Kind, name, change.Reasons, change.Images, change.Folded)
	for _, field := range change.Fields {
		text = append(append(text, field.Path...), '\n')
	}
	for _, line := range change.Lines {
		if !strings.HasPrefix(line, addedPrefix) && !strings.HasPrefix(line, removedPrefix) {
			continue // context and line numbers may differ
		}
		if strings.Contains(line[1:], "-") {
			line = hashSuffixes().ReplaceAllLiteralString(line, "-")
		}
		text = append(append(text, line...), '\n')
	}
	return sha256.Sum256(text)
}
