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
// them, except that a namespace or a hash suffix that they do not share is left out of Object,
// and that web-dev and web-prod are web-$(env).
type Shared struct {
	Change
	Environments []string
}

var hashSuffixes = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`-[bcdfghkmt2456789]{10}\b`) })

// Group merges the changes that are the same in several environments, and puts the riskiest first.
// Two changes are the same if they add and remove the same lines at the same fields, with the same risks.
func Group(changes []Change) []Shared {
	var groups []Shared
	indexes := map[groupKey][]int{}
	for _, change := range changes {
		name, _ := manifest.CutHashSuffix(change.Object)
		literal := groupKey{change.App, name, fingerprint(change)}
		general := groupKey{generalize(change.App, change.Environment), generalize(name, change.Environment), literal.content}
		// Namesakes in two namespaces of one environment stay two changes.
		isOpen := func(i int) bool { return !slices.Contains(groups[i].Environments, change.Environment) }
		if open := slices.IndexFunc(indexes[literal], isOpen); open >= 0 {
			groups[indexes[literal][open]].join(change, literal)
		} else if open := slices.IndexFunc(indexes[general], isOpen); open >= 0 {
			groups[indexes[general][open]].join(change, general)
		} else {
			indexes[literal], indexes[general] = append(indexes[literal], len(groups)), append(indexes[general], len(groups))
			groups = append(groups, Shared{change, []string{change.Environment}})
		}
	}
	slices.SortStableFunc(groups, func(a, b Shared) int {
		return cmp.Or(a.rank()-b.rank(), strings.Compare(a.App, b.App), manifest.CompareIDs(a.Object, b.Object))
	})
	return groups
}

type groupKey struct {
	app, name string
	content   [sha256.Size]byte
}

// generalize writes $(env) for an environment's name, where that is a dashed part of a longer name.
func generalize(name, environment string) string {
	if name == environment {
		return name
	}
	padded := strings.ReplaceAll("-"+name+"-", "-"+environment+"-", "-$(env)-")
	return padded[1 : len(padded)-1]
}

func (s *Shared) join(change Change, key groupKey) {
	s.Environments, s.App = append(s.Environments, change.Environment), key.app
	if s.Object.Namespace != change.Object.Namespace {
		s.Object.Namespace = ""
	}
	if s.Object.Name != change.Object.Name || s.RenamedFrom != change.RenamedFrom {
		s.Object.Name, s.RenamedFrom = key.name, ""
	}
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
	text := fmt.Appendf(nil, "%q %q %q %q %q %d\n", change.Action, change.Object.APIVersion, change.Object.Kind, change.Reasons, change.Images, change.Folded)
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
