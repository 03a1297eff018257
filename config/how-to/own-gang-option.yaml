# This job was written for mpi-operator's own gang option, which gave every pod its schedulerName.
# It works unchanged in a namespace that the setting setSchedulerName lists.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: train
spec:
  runPolicy:
    schedulingPolicy:
      minAvailable: 3
      queue: research
      priorityClass: urgent
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template:
        spec:
          containers:
          - name: launcher
            image: example.com/train
            resources: {requests: {cpu: 1}}
    Worker:
      replicas: 2
      template:
        spec:
          containers:
          - name: worker
            image: example.com/train
            resources: {limits: {nvidia.com/gpu: 1}}
