- name: sparkapplication
  apiVersion: sparkoperator.k8s.io/v1beta2
  kind: SparkApplication
  pods:
    nameLabel: sparkoperator.k8s.io/app-name
    gangLabels: [spark-app-selector]
    roleLabel: spark-role
  # The running driver creates the executors. They are reserved for, but each is useful alone, so their minimum is 0.
  roles: |
    ['driver', 'executor'].map(role,
      cel.bind(isDriver, role == 'driver',
      cel.bind(pods, sparkPods(object.spec, role), {
        'name': role,
        'count': isDriver ? 1 : 2147483647,
        'min': isDriver ? 1 : 0,
        'reserve': pods.count,
        'starts': isDriver ? 'now' : 'onceOthersRun',
        'template': pods.template,
        'mainContainer': pods.mainContainer,
        'requests': pods.requests,
        'addedContainers': object.spec[?role].?sidecars.orValue(null),
        'addedInitContainers': object.spec[?role].?initContainers.orValue(null),
        'unreadable': pods.?unreadable.orValue(null)
      })))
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
    nameLabel: spark-app-name
    leaderLabels: {spark-role: driver}
