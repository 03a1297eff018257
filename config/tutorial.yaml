# A gang of four pods, in a queue that has room for three. docs/start/tutorial.md uses it.
apiVersion: v1
kind: Namespace
metadata:
  name: tutorial
---
apiVersion: batch/v1
kind: Job
metadata:
  name: first
  namespace: tutorial
  annotations:
    scheduling.volcano.sh/group-min-member: "4"
spec:
  parallelism: 4
  completions: 4
  template:
    metadata:
      annotations:
        scheduling.volcano.sh/queue-name: tutorial
    spec:
      schedulerName: volcano
      restartPolicy: Never
      containers:
      - name: sleep
        image: busybox
        command: [sleep, "600"]
        resources: {requests: {cpu: 100m}}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata:
  name: tutorial
spec:
  capability: {cpu: 300m}
