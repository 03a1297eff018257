# A RoleBasedGroup starts with one whole instance of each role. A role that has dependencies comes once those run.
workloadRules:
- name: rolebasedgroup
  apiVersion: workloads.x-k8s.io/v1alpha2
  kind: RoleBasedGroup
  pods:
    nameLabel: rbg.workloads.x-k8s.io/group-name
    roleLabel: rbg.workloads.x-k8s.io/role-name
    replicaLabel: rbg.workloads.x-k8s.io/role-instance-name
    areRecreated: true
  roles: |
    cel.bind(first, object.spec.roles.filter(role, size(role.?dependencies.orValue([])) == 0),
    cel.bind(later, object.spec.roles.filter(role, size(role.?dependencies.orValue([])) > 0),
    (first + later).map(role,
      cel.bind(components, role.?customComponentsPattern.?components.orValue([]),
      cel.bind(podsPerInstance, size(components) > 0
        ? size(components.map(component, lists.range(component.?size.orValue(1))).flatten())
        : role.?leaderWorkerPattern.?size.orValue(1), {
        'name': role.name,
        'template': role.?leaderWorkerPattern.?template.or(role.?standalonePattern.?template).orValue(null),
        'count': role.?replicas.orValue(1) * podsPerInstance,
        'min': podsPerInstance,
        'replicaSize': podsPerInstance,
        'starts': size(role.?dependencies.orValue([])) > 0 ? 'onceOthersRun' : 'now'
      })))))
  queue: object.metadata.?annotations[?'scheduling.volcano.sh/queue-name'].orValue(null)
