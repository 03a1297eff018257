apiVersion: operator.config.grove.io/v1alpha1
kind: OperatorConfiguration
server:
  webhooks: {bindAddress: 127.0.0.1, port: 7026, certProvisionMode: manual, serverCertDir: /tmp/k8s-webhook-server/serving-certs}
  healthProbes: {bindAddress: 127.0.0.1, port: 7027}
  metrics: {bindAddress: 127.0.0.1, port: 7029}
scheduler:
  defaultProfileName: kai-scheduler
  profiles: [{name: kai-scheduler}]
topologyAwareScheduling: {enabled: true}
