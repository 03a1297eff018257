image:
  # No image is published: build one, and put its name here.
  repository: podgroup-controller
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The controller's settings (docs/configuration.md). They apply live, and RBAC follows from them.
config: {}

# Serve only these namespaces, with Roles in place of a ClusterRole.
namespaces: []
# Log each write, and send none.
dryRun: false
# text or json.
logFormat: text
extraArgs: []

replicas: 2
# Enough for 100,000 pods (docs/performance.md). There is no limit, so that a larger cluster cannot kill it.
resources:
  requests: {cpu: 50m, memory: 48Mi}
priorityClassName: system-cluster-critical
podDisruptionBudget:
  enabled: true
podAnnotations: {}
nodeSelector: {}
tolerations: []

crds:
  # Install the served formats' PodGroup CRDs, for a cluster without the scheduler. Uninstalling keeps them.
  install: false

webhook:
  # Mark pods at birth. Coscheduling and Koordinator need it.
  enabled: false
  # What the API server does with a served pod while no replica answers.
  failurePolicy:
    volcano: Ignore
    kai: Ignore
    coscheduling: Fail
    koordinator: Fail
    # This is for the pods whose scheduler config.setSchedulerName sets.
    setSchedulerName: Fail
  # By default the controller makes and renews its own certificate. Or name a kubernetes.io/tls Secret,
  # and give its CA as PEM in caBundle or have it injected through annotations.
  existingSecret: ""
  caBundle: ""
  annotations: {}
  certManager:
    enabled: false
    # Empty makes a self-signed Issuer.
    issuerRef: {}

# These three are for the Prometheus operator and Grafana's sidecar, which select by label.
serviceMonitor:
  enabled: false
  labels: {}
alerts:
  enabled: false
  labels: {}
  # Where docs/ is published. Each alert's runbook_url starts with it.
  docsUrl: docs
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
