- &job
  name: pytorchjob
  apiVersion: kubeflow.org/v1
  kind: PyTorchJob
  pods:
    roleLabel: training.kubeflow.org/replica-type
  # In alphabetical order, chiefs, launchers and masters come before workers.
  roles: |
    object.spec.filter(key, key.endsWith('ReplicaSpecs')).map(key, object.spec[key]).map(specs,
      specs.map(role, role).sort().map(role,
        {'name': role, 'count': specs[role].?replicas.orValue(1), 'template': specs[role].?template.orValue(null)})
    )[0]
  size: object.spec.?runPolicy.?schedulingPolicy.?minAvailable.or(object.spec.?elasticPolicy.?minReplicas).orValue(null)
  idle: |
    object.spec.?runPolicy.?suspend.orValue(false) || object.?status.?conditions.orValue([]).exists(condition,
      condition.type in ['Succeeded', 'Failed'] && condition.status == 'True')
- {<<: *job, name: tfjob, kind: TFJob}
- {<<: *job, name: xgboostjob, kind: XGBoostJob}
- {<<: *job, name: jaxjob, kind: JAXJob}
- {<<: *job, name: paddlejob, kind: PaddleJob}
- <<: *job
  name: mpijob-v1
  kind: MPIJob
  pods:
    # mpi-operator has a kind of the same name and API group.
    matchLabels: {training.kubeflow.org/operator-name: mpijob-controller}
    roleLabel: training.kubeflow.org/replica-type
