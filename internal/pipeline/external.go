package pipeline

import (
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"render-ci/internal/diag"
	"render-ci/internal/manifest"
)

func (j *job) runExternalHelm(*Release) ([]manifest.Document, error) {
	pin := j.App.Tools.Helm
	return nil, diag.Errorf(pin.At, "helm %s is not the built-in version, and other versions are not supported yet", pin.Value)
}

func (j *job) runExternalKustomize(*overlayFS, *Overlay) ([]*yaml.RNode, error) {
	pin := j.App.Tools.Kustomize
	return nil, diag.Errorf(pin.At, "kustomize %s is not the built-in version, and other versions are not supported yet", pin.Value)
}
