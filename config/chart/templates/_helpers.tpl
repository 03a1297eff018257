{{/*
`helm upgrade --reuse-values` gives the templates an earlier chart's values, and none of this chart's defaults.
So every value that the first release lacked is read in a way that allows for its absence.
*/}}

{{- define "pgc.name" -}}
{{- $derived := ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains .Chart.Name .Release.Name) -}}
{{ regexReplaceAll "[-.]+$" (.Values.fullnameOverride | default $derived | trunc 55) "" }}
{{- end }}

{{/* A Service's name has no dot, and starts with a letter. */}}
{{- define "pgc.serviceName" -}}
{{- $name := include "pgc.name" . | replace "." "-" -}}
{{ regexReplaceAll "-+$" (ternary (printf "pgc-%s" $name) $name (regexMatch "^[0-9]" $name) | trunc 55) "" }}
{{- end }}

{{/* For objects outside the release's namespace, so that two releases of one name do not collide. */}}
{{- define "pgc.globalName" -}}
{{ include "pgc.name" . }}.{{ .Release.Namespace }}
{{- end }}

{{/* Webhooks are called in the order of these names, and ours must come after any that sets a pod's scheduler. */}}
{{- define "pgc.webhookName" -}}
zz-{{ include "pgc.globalName" . }}
{{- end }}

{{/* "true" when the chart makes the service account. */}}
{{- define "pgc.createsServiceAccount" -}}
{{- if ne (toString (.Values.serviceAccount).create) "false" }}true{{ end }}
{{- end }}

{{- define "pgc.serviceAccount" -}}
{{- if include "pgc.createsServiceAccount" . -}}
{{ (.Values.serviceAccount).name | default (include "pgc.name" .) }}
{{- else -}}
{{ required "serviceAccount.name must be given when serviceAccount.create is false" .Values.serviceAccount.name }}
{{- end }}
{{- end }}

{{- define "pgc.image" -}}
{{- $image := .Values.image }}
{{- $tag := $image.tag | default .Chart.AppVersion }}
{{- if $image.digest }}{{ $image.repository }}:{{ regexReplaceAll "(^|@)sha256:.*" $tag "" | default .Chart.AppVersion }}@{{ $image.digest }}
{{- else if hasPrefix "sha256:" $tag }}{{ $image.repository }}@{{ $tag }}
{{- else }}{{ $image.repository }}:{{ $tag }}
{{- end }}
{{- end }}

{{- define "pgc.ports" -}}
{{ merge dict (.Values.ports | default dict) (dict "health" 11251 "metrics" 8081 "webhook" 9443) | toJson }}
{{- end }}

{{- define "pgc.selectorLabels" -}}
app.kubernetes.io/name: podgroup-controller
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes a list of the root and one object's own labels. The selector's labels win over those, and those over commonLabels. */}}
{{- define "pgc.labelsWith" -}}
{{- $root := first . -}}
{{ merge (include "pgc.selectorLabels" $root | fromYaml) (last . | default dict) ($root.Values.commonLabels | default dict) | toYaml }}
{{- end }}

{{- define "pgc.labels" -}}
{{ include "pgc.labelsWith" (list . dict) }}
{{- end }}

{{- define "pgc.metadata" -}}
name: {{ include "pgc.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "pgc.labels" . | nindent 2 }}
{{- end }}

{{/* A setting that may be one name in place of a list, as a JSON list. */}}
{{- define "pgc.list" -}}
{{ ternary (list .) (. | default list) (kindIs "string" .) | toJson }}
{{- end }}

{{/* The served scheduler names by format, as JSON. */}}
{{- define "pgc.formats" -}}
{{- $usual := dict }}
{{- range $format, $facts := (.Files.Get "files/grants.yaml" | fromYaml).formats }}
{{- $_ := set $usual $facts.scheduler $format }}
{{- end }}
{{- $served := dict }}
{{- range include "pgc.list" ((.Values.config).schedulerNames | default "volcano") | fromJsonArray }}
{{- $format := get (($.Values.config).podGroupFormats | default dict) . | default (get $usual .) | default "volcano" }}
{{- $_ := set $served $format (append (get $served $format | default list) .) }}
{{- end }}
{{- toJson $served }}
{{- end }}

{{/* "true" when the controller keeps its own certificate. */}}
{{- define "pgc.selfSigned" -}}
{{- with .Values.webhook }}{{ if and .enabled (not .existingSecret) (not .certManager.enabled) }}true{{ end }}{{ end }}
{{- end }}

{{/* A rule's resource, by the controller's own guess where it is not given. */}}
{{- define "pgc.resource" -}}
{{- $kind := lower .kind }}
{{- if .resource }}{{ .resource }}
{{- else if regexMatch "[^aeou]y$" $kind }}{{ trimSuffix "y" $kind }}ies
{{- else if regexMatch "(s|x|ch|sh)$" $kind }}{{ $kind }}es
{{- else }}{{ $kind }}s
{{- end }}
{{- end }}

{{/* What it needs in each namespace that it serves. */}}
{{- define "pgc.workRules" -}}
{{- $grants := .Files.Get "files/grants.yaml" | fromYaml -}}
- {apiGroups: [""], resources: [pods], verbs: [list, watch, patch]}
- {apiGroups: [""], resources: [events], verbs: [create]}
{{- if regexMatch "[1-9]" (toString ((.Values.config).partialGangTimeout | default 0)) }}
- {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
- {apiGroups: [""], resources: [replicationcontrollers], verbs: [get]}
{{- end }}
{{- range $format, $_ := include "pgc.formats" . | fromJson }}
- {apiGroups: [{{ (get $grants.formats $format).group }}], resources: [podgroups], verbs: [get, list, watch, create, patch, delete]}
{{- end }}
{{ include "pgc.workloadRules" . }}
{{- end }}

{{/* The rights to read each kind of workload that the settings make it watch. */}}
{{- define "pgc.workloadRules" -}}
{{- $grants := .Files.Get "files/grants.yaml" | fromYaml -}}
- {apiGroups: [apps], resources: [replicasets, deployments, statefulsets, daemonsets], verbs: [get, list, watch]}
- {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [get, list, watch]}
{{- range include "pgc.list" (.Values.config).workloads | fromJsonArray }}
{{- range $group, $resources := get $grants.workloads . }}
- {apiGroups: [{{ $group }}], resources: {{ toJson $resources }}, verbs: [get, list, watch]}
{{- end }}
{{- end }}
{{- range (.Values.config).workloadRules }}
{{- range list . (.parts | default dict) }}
{{- if and .apiVersion .kind }}
- {apiGroups: [{{ regexReplaceAll "/?[^/]*$" .apiVersion "" | quote }}], resources: [{{ include "pgc.resource" . | quote }}], verbs: [get, list, watch]}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* A role and its binding. Takes root, name, rules and, for a Role, namespace. */}}
{{- define "pgc.grant" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- range list $kind (printf "%sBinding" $kind) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ . }}
metadata:
  name: {{ $.name }}
  {{- with $.namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "pgc.labels" $.root | nindent 4 }}
{{- if eq . $kind }}
rules:
{{ $.rules }}
{{- else }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $.name }}}
subjects:
- {kind: ServiceAccount, name: {{ include "pgc.serviceAccount" $.root | quote }}, namespace: {{ quote $.root.Release.Namespace }}}
{{- end }}
{{- end }}
{{- end }}
