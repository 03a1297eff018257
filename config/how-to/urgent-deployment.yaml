# All three replicas preempt other work. Without the annotation, Volcano preempts for only one of them.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: serve
  annotations:
    scheduling.volcano.sh/group-min-member: "3"
spec:
  replicas: 3
  selector:
    matchLabels: {app: serve}
  template:
    metadata:
      labels: {app: serve}
    spec:
      schedulerName: volcano
      priorityClassName: urgent
      containers:
      - name: serve
        image: example.com/serve
        resources: {limits: {nvidia.com/gpu: 1}}
