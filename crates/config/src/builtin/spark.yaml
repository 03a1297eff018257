- name: sparkapplication
  apiVersion: sparkoperator.k8s.io/v1beta2
  kind: SparkApplication
  pods:
    nameLabel: sparkoperator.k8s.io/app-name
    gangLabels: [spark-app-selector]
    roleLabel: spark-role
  # The running driver creates the executors. They are reserved for, but each is useful alone, so their minimum is 0.
  # Each setting is in the spec or in sparkConf, or else has Spark's own default.
  roles: |
    cel.bind(conf, object.spec.?sparkConf.orValue({}),
    cel.bind(isDynamic, object.spec.?dynamicAllocation.?enabled.orValue(false)
      || conf[?'spark.dynamicAllocation.enabled'].orValue('') == 'true',
    cel.bind(executors, isDynamic
      ? math.greatest(1, int(
          object.spec.?dynamicAllocation.?minExecutors.or(conf[?'spark.dynamicAllocation.minExecutors']).orValue(0)))
      : int(object.spec.?executor.?instances.or(conf[?'spark.executor.instances']).orValue(2)),
    ['driver', 'executor'].map(role,
      cel.bind(isDriver, role == 'driver',
      cel.bind(spec, object.spec[?role].orValue({}),
      cel.bind(heap, jvmMebibytes(spec.?memory.or(conf[?'spark.' + role + '.memory']).orValue('1g')),
      cel.bind(factor, double(conf[?'spark.' + role + '.memoryOverheadFactor']
        .or(object.spec.?memoryOverheadFactor)
        .or(conf[?'spark.kubernetes.memoryOverheadFactor'])
        .orValue(object.spec.?type.orValue('') in ['Python', 'R'] ? '0.4' : '0.1')),
      cel.bind(stated, jvmMebibytes(spec.?memoryOverhead.or(conf[?'spark.' + role + '.memoryOverhead']).orValue('')),
      cel.bind(overhead, stated > 0 ? stated : math.greatest(384, int(double(heap) * factor)), {
        'name': role,
        'count': isDriver ? 1 : 2147483647,
        'min': isDriver ? 1 : 0,
        'reserve': isDriver ? 1 : executors,
        'starts': isDriver ? 'now' : 'onceOthersRun',
        'template': spec.?template.orValue({
          'metadata': {'labels': spec.?labels.orValue(null), 'annotations': spec.?annotations.orValue(null)},
          'spec': {
            'schedulerName': object.spec.?batchScheduler.or(spec.?schedulerName).orValue(null),
            'priorityClassName': spec.?priorityClassName.orValue(null)
          }
        }),
        'requests': {
          'cpu': spec.?coreRequest
            .or(conf[?'spark.kubernetes.' + role + '.request.cores'])
            .or(spec.?cores)
            .or(conf[?'spark.' + role + '.cores'])
            .orValue(1),
          'memory': string(heap + overhead) + 'Mi',
          ?spec.?gpu.?name.orValue('gpu'): spec.?gpu.?quantity
        }
      }))))))))))
  minResources: object.spec.?batchSchedulerOptions.?resources.orValue(null)
  queue: object.spec.?batchSchedulerOptions.?queue.orValue(null)
  priorityClass: object.spec.?batchSchedulerOptions.?priorityClassName.orValue(null)
  idle: |
    object.spec.?suspend.orValue(false)
      || object.?status.?applicationState.?state.orValue('') in ['COMPLETED', 'FAILED']
# spark-submit makes no object but pods.
- name: spark-submit
  pods:
    gangLabels: [spark-app-selector]
    leaderLabels: {spark-role: driver}
