# Workers 0 to 3 share a rack, and so do workers 4 to 7. The master may run anywhere.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: train
spec:
  pytorchReplicaSpecs:
    Master:
      template:
        spec:
          schedulerName: volcano
          containers:
          - name: pytorch
            image: example.com/train
            resources: {requests: {cpu: 1}}
    Worker:
      replicas: 8
      template:
        metadata:
          annotations:
            podgroup-controller/segment-size: "4"
            podgroup-controller/segment-required-topology: rack
        spec:
          schedulerName: volcano
          containers:
          - name: pytorch
            image: example.com/train
            resources: {limits: {nvidia.com/gpu: 1}}
