# A gang of two, which still rolls.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: serve
  annotations:
    scheduling.volcano.sh/group-min-member: "2"
spec:
  replicas: 2
  selector:
    matchLabels: {app: serve}
  template:
    metadata:
      labels: {app: serve}
    spec:
      schedulerName: volcano
      containers:
      - name: serve
        image: example.com/serve
        resources: {requests: {cpu: 500m, memory: 1Gi}}
