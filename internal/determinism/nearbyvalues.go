package determinism

import (
	"bytes"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"render-ci/internal/diag"
	"render-ci/internal/manifest"
	"render-ci/internal/once"
	"render-ci/internal/pipeline/helm"
	"render-ci/internal/pipeline/helm/tripwire"
)

var (
	// valueMention matches a chain of fields, or a quoted one such as library charts take.
	valueMention  = once.Regexp(`(?:\.\w+)+|"\w+(?:\.\w+)*"`)
	helperMention = once.Regexp(`(?:include|template) +"([^"]+)"`)
)

// chartText is what guesses are made from, worked out once for a release.
type chartText struct {
	release *helm.Release
	// lines are those of each template, and owners has the chart of each.
	lines  map[string][]string
	owners map[string]*helm.Chart
	// leaves are the values outside lists.
	leaves []leaf
	// knowsCertManager is false if no value could make it render a Certificate.
	knowsCertManager bool
	parsed           once.Map[templateOutput, []*manifest.Object]
}

type leaf struct {
	keys  []string
	value any
}

func (a *Analysis) chartOf(r *helm.Release) *chartText {
	if a.charts[r] != nil {
		return a.charts[r]
	}
	t := &chartText{release: r, lines: map[string][]string{}, owners: map[string]*helm.Chart{}}
	const group = "cert-manager.io"
	for _, c := range slices.Backward(r.Enabled.All()) {
		for _, file := range c.Templates {
			t.lines[c.NameOf(file)], t.owners[c.NameOf(file)] = strings.Split(string(file.Data), "\n"), c
		}
	}
	for _, c := range r.Chart.All() { // a value may enable a subchart
		t.knowsCertManager = t.knowsCertManager || slices.ContainsFunc(slices.Concat(c.Templates, c.Files), func(file *helm.File) bool {
			return path.Ext(file.Name) != ".md" && bytes.Contains(file.Data, []byte(group+"/v"))
		})
	}
	helm.Leaves(nil, r.Values, func(path manifest.Path, value any) {
		if keys := keysOf(path); len(keys) == len(path) {
			t.leaves = append(t.leaves, leaf{keys, value})
		}
		text, _ := value.(string)
		t.knowsCertManager = t.knowsCertManager || strings.Contains(text, group)
	})
	a.charts[r] = t
	return t
}

// candidates returns the values that are mentioned nearest to a call, which may be in a helper, and to a field's key
// in its object's template. After them come those that are named like a way out.
func (t *chartText) candidates(call diag.Position, helper string, object *manifest.Object, key string) []candidate {
	template, lines := object.Origin.File, maps.Clone(t.lines)
	owner := t.owners[template]
	maps.DeleteFunc(lines, func(name string, _ []string) bool {
		return name != template && name != call.File && !strings.HasPrefix(path.Base(name), "_")
	})
	if owner == nil {
		return nil
	}
	nearby := guardsOf(lines[call.File], call.Line-1)
	if template != call.File || call.Line == 0 {
		anchor := slices.IndexFunc(lines[template], func(line string) bool { return strings.Contains(line, key+":") })
		if anchor < 0 {
			anchor = slices.IndexFunc(lines[template],
				func(line string) bool { return strings.Contains(line, strconv.Quote(helper)) })
		}
		if anchor < 0 {
			anchor = slices.IndexFunc(lines[template], func(line string) bool { return strings.HasPrefix(line, "kind: "+object.Kind) })
		}
		nearby = append(nearby, guardsOf(lines[template], anchor)...)
	}
	for _, line := range slices.Clone(nearby) {
		if helper := helperMention().FindStringSubmatch(line); helper != nil && opensBlock(line) {
			nearby = append(nearby, helperBody(lines, helper[1])...)
		}
	}
	var found []candidate
	add := func(guesses []candidate, most int) {
		for _, guess := range guesses {
			if len(found) < most && !slices.ContainsFunc(found, func(other candidate) bool { return other.ValueFix == guess.ValueFix }) {
				found = append(found, guess)
			}
		}
	}
	for _, line := range nearby {
		for _, mention := range valueMention().FindAllString(line, -1) {
			add(t.candidatesFor(owner.Scope(), mention), candidatesPerField)
		}
	}
	if object.Is("", "Secret") || key == "caBundle" {
		add(t.namedLikeWaysOut(owner), len(found)+candidatesPerField)
	}
	return found
}

var (
	existingSecretName = once.Regexp(`(?i)existing.*secret(?:name)?$|existingSecret\.name$`)
	certManagerName    = once.Regexp(`(?i)cert-?manager(?:\.enabled?|\.create)?$`)
	// certManagerChoice matches a template's test of whether a value names cert-manager.
	certManagerChoice = once.Regexp(`eq +\$?\.Values\.([\w.]+) +"((?i)cert-?manager)"`)
)

// namedLikeWaysOut returns a chart's cert-manager switches and existing-secret values, which a helper may read far from the call.
func (t *chartText) namedLikeWaysOut(chart *helm.Chart) []candidate {
	var switches, names []candidate
	scope := chart.Scope()
	for _, file := range chart.Templates {
		for _, match := range certManagerChoice().FindAllStringSubmatch(string(file.Data), -1) {
			switches = append(switches, newCandidate(slices.Concat(scope, strings.Split(match[1], ".")), match[2], match[2]))
		}
	}
	for _, l := range t.leaves {
		if len(l.keys) < len(scope) || !slices.Equal(l.keys[:len(scope)], scope) {
			continue
		}
		if key := strings.Join(l.keys, "."); l.value == false && certManagerName().MatchString(key) {
			switches = append(switches, newCandidate(l.keys, "true", true))
		} else if (l.value == nil || l.value == "") && existingSecretName().MatchString(key) {
			name := newCandidate(l.keys, "", probeText)
			name.byName = true
			names = append(names, name)
		}
	}
	slices.SortStableFunc(names, func(a, b candidate) int { return len(a.keys) - len(b.keys) })
	return append(switches, names...)
}

func newCandidate(keys []string, to string, value any) candidate {
	return candidate{ValueFix: ValueFix{Key: strings.Join(keys, "."), To: to}, keys: slices.Clone(keys), value: value}
}

var blockWords = once.Regexp(`\{\{-?\s*(if|with|range|define|else|end)\b`)

func opensBlock(line string) bool { return blockWords().MatchString(line) }

// guardsOf returns a line, then the conditions around it from the inside out, then the assignments above it.
// It goes by lines and not by syntax, as each guess is put to the test.
func guardsOf(lines []string, index int) []string {
	if index < 0 || index >= len(lines) {
		return nil
	}
	guards, closed := []string{lines[index]}, 0
	var assignments []string
	for _, line := range slices.Backward(lines[:index]) {
		for _, word := range slices.Backward(blockWords().FindAllStringSubmatch(line, -1)) {
			switch {
			case word[1] == "end":
				closed++
			case closed == 0 && word[1] == "define":
				return append(guards, assignments...)
			case closed == 0:
				guards = append(guards, line)
			case word[1] != "else":
				closed--
			}
		}
		if strings.Contains(line, "= ") && strings.Contains(line, "$") {
			assignments = append(assignments, line)
		}
	}
	return append(guards, assignments...)
}

func helperBody(lines map[string][]string, helper string) []string {
	for _, name := range slices.Sorted(maps.Keys(lines)) {
		defines := func(line string) bool { return strings.Contains(line, `define "`) }
		start := slices.IndexFunc(lines[name],
			func(line string) bool { return defines(line) && strings.Contains(line, strconv.Quote(helper)) })
		if start >= 0 {
			body := lines[name][start+1:]
			if end := slices.IndexFunc(body, defines); end >= 0 {
				body = body[:end]
			}
			return body
		}
	}
	return nil
}

// candidatesFor returns what to try for a mention such as .Values.auth.password or, inside a with, .password.
func (t *chartText) candidatesFor(scope []string, mention string) []candidate {
	var found []candidate
	add := func(keys []string, current any) {
		if on, isSwitch := current.(bool); isSwitch {
			found = append(found, newCandidate(keys, strconv.FormatBool(!on), !on))
		} else if current == nil || current == "" {
			found = append(found, newCandidate(keys, "", probeText))
		}
	}
	if _, rest, isExact := strings.Cut(mention, ".Values."); isExact {
		keys := append(slices.Clip(scope), strings.Split(rest, ".")...)
		add(keys, helm.ValueAt(t.release.Values, keys...))
		return found
	}
	suffix := strings.Split(strings.Trim(mention, `."`), ".")
	for _, l := range t.leaves {
		if len(l.keys) >= len(scope)+len(suffix) && slices.Equal(l.keys[:len(scope)], scope) &&
			slices.Equal(l.keys[len(l.keys)-len(suffix):], suffix) {
			add(l.keys, l.value)
		}
	}
	const mostGuesses = 3
	if len(found) > mostGuesses {
		return nil
	}
	return found
}

// keysOf returns the keys of a path as far as its first list.
func keysOf(path manifest.Path) (keys []string) {
	for ; len(path) > 0 && !path[0].IsItem(); path = path[1:] {
		keys = append(keys, path[0].Key)
	}
	return keys
}

// ValueHolding returns the key of the value whose text holds a call that ran inside tpl, or "".
func (a *Analysis) ValueHolding(call tripwire.Call) (found string) {
	if call.InText == "" {
		return ""
	}
	for _, release := range a.result.Releases {
		for _, values := range []map[string]any{release.Supplied, release.Enabled.Values} {
			helm.Leaves(nil, values, func(path manifest.Path, value any) {
				if text, _ := value.(string); found == "" && strings.Contains(text, "{{") && strings.Contains(text, call.InText) {
					found = strings.Join(keysOf(path), ".")
				}
			})
		}
	}
	return found
}
