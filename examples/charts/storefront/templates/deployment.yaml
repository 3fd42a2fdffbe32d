apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "storefront.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels: {{- include "storefront.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "storefront.selector" . | nindent 8 }}
      annotations:
        checksum/config: {{ include (print $.Template.BasePath "/configmap.yaml") . | sha256sum }}
    spec:
      containers:
        - name: storefront
          image: {{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
          ports:
            - {name: http, containerPort: 8080}
          env:
            - name: SESSION_SECRET
              valueFrom:
                secretKeyRef: {name: storefront-session, key: secret}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/storefront}
      volumes:
        - name: config
          configMap:
            name: {{ .Release.Name }}
