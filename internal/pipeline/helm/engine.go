// Package helm renders a chart as `helm template` does, through whichever engine the pin asks for.
package helm

import (
	"cmp"
	"time"

	"render-ci/internal/diag"
	"render-ci/internal/manifest"
	"render-ci/internal/model"
	"render-ci/internal/pipeline/helm/tripwire"
	"render-ci/internal/pipeline/job"
)

// Engine is one Helm: a version that is built in, or a pinned program.
type Engine interface {
	Traits() Traits
	// Load makes a chart, without its subcharts, out of its files.
	Load(files []*File) (*Chart, error)
	// Prepare puts a release's supplied values over its chart's defaults.
	Prepare(release *Release) (*Templates, error)
	// Template returns the documents of a prepared release. A script, if not nil, makes that a probe.
	Template(release *Release, templates *Templates, script *tripwire.Script) ([]manifest.Document, error)
}

// Traits are how the major versions differ outside their template engines.
type Traits struct {
	// MaxFileSize is that of one file of a chart.
	MaxFileSize int64
	// ReadValues parses a values file: its first YAML document or, with LaterDocuments, each over the one before.
	ReadValues     func(data []byte) (map[string]any, error)
	LaterDocuments bool
	// Split returns the documents that `helm template` prints for each template.
	Split func(outputs Outputs) map[string][]string
}

// Templates are a chart's, ready to run in process. They can change their values, so they run only once.
type Templates struct {
	// Enabled has aliases applied, and disabled subcharts gone. Run runs the templates that it lists by then.
	Enabled *Chart
	Values  map[string]any
	// Run gives the unpredictable functions stand-ins, unless script is nil. Errors are the engine's own.
	Run func(script *tripwire.Script) (Outputs, tripwire.Trace, error)
	// Observe is Run(nil) that also tells whether anything unpredictable may have been called. Not every engine has it.
	Observe func() (outputs Outputs, mayVary bool, err error)
}

// Outputs holds each template's output, by Helm's name for it.
type Outputs = map[string]string

// Renderer runs the charts of one job.
type Renderer struct {
	*job.Job
	Engine Engine
	// Script, if not nil, makes the job a probe, whose templates get stand-ins.
	Script *tripwire.Script
	// Values, if not nil, gives a probe other values for a release, which no schema judges. It gets the release's index.
	Values func(index int, supplied map[string]any) map[string]any
	// Earlier are the releases of a render of the same inputs, whose Baseline the Script would give again.
	Earlier []*Release
	// Releases are those rendered so far.
	Releases []*Release
}

// Render does what `helm template --include-crds` does.
func (r *Renderer) Render(spec model.Helm) (*Release, error) {
	defer func(start time.Time) { r.Timings.Helm += time.Since(start) }(time.Now())
	release := &Release{
		Job: r.Job, engine: r.Engine, Spec: spec, open: &openRenders{bySetup: map[setup]*openRender{}},
		Namespace: cmp.Or(spec.Namespace, r.Namespace.Value, "default"), Cluster: *cmp.Or(spec.Cluster, &r.App.Cluster),
	}
	err := r.render(release)
	if r.MayDiffer = r.MayDiffer || len(release.Execution.Trace.Fired) > 0; err != nil {
		return nil, withoutOpaqueLayers(diag.Locate(err, spec.Chart.At), spec.Values)
	}
	r.Releases = append(r.Releases, release)
	return release, nil
}

// Load returns a release that has only its chart and its supplied values.
func (r *Renderer) Load(spec model.Helm) (*Release, error) {
	release := &Release{Job: r.Job, engine: r.Engine, Spec: spec}
	return release, r.load(release)
}

func (r *Renderer) load(release *Release) (err error) {
	if release.Chart, err = r.Chart(release.Spec); err != nil {
		return err
	}
	return r.supply(release)
}

func (r *Renderer) render(release *Release) (err error) {
	if err := r.load(release); err != nil {
		return err
	}
	if r.Values != nil {
		release.Supplied, release.Spec.SkipSchemaValidation = r.Values(len(r.Releases), release.Supplied), true
	}
	templates, err := release.prepare()
	if err != nil {
		return err
	}
	release.Enabled, release.Values = templates.Enabled, templates.Values
	if !release.Spec.SkipSchemaValidation {
		if err := release.validateValues(release.Enabled, release.Values); err != nil {
			return err
		}
	}
	r.warnOfMisreadValues(release)
	if !r.Engine.Traits().LaterDocuments {
		r.warnOfLaterDocuments(release.Spec.Values)
	}
	r.warnOfAlteredVersions(release.Spec.Values)
	if index := len(r.Releases); index < len(r.Earlier) && r.Earlier[index].Execution.Baseline != nil {
		earlier := r.Earlier[index].Execution
		release.Execution = Execution{Trace: earlier.Trace, Baseline: earlier.Baseline}
		release.documents = release.documentsOf(earlier.Baseline, true)
	} else {
		release.documents, err = r.Engine.Template(release, templates, r.Script)
	}
	if len(release.Encrypted) == 0 {
		return err
	}
	if err == nil {
		err = r.findDerived(release)
	}
	return withStandIns(err)
}
