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
    [object.spec.leaderWorkerTemplate].map(group, [
      {'name': '0', 'count': 1, 'template': group.?leaderTemplate.or(group.?workerTemplate).orValue(null)},
      {'name': '*', 'count': group.?size.orValue(1) - 1, 'template': group.?workerTemplate.orValue(null), 'starts':
        object.spec.?startupPolicy.orValue('') == 'LeaderReady'
          || 'leaderworkerset.sigs.k8s.io/exclusive-topology' in object.metadata.?annotations.orValue({})
        ? 'onceOthersRun' : 'now'}
    ])[0]
  idle: object.spec.?replicas.orValue(1) == 0
