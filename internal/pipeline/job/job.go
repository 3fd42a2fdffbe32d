// Package job is what Helm and kustomize share while they render one app: its files, downloads and warnings.
package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"render-ci/internal/diag"
	"render-ci/internal/manifest"
	"render-ci/internal/model"
	"render-ci/internal/once"
	"render-ci/internal/source"
	"render-ci/internal/workspace"
)

// Job is one render in progress.
type Job struct {
	// Context ends at the app's time limit.
	Context context.Context
	App     model.App
	// Namespace is the app's, or else its overlay's. Its Value is "" when nothing names one.
	Namespace model.Setting
	// Files has recorded every look at the workspace. Whatever reads more on this app's behalf
	// must use it too, or the render cache will miss the dependency.
	Files *workspace.Reader
	// MaxJsonnetSteps bounds each program of a probe. It is 0 otherwise.
	MaxJsonnetSteps int
	*Shared

	// Warnings are about input that was rendered all the same.
	Warnings []diag.Error
	// Unseen are the files with an encrypted value that gives no field, and whose change may therefore not show.
	Unseen  []string
	Remotes []Remote
	Timings Timings
	// MayDiffer says that a download failed or that something unpredictable ran, so a failure need not recur.
	MayDiffer bool
}

// Shared is what the jobs of one workspace have in common. It is safe for concurrent use.
type Shared struct {
	Sources *source.Resolver
	Bodies  *manifest.Bodies
	loaded  sync.Map
}

// Remote is a remote input that a render used.
type Remote struct {
	Ref   source.Ref
	Label string
}

// Timings say where an app's time went.
type Timings struct{ Helm, Kustomize, Jsonnet time.Duration }

// Fork returns a job for a probe, which sees other content in some files. Its warnings go nowhere.
func (j *Job) Fork(edits map[string][]byte) *Job {
	return &Job{Context: j.Context, App: j.App, Namespace: j.Namespace, Files: j.Files.WithEdits(edits), Shared: j.Shared}
}

// Share loads something once a run, and records what that read in each job that asks. The key is of the caller's own type.
func Share[K comparable, T any](j *Job, key K, load func(*Job) (T, error)) (T, error) {
	type outcome struct {
		once     sync.Once
		loader   *Job
		value    T
		err      error
		cutShort bool
	}
	entry, _ := j.loaded.LoadOrStore(key, &outcome{})
	shared := entry.(*outcome)
	shared.once.Do(func() {
		shared.loader, shared.cutShort = j.Fork(nil), true // which stands if load panics
		shared.loader.Files = j.Files.Reader()
		shared.value, shared.err = load(shared.loader)
		shared.cutShort = shared.err != nil && j.Context.Err() != nil
	})
	inputs := shared.loader.Files.Inputs()
	if shared.cutShort || j.Files.Edits(inputs) { // one app's time limit must not fail the others
		return load(j)
	}
	j.Files.Record(inputs)
	j.MayDiffer = j.MayDiffer || shared.loader.MayDiffer
	j.Remotes = append(j.Remotes, shared.loader.Remotes...)
	return shared.value, shared.err
}

// Warn notes a warning, once.
func (j *Job) Warn(at diag.Position, fix, format string, args ...any) {
	warning := diag.Error{At: at, Message: fmt.Sprintf(format, args...), Fix: fix}
	if !slices.Contains(j.Warnings, warning) {
		j.Warnings = append(j.Warnings, warning)
	}
}

// Resolve fetches a remote input and records that this render depends on it.
func (j *Job) Resolve(ref source.Ref) (source.Resolved, error) {
	resolved, err := j.Sources.Resolve(j.Context, ref)
	if err == nil {
		j.Remotes = append(j.Remotes, Remote{ref.Public(), resolved.Label})
	}
	j.MayDiffer = j.MayDiffer || err != nil
	return resolved, err
}

// Mount fetches a remote input and returns its workspace name.
func (j *Job) Mount(ref source.Ref, at diag.Position) (string, error) {
	resolved, err := j.Resolve(ref)
	if err != nil {
		return "", diag.Locate(err, at)
	}
	name, err := j.Files.Mount(resolved.Label, resolved.Path)
	if err != nil {
		j.MayDiffer = true
		return "", err
	}
	return j.Files.Join(name, resolved.Within), nil
}

// RunTool runs a pinned program. That never sees the repository: prepare gives it copies of what the workspace
// has let through, with all remote inputs in place. explain words its failure, given what it said.
func (j *Job) RunTool(name string, pin model.Setting, prepare func(dir string) ([]string, error),
	explain func(said string) error) (string, error) {
	tool, err := j.Resolve(source.Ref{Kind: source.Tool, Name: name, Version: pin.Value})
	if err != nil {
		return "", diag.Locate(err, pin.At)
	}
	output, err := j.Sources.RunTool(j.Context, tool.Path, prepare)
	failure, failed := errors.AsType[*source.ToolError](err)
	if !failed {
		return output, err
	}
	// Warnings come first, and like a panic they may quote values.
	if _, said, found := strings.Cut("\n"+failure.Stderr, "\nError: "); found {
		return "", explain(strings.TrimSpace(said))
	}
	return "", diag.Errorf(pin.At, "%s %s crashed or was killed", name, pin.Value).
		WithFix("check the machine's memory, and the app's files for empty list items and malformed patches; or pin another version")
}

// MaxObjects is the limit on the objects of one app.
const MaxObjects = 50_000

// TooManyObjects is the error for an app beyond MaxObjects.
func TooManyObjects(at diag.Position) error {
	return diag.Errorf(at, "more than %d objects in one app", MaxObjects).WithFix("split it into several")
}

// ParseFile returns the documents of a file that hold objects.
func (j *Job) ParseFile(name string, parser manifest.Parser) ([]manifest.Parsed, error) {
	text, err := j.Files.ReadText(name)
	if err != nil {
		return nil, err
	}
	return j.Parse(manifest.Split(text, diag.Position{File: name, Line: 1}), parser)
}

// Parse returns the documents that hold objects.
func (j *Job) Parse(documents []manifest.Document, parser manifest.Parser) ([]manifest.Parsed, error) {
	var all []manifest.Parsed
	for document, parse := range once.Ahead(documents, parser.Parse) {
		parsed, err := parse()
		if err != nil {
			return nil, err
		}
		if len(parsed.Objects) == 0 {
			continue
		}
		if len(all) == MaxObjects {
			return nil, TooManyObjects(document.Start)
		}
		for _, key := range parsed.RepeatedKeys {
			// Helm applies crds/, whose documents have lines, without kustomize.
			if d := j.App.Deployer; d != nil && d.Strict && key != "annotations" && (!d.InstallsWithHelm || document.Start.Line == 0) {
				return nil, diag.Errorf(parsed.Objects[0].Origin, "%s repeats the key %q, which %s refuses",
					parsed.Objects[0].ID, key, d.Name).
					WithFix("remove one, or the value that makes a template write it again")
			}
			outcome := "the last value is kept"
			if key == "annotations" {
				outcome += ", except that kustomize merges an object's own"
			}
			j.Warn(parsed.Objects[0].Origin, "remove the earlier one if the file is yours",
				"%s repeats the key %q; %s", parsed.Objects[0].ID, key, outcome)
		}
		for _, at := range parsed.Misread {
			j.Warn(at, "put it in quotes; in a template, pipe it to quote", "in %s, %s", parsed.Objects[0].ID, manifest.Misreading)
		}
		all = append(all, parsed)
	}
	return all, nil
}

// ObjectsOf returns the objects of documents, in order.
func ObjectsOf(documents []manifest.Parsed) []*manifest.Object {
	var objects []*manifest.Object
	for _, document := range documents {
		objects = append(objects, document.Objects...)
	}
	return objects
}
