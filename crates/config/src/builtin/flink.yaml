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
    leaderLabels: {component: jobmanager}
  # Each setting is in the spec or in flinkConfiguration. A session cluster reserves one TaskManager.
  # `resources` holds Kubernetes quantities. The other sizes may also be Flink's own, in which a bare number is bytes.
  roles: |
    cel.bind(conf, object.spec.?flinkConfiguration.orValue({}),
    cel.bind(slots, math.greatest(1, int(conf[?'taskmanager.numberOfTaskSlots'].orValue(1))),
    cel.bind(ofJob, object.spec.?job.?parallelism.orValue(0),
    cel.bind(parallelism, math.greatest(1, int(ofJob > 0 ? ofJob : conf[?'parallelism.default'].orValue(1))),
    ['jobManager', 'taskManager'].map(key,
      cel.bind(role, key.lowerAscii(),
      cel.bind(isFirst, key == 'jobManager',
      cel.bind(spec, object.spec[?key].orValue({}),
      cel.bind(memory, string(spec.?resource.?memory.or(conf[?role + '.memory.process.size']).orValue(0)).trim(),
      cel.bind(isBareNumber, memory.split('').all(character, '0123456789'.contains(character)),
      cel.bind(mebibytes, jvmMebibytes(isBareNumber ? memory + 'b' : memory), {
        'name': role,
        'count': isFirst ? spec.?replicas.orValue(1) : 2147483647,
        'min': isFirst ? 1 : 0,
        'reserve': spec.?replicas.orValue(isFirst ? 1 : (parallelism + slots - 1) / slots),
        'starts': isFirst ? 'now' : 'onceOthersRun',
        'template': spec.?podTemplate.?spec.?schedulerName.hasValue()
          ? spec.podTemplate
          : object.spec.?podTemplate.or(spec.?podTemplate).orValue({}),
        'requests': {
          'cpu': spec.?resources.?requests.?cpu
            .or(spec.?resource.?cpu)
            .or(conf[?'kubernetes.' + role + '.cpu.amount'])
            .orValue(isFirst ? 1 : slots),
          'memory': spec.?resources.?requests.?memory.orValue(mebibytes > 0 ? string(mebibytes) + 'Mi' : memory)
        }
      })))))))))))
  idle: object.?status.?lifecycleState.orValue('') in ['SUSPENDED', 'FAILED']
