# Grove itself divides a PodCliqueSet into gangs, and holds each gang's pods back until its turn.
- name: grove
  apiVersion: scheduler.grove.io/v1alpha1
  kind: PodGang
  pods:
    nameLabel: grove.io/podgang
    roleLabel: grove.io/podclique
    areRecreated: true
  # Grove states a level as a node label of a Topology that it has made, so each is passed on in those keys.
  # The first item of `packings` is for the clique alone, and the second is for its scaling group.
  roles: |
    cel.bind(topologyName, object.metadata.?annotations[?'grove.io/topology-name'].orValue(null),
    cel.bind(groupOfClique, mapOf(object.spec.?topologyConstraintGroupConfigs.orValue([]).map(group,
      group.podGroupNames.map(clique, [clique, group])).flatten()),
    object.spec.podgroups.map(clique,
      cel.bind(group, groupOfClique[?clique.name].orValue({}),
      cel.bind(packings, [clique, group].map(holder,
        cel.bind(pack, holder.?topologyConstraint.?packConstraint, !pack.hasValue() ? null : {
          'kai.scheduler/topology': topologyName,
          'kai.scheduler/topology-required-placement': pack.?required.orValue(null),
          'kai.scheduler/topology-preferred-placement': pack.?preferred.orValue(null)
        })), {
        'name': clique.name,
        'count': math.greatest(clique.minReplicas, size(clique.?podReferences.orValue([]))),
        'min': clique.minReplicas,
        'topology': packings[0],
        'topologyGroup': has(group.name) ? {'name': group.name, 'topology': packings[1]} : null
      })))))
  topology: |
    cel.bind(pack, object.spec.?topologyConstraint.?packConstraint, !pack.hasValue() ? null : {
      'kai.scheduler/topology': object.metadata.?annotations[?'grove.io/topology-name'].orValue(null),
      'kai.scheduler/topology-required-placement': pack.?required.orValue(null),
      'kai.scheduler/topology-preferred-placement': pack.?preferred.orValue(null)
    })
  queue: object.metadata.?annotations[?'scheduling.volcano.sh/queue-name'].orValue(null)
  priorityClass: object.spec.?priorityClassName.orValue(null)
