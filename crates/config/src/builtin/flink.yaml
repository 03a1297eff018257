# This is Flink's native mode, in which the running JobManager creates the TaskManagers.
- name: flinkdeployment
  apiVersion: flink.apache.org/v1beta1
  kind: FlinkDeployment
  pods:
    matchLabels: {type: flink-native-kubernetes}
    nameLabel: app
    # A cluster that was started without the operator has the same labels, and no FlinkDeployment.
    workloadMayBeAbsent: true
    roleLabel: component
  # The first `map` finds each setting in the spec or in flinkConfiguration. A session cluster reserves one TaskManager.
  roles: |
    [object.spec.?flinkConfiguration.orValue({})].map(conf, ['jobManager', 'taskManager'].map(key, {
      'role': key == 'jobManager' ? 'jobmanager' : 'taskmanager',
      'spec': object.spec[?key].orValue({}),
      'conf': conf,
      'slots': math.greatest(1, int(conf[?'taskmanager.numberOfTaskSlots'].orValue(1))),
      'parallelism': math.greatest(1, int(
        object.spec.?job.?parallelism.orValue(0) > 0 ? object.spec.job.parallelism : conf[?'parallelism.default'].orValue(1)))
    }))[0].map(it, {
      'name': it.role,
      'count': it.role == 'jobmanager' ? it.spec.?replicas.orValue(1) : 2147483647,
      'min': it.role == 'jobmanager' ? 1 : 0,
      'reserve': it.spec.?replicas.orValue(it.role == 'jobmanager' ? 1 : (it.parallelism + it.slots - 1) / it.slots),
      'starts': it.role == 'jobmanager' ? 'now' : 'onceOthersRun',
      'template': it.spec.?podTemplate.?spec.?schedulerName.hasValue()
        ? it.spec.podTemplate : object.spec.?podTemplate.or(it.spec.?podTemplate).orValue({}),
      'requests': {
        'cpu': it.spec.?resources.?requests.?cpu.or(it.spec.?resource.?cpu)
          .or(it.conf[?'kubernetes.' + it.role + '.cpu.amount']).orValue(it.role == 'jobmanager' ? 1 : it.slots),
        'memory': string(jvmMebibytes(string(it.spec.?resources.?requests.?memory.or(it.spec.?resource.?memory)
          .or(it.conf[?it.role + '.memory.process.size']).orValue('')))) + 'Mi'
      }
    })
  idle: object.?status.?lifecycleState.orValue('') in ['SUSPENDED', 'FAILED']
