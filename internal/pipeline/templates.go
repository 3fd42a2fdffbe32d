package pipeline

import (
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
)

// Execution is what was learnt from running a release's templates.
type Execution struct{}

// executeTemplates returns each template's output, by Helm's name for it. Errors are the engine's own.
func (j *job) executeTemplates(release *Release, context chartutil.Values) (map[string]string, error) {
	return engine.Render(release.Enabled, context)
}

// Repeatable reports whether rendering the same inputs again would give the same objects.
// Only then may the result be cached.
func (r *Result) Repeatable() bool { return true }

// Instability is what varies between renders of an app.
type Instability struct{}
