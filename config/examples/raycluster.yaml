# The head and the autoscaler's minimum of two workers.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: tune
spec:
  enableInTreeAutoscaling: true
  headGroupSpec:
    template:
      spec:
        schedulerName: volcano
        containers:
        - name: head
          image: example.com/head
          resources: {requests: {cpu: 500m, memory: 1Gi}}
  workerGroupSpecs:
  - groupName: gpu
    replicas: 3
    minReplicas: 2
    maxReplicas: 8
    template:
      spec:
        schedulerName: volcano
        containers:
        - name: worker
          image: example.com/worker
          resources: {requests: {cpu: 2, memory: 8Gi}, limits: {nvidia.com/gpu: 1}}
