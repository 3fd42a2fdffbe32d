// Package rendercache keeps checked apps between runs.
//
// It has two steps. The key covers what is known before rendering: this build, the app's settings
// with its tool versions, and the policy. An entry then lists every look that the render took at
// the workspace, and every remote input, and is used only if each shows the same now.
// It holds no unwaived or generated secret: see secrets.go and masked.go.
package rendercache

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"slices"
	"sync"

	"render-ci/internal/cache"
	"render-ci/internal/diag"
	"render-ci/internal/manifest"
	"render-ci/internal/model"
	"render-ci/internal/pipeline/job"
	"render-ci/internal/policy"
	"render-ci/internal/source"
	"render-ci/internal/upgrade"
	"render-ci/internal/workspace"
)

// Cache is the render cache of one workspace. A nil one holds nothing.
type Cache struct {
	bodyCache
	workspace *workspace.Workspace
	sources   *source.Resolver
	guard     *Guard
	// config is the name of the config.
	config string
	// added holds the digests of the keys that this run has stored under.
	added sync.Map
}

// Open returns the cache in dir.
func Open(dir, config string, w *workspace.Workspace, shared *job.Shared, guard *Guard) *Cache {
	return &Cache{bodyCache: bodyCache{store: cache.NewStore(dir, cache.MaxSize), bodies: shared.Bodies},
		workspace: w, sources: shared.Sources, guard: guard, config: config}
}

// Declined reports whether the cache is in use, and this run has stored nothing under a key.
func (c *Cache) Declined(key Key) bool {
	if key.digest == "" {
		return false
	}
	_, added := c.added.Load(key.digest)
	return !added
}

// Trim keeps the cache within its size.
func (c *Cache) Trim() {
	if c != nil {
		c.store.Trim()
	}
}

// App is an app that was rendered and judged.
type App struct {
	Objects []*manifest.Object
	Evidence
	// Masked is set for one that came from a masked entry.
	Masked *Masked
}

// Evidence is all of a checked app but its objects.
type Evidence struct {
	Outcome  policy.Outcome
	Warnings []diag.Error
	Inputs   workspace.Inputs
	Remotes  []job.Remote
	// Carried are the Inputs that were only loaded along with a chart. Unseen have an encrypted value that gives no field.
	Carried  []string
	Unseen   []string
	Provided []model.ProvidedSecret
	// Literals are the credentials that the inputs give to those Secrets.
	Literals []string
	Releases []upgrade.Release
	// Failure is set for an app that does not render. All else but its Inputs and Remotes is then empty.
	Failure *diag.Error
}

type storedApp struct {
	Objects []storedObject
	Evidence
	// Lines are those of its Key.
	Lines []int
	// Looks take the place of Inputs, and Seal is one digest of all that they showed. The digest of a small file
	// by itself would let someone guess at a password in it.
	Looks []workspace.Input
	Seal  string
	// Places are those of the secrets that Evidence lacks.
	Places            []secretPlace
	ReadsAllCommitted bool
}

type storedObject struct {
	Meta manifest.Meta
	Form form
	Head string
	// Body is the digest of a CRD's body, which is stored once for all the apps that have it.
	Body string
}

// Key names the entries of an app. The zero one is for a cache that is not to be used.
type Key struct {
	digest string
	// lines are those of the config that the app's settings and the policy are on. They are no part of the digest.
	lines []int
	// inline are the texts of the app's values that are in no file of their own.
	inline []string
}

// Key returns an app's. rules is the policy's fingerprint.
func (c *Cache) Key(app model.App, rules policy.Fingerprint) Key {
	if c == nil {
		return Key{}
	}
	build, err := cache.BuildID()
	if err != nil {
		return Key{}
	}
	type settings struct {
		Build, Prefix string
		App           model.App
		Rules         policy.Fingerprint
	}
	ranked, lines := withRanks(c.config, settings{build, c.workspace.Prefix(), app, rules})
	data, _ := json.Marshal(ranked) // all are plain data
	key := Key{digest: cache.Digest(data), lines: lines}
	for _, source := range app.Sources {
		for _, layer := range cmp.Or(source.Helm, &model.Helm{}).Values {
			key.inline = append(key.inline, layer.Text)
		}
	}
	return key
}

// Load returns the app stored under a key, if its inputs are still the same, or nil.
// committed is nil unless a masked entry will do.
func (c *Cache) Load(ctx context.Context, key Key, committed *Committed) (checked *App) {
	if key.digest == "" {
		return nil
	}
	c.store.Find(key.digest, func(data []byte) bool {
		var stored storedApp
		if stored.decode(data) == nil && (committed != nil || !stored.isMasked()) {
			checked = c.restore(ctx, key, stored, committed)
		}
		return checked != nil
	})
	return checked
}

func (c *Cache) restore(ctx context.Context, key Key, stored storedApp, committed *Committed) *App {
	stored, inPlace := withLines(c.config, stored, stored.Lines, key.lines)
	related, err := stored.committedFor(committed)
	if !inPlace || err != nil {
		return nil
	}
	objects, found := stored.heads(related)
	if !found {
		return nil
	}
	waived := slices.Clip(stored.Outcome.Secrets)
	placed := stored.putBack(stored.givenBesideFiles(key, objects), c.workspace.Reader())
	if stored.Inputs = c.workspace.Answers(stored.Looks); stored.seal(key, stored.Inputs, related, placed) != stored.Seal {
		return nil
	}
	// Only now: resolving marks a lock entry as used, which holds only if the inputs still name it.
	for _, remote := range stored.Remotes {
		if resolved, err := c.sources.Resolve(ctx, remote.Ref); err != nil || resolved.Label != remote.Label {
			return nil
		}
	}
	app := &App{Objects: objects, Evidence: stored.Evidence}
	for i, object := range stored.Objects {
		if object.Body != "" {
			body := c.load(object.Body)
			if body == nil {
				return nil
			}
			objects[i] = manifest.Restore(object.Meta, object.Head, body)
		} else if object.Form != whole {
			app.Masked = cmp.Or(app.Masked, &Masked{})
			app.Masked.Objects = append(app.Masked.Objects, objects[i])
			app.Masked.HasOutlines = app.Masked.HasOutlines || object.Form == inOutline
		}
	}
	c.guard.note(usedEntry{c.store, key.digest, waived})
	return app
}

// heads returns an entry's objects without the bodies of CRDs. It fails if the rendered file has lost one.
func (s *storedApp) heads(committed []*manifest.Object) (objects []*manifest.Object, found bool) {
	for _, object := range s.Objects {
		if object.Form == asCommitted {
			others := counterparts(object.Meta, committed)
			if len(others) != 1 {
				return nil, false
			}
			object.Head = others[0].YAML()
		}
		objects = append(objects, manifest.Restore(object.Meta, object.Head, nil))
	}
	return objects, true
}

// seal returns the digest of all that an entry depends on.
func (s *storedApp) seal(key Key, inputs workspace.Inputs, committed []*manifest.Object, secrets []string) string {
	sum := sha256.New()
	add := func(texts ...string) {
		for _, text := range texts {
			sum.Write(append(binary.AppendUvarint(nil, uint64(len(text))), text...))
		}
	}
	add(key.digest)
	for _, look := range s.Looks {
		add(inputs[look])
	}
	for _, object := range committed {
		add(object.App, object.YAML())
	}
	add(secrets...)
	return string(sum.Sum(nil))
}
