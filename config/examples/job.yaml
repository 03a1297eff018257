# Four pods that start together or not at all.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  annotations:
    scheduling.volcano.sh/group-min-member: "4"
spec:
  parallelism: 4
  completions: 4
  template:
    spec:
      schedulerName: volcano
      restartPolicy: Never
      containers:
      - name: train
        image: example.com/train
        resources: {requests: {cpu: 2, memory: 8Gi}, limits: {nvidia.com/gpu: 1}}
