# The rule every-job in settings.yaml makes this Job a gang of three, without any annotation.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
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
