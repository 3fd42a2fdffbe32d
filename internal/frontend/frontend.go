// Package frontend is how render-ci learns what an environment deploys.
package frontend

import (
	"context"
	"slices"
	"sync"
	"time"

	"render-ci/internal/config"
	"render-ci/internal/diag"
	"render-ci/internal/manifest"
	"render-ci/internal/model"
	"render-ci/internal/source"
	"render-ci/internal/workspace"
)

// Frontend turns one way of saying what to deploy into apps.
type Frontend interface {
	// Discover finds nothing in an environment that does not use this front end.
	Discover(ctx context.Context, request Request) Found
}

// Request is an environment to look at, and the means to do so.
type Request struct {
	Config      *config.Config
	Environment *config.Environment
	Files       *workspace.Reader
	Sources     *source.Resolver
	// SharedFiles is for what is read once on behalf of all environments.
	SharedFiles *workspace.Reader
	// Earlier are the apps of the front ends that were asked before, whose names are taken.
	Earlier []model.App
	// Checkout is the git work tree whose remotes name this repository.
	Checkout string
	// Remotes returns the checkout's, and DefaultBranch its default branch or "". Each asks git once a run.
	Remotes       func() ([]string, error)
	DefaultBranch func() string
	// Render renders apps in parallel, through the cache, and returns the objects of each, so that further
	// apps can be found among them. It gives nil for an app that failed, and has reported that.
	// An app that is passed to it and then returned in Found.Apps is rendered only once. One that comes again with other
	// settings replaces the earlier, and its error.
	Render func(ctx context.Context, apps []model.App) [][]*manifest.Object
	// Provided returns the Secrets that were left out of an app's objects, and whether it was rendered.
	Provided func(app string) (secrets []model.ProvidedSecret, rendered bool)
	// Limit runs work that cannot be interrupted. Past Timeout it abandons that, with context.DeadlineExceeded.
	Limit   func(work func() error) error
	Timeout time.Duration
}

// Found is what a front end makes of an environment.
type Found struct {
	Apps []model.App
	// ToJudge are the objects that Apps came from, for policy.
	// Those among the objects of Apps are left out, as they are judged there.
	ToJudge []*manifest.Object
	// Survey, unless nil, is asked for by a review.
	Survey func() Survey
	// Unordered are the definitions whose apps depend on the order of a map.
	Unordered []model.Finding
	// Errors fail the environment, and do not hide the apps that were found. The key is the app's name, or "".
	Errors   map[string][]*diag.Error
	Warnings []diag.Error
	// Partial says that the config may leave out some of the apps that were seen.
	Partial bool
	// Claimed names the apps that were taken, or excluded on purpose. Offers have those too that are left to other environments.
	Claimed map[string]bool
	Offers  []*Offer
}

// Offer is the apps of one definition. Environments that come across the same definition may share it.
type Offer struct {
	// Warnings has, by name, what to say of each if no environment claims it.
	Warnings map[string]*diag.Error
}

// Survey is what a front end has seen besides the apps, so that a review can account for it.
type Survey struct {
	Definitions []Definition
	// Read holds the files whose whole effect shows in Definitions or in the apps' objects.
	Read map[string]bool
	// Rest holds the other files that Definitions came from, each with a text that stands for all else in it.
	Rest    map[string]string
	Skipped []Skipped

	// Common holds more files for Read and Rest. In Others is what the definitions name that are left out of Definitions.
	Common, Others []*Common
	// LeftOut, unless nil, returns those definitions that have one of some names. Each of them is Elsewhere.
	LeftOut func(names map[string]bool) Survey
}

// Common is a part of the survey of many environments. They have the same pointer, so that it need be gone through only once.
type Common struct{ Survey func() Survey }

// NewCommon puts off the work until a review asks.
func NewCommon(survey func() Survey) *Common { return &Common{sync.OnceValue(survey)} }

// Include adds the definitions that were left out and have one of some names.
func (s *Survey) Include(names map[string]bool) {
	if s.LeftOut != nil {
		more := s.LeftOut(names)
		s.Definitions, s.Skipped = append(s.Definitions, more.Definitions...), append(s.Skipped, more.Skipped...)
	}
}

// ApplicationsIn returns the names of the Applications among some objects.
func ApplicationsIn(objects ...[]*manifest.Object) map[string]bool {
	names := map[string]bool{}
	for _, object := range slices.Concat(objects...) {
		if object.IsApplication() {
			names[object.Name] = true
		}
	}
	return names
}

// Skipped is a file, a directory or a glob that an app names which was not rendered.
type Skipped struct {
	Pattern string
	Reason  model.Neglect
	// App is the Label of its definition, if it has one. In Others, Name is that definition's.
	App, Name string
}

// Definition is an object that tells the deployer what to deploy, such as an Application.
type Definition struct {
	// Object has the name of its app.
	*manifest.Object
	// Deploys names the app that it was rendered as, if it was. Generates is set for one that stands for other definitions.
	Deploys   string
	Generates bool
	// Parent names the definition whose app rendered it or its Generator, if one did.
	Parent string
	// Elsewhere reports whether it is another environment's.
	Elsewhere func() bool
	// Skipped is set if what it deploys is not rendered.
	Skipped model.Neglect
	// Follows names the revisions of this repository that it deploys, for which the working tree stands in.
	Follows string
	// Generator made it out of a template and Parameters, unless that is nil.
	Generator  *manifest.Object
	Parameters string
}

// Label is the same for a definition in every environment that comes across it.
func (d Definition) Label() string { return d.Kind + " " + d.Name + " in " + d.Origin.File }

// Listed is the front end for the apps that the config lists itself.
type Listed struct{}

// Discover implements Frontend.
func (Listed) Discover(_ context.Context, request Request) Found {
	return Found{Apps: request.Environment.Apps}
}
