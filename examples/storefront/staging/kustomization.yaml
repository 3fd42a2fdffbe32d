# Helm's output is this overlay's first resource; it needs no entry.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
components:
  - ../../components/access-log
configMapGenerator:
  - name: access-log
    literals:
      - COLLECTOR=logs.observability.svc:4317
      - SAMPLE_PERCENT=100
labels:
  - pairs:
      shop.example.com/environment: staging
