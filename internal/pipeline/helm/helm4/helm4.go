// Package helm4 is the built-in Helm 4. Like helm3, it calls Helm's engine itself.
package helm4

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"

	"render-ci/internal/config"
	"render-ci/internal/diag"
	"render-ci/internal/manifest"
	"render-ci/internal/pipeline/helm"
	"render-ci/internal/pipeline/helm/tripwire"
)

// Engine implements helm.Engine.
type Engine struct{}

// Traits implements helm.Engine.
func (Engine) Traits() helm.Traits {
	return helm.Traits{MaxFileSize: archive.MaxDecompressedChartSize, ReadValues: readValues, LaterDocuments: true, Split: split}
}

// Load implements helm.Engine.
func (Engine) Load(files []*helm.File) (*helm.Chart, error) {
	c, err := loader.LoadFiles(helm.Each(files, func(file *helm.File) *archive.BufferedFile {
		return &archive.BufferedFile{Name: file.Name, Data: file.Data}
	}))
	if err != nil {
		if strings.HasPrefix(err.Error(), "cannot load values.yaml") {
			values := files[slices.IndexFunc(files, func(file *helm.File) bool { return file.Name == chartutil.ValuesfileName })]
			err = fmt.Errorf("cannot load values.yaml: %w", locate(values.Data, err))
		}
		return nil, err
	}
	file := func(file *common.File) *helm.File { return &helm.File{Name: file.Name, Data: file.Data} }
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
	version, err := common.ParseKubeVersion(release.Cluster.KubeVersion)
	if err != nil {
		return nil, err
	}
	capabilities := &common.Capabilities{
		KubeVersion: *version,
		APIVersions: release.Cluster.Capabilities(common.DefaultVersionSet),
	}
	// Nothing else of the build is passed on, so that output does not depend on how render-ci was compiled.
	capabilities.HelmVersion.Version = "v" + config.BuiltinHelm4
	api := release.Chart.Native.(*chart.Chart).Metadata.APIVersion
	if api != chart.APIVersionV1 && api != chart.APIVersionV2 { // a subchart may have any
		return nil, diag.Errorf(diag.Position{File: path.Join(release.Chart.Dir, chartutil.ChartfileName)},
			"Helm 4 renders no chart of apiVersion %q", api).WithFix("write apiVersion: v2")
	}
	settled, err := helm.WithSubcharts(release, func(switches map[string]any) (*tree, error) {
		t := &tree{loaded: map[*common.File]*helm.Chart{}}
		t.root = t.clone(release.Chart)
		return t, chartutil.ProcessDependencies(t.root, switches)
	})
	if err != nil {
		return nil, err
	}
	t, root := &tree{loaded: settled.loaded, enabled: map[*chart.Chart]*helm.Chart{}}, &chart.Chart{}
	copyTree(root, settled.root)
	options := common.ReleaseOptions{Name: release.Spec.Release, Namespace: release.Namespace, Revision: 1, IsInstall: true}
	dot, err := util.ToRenderValuesWithSchemaValidation(root, release.Supplied, options, capabilities, true)
	if err != nil {
		return nil, err
	}
	render := func(run *tripwire.Run, functions map[string]any) (helm.Outputs, error) {
		for native, c := range t.enabled {
			native.Templates = helm.Each(c.TemplatesFor(run), func(file *helm.File) *common.File {
				return &common.File{Name: file.Name, Data: file.Data}
			})
		}
		return engine.Engine{CustomTemplateFuncs: functions}.RenderWithContext(release.Job.Context, root, dot)
	}
	templates := &helm.Templates{Enabled: t.describe(root), Values: dot["Values"].(common.Values)}
	templates.Run = func(script *tripwire.Script) (helm.Outputs, tripwire.Trace, error) {
		if script == nil {
			outputs, err := render(nil, nil)
			return outputs, tripwire.Trace{}, err
		}
		capabilities.HelmVersion.Version = "v" + cmp.Or(script.OtherHelm, config.BuiltinHelm4)
		run := tripwire.NewRun(*script)
		outputs, err := render(run, run.Functions())
		return outputs, run.Trace(), err
	}
	templates.Observe = func() (helm.Outputs, bool, error) {
		observer := &tripwire.Observer{MayVary: slices.ContainsFunc(templates.Enabled.All(), hasClashingFiles)}
		outputs, err := render(nil, observer.Functions())
		return outputs, observer.MayVary, err
	}
	return templates, nil
}

// Template implements helm.Engine.
func (Engine) Template(release *helm.Release, templates *helm.Templates, script *tripwire.Script) ([]manifest.Document, error) {
	return release.TemplateInProcess(templates, script)
}

func hasClashingFiles(c *helm.Chart) bool {
	type key struct{}
	return helm.Prepared(c, key{}, func() bool {
		contents := map[string][]byte{}
		for _, file := range c.Files {
			contents[file.Name] = file.Data
		}
		return tripwire.HasClashingFiles(contents)
	})
}

// tree pairs Helm's charts with ours.
type tree struct {
	root *chart.Chart
	// loaded is by a chart's first file, which stays the same in the copies that aliases make.
	loaded  map[*common.File]*helm.Chart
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
