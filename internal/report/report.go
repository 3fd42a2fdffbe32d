// Package report holds the result of a run, and writes it in each output format.
package report

import (
	"encoding/json"
	"io"
	"path"
	"slices"
	"strings"

	"render-ci/internal/diag"
	"render-ci/internal/diff"
	"render-ci/internal/policy"
	"render-ci/internal/source"
)

// Version is the version of the JSON report.
const Version = 1

// Report is the result of render, check or diff. Its JSON is a public format: add to it, and
// change nothing. It holds no secret values, and its paths start from the config's directory.
type Report struct {
	Version int `json:"version"`
	// Directory is the config's directory in the repository, unless that is the top.
	Directory string `json:"directory,omitempty"`
	// Config is the config's name in that directory, unless that is render-ci.yaml.
	Config       string           `json:"config,omitempty"`
	Environments []Environment    `json:"environments"`
	Findings     []policy.Finding `json:"findings"`
	Changes      []diff.Change    `json:"changes"`
	// Errors are what the run could not do. Warnings are about input that it took all the same.
	Errors   []Problem    `json:"errors"`
	Warnings []Problem    `json:"warnings"`
	Lock     *source.Lock `json:"lock,omitempty"`
	// Base is the commit that Changes are against, when there was a comparison.
	Base string `json:"base,omitempty"`
	// Loosened lists the waivers and rule settings that are laxer than on the base.
	Loosened []Loosening `json:"loosened,omitempty"`
	Shard    *Shard      `json:"shard,omitempty"`
}

// Status is the state of an environment's rendered file.
type Status string

// The statuses.
const (
	Current Status = "current"
	Stale   Status = "stale"
	Missing Status = "missing"
	Orphan  Status = "orphan"
	Written Status = "written"
	Failed  Status = "failed"
)

// Environment is one environment's outcome or, with the status Orphan, a file that none has.
type Environment struct {
	Name   string `json:"name"`
	Output string `json:"output"`
	// CRDOutput is the second file under output.crds: separate. Status covers both.
	CRDOutput string `json:"crdOutput,omitempty"`
	Status    Status `json:"status"`
	Objects   int    `json:"objects"`
	// Removed is set for an orphan that render has deleted.
	Removed bool `json:"removed,omitempty"`
	// WithoutSchema counts the objects that the schema rule could not judge.
	WithoutSchema int `json:"objectsWithoutSchema,omitempty"`
	// StaleByLineEnds is set if an app is stale only through CRLF in its inputs, which a render would not mend.
	StaleByLineEnds bool `json:"staleByLineEnds,omitempty"`
	// Differences are what a render would change in a stale file.
	Differences []diff.Change `json:"differences,omitempty"`
}

// OutOfDate reports whether the files need `render-ci render`.
func (e Environment) OutOfDate() bool {
	return e.Status == Stale || e.Status == Missing || (e.Status == Orphan && !e.Removed)
}

// Problem is an error or warning that is not a rule's.
type Problem struct {
	Environment string        `json:"environment,omitempty"`
	App         string        `json:"app,omitempty"`
	Message     string        `json:"message"`
	Fix         string        `json:"fix,omitempty"`
	Source      diag.Position `json:"source,omitzero"`
}

// NewProblem describes an error.
func NewProblem(environment, app string, err error) Problem {
	located := diag.Locate(err, diag.Position{})
	return Problem{Environment: environment, App: app, Message: located.Message, Fix: located.Fix, Source: located.At}
}

// Loosening is one way in which the policy is laxer than on the base.
type Loosening struct {
	Rule   string        `json:"rule"`
	Change string        `json:"change"`
	Source diag.Position `json:"source,omitzero"`
}

// Shard says which part of a split run a report covers. Index counts from 1.
type Shard struct {
	Index int `json:"index"`
	Count int `json:"count"`
}

// New returns an empty report, whose lists are empty and not null.
func New(directory string) *Report {
	return &Report{
		Version: Version, Directory: directory,
		Environments: []Environment{}, Findings: []policy.Finding{}, Changes: []diff.Change{}, Errors: []Problem{}, Warnings: []Problem{},
	}
}

// RepositoryPath returns one of the report's paths as seen from the top of the repository.
func (r *Report) RepositoryPath(name string) string { return path.Join(r.Directory, name) }

// CommandLine spells a command for the report's config, to be pasted at the top of the repository.
func (r *Report) CommandLine(words ...string) string {
	return CommandLine(r.Directory, r.Config, words...)
}

// CommandLine spells a render-ci command for a shell, with -C and --config unless they are "".
func CommandLine(directory, configFile string, words ...string) string {
	line := []string{"render-ci"}
	if directory != "" {
		line = append(line, "-C", directory)
	}
	if configFile != "" {
		line = append(line, "--config", configFile)
	}
	line = append(line, words...)
	for i, word := range line {
		if !shellSafe().MatchString(word) {
			line[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(line, " ")
}

var shellSafe = pattern(`^[\w./:=@+-]+$`)

// Count returns the number of findings of a severity.
func (r *Report) Count(severity policy.Severity) int {
	count := 0
	for _, finding := range r.Findings {
		if finding.Severity == severity {
			count++
		}
	}
	return count
}

// OutOfDate reports whether a rendered file or the lock needs `render-ci render`.
func (r *Report) OutOfDate() bool {
	return slices.ContainsFunc(r.Environments, Environment.OutOfDate) || r.lockIsStale()
}

// lineEndsFirst takes the place of the advice to render, which would write what no other checkout accepts.
const lineEndsFirst = "Change the CRLF line ends to LF, as the warning says, and check again before you render."

func (r *Report) staleByLineEnds() bool {
	return slices.ContainsFunc(r.Environments, func(environment Environment) bool { return environment.StaleByLineEnds })
}

func (r *Report) lockIsStale() bool { return r.Lock != nil && r.Lock.Status == string(Stale) }

// Verdict is a run's outcome. Its number is the exit code.
type Verdict int

// The verdicts.
const (
	Clean Verdict = iota
	Rejected
	Broken
)

func (v Verdict) String() string { return [...]string{"clean", "rejected", "broken"}[v] }

// Verdict judges the report as check does.
func (r *Report) Verdict() Verdict {
	switch {
	case len(r.Errors) > 0:
		return Broken
	case r.OutOfDate() || r.Count(policy.Error) > 0:
		return Rejected
	}
	return Clean
}

// JSON writes the report as JSON.
func JSON(w io.Writer, r *Report) error { return WriteJSON(w, r) }

// WriteJSON writes any command's result in the one style.
func WriteJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
