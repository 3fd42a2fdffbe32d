# Shared by every environment.
ordersURL: http://orders:8080
ingress:
  enabled: true
