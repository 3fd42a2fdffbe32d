package run

import (
	"context"
	"errors"
	"time"

	"render-ci/internal/determinism"
	"render-ci/internal/diag"
	"render-ci/internal/manifest"
	"render-ci/internal/model"
	"render-ci/internal/origin"
	"render-ci/internal/pipeline"
	"render-ci/internal/policy"
	"render-ci/internal/run/rendercache"
	"render-ci/internal/secret"
	"render-ci/internal/secret/treat"
	"render-ci/internal/upgrade"
	"render-ci/internal/workspace"
)

// checkedApp is an app that was rendered and judged, now or in an earlier run.
type checkedApp struct {
	*rendercache.App
	// varying are the objects that differ between renders. An app from the cache has none.
	varying []*determinism.Object
	// leftOutSecrets are not in the cache, which has only their names and keys.
	leftOutSecrets []*manifest.Object
	// heldBack is the cache key of an app that may be stored only once the apps that it feeds have been judged.
	heldBack rendercache.Key
}

// checkApp takes one app through the stages.
func (r *environmentRun) checkApp(ctx context.Context, app model.App, files *workspace.Reader) (*checkedApp, error) {
	p, environment := r.Project, r.Environment.Config
	timing := &Timing{Environment: app.Environment, App: app.Name}
	defer p.record(timing, time.Now())

	key := p.cache.Key(app, p.Policy.Fingerprint(environment))
	timing.key = key
	if cached := p.cache.Load(ctx, key, r.committed); cached != nil {
		if timing.Cached = true; cached.Failure != nil {
			files.Record(cached.Inputs)
			return nil, cached.Failure
		}
		p.Options.Secrets.learnApp(app, cached)
		return &checkedApp{App: cached}, nil
	}
	timing.NotStored = "it fails, and may not the next time"
	result, err := pipeline.Render(ctx, app, files, p.shared)
	if err != nil {
		if fault, isFault := errors.AsType[*pipeline.Fault](err); isFault && len(p.Options.Secrets.In(err.Error())) == 0 {
			p.cache.SaveFailure(key, diag.Locate(err, app.At), files.Inputs(), fault.Remotes)
		}
		return nil, err
	}
	rendered := time.Now()
	analysis := determinism.Analyze(result)
	if err := p.keep(ctx, app, analysis); err != nil {
		return nil, err
	}
	treated, err := treat.Apply(environment.Secrets, result, analysis)
	if err != nil {
		return nil, err
	}
	readCommitted := false
	isCommitted := func(leak secret.Leak) bool {
		readCommitted = true
		return r.isCommitted(leak)
	}
	outcome, err := p.Policy.CheckApp(environment, policy.AppCheck{Result: result, Objects: treated.Objects,
		LeftOut: treated.Literals, Determinism: analysis, IsCommitted: isCommitted})
	if err != nil {
		return nil, err
	}
	traced := origin.Trace(result, outcome.Findings)
	timing.Timings, timing.Policy = result.Timings, time.Since(rendered)

	evidence := rendercache.Evidence{Outcome: outcome, Warnings: result.Warnings, Inputs: result.Files.Inputs(),
		Remotes: result.Remotes, Carried: result.Carried(), Unseen: result.Unseen, Provided: treated.Provided,
		Literals: treated.Literals, Releases: upgrade.Summarize(result.Releases)}
	checked := &checkedApp{App: &rendercache.App{Objects: treated.Objects, Evidence: evidence}, varying: analysis.Objects,
		leftOutSecrets: treated.LeftOut}
	p.Options.Secrets.learnApp(app, checked.App)
	timing.NotStored = "it holds a secret"
	if !analysis.Repeatable() {
		timing.NotStored = "it may vary between renders"
	}
	switch isWhole := !outcome.HoldsSecret && analysis.Repeatable(); {
	case !traced, ctx.Err() != nil:
		timing.NotStored = "it ran out of time"
	case feedsOtherApps(result.Objects):
		if timing.NotStored = "it gives values to other apps"; isWhole {
			checked.heldBack = key
		}
	case isWhole:
		p.cache.Save(key, checked.App)
	case len(app.Keep) == 0 || len(treated.Provided) == 0: // else what was kept may be of a Secret that the entry lacks
		p.cache.SaveMasked(key, checked.App, analysis, r.committed, readCommitted)
	}
	return checked, nil
}

// keep gives the fields under an app's keep list their committed values.
func (p *Project) keep(ctx context.Context, app model.App, analysis *determinism.Analysis) error {
	if len(app.Keep) > 0 && !p.Config.Output.InGit() {
		return diag.Errorf(app.Keep[0].At, "keep holds fields at their committed values, and with output.commit: false there are none").
			WithFix("remove keep, and set the fields with a value or a patch")
	}
	if len(app.Keep) == 0 || len(analysis.Objects) == 0 {
		return nil
	}
	files, err := p.keptIn(ctx, app.Environment)
	if err != nil {
		return diag.Locate(err, app.Keep[0].At)
	}
	committed, err := files.OfKinds(app.Environment, determinism.IDs(analysis.Objects))
	if err != nil {
		cause := diag.Locate(err, app.At)
		return diag.Errorf(cause.At, "cannot read the values to keep: %s", cause.Message).
			WithFix("restore the rendered file or resolve its merge conflict; deleting it gives every kept field a new value")
	}
	return analysis.Keep(committed)
}
