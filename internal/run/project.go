// Package run carries a config through the pipeline and the policy to rendered files and a report.
package run

import (
	"cmp"
	"context"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"render-ci/internal/cache"
	"render-ci/internal/config"
	"render-ci/internal/frontend"
	"render-ci/internal/gitrepo"
	"render-ci/internal/manifest"
	"render-ci/internal/once"
	"render-ci/internal/output"
	"render-ci/internal/pipeline/job"
	"render-ci/internal/policy"
	"render-ci/internal/run/rendercache"
	"render-ci/internal/source"
	"render-ci/internal/workspace"
)

// DefaultTimeout is the limit on the time that one app may take.
const DefaultTimeout = 2 * time.Minute

// Options are the settings that every command shares.
type Options struct {
	// ConfigPath is the config's path on disk.
	ConfigPath string
	// ConfigText, if set, stands in for the file there, which need not exist.
	ConfigText string
	Offline    bool
	NoCache    bool
	UpdateLock bool
	// Jobs is the number of apps to render at once; 0 means one for each core.
	Jobs    int
	Timeout time.Duration
	// Progress, if set, is told what is going on. It must be safe for concurrent use.
	Progress func(status string)
	// Checkout is the git work tree whose remotes name this repository, when the config is a copy kept elsewhere.
	Checkout string
	// Sparse, if set, completes such a copy as it is read.
	Sparse *workspace.Sparse
	// Bodies, if set, shares CRD bodies with another project, such as the same one at another commit.
	Bodies *manifest.Bodies
	// Session, if set, shares repository indexes with other projects, and lets the caller wait for downloads and tools.
	Session *source.Session
	// Secrets, if set, shares the recognised secrets with other projects, and lets the caller hide them.
	Secrets *Secrets
	// Remote, if set, gives the repository that holds output.branch.
	Remote func() (*gitrepo.Remote, error)
}

// Project is an opened config. It sees each input file as it was when first read.
type Project struct {
	Options   Options
	Config    *config.Config
	Workspace *workspace.Workspace
	Sources   *source.Resolver
	Output    *output.Directory
	Policy    *policy.Policy

	shared *job.Shared
	cache  *rendercache.Cache
	slots  chan struct{}

	frontends []frontend.Frontend
	// sharedFiles has what they read on behalf of all environments.
	sharedFiles *workspace.Reader

	remotes       func() ([]string, error)
	defaultBranch func() string

	trackedOnce            sync.Once
	trackedNames           []string
	othersDirs, formerDirs once.Map[string, bool]

	mutex   sync.Mutex
	timings []Timing
}

// Open reads a config and checks all of it that can be checked without rendering. ctx is that of the whole run.
func Open(ctx context.Context, options Options) (*Project, error) {
	options.Jobs = cmp.Or(options.Jobs, runtime.GOMAXPROCS(0))
	options.Timeout = cmp.Or(options.Timeout, DefaultTimeout)
	ownsBodies := options.Bodies == nil
	options.Bodies = cmp.Or(options.Bodies, &manifest.Bodies{})
	options.Secrets = cmp.Or(options.Secrets, &Secrets{})
	if options.Progress == nil {
		options.Progress = func(string) {}
	}
	p := &Project{Options: options, slots: make(chan struct{}, options.Jobs)}
	var err error
	if p.Workspace, err = workspace.Open(filepath.Dir(options.ConfigPath)); err != nil {
		return nil, err
	}
	p.Workspace.Sparse = options.Sparse
	p.frontends, p.sharedFiles = newFrontends(), p.Workspace.Reader()
	if p.askGit(ctx); options.Remote == nil {
		p.Options.Remote = p.defaultRemote(ctx)
	}
	files, name := p.Workspace.Reader(), filepath.Base(options.ConfigPath)
	if options.ConfigText != "" {
		files = files.WithEdits(map[string][]byte{name: []byte(options.ConfigText)})
	}
	if p.Config, err = config.Load(files, name); err != nil {
		return nil, err
	}
	if p.Policy, err = policy.New(p.Config, time.Now()); err != nil {
		return nil, err
	}
	cacheDir := cache.Dir()
	var toolVersions *cache.Store
	if cacheDir != "" && !options.NoCache {
		toolVersions = cache.NewStore(filepath.Join(cacheDir, "render"), cache.MaxSize)
	}
	p.Sources, err = source.Open(ctx, p.Workspace, p.Config, source.Options{
		CacheDir: cacheDir, Offline: options.Offline, Update: options.UpdateLock, Progress: options.Progress, Session: options.Session,
		ToolVersions: toolVersions,
	})
	if err != nil {
		return nil, err
	}
	p.shared = &job.Shared{Sources: p.Sources, Bodies: options.Bodies}
	p.Output = output.Open(p.Workspace, output.Layout(p.Config.Output), options.Bodies)
	if cacheDir != "" && !options.NoCache {
		p.cache = rendercache.Open(filepath.Join(cacheDir, "render"), p.Config.File, p.Workspace, p.shared, &options.Secrets.Guard)
		if ownsBodies {
			options.Bodies.Recall = p.cache.Recall
		}
	}
	return p, nil
}
