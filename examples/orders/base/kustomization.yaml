apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
  - database.yaml
configMapGenerator:
  - name: orders
    literals:
      - CURRENCY=EUR
      - DATABASE_HOST=orders-db
      - PAYMENTS=sandbox
