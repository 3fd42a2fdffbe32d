apiVersion: v1
kind: Service
metadata:
  name: orders-db
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: orders-db}
  ports:
    - {name: postgres, port: 5432}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: orders-db
spec:
  serviceName: orders-db
  selector:
    matchLabels: {app.kubernetes.io/name: orders-db}
  template:
    metadata:
      labels: {app.kubernetes.io/name: orders-db}
    spec:
      containers:
        - name: postgres
          image: postgres:17.6
          env:
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: orders-db, key: password}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 5Gi}
