# Only the RayCluster's own pods: a RayJob's submitter and the Redis clean-up pod belong to Jobs, and start later.
- name: raycluster
  apiVersion: ray.io/v1
  kind: RayCluster
  pods:
    roleLabel: ray.io/group
    replicaLabel: ray.io/worker-group-replica-name
    # KubeRay fails a RayJob whose head stays away, and in SidecarMode it does so at once.
    areRecreated: |
      object.metadata.?labels[?'ray.io/originated-from-crd'].orValue('') != 'RayJob'
        && object.metadata.?annotations[?'ray.io/disable-provisioned-head-restart'].orValue('') != 'true'
  # To KAI, its topology keys on a group's template mean that group alone.
  roles: |
    [{'name': 'headgroup', 'count': 1, 'min': 1, 'template': object.spec.?headGroupSpec.?template.orValue(null),
      'topology': object.spec.?headGroupSpec.?template.?metadata.?annotations[?'kai.scheduler/topology'].hasValue()
        ? object.spec.headGroupSpec.template.metadata.annotations : null}] +
    object.spec.?workerGroupSpecs.orValue([]).filter(group, !group.?suspend.orValue(false)).map(group, {
      'name': group.groupName,
      'template': group.?template.orValue(null),
      'topology': group.?template.?metadata.?annotations[?'kai.scheduler/topology'].hasValue()
        ? group.?template.?metadata.?annotations.orValue(null) : null,
      'replicaSize': group.?numOfHosts.orValue(1),
      'count': group.?numOfHosts.orValue(1) * math.greatest(
        group.?minReplicas.orValue(0), math.least(group.?replicas.orValue(0), group.?maxReplicas.orValue(2147483647))),
      'min': object.spec.?enableInTreeAutoscaling.orValue(false)
        ? group.?numOfHosts.orValue(1) * group.?minReplicas.orValue(0) : null
    })
  queue: object.metadata.?labels[?'volcano.sh/queue-name'].orValue(null)
  priorityClass: object.metadata.?labels[?'ray.io/priority-class-name'].orValue(null)
  topology: |
    {'volcano.sh/network-topology-mode': object.metadata.?labels[?'volcano.sh/network-topology-mode'].orValue(null),
     'volcano.sh/network-topology-highest-tier':
       object.metadata.?labels[?'volcano.sh/network-topology-highest-tier-allowed'].orValue(null)}
  idle: object.spec.?suspend.orValue(false)
