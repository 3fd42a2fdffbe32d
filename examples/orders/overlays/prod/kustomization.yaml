apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
replicas:
  - name: orders
    count: 3
configMapGenerator:
  - name: orders
    behavior: merge
    literals:
      - PAYMENTS=live
patches:
  - target: {kind: StatefulSet, name: orders-db}
    patch: |
      - op: replace
        path: /spec/volumeClaimTemplates/0/spec/resources/requests/storage
        value: 100Gi
