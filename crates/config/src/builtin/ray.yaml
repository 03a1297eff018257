# Only the RayCluster's own pods: a RayJob's submitter and the Redis clean-up pod belong to Jobs, and start later.
- name: raycluster
  apiVersion: ray.io/v1
  kind: RayCluster
  pods:
    roleLabel: ray.io/group
    replicaLabel: ray.io/worker-group-replica-name
    replicaIndexLabel: ray.io/worker-group-replica-index
    # KubeRay fails a RayJob whose head stays away, and in SidecarMode it does so at once.
    areRecreated: |
      object.metadata.?labels[?'ray.io/originated-from-crd'].orValue('') != 'RayJob'
        && object.metadata.?annotations[?'ray.io/disable-provisioned-head-restart'].orValue('') != 'true'
  # The added containers are KubeRay's own, with their default sizes. The init container makes a worker wait for its head.
  roles: |
    cel.bind(isAutoscaled, object.spec.?enableInTreeAutoscaling.orValue(false),
    cel.bind(autoscaler, !isAutoscaled ? [] : [{'resources': object.spec.?autoscalerOptions.?resources.orValue(
      {'limits': {'cpu': '500m', 'memory': '512Mi'}})}],
    cel.bind(collectorOptions, object.spec.?historyServerOptions.?collectorOptions,
    cel.bind(collector, !collectorOptions.hasValue() ? [] : [{'resources': collectorOptions.?resources.orValue(
      {'requests': {'cpu': '50m', 'memory': '64Mi'}, 'limits': {'cpu': '200m', 'memory': '256Mi'}})}],
    [{
      'name': 'headgroup',
      'template': object.spec.?headGroupSpec.?template.orValue(null),
      'annotations': object.spec.?headGroupSpec.?template.?metadata.?annotations.orValue(null),
      'addedContainers': autoscaler + collector,
      'count': 1,
      'min': 1
    }] + object.spec.?workerGroupSpecs.orValue([]).filter(group, !group.?suspend.orValue(false)).map(group,
      cel.bind(hosts, group.?numOfHosts.orValue(1),
      cel.bind(minReplicas, group.?minReplicas.orValue(0),
      cel.bind(wanted, group.?replicas.orValue(0),
      cel.bind(replicas, math.greatest(minReplicas, math.least(wanted, group.?maxReplicas.orValue(wanted))), {
        'name': group.groupName,
        'template': group.?template.orValue(null),
        'annotations': group.?template.?metadata.?annotations.orValue(null),
        'addedContainers': collector,
        'addedInitContainers': [{'resources': {'limits': {'cpu': '200m', 'memory': '256Mi'}}}],
        'replicaSize': hosts,
        'worker': true,
        'count': hosts * replicas,
        'min': isAutoscaled ? hosts * minReplicas : null
      })))))))))
  # KubeRay's users name the queue, the priority and the topology in these labels.
  queue: object.metadata.?labels[?'volcano.sh/queue-name'].orValue(null)
  priorityClass: object.metadata.?labels[?'ray.io/priority-class-name'].orValue(null)
  topology: |
    {'volcano.sh/network-topology-mode': object.metadata.?labels[?'volcano.sh/network-topology-mode'].orValue(null),
     'volcano.sh/network-topology-highest-tier':
       object.metadata.?labels[?'volcano.sh/network-topology-highest-tier-allowed'].orValue(null)}
  idle: object.spec.?suspend.orValue(false)
