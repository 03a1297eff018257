apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "pgc.metadata" . | nindent 2 }}
data:
  config.yaml: |
    {{- .Values.config | default dict | toYaml | nindent 4 }}
  {{- with .Values.namespaces }}
  # Only for explain and audit. The controller takes its scope from its flags.
  namespaces: {{ join " " . | quote }}
  {{- end }}
