replicaCount: 4
image:
  tag: 2.4.0
ingress:
  host: shop.example.com
resources:
  requests:
    cpu: 500m
    memory: 256Mi
