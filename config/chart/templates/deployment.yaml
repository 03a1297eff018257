{{- $name := include "pgc.name" . }}
{{- $mountsCertificate := and .Values.webhook.enabled (not (include "pgc.selfSigned" .)) -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "pgc.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    # A replica that cannot get ready, as on a broken configuration, replaces no good one.
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "pgc.labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "pgc.labels" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      priorityClassName: {{ quote .Values.priorityClassName }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            {{- include "pgc.labels" . | nindent 12 }}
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
        image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        args:
        - --config-map={{ .Release.Namespace }}/{{ $name }}
        - --leader-elect-resource-namespace={{ .Release.Namespace }}
        - --leader-elect-resource-name={{ $name }}
        - --enable-healthz
        - --enable-metrics
        - --log-format={{ .Values.logFormat }}
        {{- range .Values.namespaces }}
        - --namespace={{ . }}
        {{- end }}
        {{- if .Values.dryRun }}
        - --dry-run
        {{- end }}
        {{- if .Values.webhook.enabled }}
        - --webhook-address=:9443
        {{- if $mountsCertificate }}
        - --tls-cert-file=/tls/tls.crt
        - --tls-private-key-file=/tls/tls.key
        {{- else }}
        - --webhook-secret={{ .Release.Namespace }}/{{ $name }}
        - --webhook-configuration={{ include "pgc.globalName" . }}
        {{- end }}
        {{- end }}
        {{- range .Values.extraArgs }}
        - {{ quote . }}
        {{- end }}
        ports:
        - {name: health, containerPort: 11251}
        - {name: metrics, containerPort: 8081}
        {{- if .Values.webhook.enabled }}
        - {name: webhook, containerPort: 9443}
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
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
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
      {{- include "pgc.labels" . | nindent 6 }}
{{- end }}
