{{- $webhook := .Values.webhook }}
{{- if and $webhook.enabled $webhook.certManager.enabled }}
{{- $name := include "pgc.name" . -}}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "pgc.metadata" . | nindent 2 }}
spec:
  secretName: {{ $webhook.existingSecret | default (printf "%s-tls" $name) | quote }}
  dnsNames: [{{ include "pgc.serviceName" . }}-webhook.{{ .Release.Namespace }}.svc]
  issuerRef: {{ $webhook.certManager.issuerRef | default (dict "kind" "Issuer" "name" (printf "%s-ca" $name)) | toJson }}
{{- if not $webhook.certManager.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "pgc.metadata" . | nindent 2 }}
spec:
  selfSigned: {}
---
# A mounted Secret lags behind the injected caBundle. With a lasting CA, the old certificate stays trusted meanwhile.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}-ca
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "pgc.labels" . | nindent 4 }}
spec:
  isCA: true
  commonName: podgroup-controller-ca
  secretName: {{ $name }}-ca
  duration: 87600h
  privateKey: {rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: {{ $name }}}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}-ca
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "pgc.labels" . | nindent 4 }}
spec:
  ca: {secretName: {{ $name }}-ca}
{{- end }}
{{- end }}
