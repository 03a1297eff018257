- name: leaderworkerset
  apiVersion: leaderworkerset.x-k8s.io/v1
  kind: LeaderWorkerSet
  pods:
    nameLabel: leaderworkerset.sigs.k8s.io/name
    gangLabels: [leaderworkerset.sigs.k8s.io/group-index, leaderworkerset.sigs.k8s.io/template-revision-hash]
    roleLabel: leaderworkerset.sigs.k8s.io/worker-index
    areRecreated: true
    # While the size changes, replicas of the old revision keep theirs.
    maxSizeAnnotation: leaderworkerset.sigs.k8s.io/size
  # Under LeaderReady or exclusive topology, workers are created only after the leader is placed.
  roles: |
    cel.bind(group, object.spec.leaderWorkerTemplate,
    cel.bind(workersWait, object.spec.?startupPolicy.orValue('') == 'LeaderReady'
      || object.metadata.?annotations[?'leaderworkerset.sigs.k8s.io/exclusive-topology'].hasValue(),
    [{
      'name': '0',
      'template': group.?leaderTemplate.or(group.?workerTemplate).orValue(null),
      'count': 1
    }, {
      'name': '*',
      'template': group.?workerTemplate.orValue(null),
      'count': group.?size.orValue(1) - 1,
      'starts': workersWait ? 'onceOthersRun' : 'now'
    }]))
  idle: object.spec.?replicas.orValue(1) == 0
