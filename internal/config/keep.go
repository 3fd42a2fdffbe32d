package config

import "render-ci/internal/diag"

// Keep names a field that is held at its committed value.
type Keep struct{}

type keepFormat struct{}

func (l *environmentLoader) keep(formats []keepFormat) ([]Keep, error) {
	if len(formats) > 0 {
		return nil, diag.Errorf(l.environment.At, "keep is not supported yet")
	}
	return nil, nil
}
