- &job
  name: pytorchjob
  apiVersion: kubeflow.org/v1
  kind: PyTorchJob
  pods:
    roleLabel: training.kubeflow.org/replica-type
    indexLabel: training.kubeflow.org/replica-index
    leaderLabels: &first_worker
      training.kubeflow.org/replica-type: worker
      training.kubeflow.org/replica-index: "0"
    # The operator counts an evicted pod as failed. Under ExitCode, the job's fate depends on how the container exits.
    # A role without a restartPolicy has OnFailure, except in a JAXJob.
    areRecreated: |
      object.spec.?runPolicy.?backoffLimit.orValue(1) > 0
        && object.spec.filter(key, key.endsWith('ReplicaSpecs')).all(key, object.spec[key].all(role,
          object.spec[key][role].?restartPolicy.orValue(key == 'jaxReplicaSpecs' ? 'Never' : 'OnFailure')
            in ['OnFailure', 'Always']))
  # In alphabetical order, chiefs, launchers and masters come before workers.
  # A minimum below the total may spare workers, but never the roles that coordinate them.
  # In a job of workers alone, the others dial worker 0. So such a minimum never spares that one either.
  # With segments, worker 0 stays among the workers, and the first segment takes its place.
  # Only an MPIJob's workers default to 0.
  roles: |
    cel.bind(key, object.spec.filter(key, key.endsWith('ReplicaSpecs'))[0],
    cel.bind(specs, object.spec[key],
    cel.bind(hasMinimum,
      object.spec.?runPolicy.?schedulingPolicy.?minAvailable.or(object.spec.?elasticPolicy.?minReplicas).hasValue(),
    cel.bind(hasOnlyWorkers, key != 'mpiReplicaSpecs' && specs.map(role, role) == ['Worker'],
    cel.bind(hasSegments, [object.metadata.?annotations, specs.?Worker.?template.?metadata.?annotations].exists(
      annotations, annotations.orValue({}).exists(name, name.endsWith('/segment-size'))),
    cel.bind(leaders, hasOnlyWorkers && hasMinimum && !hasSegments && !object.spec.?elasticPolicy.?rdzvHost.hasValue()
      ? math.least(specs.Worker.?replicas.orValue(1), 1)
      : 0,
    (leaders == 0 ? [] : [{'name': 'leader', 'template': specs.Worker.?template.orValue(null), 'count': 1, 'min': 1}])
    + specs.map(role, role).sort().map(role,
      cel.bind(count, specs[role].?replicas.orValue(key == 'mpiReplicaSpecs' && role == 'Worker' ? 0 : 1), {
        'name': role,
        'template': specs[role].?template.orValue(null),
        'count': count - leaders,
        'worker': role == 'Worker',
        'min': role in ['Chief', 'Launcher', 'Master', 'PS'] ? count : null
      }))))))))
  minResources: object.spec.?runPolicy.?schedulingPolicy.?minResources.orValue(null)
  size: object.spec.?runPolicy.?schedulingPolicy.?minAvailable.or(object.spec.?elasticPolicy.?minReplicas).orValue(null)
  queue: object.spec.?runPolicy.?schedulingPolicy.?queue.orValue(null)
  priorityClass: object.spec.?runPolicy.?schedulingPolicy.?priorityClass.orValue(null)
  idle: |
    object.spec.?runPolicy.?suspend.orValue(false) || object.?status.?conditions.orValue([]).exists(condition,
      condition.type in ['Succeeded', 'Failed'] && condition.status == 'True')
- {<<: *job, name: jaxjob, kind: JAXJob}
- {<<: *job, name: paddlejob, kind: PaddleJob}
# An eviction can fail these two kinds under any restartPolicy.
- <<: *job
  name: tfjob
  kind: TFJob
  pods: &never_evicted
    roleLabel: training.kubeflow.org/replica-type
    indexLabel: training.kubeflow.org/replica-index
    leaderLabels: *first_worker
    areRecreated: false
- {<<: *job, name: xgboostjob, kind: XGBoostJob, pods: *never_evicted}
- <<: *job
  name: mpijob-v1
  kind: MPIJob
  pods:
    # mpi-operator has a kind of the same name and API group.
    matchLabels: {training.kubeflow.org/operator-name: mpijob-controller}
    roleLabel: training.kubeflow.org/replica-type
    indexLabel: training.kubeflow.org/replica-index
    # This kind restarts under ExitCode alone, and then whatever the code is.
    areRecreated: |
      object.spec.?runPolicy.?backoffLimit.orValue(1) > 0
        && object.spec.?mpiReplicaSpecs.orValue({}).all(role,
          object.spec.mpiReplicaSpecs[role].?restartPolicy.orValue('Never') == 'ExitCode')
