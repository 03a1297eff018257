# An in-house kind. Its rule is in ../workloads.yaml.
apiVersion: example.com/v1
kind: Simulation
metadata:
  name: weather
spec:
  solvers: 3
  coordinator:
    spec:
      schedulerName: volcano
      containers:
      - name: coordinator
        image: example.com/coordinator
        resources: {requests: {cpu: 500m, memory: 1Gi}}
  solver:
    spec:
      schedulerName: volcano
      containers:
      - name: solver
        image: example.com/solver
        resources: {requests: {cpu: 2, memory: 8Gi}, limits: {nvidia.com/gpu: 1}}
