{{- $name := include "pgc.name" . }}
{{- $ports := include "pgc.ports" . | fromJson }}
{{- $mountsCertificate := and .Values.webhook.enabled (not (include "pgc.selfSigned" .)) -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "pgc.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- if .Values.hostNetwork }}
    # A new replica may find its ports free only on the node of an old one.
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
    {{- else }}
    # A replica that cannot get ready, as on a broken configuration, replaces no good one.
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- end }}
  selector:
    matchLabels:
      {{- include "pgc.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "pgc.labelsWith" (list . .Values.podLabels) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "pgc.serviceAccount" . | quote }}
      priorityClassName: {{ quote .Values.priorityClassName }}
      {{- $restricted := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
      securityContext: {{ mergeOverwrite $restricted (.Values.podSecurityContext | default dict) | toJson }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      {{- $acrossNodes := dict "topologyKey" "kubernetes.io/hostname" "maxSkew" 1 "whenUnsatisfiable" "ScheduleAnyway" }}
      {{- $ownPods := dict "labelSelector" (dict "matchLabels" (include "pgc.selectorLabels" . | fromYaml)) "matchLabelKeys" (list "pod-template-hash") }}
      topologySpreadConstraints:
      {{- range .Values.topologySpreadConstraints | default (list $acrossNodes) }}
      - {{ ternary . (merge dict . $ownPods) (hasKey . "labelSelector") | toYaml | nindent 8 | trim }}
      {{- end }}
      {{- with .Values.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{ toJson . }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations: {{ toJson . }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
      {{- range . }}
      - name: {{ quote . }}
      {{- end }}
      {{- end }}
      containers:
      - name: controller
        image: {{ include "pgc.image" . | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        args:
        - --config-map={{ .Release.Namespace }}/{{ $name }}
        - --leader-elect-resource-namespace={{ .Release.Namespace }}
        - --leader-elect-resource-name={{ $name }}
        - --enable-healthz
        - --healthz-address=:{{ $ports.health }}
        - --enable-metrics
        - --listen-address=:{{ $ports.metrics }}
        - --log-format={{ .Values.logFormat }}
        {{- range .Values.namespaces }}
        - --namespace={{ . }}
        {{- end }}
        {{- if .Values.dryRun }}
        - --dry-run
        {{- end }}
        {{- if .Values.webhook.enabled }}
        - --webhook-address=:{{ $ports.webhook }}
        {{- if $mountsCertificate }}
        - --tls-cert-file=/tls/tls.crt
        - --tls-private-key-file=/tls/tls.key
        {{- else }}
        - --webhook-secret={{ .Release.Namespace }}/{{ $name }}
        - --webhook-configuration={{ include "pgc.webhookName" . }}
        {{- end }}
        {{- end }}
        {{- range .Values.extraArgs }}
        - {{ quote . }}
        {{- end }}
        {{- with .Values.extraEnv }}
        env: {{ toJson . }}
        {{- end }}
        ports:
        - {name: health, containerPort: {{ $ports.health }}}
        - {name: metrics, containerPort: {{ $ports.metrics }}}
        {{- if .Values.webhook.enabled }}
        - {name: webhook, containerPort: {{ $ports.webhook }}}
        lifecycle:
          # Answers admission requests until the Service has stopped sending them.
          preStop: {sleep: {seconds: 5}}
        {{- end }}
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: health}
          periodSeconds: 2
          timeoutSeconds: 2
        resources: {{ toJson .Values.resources }}
        {{- $restricted := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}
        securityContext: {{ mergeOverwrite $restricted (.Values.containerSecurityContext | default dict) | toJson }}
        {{- if $mountsCertificate }}
        volumeMounts:
        - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
      - name: tls
        secret: {secretName: {{ .Values.webhook.existingSecret | default (printf "%s-tls" $name) | quote }}}
        {{- end }}
{{- if .Values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "pgc.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "pgc.selectorLabels" . | nindent 6 }}
{{- end }}
