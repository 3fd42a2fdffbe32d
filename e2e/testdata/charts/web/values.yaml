global:
  image:
    tag: ""
image:
  repository: registry.example.com/shop/web
  tag: ""
replicaCount: 1
podAnnotations: {}
resources: {}
