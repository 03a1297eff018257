{{- if and (.Values.config).setSchedulerName (not .Values.webhook.enabled) }}
{{- fail "config.setSchedulerName needs the webhook: set webhook.enabled" }}
{{- end }}
{{- if .Values.webhook.enabled }}
{{- $name := include "pgc.name" . }}
{{- $service := printf "%s-webhook" (include "pgc.serviceName" .) }}
{{- $webhook := .Values.webhook }}
{{- $annotations := deepCopy $webhook.annotations }}
{{- if $webhook.certManager.enabled }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/%s" .Release.Namespace $name) }}
{{- else if and $webhook.existingSecret (not $webhook.caBundle) (not $annotations) }}
{{- fail "webhook.existingSecret needs its CA: set webhook.caBundle, or webhook.annotations to have it injected" }}
{{- end }}
{{- /* AKS would otherwise edit each namespaceSelector, which Helm 4 takes for a conflict and Argo CD for drift. */}}
{{- $annotations = merge $annotations (dict "admissions.enforcer/disabled" "true") -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ $service }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "pgc.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "pgc.selectorLabels" . | nindent 4 }}
  ports:
  - {name: webhook, port: 443, targetPort: webhook}
{{- $formats := (.Files.Get "files/grants.yaml" | fromYaml).formats }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "pgc.webhookName" . }}
  labels:
    {{- include "pgc.labels" . | nindent 4 }}
  annotations: {{ toJson $annotations }}
webhooks:
{{- with (.Values.config).setSchedulerName }}
- name: set-scheduler.podgroup-controller.internal
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: 3
  failurePolicy: {{ ternary "Ignore" (get $webhook.failurePolicy "setSchedulerName" | default "Fail") $.Values.dryRun }}
  clientConfig:
    service: {name: {{ $service }}, namespace: {{ quote $.Release.Namespace }}, path: /mutate-pods}
    {{- with $webhook.caBundle }}
    caBundle: {{ b64enc . }}
    {{- end }}
  rules:
  - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced}
  namespaceSelector:
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: In, values: {{ keys . | sortAlpha | toJson }}}
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: {{ list "kube-system" $.Release.Namespace | uniq | toJson }}}
  matchConditions:
  - name: default-scheduler
    expression: object.spec.schedulerName == 'default-scheduler'
  - name: not-opted-out
    expression: object.metadata.?annotations[?'podgroup-controller/skip'].orValue('') != 'true'
{{- end }}
{{- range $format, $schedulers := include "pgc.formats" . | fromJson }}
- name: {{ $format }}.podgroup-controller.internal
  admissionReviewVersions: [v1]
  sideEffects: None
  reinvocationPolicy: IfNeeded
  timeoutSeconds: 3
  {{- /* A dry run marks nothing, so no pod should depend on it. */}}
  failurePolicy: {{ ternary "Ignore" (get $webhook.failurePolicy $format) $.Values.dryRun }}
  clientConfig:
    service: {name: {{ $service }}, namespace: {{ quote $.Release.Namespace }}, path: /mutate-pods}
    {{- with $webhook.caBundle }}
    caBundle: {{ b64enc . }}
    {{- end }}
  rules:
  - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced}
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: {{ include "pgc.list" ($.Values.config).excludeNamespaces | fromJsonArray | concat (list "kube-system" $.Release.Namespace) | uniq | toJson }}
    {{- with $.Values.namespaces }}
    - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
    {{- end }}
  matchConditions:
  - name: served-scheduler
    expression: {{ printf "object.spec.schedulerName in %s" (toJson $schedulers) | quote }}
  - name: not-opted-out
    expression: object.metadata.?annotations[?'podgroup-controller/skip'].orValue('') != 'true'
  {{- with (get $formats $format).label }}
  - name: not-marked
    expression: object.metadata.?labels[?'{{ . }}'].orValue('') == ''
  {{- end }}
{{- end }}
{{- if include "pgc.selfSigned" . }}
---
# The controller fills it in. Without data here, renders are identical and upgrades keep the certificate.
apiVersion: v1
kind: Secret
metadata:
  {{- include "pgc.metadata" . | nindent 2 }}
{{- end }}
{{- end }}
