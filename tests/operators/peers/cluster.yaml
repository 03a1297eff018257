# The objects that the schedulers and operators need before any test runs.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: train}
value: 50
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: urgent}
value: 90
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: inference}
value: 125
---
apiVersion: scheduling.run.ai/v2
kind: Queue
metadata: {name: root}
spec:
  resources:
    cpu: &any {quota: -1, limit: -1, overQuotaWeight: 1}
    memory: *any
    gpu: *any
---
apiVersion: scheduling.run.ai/v2
kind: Queue
metadata: {name: default-queue}
spec:
  parentQueue: root
  resources:
    cpu: &any {quota: -1, limit: -1, overQuotaWeight: 1}
    memory: *any
    gpu: *any
---
apiVersion: kai.scheduler/v1alpha1
kind: Topology
metadata: {name: racks}
spec:
  levels: [{nodeLabel: example.com/rack}, {nodeLabel: kubernetes.io/hostname}]
---
# No pod may use this node. It gives the cluster room in total, as a large one has.
# Without it, Volcano's overcommit plugin would hold back a broken gang, and so hide the fault.
apiVersion: v1
kind: Node
metadata: {name: another-pool}
spec:
  taints: [{key: another-pool, effect: NoSchedule}]
status:
  capacity: &room {cpu: "1000", memory: 1000Gi, ephemeral-storage: 1000Gi, pods: "1000", nvidia.com/gpu: "1000"}
  allocatable: *room
  conditions: [{type: Ready, status: "True"}]
---
# The training operator starts only once it has these two to put a certificate in.
apiVersion: v1
kind: Secret
metadata: {name: training-operator-webhook-cert, namespace: default}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: validator.training-operator.kubeflow.org}
webhooks:
- name: unused.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {url: "https://127.0.0.1:7012/"}
---
# Argo's controller starts only if this exists.
apiVersion: v1
kind: ConfigMap
metadata: {name: workflow-controller-configmap, namespace: default}
