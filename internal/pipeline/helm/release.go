package helm

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/Masterminds/semver/v3"

	"render-ci/internal/config"
	"render-ci/internal/diag"
	"render-ci/internal/manifest"
	"render-ci/internal/model"
	"render-ci/internal/pipeline/job"
	"render-ci/internal/workspace"
)

// Release is one Helm run.
type Release struct {
	Job       *job.Job
	Spec      model.Helm
	Namespace string
	Cluster   model.Cluster
	Chart     *Chart
	// Enabled is the chart as it was rendered: aliases applied and disabled subcharts gone.
	Enabled *Chart
	// Supplied is the merge of Spec.Values. Values is that over the charts' defaults, as the templates left it.
	Supplied, Values map[string]any
	// HasStandIns says that SOPS encrypted a layer, and so Supplied is not the plain merge. Encrypted are the unknown values.
	HasStandIns bool
	Encrypted   []Encrypted
	// Unseen are those of them that give no field.
	Unseen []Encrypted
	// Execution is what was learnt from running the templates.
	Execution Execution
	// Objects are Helm's output before kustomize, without the hooks that were dropped.
	Objects []*manifest.Object

	engine    Engine
	documents []manifest.Document
	derived   []derivedField
	open      *openRenders
}

// IsReleaseName reports whether Helm takes a name for a release.
func IsReleaseName(name string) bool { return chartutil.ValidateReleaseName(name) == nil }

func (r *Release) prepare() (*Templates, error) {
	switch c := r.Chart; {
	case !IsReleaseName(r.Spec.Release):
		return nil, diag.Failf("%q cannot name a Helm release", r.Spec.Release).
			WithFix("set helm.release to at most 53 lower-case letters, digits, '-' and '.'")
	case c.Type != "" && c.Type != "application":
		return nil, diag.Failf("chart %s is a %s chart, which renders nothing itself", c.Name, c.Type).
			WithFix("name a chart that depends on it")
	}
	version, err := semver.NewVersion(r.Cluster.KubeVersion)
	if err != nil {
		return nil, diag.Failf("kubeVersion %q is not a version", r.Cluster.KubeVersion).
			WithFix("write one such as %s", config.DefaultKubeVersion)
	}
	// Helm passes over a vendor's suffix, as in 1.34.1-gke.100.
	if !satisfies(fmt.Sprintf("%d.%d.%d", version.Major(), version.Minor(), version.Patch()), r.Chart.KubeVersion) {
		return nil, diag.Failf("chart %s requires Kubernetes %s, and kubeVersion is %s",
			r.Chart.Name, r.Chart.KubeVersion, r.Cluster.KubeVersion).
			WithFix("set kubeVersion to the cluster's version, at the top of the config or for this environment")
	}
	templates, err := r.engine.Prepare(r)
	if refusal, refused := errors.AsType[*diag.Error](err); refused {
		return nil, refusal
	} else if err != nil {
		reason, _, _ := strings.Cut(err.Error(), ": %!") // what follows is the value
		return nil, diag.Failf("values do not fit chart %s: %s", r.Chart.Name, r.Redactor().Redact(reason)).
			WithFix("give each subchart a map of values")
	}
	return templates, nil
}

// FileOf returns the workspace name of a file that Helm calls, say, "web/charts/cache/templates/a.yaml".
func (r *Release) FileOf(helmName string) string {
	for _, c := range slices.Backward(r.Enabled.All()) {
		if inChart, found := strings.CutPrefix(helmName, c.Path+"/"); found {
			return path.Join(c.Dir, inChart)
		}
	}
	return helmName
}

// crdDocuments returns those in the crds/ of a chart and then of its subcharts, which is Helm's order.
func crdDocuments(c *Chart) []manifest.Document {
	type key struct{}
	documents := Prepared(c, key{}, func() (own []manifest.Document) {
		for _, file := range c.CRDs() {
			text, _ := workspace.Text(file.Data) // the parser reports what is not text
			own = append(own, manifest.Split(text+"\n", diag.Position{File: c.NameOf(file), Line: 1})...)
		}
		return slices.Clip(own)
	})
	for _, subchart := range c.Subcharts {
		documents = append(documents, crdDocuments(subchart)...)
	}
	return documents
}

// documentsOf returns the documents of the templates' outputs, after those of crds/ if they are wanted.
func (r *Release) documentsOf(outputs Outputs, withCRDs bool) []manifest.Document {
	var documents []manifest.Document
	if withCRDs && !r.Spec.SkipCRDs {
		documents = crdDocuments(r.Enabled)
	}
	outputs = maps.Clone(outputs)
	maps.DeleteFunc(outputs, func(name, _ string) bool { return strings.HasSuffix(name, NotesFile) })
	texts := r.engine.Traits().Split(outputs)
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		for _, text := range texts[name] {
			documents = append(documents, manifest.Document{Text: text + "\n", Start: diag.Position{File: r.FileOf(name)}})
		}
	}
	return documents
}
