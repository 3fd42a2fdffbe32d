replicaCount: 1
image:
  repository: registry.example.com/shop/storefront
  tag: "" # default: the chart's appVersion
logLevel: info
ordersURL: ""
ingress:
  enabled: false
  host: ""
resources:
  requests:
    cpu: 50m
    memory: 64Mi
