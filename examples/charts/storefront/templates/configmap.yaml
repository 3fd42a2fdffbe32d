apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "storefront.labels" . | nindent 4 }}
data:
  storefront.toml: |
    log_level = {{ .Values.logLevel | quote }}
    orders_url = {{ required "ordersURL is required" .Values.ordersURL | quote }}
    metrics_prefix = {{ .Release.Namespace | quote }}
