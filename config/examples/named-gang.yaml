# Two loose pods in one gang.
apiVersion: v1
kind: Pod
metadata:
  name: learner
  annotations:
    podgroup-controller/gang: experiment
    scheduling.volcano.sh/group-min-member: "2"
spec:
  schedulerName: volcano
  containers:
  - name: learner
    image: example.com/learner
    resources: {requests: {cpu: 2, memory: 8Gi}, limits: {nvidia.com/gpu: 1}}
---
apiVersion: v1
kind: Pod
metadata:
  name: replay
  annotations:
    podgroup-controller/gang: experiment
    scheduling.volcano.sh/group-min-member: "2"
spec:
  schedulerName: volcano
  containers:
  - name: replay
    image: example.com/replay
    resources: {requests: {cpu: 500m, memory: 1Gi}}
