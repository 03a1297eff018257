{{- $setting := toString .Values.priorityClassQuota }}
{{- $isRestricted := and (hasPrefix "system-" (.Values.priorityClassName | default "")) (ne .Release.Namespace "kube-system") }}
{{- /* Someone who installs for a few namespaces may lack the right to create a quota, so there it is made only on GKE. */}}
{{- $mayBeNeeded := and $isRestricted (or (not .Values.namespaces) (contains "gke" .Capabilities.KubeVersion.Version)) }}
{{- if and .Values.priorityClassName (or (eq $setting "true") (and (ne $setting "false") $mayBeNeeded)) }}
# GKE allows a system priority class outside kube-system only where a quota covers it. The number is no real limit.
apiVersion: v1
kind: ResourceQuota
metadata:
  {{- include "pgc.metadata" . | nindent 2 }}
spec:
  hard: {pods: 1M}
  scopeSelector:
    matchExpressions:
    - {scopeName: PriorityClass, operator: In, values: [{{ quote .Values.priorityClassName }}]}
{{- end }}
