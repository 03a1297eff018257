# Only the RayCluster's own pods: a RayJob's submitter and the Redis clean-up pod belong to Jobs, and start later.
- name: raycluster
  apiVersion: ray.io/v1
  kind: RayCluster
  pods:
    roleLabel: ray.io/group
    replicaLabel: ray.io/worker-group-replica-name
  roles: |
    [{'name': 'headgroup', 'count': 1, 'min': 1, 'template': object.spec.?headGroupSpec.?template.orValue(null)}] +
    object.spec.?workerGroupSpecs.orValue([]).filter(group, !group.?suspend.orValue(false)).map(group, {
      'name': group.groupName,
      'template': group.?template.orValue(null),
      'replicaSize': group.?numOfHosts.orValue(1),
      'count': group.?numOfHosts.orValue(1) * math.greatest(
        group.?minReplicas.orValue(0), math.least(group.?replicas.orValue(0), group.?maxReplicas.orValue(2147483647))),
      'min': object.spec.?enableInTreeAutoscaling.orValue(false)
        ? group.?numOfHosts.orValue(1) * group.?minReplicas.orValue(0) : null
    })
  idle: object.spec.?suspend.orValue(false)
