{{- define "pgc.viewerRules" -}}
{{- $grants := .Files.Get "files/grants.yaml" | fromYaml -}}
- {apiGroups: [""], resources: [pods, events, namespaces, nodes, resourcequotas, replicationcontrollers], verbs: [get, list]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [{{ include "pgc.name" . }}], verbs: [get]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ include "pgc.name" . }}], verbs: [list]}
- {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [get, list]}
{{- range $grants.formats }}
- {apiGroups: [{{ .group }}], resources: [podgroups], verbs: [get, list]}
{{- range $group, $resources := .context }}
- {apiGroups: [{{ $group }}], resources: {{ toJson $resources }}, verbs: [get, list]}
{{- end }}
{{- end }}
{{ include "pgc.workloadRules" . | replace "[get, list, watch]" "[get, list]" }}
{{- end }}

{{- if (.Values.viewerRole).enabled }}
{{- $name := printf "%s-viewer" (include "pgc.globalName" .) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "pgc.labels" . | nindent 4 }}
rules:
{{ include "pgc.viewerRules" . }}
{{- with .Values.viewerRole.subjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "pgc.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects: {{ toJson . }}
{{- end }}
{{- end }}
