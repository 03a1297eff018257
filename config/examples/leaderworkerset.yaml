# A gang of two for each replica.
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  name: llm
spec:
  replicas: 2
  leaderWorkerTemplate:
    size: 2
    leaderTemplate:
      spec:
        schedulerName: volcano
        containers:
        - name: leader
          image: example.com/leader
          resources: {requests: {cpu: 500m, memory: 1Gi}}
    workerTemplate:
      spec:
        schedulerName: volcano
        containers:
        - name: worker
          image: example.com/worker
          resources: {requests: {cpu: 2, memory: 8Gi}, limits: {nvidia.com/gpu: 1}}
