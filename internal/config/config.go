// Package config reads render-ci.yaml and resolves it to one App for each app in each environment.
package config

import (
	"slices"

	"render-ci/internal/diag"
)

// FileName is the config's usual name, and Version the newest format that this build reads.
const (
	FileName = "render-ci.yaml"
	Version  = 1
)

// The versions of the tools that are built in, and of Kubernetes when the config names none.
// Changing DefaultKubeVersion would change users' rendered files.
const (
	BuiltinHelm        = "3.22.1"
	BuiltinKustomize   = "5.8.2"
	DefaultKubeVersion = "1.34.0"
)

// Config is a resolved render-ci.yaml. Every path in it is a workspace name.
type Config struct {
	// File is the config's own name.
	File  string
	Tools Tools
	// Unpinned names the tools whose version the config leaves out.
	Unpinned []string
	Output   Output
	Remote   Remote
	// Environments are sorted by name.
	Environments []*Environment
	Policy       Policy
	Noise        []Noise
}

// Tools are the exact versions to render with, without a leading "v".
type Tools struct{ Helm, Kustomize Setting }

// Output says where rendered files go.
type Output struct {
	Dir          string
	SeparateCRDs bool
	Commit       bool
}

// Setting is a value and the place that gave it.
type Setting struct {
	Value string
	At    diag.Position
}

// Cluster is what rendering and policy may assume of the cluster that an app goes to.
type Cluster struct {
	KubeVersion string
	APIVersions []string
	// ClusterScoped lists, as Kind.group, custom kinds with no namespace whose CRD is installed elsewhere.
	ClusterScoped []string
}

// Environment is one rendered file's worth of apps.
type Environment struct {
	Name    string
	At      diag.Position
	Cluster Cluster
	// Apps are sorted by name, and leave out the disabled ones.
	Apps   []App
	ArgoCD *ArgoCD
	// Rules holds the severities in force here that differ from the defaults, by rule name.
	Rules map[string]Setting
}

// App is everything needed to render one app in one environment. It is plain data:
// its JSON is the render cache's key.
type App struct {
	Name        string
	Environment string
	At          diag.Position
	// Namespace is empty when neither the config nor an Application names one.
	Namespace Setting
	Cluster   Cluster
	Tools     Tools
	// Sources are rendered apart and joined. An app of the config has one; an Application may have several.
	Sources []Source
	Keep    []Keep
	// ArgoCD is set for an Application's app, whose objects are taken as Argo CD takes them.
	ArgoCD bool
}

// Source is Helm, kustomize, or Helm then kustomize, and plain manifests that pass through neither.
type Source struct {
	Helm      *Helm
	Kustomize *Kustomize
	// Manifests are files, directories or glob patterns.
	Manifests []Setting
}

// Hooks says which Helm hooks reach the output.
type Hooks string

// The hook policies. HooksArgoCD keeps those that Argo CD runs, and is not a config value.
const (
	HooksInstall Hooks = "install"
	HooksAll     Hooks = "all"
	HooksNone    Hooks = "none"
	HooksArgoCD  Hooks = "argocd"
)

// Helm is one `helm template` run.
type Helm struct {
	// Chart is a directory or archive or, with Repo, the chart's name or path there.
	Chart         Setting
	Repo, Version Setting
	Release       string
	// Namespace, when set, is what the chart sees in place of the app's namespace.
	Namespace string
	// Values are in rising order of precedence.
	Values               []Values
	Hooks                Hooks
	SkipCRDs             bool
	SkipTests            bool
	SkipSchemaValidation bool
	// Cluster, when set, replaces the app's.
	Cluster *Cluster
}

// ValuesKind is a way of giving Helm values.
type ValuesKind uint8

// The kinds, which match Helm's --values (twice), --set, --set-string and --set-file.
const (
	ValuesFile ValuesKind = iota
	ValuesInline
	ValuesSet
	ValuesSetString
	ValuesSetFile
)

// Values is one layer of Helm values.
type Values struct {
	Kind ValuesKind
	// At is the entry that names or holds this layer.
	At diag.Position
	// File is read for ValuesFile and ValuesSetFile.
	File string
	// Key is the left side of a --set, in Helm's syntax.
	Key string
	// Text is the YAML of ValuesInline, or the right side of a --set in Helm's syntax.
	Text string
	// Lines maps a line of inline Text to the line of At.File that it stands for, where that is known.
	Lines map[int]int
}

// Kustomize is one `kustomize build` run.
type Kustomize struct {
	Path Setting
	// HelmOutput is the file that a kustomization lists in place of Helm's output, if one does.
	HelmOutput Setting
	// LoadAnywhere lets kustomizations read files outside their own directory, within the repository.
	LoadAnywhere bool
	// Edited, when set, stands in for the kustomization file in Path, as after `kustomize edit`.
	// Its At is the place that asked for the edits.
	Edited Setting
	// EditedAt holds the places that asked for single fields of Edited, by paths such as "namespace" and "patches[2]".
	EditedAt map[string]diag.Position
}

// Policy is the config's policy section. Severities are in each Environment.
type Policy struct {
	Waivers []Waiver
	// Named lists every rule name that the config sets a severity for, so that typos can be caught.
	Named []Setting
	Checks
}

// Select returns the named environments, or all of them when there are no names.
func (c *Config) Select(names []string) ([]*Environment, error) {
	var valid []string
	var selected []*Environment
	for _, environment := range c.Environments {
		valid = append(valid, environment.Name)
		if len(names) == 0 || slices.Contains(names, environment.Name) {
			selected = append(selected, environment)
		}
	}
	for _, name := range names {
		if !slices.Contains(valid, name) {
			return nil, diag.Errorf(diag.Position{File: c.File}, "unknown environment %q", name).WithFix("%s", diag.Suggest(name, valid))
		}
	}
	return selected, nil
}
