package source

import (
	"cmp"
	"context"
	"io"
	"maps"
	"path"
	"strings"
	"sync"

	"render-ci/internal/config"
	"render-ci/internal/diag"
	"render-ci/internal/workspace"
)

// Options say how a run may fetch.
type Options struct {
	// CacheDir is the root of render-ci's caches, or "" if the machine has none.
	CacheDir string
	Offline  bool
	// Update resolves ranges and branches afresh, instead of keeping what the lock has.
	Update bool
	// Progress is told of downloads.
	Progress func(status string)
}

// Resolver turns Refs into local files, through the lock. It is safe for concurrent use.
type Resolver struct {
	options      Options
	files        *workspace.Reader
	store        store
	network      func() (*network, error)
	repositories repositories

	lockFile, lockText, vendorDir string
	// locked is the lock as it was read.
	locked pins

	resolved  memo[request, Resolved]
	downloads memo[request, string]
	tools     memo[subject, Resolved]
	// refills holds, for each subject in use, a refill.
	refills sync.Map

	mutex sync.Mutex
	used  pins
	// usedTools have no Archive. One that is installed on the machine may have no pins.
	usedTools []subject
}

// Open reads the lock beside the config.
func Open(w *workspace.Workspace, c *config.Config, options Options) (*Resolver, error) {
	// Named after the config, so that two configs in one directory do not drop each other's pins.
	stem := strings.TrimSuffix(c.File, path.Ext(c.File))
	r := &Resolver{
		options: options, files: w.Reader(), store: newStore(options.CacheDir), repositories: c.Remote.Repositories,
		lockFile: stem + ".lock", vendorDir: cmp.Or(c.Remote.Vendor, stem+".vendor"), used: pins{},
	}
	r.network = sync.OnceValues(func() (*network, error) { return newNetwork(r.repositories, r.files) })
	if r.options.Progress == nil {
		r.options.Progress = func(string) {}
	}
	if r.files.Is(workspace.Absent, r.lockFile) {
		return r, nil
	}
	var err error
	if r.lockText, err = r.files.ReadText(r.lockFile); err != nil {
		return nil, err
	}
	r.locked, err = parseLock(r.lockText, r.lockFile)
	return r, err
}

// Resolve returns a remote input. It is called for every use, cached renders included, so it is
// quick the second time. Its errors get their position from the caller.
func (r *Resolver) Resolve(ctx context.Context, ref Ref) (Resolved, error) {
	if ref.Kind == Tool {
		tool := subject{Kind: Tool, Name: ref.Name, Requested: ref.Version}
		return r.tools.get(tool, func() (Resolved, error) { return r.resolveTool(ctx, tool) })
	}
	wanted, err := newRequest(ref)
	if err != nil {
		return Resolved{}, err
	}
	if ref.Bundled.File != "" && wanted.Kind == Chart {
		if resolved, fits, err := r.useBundled(wanted, ref.Bundled); fits || err != nil {
			return resolved, err
		}
	}
	wanted.private = r.repositories.mirrored(wanted.private)
	resolved, err := r.resolved.get(wanted, func() (Resolved, error) { return r.resolve(ctx, wanted) })
	if ref.Kind == Chart && wanted.Kind == Git {
		resolved.Within = strings.Trim(ref.Name, "/")
	}
	return resolved, err
}

func (r *Resolver) resolve(ctx context.Context, wanted request) (Resolved, error) {
	p, err := r.choose(ctx, wanted)
	if err != nil {
		return Resolved{}, err
	}
	local, err := r.local(p)
	if err == nil && local == "" {
		if p.SHA256, err = r.fetch(ctx, wanted, p); err == nil {
			local, err = r.store.open(p, r.store.archive(p))
		}
	}
	if err != nil {
		return Resolved{}, err
	}
	r.refills.LoadOrStore(p.subject, refill(func(ctx context.Context) error {
		_, err := r.fetch(ctx, wanted, p)
		return err
	}))
	return Resolved{Path: local, Version: p.Version, Label: p.label()}, r.use(p)
}

// choose decides which version a request stands for. The pin has a digest if the lock knows one.
func (r *Resolver) choose(ctx context.Context, wanted request) (pin, error) {
	if p, known := r.usedPins()[wanted.subject]; known {
		return p, nil // the same URL with other credentials
	}
	p, known := r.locked[wanted.subject]
	if known && (!r.options.Update || wanted.isExact()) {
		return p, nil
	}
	if p = r.withKnownDigest(pin{subject: wanted.subject, Version: wanted.Requested}); p.SHA256 != "" || wanted.Kind == File {
		return p, nil
	}
	err := r.online(ctx, p, func(n *network) (err error) {
		r.options.Progress("looking up " + wanted.String())
		switch {
		case wanted.Kind == Git:
			p.Version, err = r.findCommit(ctx, n, wanted)
		case wanted.isOCI():
			p.Version, err = n.findTag(ctx, wanted)
		default:
			var release chartRelease
			release, err = n.findRelease(ctx, wanted, wanted.Requested)
			p.Version = release.Version
		}
		return err
	})
	return r.withKnownDigest(p), err
}

// isExact reports whether a request names content that must never change.
func (s subject) isExact() bool {
	return (s.Kind == Git && isCommit(s.Requested)) || (s.Kind == Chart && isVersion(s.Requested))
}

func (w request) isOCI() bool { return strings.HasPrefix(w.private, "oci://") }

// withKnownDigest holds a version to the bytes that the lock has for it under any request, so that
// neither an update nor a reworded range lets a republished archive in.
func (r *Resolver) withKnownDigest(p pin) pin {
	exact := p.subject
	exact.Requested = p.Version
	for _, other := range r.locked.sorted() {
		if other.Requested = other.Version; other.subject == exact && exact.isExact() {
			p.SHA256 = other.SHA256
		}
	}
	return p
}

// local returns the path of a pin's content from the vendor directory or the cache, or "".
func (r *Resolver) local(p pin) (string, error) {
	if p.SHA256 == "" {
		return "", nil
	}
	if local, err := r.vendored(p); local != "" || err != nil {
		return local, err
	}
	return r.store.find(p)
}

// fetch downloads a pin's content into the cache, and returns its digest.
func (r *Resolver) fetch(ctx context.Context, wanted request, p pin) (string, error) {
	wanted.Requested = p.Version // two ranges may come to one version
	return r.downloads.get(wanted, func() (digest string, err error) {
		err = r.online(ctx, p, func(n *network) error {
			digest, err = r.download(p, func(file io.Writer) (string, error) {
				switch p.Kind {
				case Git:
					return r.exportCommit(ctx, n, wanted, file)
				case File:
					return copyDigest(file, func(w io.Writer) error { return n.get(ctx, wanted.private, wanted.private, workspace.MaxFileSize, w) })
				}
				return n.downloadChart(ctx, wanted, file)
			})
			return err
		})
		return digest, err
	})
}

// download puts into the cache what write gives, if its digest is the pin's or the pin has none.
func (r *Resolver) download(p pin, write func(io.Writer) (digest string, err error)) (string, error) {
	incoming, err := r.store.create()
	if err != nil {
		return "", err
	}
	defer incoming.discard()
	digest, err := write(&meter{Writer: incoming, what: p.String(), progress: r.options.Progress})
	if err != nil {
		return "", err
	}
	if p.SHA256 != "" && digest != p.SHA256 {
		return "", r.mismatch(p, digest)
	}
	p.SHA256 = digest
	return digest, incoming.keepAs(r.store.archive(p))
}

func (r *Resolver) mismatch(p pin, digest string) error {
	problem := fail("%s is not what %s pins: its SHA-256 is %s, not %s", p, r.lockFile, digest, p.SHA256).
		WithFix("it was republished or tampered with; if you trust the new content, delete its line from %s and run `render-ci lock`", r.lockFile)
	switch _, isLocked := r.locked[p.subject]; {
	case p.Kind == File:
		problem.Fix = "if you trust the new content, run `render-ci lock --update`; a URL with a version in it does not change like this"
	case p.Kind == Tool && !isLocked:
		return fail("%s does not match the checksum published with it", p.Archive).WithFix("check the mirror")
	}
	return problem
}

// online is the one way to the network. It retries what may pass, and words what does not.
func (r *Resolver) online(ctx context.Context, p pin, work func(*network) error) error {
	if r.options.Offline && p.SHA256 == "" {
		return fail("%s is not in %s, and --offline forbids looking it up", p.subject, r.lockFile).WithFix("run `render-ci lock` with the network")
	}
	if r.options.Offline {
		return fail("%s is not in the download cache or in %s, and --offline forbids fetching it", p, r.vendorDir).
			WithFix("with the network, run `render-ci lock` to fill the cache, or `render-ci vendor` to keep it in the repository")
	}
	n, err := r.network()
	if err != nil {
		return err
	}
	if err := retry(ctx, func() error { return work(n) }); err != nil {
		return diag.Locate(n.explain(p.subject, err), diag.Position{})
	}
	return nil
}

// use records what the run depends on. One input cannot be two things in one run.
func (r *Resolver) use(used ...pin) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, p := range used {
		if earlier, known := r.used[p.subject]; known && earlier.SHA256 != p.SHA256 {
			return fail("two different contents stand for %s", p.subject).
				WithFix("if one is an archive in a chart's charts/, delete it, or remove its dependency's repository if it was changed on purpose")
		}
		r.used[p.subject] = p
	}
	return nil
}

func (r *Resolver) usedPins() pins {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return maps.Clone(r.used)
}

// memo does a piece of work once, however many ask for it. A failure is kept too, so that a dead
// server costs one wait and not one for each app.
type memo[K comparable, V any] struct{ results sync.Map }

func (m *memo[K, V]) get(key K, compute func() (V, error)) (V, error) {
	result, _ := m.results.LoadOrStore(key, sync.OnceValues(compute))
	return result.(func() (V, error))()
}
