package diff

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"render-ci/internal/manifest"
	"render-ci/internal/secret"
)

// shortestTracked is the length below which a secret, found in other text, is likely a coincidence.
const shortestTracked = 8

// mask knows the secrets in a pair of objects. Values are compared as they are, so that a changed
// secret is seen to change, and pass through the mask on their way into a Change.
type mask struct {
	// hidden holds the values of which nothing may be shown.
	hidden map[manifest.Value]bool
	known  secret.Redactor
}

func newMask(known knownSecrets, p pair) mask {
	m := mask{map[manifest.Value]bool{}, known.credentials}
	if len(known.all) > 0 && len(secret.HelmValuesIn(p.latest().Head())) > 0 {
		m.known = known.all // a Secret may have been made of these very values
	}
	generated := p.latest().Generated // only a fresh render knows which fields are random
	if p.before != nil && p.after != nil {
		generated = slices.Concat(generated, p.before.Generated)
	}
	for _, object := range []*manifest.Object{p.before, p.after} {
		if object == nil {
			continue
		}
		m.search(object)
		for _, path := range generated {
			m.hide(object.Head().At(path))
		}
	}
	return m
}

func (m *mask) search(object *manifest.Object) {
	for _, leak := range secret.Find(object) {
		// Text with a password in a URL is still worth reading, and value masks only that part.
		if text := leak.Value.Text(); leak.Kind != secret.URLPassword || secret.MaskText(text) == text {
			m.hide(leak.Value)
		}
		if text := leak.Value.Text(); leak.Kind == secret.EnvCredential && len(text) >= shortestTracked {
			m.known = maps.Clone(m.known) // the other side may have it under another name
			m.known.Add(text, secret.Masked)
		}
	}
	// The policy lets placeholders and encrypted values pass. A diff shows no Secret's value at all.
	if object.Is("", "Secret") {
		for key, field := range object.Head().Fields() {
			if !slices.Contains([]string{"apiVersion", "kind", "metadata", "type", "immutable"}, key) {
				m.hideEach(field) // a misspelled stringData is as secret
			}
		}
	}
	eachMap(object.Head(), func(value manifest.Value) bool {
		if strings.EqualFold(value.Get("kind").Text(), "Secret") {
			m.hideEach(value.Get("data"))
			m.hideEach(value.Get("stringData"))
		}
		m.hide(value.Get(secret.LastApplied))
		return true
	})
}

// eachMap visits the maps in a value, and enters one only if visit returns true.
func eachMap(value manifest.Value, visit func(manifest.Value) bool) {
	if value.IsScalar() || (value.IsMap() && !visit(value)) {
		return
	}
	for _, field := range value.Fields() {
		eachMap(field, visit)
	}
	for _, item := range value.Items() {
		eachMap(item, visit)
	}
}

func (m mask) hide(value manifest.Value) {
	if !value.IsNull() {
		m.hidden[value] = true
	}
}

// hideEach hides a map's values and leaves its keys. Anything else is hidden whole.
func (m mask) hideEach(section manifest.Value) {
	if !section.IsMap() {
		m.hide(section)
	}
	for _, value := range section.Fields() {
		m.hide(value)
	}
}

// knownSecrets are the values of Secrets. The credentials are their passwords and tokens, which a chart may write
// into other objects too. Other keys hold user and host names, and hiding those everywhere would garble the diff.
type knownSecrets struct{ all, credentials secret.Redactor }

func secretsIn(objects []*manifest.Object) knownSecrets {
	known := knownSecrets{secret.Redactor{}, secret.Redactor{}}
	for _, object := range objects {
		if !object.Is("", "Secret") {
			continue
		}
		for _, leak := range secret.Find(object) {
			text := leak.Value.Text()
			if decoded, err := base64.StdEncoding.DecodeString(text); err == nil && leak.Path[0].Key == "data" {
				text = string(decoded)
			}
			if text = strings.TrimSpace(text); len(text) >= shortestTracked && !strings.Contains(text, "\n") {
				known.all.Add(text, secret.Masked)
				if secret.IsCredentialName(leak.Key) {
					known.credentials.Add(text, secret.Masked)
				}
			}
		}
	}
	return known
}

// text hides the secrets inside a string.
func (m mask) text(text string) string {
	for form := range m.known {
		if strings.Contains(text, form) {
			return m.known.Redact(text)
		}
	}
	return secret.MaskText(text)
}

// value returns a value as it may be shown: itself, if it holds no secret.
func (m mask) value(value manifest.Value) manifest.Value {
	if m.hidden[value] {
		return manifest.String(secret.Masked)
	}
	if value.IsScalar() {
		if masked := m.text(value.Text()); masked != value.Text() {
			return manifest.String(masked)
		}
		return value
	}
	shown := value
	for key, field := range value.Fields() {
		masked := m.value(field)
		if maskedKey := secret.MaskText(key); maskedKey != key {
			shown = shown.With(manifest.Keys(key), manifest.Value{}).With(manifest.Keys(maskedKey), masked)
		} else if masked != field {
			shown = shown.With(manifest.Keys(key), masked)
		}
	}
	for i, item := range value.Items() {
		if masked := m.value(item); masked != item {
			shown = shown.With(manifest.Path{}.Index(i), masked)
		}
	}
	return shown
}

// sides masks the two values of a field. What is secret on one side is taken to be so on the other.
func (m mask) sides(before, after manifest.Value) (manifest.Value, manifest.Value) {
	if m.hidden[before] || m.hidden[after] {
		m.hide(before)
		m.hide(after)
	}
	return m.value(before), m.value(after)
}
