package argocd

import (
	"path"
	"slices"
	"strings"

	"render-ci/internal/diag"
	"render-ci/internal/manifest"
)

// warnOfMisspeltKinds points out a file's documents that are passed over though meant as Applications.
func (w *walk) warnOfMisspeltKinds(name string) {
	text, _ := w.Files.ReadText(name) // readFile has reported it
	for _, document := range manifest.Split(text, diag.Position{File: name, Line: 1}) {
		if !strings.Contains(document.Text, group+"/") || mentionsApplication(document.Text) {
			continue
		}
		values, _ := manifest.ParseValues(document.Text, document.Start) // other documents need not parse
		for _, value := range values {
			kind := value.Get("kind")
			meant := diag.Misspelt(kind.Text(), []string{"Application", "ApplicationSet"})
			if meant != "" && strings.HasPrefix(value.Get("apiVersion").Text(), group+"/") {
				w.warn(diag.Errorf(diag.Position{File: name, Line: kind.Line()}, "Argo CD has no kind %s, so this document is passed over",
					kind.Text()).
					WithFix("did you mean %s?", meant))
			}
		}
	}
}

// withOtherExtension returns the files that a pattern misses only by .yml against .yaml.
func (w *walk) withOtherExtension(pattern string) []string {
	stem, extension := strings.TrimSuffix(pattern, path.Ext(pattern)), path.Ext(pattern)
	other := map[string]string{".yaml": ".yml", ".yml": ".yaml"}[extension]
	if other == "" || !strings.HasSuffix(stem, "*") {
		return nil
	}
	names, _ := w.Files.Glob(stem + other) // the pattern itself has been reported
	return slices.DeleteFunc(names, w.isOutput)
}

// warnOfOtherExtension points out Applications in such files. Argo CD takes both, so they are likely to be deployed unchecked.
func (w *walk) warnOfOtherExtension(listings []*listing) {
	for _, listed := range listings {
		for _, name := range listed.missed {
			if _, taken := w.parsed[name]; taken || slices.ContainsFunc(listings, func(l *listing) bool { return l.parsed[name] }) {
				continue
			}
			if objects, _ := w.readFile(name); len(objects) > 0 {
				w.warn(diag.Errorf(objects[0].Origin, "%s is not rendered, as %s takes no %s file",
					objects[0].ID, listed.pattern, path.Ext(name)).
					WithFix("rename the file, or end the pattern in .{yaml,yml}"))
			}
		}
	}
}
