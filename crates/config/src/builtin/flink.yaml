# In native mode the running JobManager creates the TaskManagers. In standalone mode the operator creates both at once.
- &deployment
  name: flinkdeployment-standalone
  apiVersion: flink.apache.org/v1beta1
  kind: FlinkDeployment
  pods:
    matchLabels: {type: flink-standalone-kubernetes}
    nameLabel: app
    workloadMayBeAbsent: true
    roleLabel: component
    # A JobManager without high availability loses its job.
    areRecreated: false
  # A standalone gang waits for all its TaskManagers only if their number is certain, because it could otherwise wait for ever.
  roles: |
    cel.bind(isStandalone, object.spec.?mode.orValue('') == 'standalone',
    ['jobManager', 'taskManager'].map(role,
      cel.bind(pods, flinkPods(object.spec, role),
      cel.bind(isJobManager, role == 'jobManager',
      cel.bind(isCounted, isJobManager || isStandalone && pods.isCountCertain, {
        'name': role.lowerAscii(),
        'count': isCounted ? pods.count : 2147483647,
        'min': isJobManager ? 1 : isCounted ? pods.count : isStandalone ? 1 : 0,
        'reserve': pods.count,
        'starts': isJobManager || isStandalone ? 'now' : 'onceOthersRun',
        'template': pods.template,
        'mainContainer': pods.mainContainer,
        'requests': pods.requests,
        'unreadable': pods.?unreadable.orValue(null)
      })))))
  idle: object.?status.?lifecycleState.orValue('') in ['SUSPENDED', 'FAILED']
- <<: *deployment
  name: flinkdeployment
  pods:
    matchLabels: {type: flink-native-kubernetes}
    nameLabel: app
    # A cluster that was started without the operator has the same labels, and no FlinkDeployment.
    workloadMayBeAbsent: true
    roleLabel: component
    leaderLabels: {component: jobmanager}
    areRecreated: false
