# Each document has the spec of a RayCluster or another kind, and what its real pods asked for in all.
# hack/e2e-operators measures that with the real operator. hack/test holds the plan to it.
name: an autoscaler of the default size, and workers that are smaller than their init container
spec:
  enableInTreeAutoscaling: true
  headGroupSpec:
    template: {spec: {schedulerName: volcano, containers: [{name: ray, image: ray, resources: {limits: {cpu: 1, memory: 2Gi}}}]}}
  workerGroupSpecs:
  - groupName: small
    replicas: 2
    minReplicas: 2
    maxReplicas: 4
    template: {spec: {schedulerName: volcano, containers: [{name: ray, image: ray, resources: {requests: {cpu: 100m}}}]}}
requests: {cpu: 1900m, memory: 3Gi}
---
name: an autoscaler with a size, under the older version
apiVersion: ray.io/v1alpha1
spec:
  enableInTreeAutoscaling: true
  autoscalerOptions: {resources: {requests: {cpu: 2}}}
  headGroupSpec:
    rayStartParams: {}
    template: {spec: {schedulerName: volcano, containers: [{name: ray, image: ray, resources: {limits: {cpu: 1, memory: 2Gi}}}]}}
requests: {cpu: 3, memory: 2Gi}
---
name: a RayJob whose submitter is a sidecar
kind: RayJob
spec:
  entrypoint: python tune.py
  submissionMode: SidecarMode
  rayClusterSpec:
    headGroupSpec:
      template: {spec: {schedulerName: volcano, containers: [{name: ray, image: ray, resources: {limits: {cpu: 1, memory: 2Gi}}}]}}
requests: {cpu: 1500m, memory: 2248Mi}
