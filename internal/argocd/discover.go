// Package argocd turns Argo CD Applications and ApplicationSets into apps of the one pipeline.
package argocd

import (
	"context"
	"time"

	"render-ci/internal/config"
	"render-ci/internal/diag"
	"render-ci/internal/manifest"
	"render-ci/internal/source"
	"render-ci/internal/workspace"
)

// Discovery finds the apps of one environment.
type Discovery struct {
	Config      *config.Config
	Environment *config.Environment
	Files       *workspace.Reader
	Sources     *source.Resolver
	// Checkout is the git work tree whose remotes name this repository.
	Checkout string
	// Timeout is the limit on the time that one ApplicationSet's templates may take.
	Timeout time.Duration
	// Render renders apps in parallel, through the cache, and returns the objects of each, so that
	// Applications among them can be followed. It gives nil for an app that failed, and has reported that.
	// An app that is passed to it and then returned in Found.Apps is rendered only once.
	Render func(ctx context.Context, apps []config.App) [][]*manifest.Object
}

// Found is what an environment's argocd key comes to.
type Found struct {
	Apps []config.App
	// Applications are the Applications and ApplicationSets that were read from files, for policy to judge.
	Applications []*manifest.Object
	// Errors fail the environment, and do not hide the apps that were found. The key is the Application's name, or "".
	Errors   map[string][]*diag.Error
	Warnings []diag.Error
}

// Discover follows the environment's Applications, and those that they render.
func (d Discovery) Discover(context.Context) Found { return Found{} }
