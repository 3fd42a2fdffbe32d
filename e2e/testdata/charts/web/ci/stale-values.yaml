replicas: 2
resources:
  limits: {memory: 64Mi}
