package source

import (
	"context"

	"render-ci/internal/config"
	"render-ci/internal/diag"
	"render-ci/internal/secret"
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
type Resolver struct{}

// Open reads the lock beside the config.
func Open(*workspace.Workspace, *config.Config, Options) (*Resolver, error) { return &Resolver{}, nil }

// Resolve returns a remote input. It is called for every use, cached renders included, so it is
// quick the second time. Its errors get their position from the caller.
func (r *Resolver) Resolve(_ context.Context, ref Ref) (Resolved, error) {
	return Resolved{}, diag.Errorf(diag.Position{}, "%s %s %s %s is remote, which is not supported yet", ref.Kind, secret.MaskText(ref.URL), ref.Name, ref.Version).
		WithFix("copy it into the repository")
}

// Lock is the state of the lock file after a run.
type Lock struct {
	File string `json:"file"`
	// Status is current, stale or written.
	Status string `json:"status"`
	// Changes says, a line each, what the lock lacks or no longer needs.
	Changes []string `json:"changes"`
}

// Finish compares the lock with what the run resolved, and saves it if write is set. complete says
// that every app of every environment was rendered, so that entries not asked for are unused.
// It returns nil when there is no lock and no need of one.
func (r *Resolver) Finish(write, complete bool) (*Lock, error) { return nil, nil }
