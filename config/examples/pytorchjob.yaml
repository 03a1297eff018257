# A master and three workers.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: finetune
spec:
  pytorchReplicaSpecs:
    Master:
      replicas: 1
      template:
        spec:
          schedulerName: volcano
          containers:
          - name: pytorch
            image: example.com/pytorch
            resources: {requests: {cpu: 500m, memory: 1Gi}}
    Worker:
      replicas: 3
      template:
        spec:
          schedulerName: volcano
          containers:
          - name: pytorch
            image: example.com/pytorch
            resources: {requests: {cpu: 2, memory: 8Gi}, limits: {nvidia.com/gpu: 1}}
