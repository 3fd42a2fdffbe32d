package manifest

import (
	"encoding/json"
	"errors"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
	kubeyaml "sigs.k8s.io/yaml"
)

// Dialect says whose reading of YAML applies. The two disagree on plain scalars such as
// yes, on and 2024-01-31.
type Dialect uint8

const (
	// Kubernetes reads YAML 1.1, as kubectl and Helm do.
	Kubernetes Dialect = iota
	// Kustomize gives what `kustomize build` prints for a node that passed through it.
	Kustomize
)

var quotedStyles = yaml.SingleQuotedStyle | yaml.DoubleQuotedStyle | yaml.LiteralStyle | yaml.FoldedStyle

var errNotJSON = errors.New("a value that Kubernetes cannot store (infinity, NaN, or a tag that does not fit its text)")

// resolve returns a scalar's JSON type and text. Obvious cases are decided here;
// the rest are put to the library that the dialect's tool uses. context is FlowStyle inside
// brackets or braces, where kustomize quotes some scalars on the way out.
func (d Dialect) resolve(node *yaml.Node, context yaml.Style) (tag, text string, err error) {
	text = node.Value
	if d == Kustomize && strings.Contains(text, "\u0085") {
		// Kustomize prints by way of JSON, which it reads as YAML, where this character is a line break.
		document, _ := fieldOf(node, context).MarshalJSON()
		return fromJSONField(kubeyaml.YAMLToJSON(document))
	}
	if d == Kustomize && rewrittenByKustomize(node) {
		return fromJSONField(fieldOf(node, context).MarshalJSON())
	}
	// Transformers make nodes whose tag, not their style, says what they are.
	explicit := node.Style&yaml.TaggedStyle != 0 || (d == Kustomize && node.Tag != "")
	switch {
	case explicit && node.Tag == yaml.NodeTagString:
		return yaml.NodeTagString, text, nil
	case !explicit && (node.Style&quotedStyles != 0 || plainlyText(text)):
		return yaml.NodeTagString, text, nil
	case (text == "true" || text == "false") && node.Tag == yaml.NodeTagBool:
		return yaml.NodeTagBool, text, nil
	case node.Tag == yaml.NodeTagInt && isSmallDecimal(text):
		return yaml.NodeTagInt, text, nil
	case node.Tag == yaml.NodeTagNull && text == "" && context == 0:
		return yaml.NodeTagNull, "null", nil
	case d == Kustomize:
		return fromJSONField(fieldOf(node, context).MarshalJSON())
	}
	written := "v: " + text
	if explicit {
		if written, err = fieldOf(node, 0).String(); err != nil {
			return "", "", errNotJSON
		}
	}
	return fromJSONField(kubeyaml.YAMLToJSON([]byte(written)))
}

// rewrittenByKustomize reports whether kustomize's write-then-read of a block scalar may alter it:
// its encoder doubles some line breaks in folded text and drops a leading one.
func rewrittenByKustomize(node *yaml.Node) bool {
	return (node.Style&yaml.FoldedStyle != 0 && strings.Contains(node.Value, "\n")) || strings.HasPrefix(node.Value, "\n")
}

// fieldOf returns the map {v: scalar}.
func fieldOf(node *yaml.Node, style yaml.Style) *yaml.RNode {
	bare := &yaml.Node{Kind: yaml.ScalarNode, Style: node.Style, Tag: node.Tag, Value: node.Value}
	return yaml.NewRNode(&yaml.Node{Kind: yaml.MappingNode, Style: style, Content: []*yaml.Node{scalarNode("", "v"), bare}})
}

// fromJSONField reads the scalar out of {"v": scalar}.
func fromJSONField(document []byte, err error) (tag, text string, _ error) {
	var field struct{ V json.RawMessage }
	if err != nil || json.Unmarshal(document, &field) != nil || len(field.V) == 0 {
		return "", "", errNotJSON
	}
	switch raw := string(field.V); {
	case raw[0] == '"':
		err = json.Unmarshal(field.V, &text)
		return yaml.NodeTagString, text, err
	case raw == "true" || raw == "false":
		return yaml.NodeTagBool, raw, nil
	case raw == "null":
		return yaml.NodeTagNull, raw, nil
	case raw == "-0":
		return yaml.NodeTagInt, "0", nil
	case strings.ContainsAny(raw, ".e"):
		return yaml.NodeTagFloat, raw, nil
	default:
		return yaml.NodeTagInt, raw, nil
	}
}

func isSmallDecimal(text string) bool {
	const safeDigits = 15
	return text != "" && len(text) <= safeDigits && (text[0] != '0' || text == "0") && strings.Trim(text, "0123456789") == ""
}

// plainlyText reports whether every YAML reader, 1.1 or 1.2, takes text for a string when it is unquoted.
func plainlyText(text string) bool {
	if text == "" {
		return false
	}
	if first := text[0]; (first >= '0' && first <= '9') || first == '-' || first == '+' || first == '.' {
		return !mayBeNumberOrTime(text)
	}
	if len(text) > len("false") {
		return true
	}
	switch strings.ToLower(text) {
	case "y", "n", "yes", "no", "on", "off", "true", "false", "null", "~":
		return false
	}
	return true
}

func mayBeNumberOrTime(text string) bool {
	if bare := strings.TrimLeft(text, "+-"); strings.EqualFold(bare, ".inf") || strings.EqualFold(bare, ".nan") {
		return true
	}
	if strings.Count(text, ".") > 1 || !strings.ContainsAny(text, "0123456789_") {
		return text == "."
	}
	return strings.Trim(text, "0123456789abcdefABCDEFxXoO_.,:+- \ttTzZ") == ""
}
