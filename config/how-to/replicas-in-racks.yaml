# The two Jobs start together. Each stays in one rack, which need not be the same one.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: train
  annotations:
    podgroup-controller/replica-required-topology: rack
spec:
  replicatedJobs:
  - name: slice
    replicas: 2
    template:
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
