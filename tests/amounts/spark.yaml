# Each document has the spec of a SparkApplication, and what its real pods asked for in all.
# hack/e2e-operators measures that with the real programs. hack/test holds the plan to it, without Java.
name: the defaults
spec: {driver: {}, executor: {}}
requests: {cpu: 2, memory: 2816Mi}
---
name: PySpark, with its own memory and off-heap memory
spec:
  type: Python
  mainApplicationFile: local:///app.py
  sparkConf:
    spark.executor.pyspark.memory: 2g
    spark.memory.offHeap.enabled: "true"
    spark.memory.offHeap.size: "3221225472"
  driver: {memory: 2g}
  executor: {instances: 2, cores: 2, memory: 4g}
requests: {cpu: 5, memory: 24575Mi}
---
name: sizes in sparkConf, and settings that a JVM application does not use
spec:
  sparkConf:
    spark.driver.cores: "2"
    spark.driver.memory: 10g
    spark.driver.memoryOverheadFactor: "0.25"
    spark.executor.instances: "3"
    spark.executor.cores: "4"
    spark.kubernetes.executor.request.cores: 1500m
    spark.executor.memory: 512m
    spark.executor.minMemoryOverhead: 1g
    spark.executor.pyspark.memory: 2g
    spark.memory.offHeap.size: 1g
  driver: {}
  executor: {}
requests: {cpu: 6500m, memory: 17Gi}
---
name: fields and sparkConf that disagree, under dynamic allocation
spec:
  memoryOverheadFactor: "0.3"
  sparkConf: {spark.executor.memory: 1g, spark.driver.memoryOverhead: 2g, spark.kubernetes.memoryOverheadFactor: "0.9"}
  dynamicAllocation: {enabled: true, minExecutors: 2, maxExecutors: 9}
  driver: {coreRequest: 500m, coreLimit: "1", memoryOverhead: "100"}
  executor: {memory: 7g}
requests: {cpu: 2500m, memory: 28362Mi}
---
name: GPUs in sparkConf and in a field, sidecars and an init container
spec:
  sparkConf:
    spark.executor.resource.gpu.amount: "2"
    spark.executor.resource.gpu.vendor: nvidia.com
    spark.executor.resource.gpu.discoveryScript: /gpus.sh
    spark.task.resource.gpu.amount: "1"
  driver:
    gpu: {name: amd.com/gpu, quantity: 1}
    initContainers: [{name: fetch, image: fetch, resources: {requests: {memory: 5Gi}}}]
  executor:
    instances: 2
    cores: 2
    sidecars: [{name: logs, image: logs, resources: {limits: {cpu: 250m, memory: 100Mi}}}]
requests: {cpu: 5500m, memory: 8136Mi, nvidia.com/gpu: 4, amd.com/gpu: 1}
---
name: R, with pod templates
spec:
  type: R
  mainApplicationFile: local:///app.R
  driver:
    template:
      spec:
        containers: [{name: main, resources: {requests: {cpu: "9", ephemeral-storage: 1Gi}}}]
  executor:
    memory: 5g
    template:
      spec:
        containers:
        - {name: proxy, image: proxy, resources: {requests: {cpu: 100m, memory: 64Mi}}}
        - {name: spark-kubernetes-executor, resources: {limits: {nvidia.com/gpu: 1}}}
requests: {cpu: 2100m, memory: 8665Mi, ephemeral-storage: 1Gi, nvidia.com/gpu: 1}
