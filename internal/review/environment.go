package review

import (
	"context"
	"slices"

	"render-ci/internal/diff"
	"render-ci/internal/frontend"
	"render-ci/internal/manifest"
	"render-ci/internal/model"
	"render-ci/internal/output"
	"render-ci/internal/run"
)

// comparison is one environment at the base and in the working tree.
type comparison struct {
	name string
	// head is a copy, as the stale check needs the objects as they are. base is empty unless it had to be rendered.
	head, base             *run.Environment
	headSurvey, baseSurvey frontend.Survey

	changes    []model.Change
	causes     model.Causes
	doubts     []model.Doubt
	unreviewed []model.Unreviewed
	// isCommitted says that the base has rendered files.
	isCommitted bool
}

// compare finds what the branch changes in an environment.
func (r *reviewer) compare(ctx context.Context, name string, head run.Environment) (*comparison, error) {
	c := &comparison{name: name, head: &head, base: &run.Environment{}, headSurvey: head.SurveyWith(r.changedPart)}
	committed, copies, err := r.base.committed(ctx, name, &head)
	if err != nil {
		return nil, err
	}
	isCommitted := len(committed) > 0
	c.isCommitted = isCommitted
	needed := !isCommitted || (r.mayMatter && (len(c.headSurvey.Definitions) > 0 || r.mayLeaveOut(name)))
	if needed || r.hasDeletions || r.configChanged || !slices.Equal(committed, head.Objects) || r.mayHaveCauses(c) {
		if rendered, err := r.base.render(ctx, name); err == nil {
			c.base, c.baseSurvey = rendered, rendered.SurveyWith(r.changedPart)
		} else if needed {
			return nil, err
		} else {
			c.base.Errors = []model.Problem{{}}
			r.base.warn(r.base.problem(model.NewProblem(name, "", err), "the sources cannot be read, so all changes count as new"))
		}
	} else {
		c.base, c.baseSurvey = c.head, c.head.SurveyWith(r.changedPart)
	}
	c.alignSurveys(committed)

	before, placed := c.base.Objects, slices.Concat(committed, copies)
	if !isCommitted && c.base.Config != nil {
		placed = output.ObjectsIn(r.base.head.Files(c.base))
	}
	if isCommitted {
		r.base.head.Options.Secrets.LearnEarlier(committed, head.Objects)
		c.base.HoldAgainst(head.Objects)
		unknown := slices.DeleteFunc(slices.Clone(committed), func(object *manifest.Object) bool { return !c.base.Lacks(object.App) })
		committed = c.comparableWith(committed, head.Objects)
		before = diff.CaughtUp(committed, append(unknown, c.base.Objects...), head.Objects)
		for _, change := range r.diff(c, committed, before) {
			change.OnBase = true
			c.changes = append(c.changes, change)
		}
		if len(c.baseSurvey.Definitions) > 0 && len(c.base.Errors) == 0 { // the deployer may render the sources itself
			before = diff.WithReverts(before, c.base.Objects, head.Objects)
		}
	} else {
		c.head.HoldAgainst(before)
		r.noteBaseFailures(c)
	}
	before, after := withDefinitions(before, &c.baseSurvey), withDefinitions(c.head.Objects, &c.headSurvey)
	before, after = c.withoutUntriedValues(before), c.withoutUntriedValues(after)
	if before, after, err = c.withLeftOut(ctx, before, after); err != nil {
		return nil, err
	}
	own := c.accountForDefinitions(r.diff(c, c.comparableWith(before, after), after))
	c.changes = append(r.base.head.WithMoves(own, placed, &head), c.changes...)
	return c, nil
}

func (r *reviewer) diff(c *comparison, before, after []*manifest.Object) []model.Change {
	return diff.Compare(c.name, before, after, r.base.head.Config.Noise, slices.Concat(c.head.Secrets, c.base.Secrets)...)
}

func (r *reviewer) noteBaseFailures(c *comparison) {
	consequence := "this does not render, so its objects are shown as added"
	if r.base.configName == "" {
		consequence = "which has no config, this does not render with today's, so its objects are shown as added"
	}
	for _, failure := range c.base.Errors {
		isLeft := func(app model.App) bool { return app.Name == failure.App }
		if failure.App != "" && r.base.configName != "" && len(c.head.Errors) == 0 && !slices.ContainsFunc(c.head.Apps, isLeft) &&
			!slices.ContainsFunc(c.headSurvey.Definitions, func(d frontend.Definition) bool { return d.Name == failure.App }) {
			c.unreviewed = append(c.unreviewed, model.Unreviewed{File: r.base.head.Config.File, Reason: model.BaseFailed})
		}
		stillFails := func(own model.Problem) bool { return own.App != "" && own.App == failure.App } // and so has no objects to show
		if failure.Message != "" && !slices.ContainsFunc(c.head.Errors, stillFails) {
			r.base.warn(r.base.problem(failure, consequence))
		}
	}
}

// comparableWith leaves out the objects that the working tree may lack only because something failed there.
func (c *comparison) comparableWith(before, after []*manifest.Object) []*manifest.Object {
	if len(c.head.Errors) == 0 {
		return before
	}
	present := map[manifest.Key]bool{}
	for _, object := range after {
		present[object.Key()] = true
	}
	return slices.DeleteFunc(slices.Clone(before), func(object *manifest.Object) bool {
		return !present[object.Key()] && c.head.Lacks(object.App)
	})
}
