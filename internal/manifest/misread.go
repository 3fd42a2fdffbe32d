package manifest

import (
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// Misreading is the warning for the lines that MisreadLines finds. It cannot quote them, as they are often passwords.
const Misreading = "an unquoted value starts with ! or &, so YAML drops its first word, as a tag or an anchor"

// MisreadLines returns the lines, counted from 1, of values such as !abc and &abc, which read as empty in silence.
func MisreadLines(text string) []int {
	if !mayHaveTagOrAnchor(text) {
		return nil
	}
	nodes, _ := decodeAll(text) // whoever reads the text reports that
	return misreadLines(nodes, text)
}

// mayHaveTagOrAnchor spares a parse: no tag starts in the middle of a word, and an anchor has a name.
func mayHaveTagOrAnchor(text string) bool {
	const word = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
	isAt := func(i int, among string) bool {
		return i >= 0 && i < len(text) && strings.IndexByte(among, text[i]) >= 0
	}
	for i := range len(text) {
		if (text[i] == '!' && !isAt(i-1, word)) || (text[i] == '&' && isAt(i+1, word+"-")) {
			return true
		}
	}
	return false
}

var standardTags = strings.Fields("!!str !!int !!float !!bool !!null !!binary !!timestamp !!merge")

func misreadLines(nodes []*yaml.Node, text string) (lines []int) {
	for _, node := range nodes {
		isTag := node.Style&yaml.TaggedStyle != 0 && !slices.Contains(standardTags, node.Tag)
		isAnchor := node.Anchor != "" && node.Style == 0 && node.Value == ""
		if node.Kind == yaml.ScalarNode && (isTag || (isAnchor && !strings.Contains(text, "*"+node.Anchor))) {
			lines = append(lines, node.Line)
		}
		lines = append(lines, misreadLines(node.Content, text)...)
	}
	return lines
}
