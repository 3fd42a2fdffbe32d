package kustomize

import (
	"regexp"
	"slices"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"
)

const crdKind = "CustomResourceDefinition"

// allowsShortcuts is true from the oldest kustomize with which the tests hold hidden CRD bodies and batches to whole builds.
func (b builder) allowsShortcuts() bool { return b.App.Tools.Kustomize.AtLeast("5.4.3") }

// mayReachIntoCRDs reports whether the build could read or change a CRD's spec.versions.
// Kustomize's default field specs never go there, so only what a kustomization adds can:
// patches, replacements, vars, plugins and its own field specs. In doubt, the answer is yes.
func (o *Overlay) mayReachIntoCRDs() bool {
	return o.hasPlugins || slices.ContainsFunc(o.Kustomizations, func(k *Kustomization) bool {
		spec := k.Spec
		return len(spec.Configurations) > 0 || len(spec.Crds) > 0 || len(spec.OpenAPI) > 0 ||
			len(spec.Vars) > 0 || //nolint:staticcheck // deprecated, and still in use
			slices.ContainsFunc(spec.Labels, func(label types.Label) bool { return len(label.FieldSpecs) > 0 }) ||
			slices.ContainsFunc(spec.Replacements, replacementMayReachCRD) ||
			slices.ContainsFunc(k.Patches, patchMayReachCRD)
	})
}

func patchMayReachCRD(patch Patch) bool {
	if patch.Target != nil {
		return maySelectCRD(patch.Target.Gvk)
	}
	for _, document := range patch.Documents {
		if kind := document.Get("kind").Text(); !document.IsNull() &&
			(kind == "" || kind == crdKind || document.Get("items").Exists()) {
			return true
		}
	}
	return false
}

func replacementMayReachCRD(replacement types.ReplacementField) bool {
	if replacement.Path != "" || (replacement.Source != nil && maySelectCRD(replacement.Source.Gvk)) {
		return true
	}
	return slices.ContainsFunc(replacement.Targets, func(target *types.TargetSelector) bool {
		return target == nil || target.Select == nil || maySelectCRD(target.Select.Gvk)
	})
}

// maySelectCRD treats the kind as an unanchored regular expression, which covers every way that kustomize reads it.
func maySelectCRD(selector resid.Gvk) bool {
	matched, err := regexp.MatchString(selector.Kind, crdKind)
	return matched || err != nil
}
