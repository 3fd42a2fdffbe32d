package review

import (
	"path"
	"slices"
	"strings"

	"render-ci/internal/gitrepo"
	"render-ci/internal/manifest"
	"render-ci/internal/once"
	"render-ci/internal/pipeline/kustomize"
	"render-ci/internal/policy"
	"render-ci/internal/workspace"
)

var (
	// prose is never deployed, unless a kustomization names it.
	prose = once.Regexp(
		`(?i)(\.(md|md\.gotmpl|mdx|rst|adoc|png|jpe?g|gif|svg|pdf|drawio)|` +
			`(^|/)(LICEN[CS]E|NOTICE|(CODE)?OWNERS|README|NOTES)(\.txt)?)$`)
	// hidden is where workflows and the settings of other tools are.
	hidden    = once.Regexp(`(^|/)\.[^./]`)
	workflows = once.Regexp(`^\.(github|gitlab|gitea|forgejo|circleci)`)
	// deployersYAML is deployable by its name alone.
	deployersYAML = once.Regexp(`(?i)(^|/)(\.argocd-source.*\.yaml|helmfile.*\.ya?ml)$`)
	// chartTests are for a chart's own CI.
	chartTests   = once.Regexp(`^(ci|tests?|unittests)/`)
	manifestText = once.Regexp(`(?m)^[\s{,-]*"?apiVersion"?\s*:`)
	otherTools   = once.Regexp(`(?i)(^|/)(docs?|node_modules|testdata|roles|playbooks|group_vars|host_vars)/|` +
		`(compose[^/]*|(package(-lock)?|[jt]sconfig.*|renovate|.*schema)\.json)$`)
)

// toolKeys mark the YAML of programs that deploy nothing: API descriptions, sites, task runners and CI systems.
var toolKeys = []string{"openapi", "swagger", "site_name", "tasks", "stages", "steps", "pipelines", "lockfileVersion", "$schema"}

// isAnchor reports whether a file makes a chart or a kustomization of its directory.
func isAnchor(base string) bool {
	return isOneOf(base, "Chart.yaml", "kustomization.yaml", "kustomization.yml", "Kustomization")
}

// isDeployersOwn reports whether a file is deployable by its name alone.
func isDeployersOwn(base string) bool {
	return isAnchor(base) || isOneOf(base, "Chart.lock", ".helmignore", ".sourceignore") ||
		isOneOf(path.Ext(base), ".jsonnet", ".libsonnet", ".gotmpl")
}

func isOneOf(name string, names ...string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return len(name) == len(other) && strings.EqualFold(name, other) })
}

// mayBeDeployable takes in each regular file for which isDeployable can hold though no app names it, and the lock.
var mayBeDeployable = gitrepo.Interest{
	File: func(base string) bool {
		return manifest.IsFileName(base) || isDeployersOwn(base) || path.Ext(base) == ".lock"
	},
	Around: isAnchor,
}

// isDeployable reports whether a deployer could read a file. In doubt it could. named says that an app names it,
// or a directory above it.
func isDeployable(files *workspace.Reader, name string, named bool) bool {
	fromTop := path.Join(files.Prefix(), name)
	inChart := ""
	for dir := range parentsOf(path.Dir(name)) {
		below := strings.TrimPrefix(name, dir+"/")
		if kustomization, err := kustomize.FileIn(files, dir); err == nil {
			if text, _ := files.ReadText(kustomization); mentions(manifest.FirstDocument(text), below) {
				return true
			}
		}
		if inChart == "" && files.Is(workspace.File, path.Join(dir, "Chart.yaml")) {
			inChart = below
		}
	}
	switch {
	case files.Is(workspace.Directory, name), // a submodule or a symlink
		(isDeployersOwn(path.Base(name)) || deployersYAML().MatchString(name)) && !prose().MatchString(name):
		return true
	case prose().MatchString(name), chartTests().MatchString(inChart) && !named:
		return false
	case inChart != "" && (strings.Contains(inChart, "/") || path.Ext(name) == ".json") && !hidden().MatchString(inChart):
		return true
	case !manifest.IsFileName(name):
		return named && !hidden().MatchString(fromTop)
	}
	text, err := files.ReadText(name)
	if files.Is(workspace.Absent, name) {
		return false
	} else if err != nil || (manifestText().MatchString(text) && !policy.ConfiguresATool(manifest.FirstDocument(text))) {
		return true
	}
	// What is left may be values, a patch or a generator's parameters, under any name.
	root := manifest.FirstDocument(text)
	switch {
	case workflows().MatchString(fromTop), manifestText().MatchString(text), hidden().MatchString(fromTop) && !named:
		return false
	case named || inChart != "" || strings.Contains(strings.ToLower(fromTop), "values"):
		return true
	case root.IsList():
		return root.At(manifest.Path{}.Index(0)).Get("op").Exists()
	}
	return strings.Contains(fromTop, "/") && !otherTools().MatchString(fromTop) && !root.Get("environments").IsMap() &&
		!slices.ContainsFunc(toolKeys, func(key string) bool { return root.Get(key).Exists() })
}

// mentions reports whether a kustomization names a file, perhaps as KEY=FILE.
func mentions(kustomization manifest.Value, file string) (found bool) {
	kustomization.Walk(func(_ manifest.Path, value manifest.Value) bool {
		ref := value.Text()
		found = found || (ref != "" && path.Clean(ref[strings.LastIndex(ref, "=")+1:]) == file)
		return !found
	})
	return found
}
