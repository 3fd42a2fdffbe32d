apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Chart.Name }}}
spec:
  replicas: {{ .Values.replicaCount }}
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      containers:
        - name: web
          image: {{ .Values.image.repository }}:{{ coalesce .Values.image.tag .Values.global.image.tag "1.0.0" }}
          resources: {{ toJson .Values.resources }}
