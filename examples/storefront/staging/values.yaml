replicaCount: 2
image:
  tag: 2.4.1
ingress:
  host: staging.shop.example.com
