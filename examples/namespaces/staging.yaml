apiVersion: v1
kind: Namespace
metadata:
  name: shop-staging
  labels:
    pod-security.kubernetes.io/enforce: baseline
