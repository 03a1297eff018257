{{- if .Values.crds.install }}
{{- range $format, $_ := include "pgc.formats" . | fromJson }}
{{- $crd := $.Files.Get (printf "files/crds/%s.yaml" $format) | fromYaml }}
{{- /* Deleting a CRD would delete every group. */}}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false,Prune=false" }}
---
{{ merge $crd (dict "metadata" (dict "annotations" $keep)) | toYaml }}
{{- end }}
{{- end }}
