apiVersion: apps/v1
kind: Deployment
metadata:
  name: storefront
spec:
  template:
    spec:
      containers:
        - name: storefront
        - name: access-log
          image: registry.example.com/shop/access-log:0.9.3
          envFrom:
            - configMapRef:
                name: access-log
          resources:
            requests: {cpu: 10m, memory: 16Mi}
