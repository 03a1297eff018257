- name: leaderworkerset
  apiVersion: leaderworkerset.x-k8s.io/v1
  kind: LeaderWorkerSet
  pods:
    nameLabel: leaderworkerset.sigs.k8s.io/name
    gangLabels: [leaderworkerset.sigs.k8s.io/group-index, leaderworkerset.sigs.k8s.io/template-revision-hash]
    roleLabel: leaderworkerset.sigs.k8s.io/worker-index
    indexLabel: leaderworkerset.sigs.k8s.io/worker-index
    leaderLabels: {leaderworkerset.sigs.k8s.io/worker-index: "0"}
    areRecreated: true
    # While the size changes, replicas of the old revision keep theirs.
    maxSizeAnnotation: leaderworkerset.sigs.k8s.io/size
  # Under LeaderReady or exclusive topology, workers are created only after the leader is placed.
  # A leader that belongs to the first segment has to be in one role with its workers.
  roles: |
    cel.bind(group, object.spec.leaderWorkerTemplate,
    cel.bind(workersWait, object.spec.?startupPolicy.orValue('') == 'LeaderReady'
      || object.metadata.?annotations[?'leaderworkerset.sigs.k8s.io/exclusive-topology'].hasValue(),
    cel.bind(hasSegments, [object.metadata.?annotations, group.?workerTemplate.?metadata.?annotations].exists(
      annotations, annotations.orValue({}).exists(name, name.contains('/segment-'))),
    cel.bind(isLeaderExcluded, group.?subGroupPolicy.?subGroupPolicyType.orValue('') == 'LeaderExcluded',
    cel.bind(leader, group.?leaderTemplate.or(group.?workerTemplate).orValue(null),
    hasSegments && !workersWait && !isLeaderExcluded ? [{
      'name': '*',
      'template': group.?workerTemplate.orValue(null),
      'leaderTemplate': leader,
      'count': group.?size.orValue(1),
      'replicaSize': group.?size.orValue(1),
      'segmentSize': group.?subGroupPolicy.?subGroupSize.orValue(null)
    }] : [{
      'name': '0',
      'template': leader,
      'count': 1
    }, {
      'name': '*',
      'template': group.?workerTemplate.orValue(null),
      'count': group.?size.orValue(1) - 1,
      'starts': workersWait ? 'onceOthersRun' : 'now',
      'firstIndex': 1,
      'segmentSize': group.?subGroupPolicy.?subGroupSize.orValue(null)
    }])))))
  idle: object.spec.?replicas.orValue(1) == 0
