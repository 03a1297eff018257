apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
namespace: default
leaderElection: {leaderElect: false}
internalCertManagement: {enable: false}
metrics: {bindAddress: "0"}
health: {healthProbeBindAddress: "127.0.0.1:7021"}
webhook: {host: 127.0.0.1, port: 7020, certDir: /tmp/k8s-webhook-server/serving-certs}
integrations:
  frameworks: [batch/job, jobset.x-k8s.io/jobset, ray.io/rayjob]
featureGates: {VisibilityOnDemand: false}
