package secret

import (
	"cmp"
	"encoding/base64"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// shortestRedacted is the length below which hiding a value would garble more than it protects.
const shortestRedacted = 4

// Redactor takes known values out of another program's message. Helm and kustomize quote their
// input freely, and which input is secret cannot be known when rendering has failed.
type Redactor map[string]string

// Add registers a value, in the forms that a message may show it, and the text to show instead.
func (r Redactor) Add(value, replacement string) {
	quoted := strconv.Quote(value)
	forms := []string{value, quoted[1 : len(quoted)-1], strings.ReplaceAll(value, "'", `\'`)}
	forms = append(forms, strings.Split(value, "\n")...)
	if len(value) >= shortestRedacted {
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(value)))
	}
	for _, form := range forms {
		if form = strings.TrimSpace(form); len(form) >= shortestRedacted && r[form] == "" {
			r[form] = replacement
		}
	}
}

// Redact returns text without the registered values, private keys and URL passwords.
func (r Redactor) Redact(text string) string {
	longestFirst := slices.SortedFunc(maps.Keys(r), func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	var pairs []string
	for _, value := range longestFirst {
		if strings.Contains(text, value) {
			pairs = append(pairs, value, r[value])
		}
	}
	return MaskText(strings.NewReplacer(pairs...).Replace(text))
}
