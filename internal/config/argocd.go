package config

import "render-ci/internal/diag"

// ArgoCD says where an environment's Applications and ApplicationSets are.
type ArgoCD struct{}

type argoCDFormat []text

// argoCD returns nil for an environment that has no argocd key.
func (l *environmentLoader) argoCD(format argoCDFormat) (*ArgoCD, error) {
	if len(format) > 0 {
		return nil, diag.Errorf(l.at(format[0].line), "argocd is not supported yet")
	}
	return nil, nil
}
