apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: orders}
  template:
    metadata:
      labels: {app.kubernetes.io/name: orders}
    spec:
      containers:
        - name: orders
          image: registry.example.com/shop/orders:1.8.0
          ports:
            - {name: http, containerPort: 8080}
          envFrom:
            - configMapRef: {name: orders}
          env:
            - name: DATABASE_PASSWORD
              valueFrom:
                secretKeyRef: {name: orders-db, key: password}
          resources:
            requests: {cpu: 50m, memory: 96Mi}
