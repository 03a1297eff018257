{{- if (.Values.networkPolicy).enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "pgc.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "pgc.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- with .Values.networkPolicy.ingress }}
  ingress: {{ toJson . }}
  {{- else }}
  ingress:
  - ports:
    - port: health
    - port: metrics
    {{- if .Values.webhook.enabled }}
    - port: webhook
    {{- end }}
  {{- end }}
  {{- with .Values.networkPolicy.egress }}
  egress: {{ toJson . }}
  {{- else }}
  # No selector can name the API server, so these are its usual ports. DNS is for a cluster that gives it a host name.
  egress:
  - ports:
    - port: 443
    - port: 6443
    - port: 53
    - {port: 53, protocol: UDP}
  {{- end }}
{{- end }}
