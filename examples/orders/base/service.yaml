apiVersion: v1
kind: Service
metadata:
  name: orders
spec:
  selector: {app.kubernetes.io/name: orders}
  ports:
    - {name: http, port: 8080, targetPort: http}
