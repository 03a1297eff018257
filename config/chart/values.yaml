image:
  # A release's chart names that release's image here. In a checkout, build one and put in its name.
  repository: podgroup-controller
  # Empty means the chart's appVersion.
  tag: ""
  # With a digest, such as sha256:..., the tag is only for people to read.
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The controller's settings (docs/reference/configuration.md). They apply live, and RBAC follows from them.
config: {}

# Serve only these namespaces, with Roles in place of a ClusterRole.
namespaces: []
# Log each write, and send none.
dryRun: false
# text or json.
logFormat: text
extraArgs: []
# Environment variables, as a container's `env` has them.
extraEnv: []

# The name of the Deployment, the Lease and the other objects. Empty derives it from the release's name.
fullnameOverride: ""
# Labels for every object and for the pods. They go into no selector.
commonLabels: {}

serviceAccount:
  create: true
  # Empty means the Deployment's name. Without `create`, it must be given.
  name: ""
  annotations: {}

viewerRole:
  # Make a ClusterRole that can read all that list, explain and audit use.
  enabled: false
  # Bind it to these, such as {kind: Group, name: on-call}.
  subjects: []

replicas: 2
# Enough for Kubernetes' limit of 150,000 pods (docs/reference/performance.md). There is no limit, so that nothing larger kills it.
resources:
  requests: {cpu: 50m, memory: 80Mi}
priorityClassName: system-cluster-critical
# Make the ResourceQuota without which GKE refuses pods of a system priority class: true, false or auto.
# With `namespaces`, auto makes it only on GKE.
priorityClassQuota: auto
podDisruptionBudget:
  enabled: true
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
# Empty spreads the replicas across nodes where possible. A constraint without a labelSelector gets the right one.
topologySpreadConstraints: []
# These two are merged over settings that meet the `restricted` Pod Security level.
podSecurityContext: {}
containerSecurityContext: {}

# Use the node's network, for a cluster whose API server cannot reach pods to call the webhook.
# Each replica then needs a node on which the ports below are free.
hostNetwork: false
ports:
  health: 11251
  metrics: 8081
  # A private GKE cluster lets its API server reach only 443 and 10250, unless you add a firewall rule.
  webhook: 9443

networkPolicy:
  enabled: false
  # Empty allows the ports above from anywhere.
  ingress: []
  # Empty allows ports 443 and 6443 for the API server, and DNS.
  egress: []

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
    # Empty makes a CA of its own.
    issuerRef: {}

# These three are for the Prometheus operator and Grafana's sidecar, which select by label.
serviceMonitor:
  enabled: false
  labels: {}
  # Such as 30s. Empty means Prometheus' own interval.
  interval: ""
alerts:
  enabled: false
  labels: {}
  # Where docs/ is published. Each alert's runbook_url starts with it.
  docsUrl: docs
  # The names of alerts to leave out, such as PodGroupGangWaitsLong.
  disabled: []
dashboard:
  enabled: false
  # Empty means the release's namespace.
  namespace: ""
  labels: {grafana_dashboard: "1"}
  annotations: {}
