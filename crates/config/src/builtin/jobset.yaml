- name: jobset
  apiVersion: jobset.x-k8s.io/v1alpha2
  kind: JobSet
  pods:
    nameLabel: jobset.sigs.k8s.io/jobset-name
    roleLabel: jobset.sigs.k8s.io/replicatedjob-name
  # `open` are the replicated jobs that have not succeeded. The gang is those of them that wait for no other.
  # Under exclusive topology a Job has only its first pod until that is placed.
  roles: |
    [object.spec.replicatedJobs.filter(job,
      object.?status.?replicatedJobsStatus.orValue([]).filter(each, each.name == job.name)[?0].?succeeded.orValue(0)
        < job.?replicas.orValue(1))
    ].map(open, open.filter(job,
      object.spec.?startupPolicy.?startupPolicyOrder.orValue('') == 'InOrder'
        ? job.name == open[0].name
        : job.?dependsOn.orValue([]).all(needed, open.all(other, other.name != needed.name))
    ))[0].map(job, {
      'name': job.name,
      'template': job.template.?spec.?template.orValue(null),
      'count': job.?replicas.orValue(1) * math.least(
        job.template.?spec.?parallelism.orValue(1),
        job.template.?spec.?completions.orValue(2147483647),
        [object.metadata.?annotations.orValue({}), job.template.?metadata.?annotations.orValue({})].exists(set,
          'alpha.jobset.sigs.k8s.io/exclusive-topology' in set && !('alpha.jobset.sigs.k8s.io/node-selector' in set)
        ) ? 1 : 2147483647)
    })
  idle: |
    object.spec.?suspend.orValue(false) || object.?status.?conditions.orValue([]).exists(condition,
      condition.type in ['Completed', 'Failed'] && condition.status == 'True')
