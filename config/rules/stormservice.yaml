# Each RoleSet of an AIBrix StormService is a gang. It starts with one whole replica of each role.
workloadRules:
- name: roleset
  apiVersion: orchestration.aibrix.ai/v1alpha1
  kind: RoleSet
  pods:
    nameLabel: roleset-name
    roleLabel: role-name
    replicaLabel: stormservice.orchestration.aibrix.ai/podset-name
    areRecreated: true
  roles: |
    object.spec.roles.map(role,
      cel.bind(podsPerReplica, math.greatest(1, role.?podGroupSize.orValue(1)), {
        'name': role.name,
        'template': role.template,
        'count': role.?replicas.orValue(1) * podsPerReplica,
        'min': podsPerReplica,
        'replicaSize': podsPerReplica
      }))
# This rule only reads the queue from the service above the RoleSets.
- name: stormservice
  apiVersion: orchestration.aibrix.ai/v1alpha1
  kind: StormService
  queue: object.metadata.?annotations[?'scheduling.volcano.sh/queue-name'].orValue(null)
