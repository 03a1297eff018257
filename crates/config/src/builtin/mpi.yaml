- name: mpijob
  apiVersion: kubeflow.org/v2beta1
  kind: MPIJob
  pods:
    matchLabels: {training.kubeflow.org/operator-name: mpi-operator}
    # The launcher's owner is a Job, so only this label ties it to the workers.
    nameLabel: training.kubeflow.org/job-name
    roleLabel: training.kubeflow.org/job-role
    indexLabel: training.kubeflow.org/replica-index
    areRecreated: true
  roles: |
    cel.bind(specs, object.spec.mpiReplicaSpecs,
    cel.bind(launcherWaits, object.spec.?launcherCreationPolicy.orValue('') == 'WaitForWorkersReady',
    cel.bind(order, launcherWaits ? ['Worker', 'Launcher'] : ['Launcher', 'Worker'],
    order.filter(role, role in specs).map(role, {
      'name': role,
      'template': specs[role].?template.orValue(null),
      'count': specs[role].?replicas.orValue(role == 'Launcher' ? 1 : 0),
      'firstIndex': role == 'Worker' && object.spec.?runLauncherAsWorker.orValue(false) ? 1 : 0,
      'min': role == 'Launcher' ? 1 : null,
      'starts': role == 'Launcher' && launcherWaits ? 'onceOthersRun' : 'now'
    }))))
  minResources: object.spec.?runPolicy.?schedulingPolicy.?minResources.orValue(null)
  size: object.spec.?runPolicy.?schedulingPolicy.?minAvailable.orValue(null)
  queue: object.spec.?runPolicy.?schedulingPolicy.?queue.orValue(null)
  priorityClass: object.spec.?runPolicy.?schedulingPolicy.?priorityClass.orValue(null)
  idle: |
    object.spec.?runPolicy.?suspend.orValue(false) || object.?status.?conditions.orValue([]).exists(condition,
      condition.type in ['Succeeded', 'Failed'] && condition.status == 'True')
