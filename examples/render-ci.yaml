version: 1
tools: {helm: 3.22.1, kustomize: 5.8.2}
kubeVersion: 1.34.0

apps:
  # A chart, this environment's values, and an overlay on the result.
  storefront:
    namespace: shop-$(env)
    helm:
      chart: charts/storefront
      valueFiles: [storefront/values.yaml, storefront/$(env)/values.yaml]
    kustomize:
      path: storefront/$(env)

  # A kustomize base with an overlay for each environment.
  orders:
    namespace: shop-$(env)
    kustomize:
      path: orders/overlays/$(env)

  # Plain manifests.
  namespace:
    manifests: [namespaces/$(env).yaml]

environments:
  dev:
    apps:
      storefront:
        helm:
          set: {logLevel: debug}
  staging: {}
  prod: {}
