# Each document has the spec of a FlinkDeployment, and what its real pods asked for in all.
# hack/e2e-operators measures that with the real programs. hack/test holds the plan to it, without Java.
# `slots` is how many slots a native cluster's job takes. Flink itself turns that into a number of TaskManagers.
name: nested settings
slots: 8
spec:
  flinkConfiguration:
    taskmanager: {numberOfTaskSlots: 4, memory: {process.size: 2 gb}}
    jobmanager.memory: {process: {size: 1600m}}
    parallelism: {default: 8}
requests: {cpu: 9, memory: 5696Mi}
---
name: quantities, bytes and ephemeral storage
slots: 2
spec:
  jobManager: {resource: {cpu: 0.5, memory: "2147483648"}}
  taskManager: {replicas: 2, resource: {cpu: 1.5, memory: 2Gi, ephemeralStorage: 3G}}
requests: {cpu: 3500m, ephemeral-storage: 6G, memory: 6Gi}
---
name: sizes of Flink's own memory, and an external resource
slots: 1
spec:
  flinkConfiguration:
    jobmanager.memory.flink.size: 1g
    taskmanager.memory.flink.size: 4g
    kubernetes.jobmanager.cpu.amount: "2"
    taskmanager.cpu.cores: "3"
    external-resources: gpu
    external-resource.gpu.amount: "2"
    external-resource.gpu.kubernetes.config-key: nvidia.com/gpu
requests: {cpu: 5, memory: 6307Mi, nvidia.com/gpu: 2}
---
name: pod templates that are merged by position
slots: 1
spec:
  podTemplate:
    spec:
      containers:
      - {name: flink-main-container, resources: {requests: {cpu: "9"}}}
      - {name: logs, image: logs, resources: {requests: {cpu: 100m, memory: 64Mi}}}
  jobManager: {resource: {cpu: 1, memory: 1g}}
  taskManager:
    resource: {cpu: 1, memory: 1536Mi}
    podTemplate:
      spec:
        containers:
        - {name: flink-main-container, resources: {limits: {nvidia.com/gpu: 1}}}
        - {name: metrics, image: metrics, resources: {requests: {cpu: 300m}}}
requests: {cpu: 2400m, memory: 2688Mi, nvidia.com/gpu: 1}
---
name: a standalone job, with pod templates that are merged by name
spec:
  mode: standalone
  flinkConfiguration:
    taskmanager.numberOfTaskSlots: "2"
    kubernetes.operator.pod-template.merge-arrays-by-name: "true"
  podTemplate:
    spec:
      containers: [{name: logs, image: logs, resources: {requests: {cpu: 100m}}}]
  job: {jarURI: "local:///job.jar", parallelism: 5}
  jobManager: {resource: {cpu: 1, memory: 1g}}
  taskManager:
    resource: {cpu: 2, memory: 2048m}
    podTemplate:
      spec:
        containers: [{name: metrics, image: metrics, resources: {requests: {cpu: 300m}}}]
requests: {cpu: 8300m, memory: 7Gi}
---
name: a standalone job with a larger parallelism for one vertex
spec:
  mode: standalone
  flinkConfiguration:
    taskmanager.numberOfTaskSlots: "2"
    pipeline.jobvertex-parallelism-overrides: "bc764cd8ddf7a0cff126f51c16239658:3,0a448493b4782967b150582570326227:4"
  job: {jarURI: "local:///job.jar", parallelism: 1}
  jobManager: {resource: {memory: 1g}}
  taskManager: {resource: {cpu: 2, memory: 2g}}
requests: {cpu: 5, memory: 5Gi}
---
name: a standalone session
spec:
  mode: standalone
  flinkConfiguration: {parallelism.default: "4"}
  jobManager: {resource: {cpu: 1, memory: 1g}}
  taskManager: {resource: {cpu: 1, memory: 2g}}
requests: {cpu: 2, memory: 3Gi}
