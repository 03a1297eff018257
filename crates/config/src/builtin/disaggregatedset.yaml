- name: disaggregatedset
  apiVersion: disaggregatedset.x-k8s.io/v1
  kind: DisaggregatedSet
  # The set holds only the newest spec. Each revision has a LeaderWorkerSet for each role.
  parts: {apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet}
  pods:
    nameLabel: disaggregatedset.x-k8s.io/name
    gangLabels: [disaggregatedset.x-k8s.io/slice, disaggregatedset.x-k8s.io/revision]
    roleLabel: disaggregatedset.x-k8s.io/role
    replicaLabel: leaderworkerset.sigs.k8s.io/group-index
    indexLabel: leaderworkerset.sigs.k8s.io/worker-index
    leaderLabels: {leaderworkerset.sigs.k8s.io/worker-index: "0"}
    areRecreated: true
    # One size for all roles would keep no replica whole, which is worse than a group for each replica.
    needSubGroups: true
  # A role of the set has the same fields as a LeaderWorkerSet, so a part is read as a set of one role.
  # Under LeaderReady or exclusive topology, a replica's workers are created only after its leader is placed.
  roles: |
    (has(object.spec.roles) ? object.spec.roles : [{
      'name': object.metadata.labels['disaggregatedset.x-k8s.io/role'],
      'metadata': {'annotations': {?'leaderworkerset.sigs.k8s.io/exclusive-topology':
        object.metadata.?annotations[?'leaderworkerset.sigs.k8s.io/exclusive-topology']}},
      'spec': object.spec
    }]).map(role,
      cel.bind(annotations, role.?metadata.?annotations.orValue({}),
      cel.bind(group, role.spec.leaderWorkerTemplate,
      cel.bind(podsPerReplica, group.?size.orValue(1),
      cel.bind(workersWait, role.spec.?startupPolicy.orValue('') == 'LeaderReady'
        || 'leaderworkerset.sigs.k8s.io/exclusive-topology' in annotations,
      cel.bind(firstPods, workersWait ? 1 : podsPerReplica,
      cel.bind(minPods, int(annotations[?'scheduling.volcano.sh/group-min-member'].orValue('1')),
      cel.bind(minReplicas, math.greatest(1, (minPods + podsPerReplica - 1) / podsPerReplica),
      cel.bind(isScaledElsewhere, role.?scaling.?mode.orValue('') == 'External', {
        'name': role.name,
        'template': group.?workerTemplate.orValue(null),
        'leaderTemplate': group.?leaderTemplate.or(group.?workerTemplate).orValue(null),
        'count': isScaledElsewhere ? 2147483647 : role.spec.?replicas.orValue(1) * firstPods,
        'min': minReplicas * firstPods,
        'replicaSize': firstPods,
        'segmentSize': group.?subGroupPolicy.?subGroupSize.orValue(null),
        'worker': podsPerReplica > 1,
        'followers': podsPerReplica - firstPods
      })))))))))
  queue: object.metadata.?annotations[?'scheduling.volcano.sh/queue-name'].orValue(null)
