# The service starts with one whole replica of each role. Each further replica starts whole, by itself.
apiVersion: disaggregatedset.x-k8s.io/v1
kind: DisaggregatedSet
metadata:
  name: llm
spec:
  roles:
  - name: prefill
    spec:
      replicas: 2
      leaderWorkerTemplate: &replica
        size: 2
        workerTemplate:
          spec:
            schedulerName: volcano
            containers:
            - name: main
              image: registry.k8s.io/pause:3.10
              resources: {limits: {nvidia.com/gpu: 1}}
  - name: decode
    spec:
      replicas: 2
      leaderWorkerTemplate: *replica
