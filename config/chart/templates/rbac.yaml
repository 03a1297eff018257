{{- define "pgc.ownRules" -}}
{{- $name := include "pgc.name" . -}}
- {apiGroups: [""], resources: [configmaps], resourceNames: [{{ $name }}], verbs: [list, watch]}
- {apiGroups: [""], resources: [events], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ $name }}], verbs: [get, list, watch, update]}
{{- if include "pgc.selfSigned" . }}
- {apiGroups: [""], resources: [secrets], resourceNames: [{{ $name }}], verbs: [get, patch]}
{{- end }}
{{- end }}

{{- define "pgc.clusterRules" -}}
{{- if not .Values.namespaces }}
{{ include "pgc.workRules" . }}
{{- end }}
{{- if has "namespace" (include "pgc.list" (.Values.config).queueFrom | fromJsonArray) }}
- {apiGroups: [""], resources: [namespaces], resourceNames: {{ toJson .Values.namespaces }}, verbs: [list, watch]}
{{- end }}
{{- if include "pgc.selfSigned" . }}
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [{{ include "pgc.webhookName" . }}]
  verbs: [get, patch]
{{- end }}
{{- end -}}

{{- if include "pgc.createsServiceAccount" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "pgc.serviceAccount" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "pgc.labels" . | nindent 4 }}
  {{- with (.Values.serviceAccount).annotations }}
  annotations: {{ toJson . }}
  {{- end }}
{{- end }}
{{- include "pgc.grant" (dict "root" . "name" (include "pgc.name" .) "namespace" .Release.Namespace "rules" (include "pgc.ownRules" .)) }}
{{- range .Values.namespaces }}
{{- include "pgc.grant" (dict "root" $ "name" (include "pgc.globalName" $) "namespace" . "rules" (include "pgc.workRules" $)) }}
{{- end }}
{{- with include "pgc.clusterRules" . | trim }}
{{- include "pgc.grant" (dict "root" $ "name" (include "pgc.globalName" $) "rules" .) }}
{{- end }}
