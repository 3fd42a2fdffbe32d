package rendercache

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"

	"render-ci/internal/determinism"
	"render-ci/internal/diag"
	"render-ci/internal/manifest"
	"render-ci/internal/pipeline/job"
	"render-ci/internal/secret"
	"render-ci/internal/workspace"
)

// Save stores an app. Its objects must hold no unwaived secret, and nothing that varies.
func (c *Cache) Save(key Key, checked *App) {
	isInline := func(value string) bool { return c.mayBeInline(value, key, checked) }
	if key.digest != "" && !slices.ContainsFunc(checked.Outcome.Unwaived, isInline) {
		c.add(key, checked, &draft{storedApp: newStored(key, checked), secrets: checked.Outcome.Unwaived,
			drew: func(string) bool { return false }})
	}
}

// mayBeInline reports whether a secret may be in inline values, of which Releases have a digest that it could be guessed from.
func (c *Cache) mayBeInline(value string, key Key, checked *App) bool {
	texts := slices.Clone(key.inline)
	for _, release := range checked.Releases { // those of helmCharts are in a kustomization, and so not in the key
		for _, layer := range release.Layers {
			if layer.Digest != "" && layer.File != c.config {
				texts = append(texts, string(secretPlace{File: layer.File}.source(nil, c.workspace.Reader())))
			}
		}
	}
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, value) })
}

// optionalFiles are looked for by every render that could use them.
var optionalFiles = append(konfig.RecognizedKustomizationFileNames(), ".helmignore")

// SaveFailure stores an app that does not render, unless it named a file that is not there. That name may be a password
// written where a path belongs, and the error suggests others, which no look has recorded.
func (c *Cache) SaveFailure(key Key, failure *diag.Error, inputs workspace.Inputs, remotes []job.Remote) {
	if key.digest == "" {
		return
	}
	files := c.workspace.Reader()
	for look := range inputs {
		kind, _, err := files.Stat(look.Name)
		if err != nil || (kind == workspace.Absent && !slices.Contains(optionalFiles, path.Base(look.Name))) {
			return
		}
	}
	c.Save(key, &App{Evidence: Evidence{Failure: failure, Inputs: inputs, Remotes: remotes}})
}

// SaveMasked stores an app that varies or holds an unwaived secret, if a check can do without those objects' content.
// readAll says that its findings depend on all of the rendered files.
func (c *Cache) SaveMasked(key Key, checked *App, analysis *determinism.Analysis, committed *Committed, readAll bool) {
	if key.digest == "" || committed == nil || !analysis.VariesOnlyInTexts() {
		return
	}
	d := &draft{storedApp: newStored(key, checked), secrets: checked.Outcome.Secrets, drew: analysis.Drew,
		words: analysis.VaryingWords()}
	d.Releases, d.ReadsAllCommitted = nil, readAll // those are for reviews
	var own secret.Known
	own.Add(d.secrets, checked.Objects...)
	var ok bool
	if d.related, ok = d.mask(checked, analysis, &own, committed); ok {
		c.add(key, checked, d)
	}
}

// draft is an entry that still has its secrets.
type draft struct {
	storedApp
	// secrets and words must not be in the entry. drew tells the secrets that need no place.
	secrets, words []string
	drew           func(string) bool
	related        []*manifest.Object
}

func newStored(key Key, checked *App) storedApp {
	stored := storedApp{Evidence: checked.Evidence, Lines: key.lines}
	// A download's name holds its digest, so its files need no second look.
	stored.Inputs, stored.Looks = nil, slices.DeleteFunc(slices.Collect(maps.Keys(checked.Inputs)),
		func(look workspace.Input) bool { return workspace.IsRemote(look.Name) })
	slices.SortFunc(stored.Looks, func(a, b workspace.Input) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), cmp.Compare(a.Question, b.Question))
	})
	for _, object := range checked.Objects {
		head, body := object.Parts()
		entry := storedObject{Meta: object.Meta, Head: head}
		if body != nil {
			entry.Body = body.Digest()
		}
		stored.Objects = append(stored.Objects, entry)
	}
	return stored
}

func (c *Cache) add(key Key, checked *App, d *draft) {
	objects, _ := d.heads(d.related) // mask has found each
	placed, ok := d.takeOut(d.secrets, d.givenBesideFiles(key, objects), c.workspace.Reader(), d.drew)
	if !ok || d.repeatsSecret(checked) {
		return
	}
	d.Seal = d.seal(key, checked.Inputs, d.related, placed)
	data, err := d.encode()
	entry := usedEntry{c.store, key.digest, d.Outcome.Secrets}
	if c.guard.note(entry); err != nil || c.guard.forbids(entry, data) {
		return
	}
	for _, object := range checked.Objects {
		if _, body := object.Parts(); body != nil {
			c.save(body)
		}
	}
	c.store.Add(key.digest, data)
	c.added.Store(key.digest, true)
}

// repeatsSecret reports whether what is left still has one of the app's secrets or varying words, as a finding may.
func (d *draft) repeatsSecret(checked *App) bool {
	if len(d.secrets)+len(d.words) == 0 {
		return false
	}
	var own secret.Known
	own.Add(d.secrets, checked.Objects...)
	texts := []string{fmt.Sprint(d.storedApp)}
	for _, object := range checked.Objects {
		if _, body := object.Parts(); body != nil {
			texts = append(texts, body.Text())
		}
	}
	return slices.ContainsFunc(texts, func(text string) bool {
		return len(own.In(text)) > 0 || slices.ContainsFunc(d.words, func(word string) bool { return strings.Contains(text, word) })
	})
}
