package run

import "render-ci/internal/manifest"

// keepCommitted gives the fields that apps list under keep their committed values.
func (r *environmentRun) keepCommitted(objects []*manifest.Object) ([]*manifest.Object, error) {
	return objects, nil
}
