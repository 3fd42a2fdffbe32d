// Package stableyaml is the toYaml of Helm and Argo CD, with one result for each value.
//
// Their library sorts keys with a comparison that is not transitive: it puts 404 before 4xx, 4xx before 5xx, and 5xx
// before 404. The order then depends on where Go begins to walk the map. Here the walk is in byte order, which is one
// that Go can take. So the text is one that those tools can give and, for keys with no such cycle, the only one.
package stableyaml

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v2"
)

// Marshal does what sigs.k8s.io/yaml's does.
func Marshal(value any) (string, error) { return Memo{}.Marshal(value) }

// Memo is Marshal for a caller that writes the same values again and again, as a chart does its labels.
type Memo map[string]string

// Marshal does what the function does.
func (m Memo) Marshal(value any) (text string, err error) {
	data, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	text, known := m[string(data)]
	if !known {
		if text, err = (&walk{}).fromJSON(data); err == nil {
			m[string(data)] = text
		}
	}
	return text, err
}

// Texts returns Marshal's text, and then others that the library can give, from a number of tries.
func Texts(value any, tries int) (texts []string, _ error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	for w := (walk{}); w.start == 0 || (w.mayVary && w.start < tries); w.start++ {
		text, err := w.fromJSON(data)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(texts, text) {
			texts = append(texts, text)
		}
	}
	return texts, nil
}

// endsInNumber matches a key whose only digits are a plain number at its end. The library's comparison of those is transitive.
var endsInNumber = regexp.MustCompile(`^\P{Nd}*(0|[1-9]\d{0,8})$`)

// HasOneOrder reports whether the library is sure to write a map's keys in the same order every time.
func HasOneOrder(keys []string) bool {
	numbered := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !strings.ContainsFunc(key, unicode.IsDigit) })
	return len(numbered) < smallestCycle ||
		!slices.ContainsFunc(numbered, func(key string) bool { return !endsInNumber.MatchString(key) })
}

// smallestCycle is how many keys with digits it takes to make a cycle.
const smallestCycle = 3

type walk struct {
	// start is the position, in byte order, of the key at which the walk of each map begins.
	start   int
	mayVary bool
}

func (w *walk) fromJSON(data []byte) (string, error) {
	var plain any
	if err := yaml.Unmarshal(data, &plain); err != nil { // which, unlike JSON's reader, keeps whole numbers whole
		return "", err
	}
	data, err := yaml.Marshal(w.ordered(plain))
	return string(data), err
}

func (w *walk) ordered(value any) any {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			value[i] = w.ordered(item)
		}
	case map[any]any:
		fields, numbered := make(yaml.MapSlice, 0, len(value)), 0
		for key, field := range value {
			value[key] = w.ordered(field)
			fields = append(fields, yaml.MapItem{Key: key, Value: value[key]})
			if strings.ContainsFunc(key.(string), unicode.IsDigit) {
				numbered++
			}
		}
		if numbered >= smallestCycle {
			slices.SortFunc(fields, func(a, b yaml.MapItem) int { return strings.Compare(a.Key.(string), b.Key.(string)) })
			first := w.start % len(fields)
			fields, w.mayVary = slices.Concat(fields[first:], fields[:first]), true
			slices.SortFunc(fields, asLibrary)
			return fields
		}
	}
	return value
}

// asLibrary asks the library which of two keys goes first, as it does not export its comparison.
func asLibrary(a, b yaml.MapItem) int {
	text, _ := yaml.Marshal(map[any]int{a.Key: 0, b.Key: 1}) // texts and numbers can be written
	if bytes.HasSuffix(text, []byte("1\n")) {
		return -1
	}
	return 1
}
