# One gang of five unlike pods, from three Jobs.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: pretrain
spec:
  replicatedJobs:
  - name: driver
    replicas: 1
    template:
      spec:
        parallelism: 1
        completions: 1
        template:
          spec:
            schedulerName: volcano
            restartPolicy: Never
            containers:
            - name: driver
              image: example.com/driver
              resources: {requests: {cpu: 500m, memory: 1Gi}}
  - name: workers
    replicas: 2
    template:
      spec:
        parallelism: 2
        completions: 2
        template:
          spec:
            schedulerName: volcano
            restartPolicy: Never
            containers:
            - name: workers
              image: example.com/workers
              resources: {requests: {cpu: 2, memory: 8Gi}, limits: {nvidia.com/gpu: 1}}
