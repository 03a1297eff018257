# All four pods run in one rack, or none runs.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  annotations:
    scheduling.volcano.sh/group-min-member: "4"
    podgroup-controller/required-topology: rack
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
        resources: {limits: {nvidia.com/gpu: 1}}
