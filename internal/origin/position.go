package origin

import (
	"strings"

	"render-ci/internal/diag"
	"render-ci/internal/manifest"
)

// position returns the line of a user's file, or of a chart's, that a claim stands on.
func (t *tracer) position(c claim) diag.Position {
	line := 1 + strings.Count(c.text[:c.from], "\n")
	switch {
	case c.file != "":
		return diag.Position{File: c.file, Line: line}
	case c.role == Setting:
		return c.at
	case c.lines[line] != 0:
		return diag.Position{File: c.at.File, Line: c.lines[line]}
	}
	holders := holdersOf(c.input, []site{c.site})[c.site]
	if len(holders) == 0 {
		return diag.Position{File: c.at.File}
	}
	h := holders[0]
	text := firstDocument(c.text).At(h.field).Text()
	entry := diag.Position{File: c.at.File, Line: c.lines[h.value.Line()]}
	if c.kustomization != nil {
		entry = t.editedEntry(c, h.field, text)
	}
	if !strings.Contains(text, "\n") {
		return entry
	}
	return t.result.LineInBlock(entry, text, h.row-strings.Count(c.text[c.from:c.end], "\n"))
}

// editedEntry returns the place of a field of a kustomization that an Application has edited.
// An edit to an image keeps the half that it does not give, and that is still the file's.
func (t *tracer) editedEntry(c claim, field manifest.Path, text string) diag.Position {
	k := c.kustomization
	entry := k.At(field)
	written, _ := t.result.Files.ReadText(entry.File) // discovery has read it
	lines := strings.Split(written, "\n")
	if field[0].Key != "images" || entry.Line == 0 || entry.Line > len(lines) || strings.Contains(lines[entry.Line-1], text) {
		return entry
	}
	onDisk, _ := t.result.Files.ReadText(k.File)
	for _, image := range firstDocument(onDisk).Get("images").Items() {
		if kept := image.Get(field.LastKey()); kept.Text() == text && image.Get("name").Equal(k.Written.At(field[:2]).Get("name")) {
			return diag.Position{File: k.File, Line: kept.Line()}
		}
	}
	return entry
}

// firstDocument is all that Helm and kustomize read of a text. It is absent for what is not YAML.
func firstDocument(text string) manifest.Value {
	documents, _ := manifest.ParseValues(text, diag.Position{Line: 1})
	if len(documents) == 0 {
		return manifest.Value{}
	}
	return documents[0]
}
