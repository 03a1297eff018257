- name: jobset
  apiVersion: jobset.x-k8s.io/v1alpha2
  kind: JobSet
  pods:
    nameLabel: jobset.sigs.k8s.io/jobset-name
    roleLabel: jobset.sigs.k8s.io/replicatedjob-name
    replicaLabel: jobset.sigs.k8s.io/job-index
    indexLabel: batch.kubernetes.io/job-completion-index
  # Under exclusive topology a Job has only its first pod until that is scheduled, so its other pods are only reserved for.
  roles: |
    cel.bind(statuses, object.?status.?replicatedJobsStatus.orValue([]),
    cel.bind(succeededJobs, mapOf(statuses.map(each, [each.name, each.?succeeded.orValue(0)])),
    cel.bind(isInOrder, object.spec.?startupPolicy.?startupPolicyOrder.orValue('') == 'InOrder',
    cel.bind(areAllExclusive,
      object.metadata.?annotations[?'alpha.jobset.sigs.k8s.io/exclusive-topology'].hasValue()
        && !object.metadata.?annotations[?'alpha.jobset.sigs.k8s.io/node-selector'].hasValue(),
    object.spec.replicatedJobs.map(job,
      cel.bind(isExclusive, areAllExclusive
        || job.template.?metadata.?annotations[?'alpha.jobset.sigs.k8s.io/exclusive-topology'].hasValue()
          && !job.template.?metadata.?annotations[?'alpha.jobset.sigs.k8s.io/node-selector'].hasValue(),
      cel.bind(jobs, job.?replicas.orValue(1),
      cel.bind(parallelism, job.template.?spec.?parallelism.orValue(1),
      cel.bind(podsPerJob, math.least(parallelism, job.template.?spec.?completions.orValue(parallelism)),
      cel.bind(firstPodsPerJob, isExclusive ? math.least(podsPerJob, 1) : podsPerJob,
      cel.bind(dependsOn, job.?dependsOn.orValue([]),
      cel.bind(mustFinish, dependsOn.filter(other, other.status == 'Complete').map(other, other.name), {
        'name': job.name,
        'template': job.template.?spec.?template.orValue(null),
        'count': jobs * firstPodsPerJob,
        'reserve': isExclusive ? jobs * podsPerJob : null,
        'finished': succeededJobs[?job.name].orValue(0) * firstPodsPerJob,
        'replicaSize': firstPodsPerJob,
        'divisible': true,
        'indexed': job.template.?spec.?completionMode.orValue('Indexed') == 'Indexed',
        'replicaTopology': job.template.?metadata.?annotations.orValue(null),
        'after': size(dependsOn) == 0 ? null : dependsOn.map(other, other.name),
        'afterFinished': mustFinish,
        'starts': size(dependsOn) == 0 && !isInOrder ? 'now'
          : size(dependsOn) > 0 && size(mustFinish) == size(dependsOn) ? 'afterOthersFinish'
          : 'onceOthersRun'
      }))))))))))))
  idle: |
    object.spec.?suspend.orValue(false) || object.?status.?conditions.orValue([]).exists(condition,
      condition.type in ['Completed', 'Failed'] && condition.status == 'True')
