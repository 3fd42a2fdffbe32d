# A sidecar that the chart does not offer. Each overlay generates its ConfigMap.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: sidecar.yaml
