apiVersion: v1
kind: Service
metadata:
  name: {{ include "pgc.serviceName" . }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "pgc.labels" . | nindent 4 }}
spec:
  # An unready replica's metrics say why it is unready.
  publishNotReadyAddresses: true
  selector:
    {{- include "pgc.selectorLabels" . | nindent 4 }}
  ports:
  - {name: metrics, port: 8081, targetPort: metrics}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "pgc.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "pgc.labelsWith" (list . .Values.serviceMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "pgc.selectorLabels" . | nindent 6 }}
  endpoints:
  - port: metrics
    {{- with .Values.serviceMonitor.interval }}
    interval: {{ . }}
    {{- end }}
{{- end }}
{{- if .Values.alerts.enabled }}
{{- $runbooks := printf "runbook_url: %s" (trimSuffix "/" .Values.alerts.docsUrl) }}
{{- $group := first (.Files.Get "files/alerts.yaml" | replace "runbook_url: docs" $runbooks | fromYaml).groups }}
{{- $disabled := .Values.alerts.disabled | default list }}
{{- $names := list }}
{{- $rules := list }}
{{- range $group.rules }}
{{- $names = append $names .alert }}
{{- if not (has .alert $disabled) }}{{ $rules = append $rules . }}{{ end }}
{{- end }}
{{- range $disabled }}
{{- if not (has . $names) }}{{ fail (printf "alerts.disabled has %q, which is not one of %s" . (join ", " $names)) }}{{ end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "pgc.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "pgc.labelsWith" (list . .Values.alerts.labels) | nindent 4 }}
spec:
  groups:
  {{- list (set $group "rules" $rules) | toYaml | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "pgc.name" . }}-dashboard
  namespace: {{ .Values.dashboard.namespace | default .Release.Namespace | quote }}
  labels:
    {{- include "pgc.labelsWith" (list . .Values.dashboard.labels) | nindent 4 }}
  {{- with .Values.dashboard.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
data:
  podgroup-controller.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
