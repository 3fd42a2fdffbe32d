// Package helm3 is the built-in Helm 3. It calls Helm's engine itself, because action.Install parses every
// document twice over, and brings in the cluster client.
package helm3

import (
	"cmp"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	kubeyaml "sigs.k8s.io/yaml"

	"render-ci/internal/config"
	"render-ci/internal/manifest"
	"render-ci/internal/pipeline/helm"
	"render-ci/internal/pipeline/helm/tripwire"
)

// Engine implements helm.Engine.
type Engine struct{}

// Traits implements helm.Engine.
func (Engine) Traits() helm.Traits {
	return helm.Traits{MaxFileSize: loader.MaxDecompressedFileSize, ReadValues: readValues, Split: split}
}

func readValues(data []byte) (values map[string]any, err error) {
	err = kubeyaml.Unmarshal(data, &values)
	return values, err
}

// Load implements helm.Engine.
func (Engine) Load(files []*helm.File) (*helm.Chart, error) {
	c, err := loader.LoadFiles(helm.Each(files, func(file *helm.File) *loader.BufferedFile { return (*loader.BufferedFile)(file) }))
	if err != nil {
		return nil, err
	}
	file := func(file *chart.File) *helm.File { return (*helm.File)(file) }
	dependency := func(d *chart.Dependency) helm.Dependency {
		d = cmp.Or(d, &chart.Dependency{})
		return helm.Dependency{
			Name: d.Name, Version: d.Version, Repository: d.Repository, Alias: d.Alias, Condition: d.Condition, Tags: d.Tags,
		}
	}
	return &helm.Chart{
		Name: c.Name(), Version: c.Metadata.Version, Type: c.Metadata.Type, KubeVersion: c.Metadata.KubeVersion,
		Dependencies: helm.Each(c.Metadata.Dependencies, dependency),
		Locked:       helm.Each(cmp.Or(c.Lock, &chart.Lock{}).Dependencies, dependency),
		Raw:          helm.Each(c.Raw, file), Templates: helm.Each(c.Templates, file), Files: helm.Each(c.Files, file),
		Values: c.Values, Schema: c.Schema, Native: c,
	}, nil
}

// Prepare implements helm.Engine.
func (Engine) Prepare(release *helm.Release) (*helm.Templates, error) {
	version, err := chartutil.ParseKubeVersion(release.Cluster.KubeVersion)
	if err != nil {
		return nil, err
	}
	capabilities := &chartutil.Capabilities{
		KubeVersion: *version,
		APIVersions: release.Cluster.Capabilities(chartutil.DefaultVersionSet),
	}
	settled, err := helm.WithSubcharts(release, func(switches map[string]any) (*tree, error) {
		t := &tree{loaded: map[*chart.File]*helm.Chart{}}
		t.root = t.clone(release.Chart)
		return t, chartutil.ProcessDependenciesWithMerge(t.root, switches)
	})
	if err != nil {
		return nil, err
	}
	t, root := &tree{loaded: settled.loaded, enabled: map[*chart.Chart]*helm.Chart{}}, &chart.Chart{}
	copyTree(root, settled.root)
	options := chartutil.ReleaseOptions{Name: release.Spec.Release, Namespace: release.Namespace, Revision: 1, IsInstall: true}
	dot, err := chartutil.ToRenderValuesWithSchemaValidation(root, release.Supplied, options, capabilities, true)
	if err != nil {
		return nil, err
	}
	run := func(script *tripwire.Script) (helm.Outputs, tripwire.Trace, error) {
		// Nothing else of the build is passed on, so that output does not depend on how render-ci was compiled.
		capabilities.HelmVersion.Version = "v" + cmp.Or(cmp.Or(script, &tripwire.Script{}).OtherHelm, config.BuiltinHelm3)
		return t.render(root, dot, script)
	}
	return &helm.Templates{Enabled: t.describe(root), Values: dot["Values"].(chartutil.Values), Run: run}, nil
}

// Template implements helm.Engine.
func (Engine) Template(release *helm.Release, templates *helm.Templates, script *tripwire.Script) ([]manifest.Document, error) {
	return release.TemplateInProcess(templates, script)
}

// tree pairs Helm's charts with ours.
type tree struct {
	root *chart.Chart
	// loaded is by a chart's first file, which stays the same in the copies that aliases make.
	loaded  map[*chart.File]*helm.Chart
	enabled map[*chart.Chart]*helm.Chart
}

// clone returns a chart that Helm may change, as it drops disabled subcharts and renames aliases.
func (t *tree) clone(c *helm.Chart) *chart.Chart {
	cloned := new(*c.Native.(*chart.Chart))
	cloned.Metadata = new(*cloned.Metadata)
	cloned.Metadata.Dependencies = helm.Each(cloned.Metadata.Dependencies,
		func(d *chart.Dependency) *chart.Dependency { return new(*d) })
	cloned.SetDependencies(helm.Each(c.Subcharts, t.clone)...)
	t.loaded[cloned.Raw[0]] = c
	return cloned
}

// copyTree gives a render charts of its own to put templates in. Each keeps the parent that Helm gave it, and so its path.
func copyTree(to, from *chart.Chart) {
	*to = *from
	to.SetDependencies(helm.Each(from.Dependencies(), func(*chart.Chart) *chart.Chart { return &chart.Chart{} })...)
	for i, subchart := range from.Dependencies() {
		copyTree(to.Dependencies()[i], subchart)
	}
}

// describe returns what Helm has made of a clone.
func (t *tree) describe(c *chart.Chart) *helm.Chart {
	enabled := new(*t.loaded[c.Raw[0]])
	enabled.Name, enabled.Path, enabled.Values = c.Name(), c.ChartFullPath(), c.Values
	enabled.Subcharts, t.enabled[c] = helm.Each(c.Dependencies(), t.describe), enabled
	return enabled
}

func (t *tree) render(root *chart.Chart, dot chartutil.Values, script *tripwire.Script) (helm.Outputs, tripwire.Trace, error) {
	var run *tripwire.Run
	if script != nil {
		run = tripwire.NewRun(*script)
	}
	for native, c := range t.enabled {
		native.Templates = helm.Each(c.TemplatesFor(run), func(file *helm.File) *chart.File { return (*chart.File)(file) })
	}
	if script == nil {
		outputs, err := engine.Render(root, dot)
		return outputs, tripwire.Trace{}, err
	}
	outputs, err := engine.RenderWithClientProvider(root, dot, run)
	return outputs, run.Trace(), err
}
