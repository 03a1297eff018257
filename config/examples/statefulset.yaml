# Without Parallel, the second pod would wait for the first, and the first for the gang.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: shards
  annotations:
    scheduling.volcano.sh/group-min-member: "3"
spec:
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: shards}
  template:
    metadata:
      labels: {app: shards}
    spec:
      schedulerName: volcano
      containers:
      - name: shard
        image: example.com/shard
        resources: {requests: {cpu: 500m, memory: 1Gi}}
