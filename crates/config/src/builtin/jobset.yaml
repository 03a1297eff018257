- name: jobset
  apiVersion: jobset.x-k8s.io/v1alpha2
  kind: JobSet
  pods:
    nameLabel: jobset.sigs.k8s.io/jobset-name
    roleLabel: jobset.sigs.k8s.io/replicatedjob-name
    replicaLabel: jobset.sigs.k8s.io/job-index
  # The outer `map` only gives a name to what all replicated jobs share.
  # Inside it, the first `map` gathers the facts about each replicated job, and the second makes a role of them.
  # Under exclusive topology a Job has only its first pod until that is scheduled, so its other pods are only reserved for.
  roles: |
    [{
      'succeededJobs': mapOf(object.?status.?replicatedJobsStatus.orValue([]).map(each, [each.name, each.?succeeded.orValue(0)])),
      'isExclusive': object.metadata.?annotations[?'alpha.jobset.sigs.k8s.io/exclusive-topology'].hasValue()
        && !object.metadata.?annotations[?'alpha.jobset.sigs.k8s.io/node-selector'].hasValue()
    }].map(shared, object.spec.replicatedJobs.map(job, {
      'name': job.name,
      'template': job.template.?spec.?template.orValue(null),
      'annotations': job.template.?metadata.?annotations.orValue(null),
      'jobs': job.?replicas.orValue(1),
      'podsPerJob': math.least(
        job.template.?spec.?parallelism.orValue(1), job.template.?spec.?completions.orValue(2147483647)),
      'kaiMinimum': job.template.?spec.?template.?spec.?schedulerName.orValue('') == 'kai-scheduler'
        ? job.template.?metadata.?annotations[?'kai.scheduler/batch-min-member'].orValue('') : '',
      'isExclusive': shared.isExclusive || (job.template.?metadata.?annotations[?'alpha.jobset.sigs.k8s.io/exclusive-topology'].hasValue()
        && !job.template.?metadata.?annotations[?'alpha.jobset.sigs.k8s.io/node-selector'].hasValue()),
      'succeededJobs': shared.succeededJobs[?job.name].orValue(0),
      'dependsOn': job.?dependsOn.orValue([])
    }).map(it, {
      'name': it.name,
      'template': it.template,
      'count': it.jobs * (it.isExclusive ? math.least(it.podsPerJob, 1) : it.podsPerJob),
      'replicaSize': it.isExclusive ? 1 : it.podsPerJob,
      'divisible': true,
      'replicaTopology': it.annotations,
      'finished': it.succeededJobs * (it.isExclusive ? 1 : it.podsPerJob),
      'min': it.kaiMinimum == '' ? null : it.jobs * int(it.kaiMinimum),
      'reserve': it.isExclusive ? it.jobs * it.podsPerJob : null,
      'after': size(it.dependsOn) == 0 ? null : it.dependsOn.map(other, other.name),
      'starts': size(it.dependsOn) > 0
        ? (it.dependsOn.all(other, other.status == 'Complete') ? 'afterOthersFinish' : 'onceOthersRun')
        : (object.spec.?startupPolicy.?startupPolicyOrder.orValue('') == 'InOrder' ? 'onceOthersRun' : 'now')
    }))[0]
  idle: |
    object.spec.?suspend.orValue(false) || object.?status.?conditions.orValue([]).exists(condition,
      condition.type in ['Completed', 'Failed'] && condition.status == 'True')
