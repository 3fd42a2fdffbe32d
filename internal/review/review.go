// Package review compares a project with the commit that it branched from.
package review

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"render-ci/internal/frontend"
	"render-ci/internal/model"
	"render-ci/internal/once"
	"render-ci/internal/run"
	"render-ci/internal/upgrade"
)

// Options say what to compare.
type Options struct {
	// Base is the ref whose merge base with HEAD is taken. "" is the CI job's base, else the default branch.
	Base string
	// Environments and Shard narrow the run, as for check.
	Environments []string
	Shard        *model.Shard
}

// Compare checks the working tree, and adds to the report what it changes against the base.
// The error is for a base that cannot be found and a request that makes no sense. An environment
// that cannot be compared is an error in the report, and has no changes there.
func Compare(ctx context.Context, project *run.Project, options Options) (*model.Result, error) {
	request := run.Request{Environments: options.Environments, Shard: options.Shard}
	if _, err := project.Select(request); err != nil {
		return nil, err
	}
	base, err := findBase(ctx, project, options.Base)
	if err != nil {
		return nil, err
	}
	defer base.close()

	changes, gitErr := base.repo.Changes(ctx, base.commit, mayBeDeployable)
	warnings := slices.Clone(base.warnings)
	for {
		r := &reviewer{base: base, below: map[string][]string{}, skipped: map[string]bool{},
			pending: map[othersKey][]frontend.Skipped{}}
		r.noteChanges(changes.Paths, gitErr)
		result, err := r.run(ctx, request, options)
		if err != nil || gitErr != nil || changes.IsComplete() {
			return result, err
		}
		// Only a run shows which other files matter. If one of those has an unstaged edit, the review is made again.
		var added bool
		if added, gitErr = changes.Include(ctx, r.mattered()); !added && gitErr == nil {
			return result, nil
		}
		base.warnings, base.findings = slices.Clone(warnings), map[string][]model.Finding{}
	}
}

func (r *reviewer) run(ctx context.Context, request run.Request, options Options) (*model.Result, error) {
	base, project := r.base, r.base.head
	request.Former = base.output
	request.Visit = func(ctx context.Context, environment *run.Environment) error {
		r.review(ctx, environment.Config.Name, *environment, true)
		return nil
	}
	result, err := project.Run(ctx, request)
	if err != nil {
		return nil, err
	}
	if options.Shard == nil || options.Shard.Index == 1 {
		for _, environment := range base.removedEnvironments(ctx) {
			r.review(ctx, environment, run.Environment{}, len(options.Environments) == 0)
			if len(options.Environments) > 0 {
				r.certain = append(r.certain, model.Unreviewed{File: project.Config.File, Reason: model.EnvironmentGone})
			}
		}
	}
	base.markFindings(ctx, result.Findings)

	slices.SortStableFunc(r.changes, func(a, b model.Change) int { return strings.Compare(a.Environment, b.Environment) })
	result.Base, result.Changes = base.commit, append(result.Changes, r.changes...)
	result.Charts = []model.ChartChange{}
	result.AddCauses(r.causes)
	result.Errors = append(result.Errors, byEnvironment(r.failures)...)
	result.Warnings = append(result.Warnings, byEnvironment(base.warnings)...)
	result.Loosened = loosened(base.config, base.policy, project)
	r.listUnreviewed(ctx, result, options)
	project.Options.Secrets.HideIn(result)
	return result, cmp.Or(ctx.Err(), base.sparse.Err())
}

// reviewer collects the comparisons of one run.
type reviewer struct {
	base *base
	// changed holds the changed files by workspace name, and whether each still exists.
	changed map[string]bool
	// below holds the changed files at or under each name, and matches those that each glob covers.
	below   map[string][]string
	matches once.Map[string, []string]
	parts   once.Map[*frontend.Common, frontend.Survey]
	// These say what has changed, and so whether the base's sources must be rendered.
	mayMatter, hasDeletions, configChanged, pinsChanged bool

	trials upgrade.Trials

	mutex    sync.Mutex
	coverage model.Coverage
	changes  []model.Change
	causes   model.Causes
	failures []model.Problem
	// lifted keeps up with coverage.
	lifted model.Lifted
	// certain are unreviewed whatever other environments read.
	certain []model.Unreviewed
	// skipped holds what apps name that were not rendered. pending is what no environment has left out yet.
	skipped map[string]bool
	pending map[othersKey][]frontend.Skipped
}

// review compares an environment. One that is not shown only accounts for the files that it reads.
func (r *reviewer) review(ctx context.Context, name string, head run.Environment, shown bool) {
	c, err := r.compare(ctx, name, head)
	var coverage model.Coverage
	if err == nil {
		coverage = r.coverageOf(c)
	}
	if err == nil && shown {
		r.findCauses(ctx, c)
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.coverage.Add(coverage)
	r.lifted.Add(coverage)
	if shown && err != nil {
		r.failures = append(r.failures, model.NewProblem(name, "", err))
	} else if shown {
		r.changes, r.certain = append(r.changes, c.changes...), append(r.certain, c.unreviewed...)
		r.causes.AddCauses(c.causes)
	}
}

// listUnreviewed completes the report. A file that only an environment outside the run reads is that one's to review,
// so those are rendered for as long as doubts are left. Shards leave that to the merge of their reports.
func (r *reviewer) listUnreviewed(ctx context.Context, result *model.Result, options Options) {
	project := r.base.head
	r.coverage.Doubts = append(r.coverage.Doubts, r.unread(ctx)...)
	lifted := 0 // so many of the first doubts need no second look
	for _, environment := range project.Config.Environments {
		if len(options.Environments) == 0 || slices.Contains(options.Environments, environment.Name) {
			continue
		}
		for lifted < len(r.coverage.Doubts) && r.lifted.Has(r.coverage.Doubts[lifted]) {
			lifted++
		}
		if lifted < len(r.coverage.Doubts) {
			r.review(ctx, environment.Name, *project.Render(ctx, environment), false)
		}
	}
	r.coverage.Doubts = slices.DeleteFunc(r.coverage.Doubts,
		func(doubt model.Doubt) bool { return project.Config.Ignores(doubt.File) })
	open := r.coverage.Unreviewed()
	if options.Shard != nil && options.Shard.Count > 1 {
		slices.SortFunc(r.coverage.Doubts, func(a, b model.Doubt) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		slices.Sort(r.coverage.Read)
		slices.Sort(r.coverage.Rendered)
		result.Coverage, open = &model.Coverage{
			Doubts: slices.Compact(r.coverage.Doubts), Read: slices.Compact(r.coverage.Read),
			Rendered: slices.Compact(r.coverage.Rendered),
		}, open[:0]
	}
	result.Unreviewed = model.SortUnreviewed(append(open, r.certain...))
}

func byEnvironment(problems []model.Problem) []model.Problem {
	slices.SortStableFunc(problems, func(a, b model.Problem) int { return strings.Compare(a.Environment, b.Environment) })
	return problems
}
