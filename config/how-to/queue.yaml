# The job names its queue in the training operator's own field.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: train
spec:
  runPolicy:
    schedulingPolicy:
      queue: research
  pytorchReplicaSpecs:
    Master:
      replicas: 1
      template: &pod
        spec:
          schedulerName: volcano
          containers:
          - name: pytorch
            image: example.com/train
            resources: {limits: {nvidia.com/gpu: 1}}
    Worker:
      replicas: 2
      template: *pod
