apiVersion: v1
kind: Service
metadata:
  {{- include "pgc.metadata" . | nindent 2 }}
spec:
  # An unready replica's metrics say why it is unready.
  publishNotReadyAddresses: true
  selector:
    {{- include "pgc.labels" . | nindent 4 }}
  ports:
  - {name: metrics, port: 8081, targetPort: metrics}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "pgc.metadata" . | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "pgc.labels" . | nindent 6 }}
  endpoints:
  - port: metrics
{{- end }}
{{- if .Values.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "pgc.metadata" . | nindent 2 }}
    {{- with .Values.alerts.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace "runbook_url: docs" (printf "runbook_url: %s" (trimSuffix "/" .Values.alerts.docsUrl)) | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "pgc.name" . }}-dashboard
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "pgc.labels" . | nindent 4 }}
    {{- with .Values.dashboard.labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  podgroup-controller.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
