# The two Deployments start together, with two prefill pods and one decode pod. Their other pods are spare.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: prefill
spec:
  replicas: 4
  selector:
    matchLabels: {app: prefill}
  template:
    metadata:
      labels: {app: prefill}
      annotations:
        podgroup-controller/gang: llm
        podgroup-controller/gang-role: prefill
        podgroup-controller/gang-roles: prefill,decode
        scheduling.volcano.sh/group-min-member: "2"
    spec:
      schedulerName: volcano
      containers:
      - name: serve
        image: example.com/serve
        resources: {limits: {nvidia.com/gpu: 1}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: decode
spec:
  replicas: 2
  selector:
    matchLabels: {app: decode}
  template:
    metadata:
      labels: {app: decode}
      annotations:
        podgroup-controller/gang: llm
        podgroup-controller/gang-role: decode
        podgroup-controller/gang-roles: prefill,decode
        scheduling.volcano.sh/group-min-member: "1"
    spec:
      schedulerName: volcano
      containers:
      - name: serve
        image: example.com/serve
        resources: {limits: {nvidia.com/gpu: 1}}
