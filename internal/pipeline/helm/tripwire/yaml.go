package tripwire

import (
	"bytes"
	"encoding/base64"
	"path"
	"slices"
	"strings"

	"render-ci/internal/stableyaml"
)

// marshal settles the order of keys. Another Helm cannot be made to, so for that one a choice of orders fires.
func (w *wire) marshal(value any) (string, error) {
	if w.run.script.OtherHelm == "" {
		return w.run.written.Marshal(value)
	}
	texts, err := stableyaml.Texts(value, MaxVariants)
	if err != nil {
		return "", err
	}
	return reorder(w, texts)[0], nil
}

// ToYAML gives nothing for a value that cannot be written, like Helm's.
func (w *wire) ToYAML(value any) string {
	text, _ := w.marshal(value)
	return strings.TrimSuffix(text, "\n")
}

// Document stands before .YAML, which is a method of Helm's values, and a key of any other map.
func (w *wire) Document(operand any) any {
	if _, isValues := operand.(interface{ YAML() (string, error) }); isValues {
		return document{w, operand}
	}
	return operand
}

type document struct {
	wire   *wire
	values any
}

func (d document) YAML() (string, error) { return d.wire.marshal(d.values) }

// chartFiles are files of which no two have one base name and different content.
type chartFiles struct {
	wire     *wire
	contents map[string][]byte
}

func (f chartFiles) AsConfig() string {
	return f.asYAML(func(data []byte) string { return string(data) })
}

func (f chartFiles) AsSecrets() string { return f.asYAML(base64.StdEncoding.EncodeToString) }

func (f chartFiles) asYAML(encode func([]byte) string) string {
	if f.contents == nil {
		return ""
	}
	byBase := map[string]string{}
	for name, data := range f.contents {
		byBase[path.Base(name)] = encode(data)
	}
	return f.wire.ToYAML(byBase)
}

func mustToYAML(value any) (string, error) {
	text, err := stableyaml.Marshal(value)
	return strings.TrimSuffix(text, "\n"), err
}

// CallsYAMLMethod reports whether a template may write YAML through a method, which only a wire can settle.
func CallsYAMLMethod(text []byte) bool {
	return slices.ContainsFunc([]string{".AsConfig", ".AsSecrets", ".YAML"},
		func(method string) bool { return bytes.Contains(text, []byte(method)) })
}
