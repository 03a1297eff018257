# Kueue resumes this Job when its quota allows. Only then does it get pods, and so a group.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  labels:
    kueue.x-k8s.io/queue-name: team
  annotations:
    scheduling.volcano.sh/group-min-member: "3"
spec:
  suspend: true
  parallelism: 3
  completions: 3
  template:
    spec:
      schedulerName: volcano
      restartPolicy: Never
      containers:
      - name: train
        image: example.com/train
        resources: {limits: {nvidia.com/gpu: 1}}
