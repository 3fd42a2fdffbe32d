package run

import (
	"context"

	"render-ci/internal/manifest"
	"render-ci/internal/pipeline"
	"render-ci/internal/unstable"
)

// keepCommitted gives the fields that apps list under keep their committed values.
func (r *environmentRun) keepCommitted(objects []*manifest.Object) ([]*manifest.Object, error) {
	return objects, nil
}

func (p *Project) keepFields(context.Context, *pipeline.Result) ([]*unstable.Object, error) {
	return nil, nil
}

func (p *Project) holdUnstable(*Environment) {}
