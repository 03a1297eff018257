- name: sparkapplication
  apiVersion: sparkoperator.k8s.io/v1beta2
  kind: SparkApplication
  pods:
    nameLabel: sparkoperator.k8s.io/app-name
    gangLabels: [spark-app-selector]
    roleLabel: spark-role
  # The running driver creates the executors. They are reserved for, but each is useful alone, so their minimum is 0.
  # The first `map` finds each setting in the spec or in sparkConf, with Spark's own default.
  roles: |
    [object.spec.?sparkConf.orValue({})].map(conf, ['driver', 'executor'].map(role, {
      'role': role,
      'spec': object.spec[?role].orValue({}),
      'cpu': object.spec[?role].?coreRequest.or(conf[?'spark.kubernetes.' + role + '.request.cores'])
        .or(object.spec[?role].?cores).or(conf[?'spark.' + role + '.cores']).orValue(1),
      'heap': jvmMebibytes(object.spec[?role].?memory.or(conf[?'spark.' + role + '.memory']).orValue('1g')),
      'overhead': jvmMebibytes(
        object.spec[?role].?memoryOverhead.or(conf[?'spark.' + role + '.memoryOverhead']).orValue('')),
      'factor': double(conf[?'spark.' + role + '.memoryOverheadFactor'].or(object.spec.?memoryOverheadFactor)
        .or(conf[?'spark.kubernetes.memoryOverheadFactor'])
        .orValue(object.spec.?type.orValue('') in ['Python', 'R'] ? '0.4' : '0.1')),
      'executors': object.spec.?dynamicAllocation.?enabled.orValue(false)
          || conf[?'spark.dynamicAllocation.enabled'].orValue('') == 'true'
        ? math.greatest(1, int(
            object.spec.?dynamicAllocation.?minExecutors.or(conf[?'spark.dynamicAllocation.minExecutors']).orValue(0)))
        : int(object.spec.?executor.?instances.or(conf[?'spark.executor.instances']).orValue(2))
    }))[0].map(it, {
      'name': it.role,
      'count': it.role == 'driver' ? 1 : 2147483647,
      'min': it.role == 'driver' ? 1 : 0,
      'reserve': it.role == 'driver' ? 1 : it.executors,
      'starts': it.role == 'driver' ? 'now' : 'onceOthersRun',
      'template': it.spec.?template.orValue({
        'metadata': {'labels': it.spec.?labels.orValue(null), 'annotations': it.spec.?annotations.orValue(null)},
        'spec': {
          'schedulerName': object.spec.?batchScheduler.or(it.spec.?schedulerName).orValue(null),
          'priorityClassName': it.spec.?priorityClassName.orValue(null)
        }
      }),
      'requests': {
        'cpu': it.cpu,
        'memory': string(it.heap + (
          it.overhead > 0 ? it.overhead : math.greatest(384, int(double(it.heap) * it.factor)))) + 'Mi',
        ?it.spec.?gpu.?name.orValue('gpu'): it.spec.?gpu.?quantity
      }
    })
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
