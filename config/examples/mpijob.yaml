# A launcher and two workers.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: allreduce
spec:
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template:
        spec:
          schedulerName: volcano
          containers:
          - name: launcher
            image: example.com/launcher
            resources: {requests: {cpu: 500m, memory: 1Gi}}
    Worker:
      replicas: 2
      template:
        spec:
          schedulerName: volcano
          containers:
          - name: worker
            image: example.com/worker
            resources: {requests: {cpu: 2, memory: 8Gi}, limits: {nvidia.com/gpu: 1}}
