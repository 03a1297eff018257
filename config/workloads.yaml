# Settings for the manifests in examples/: every built-in rule, and one for an in-house kind.
workloads: [jobset, trainjob, disaggregatedset, leaderworkerset, grove, kubeflow, mpi, ray, spark, flink, argo, argo-rollouts]
topologyLevels:
  rack:
    volcano: {tier: 1}
    kai: {topology: racks, level: example.com/rack}
workloadRules:
- name: simulation
  apiVersion: example.com/v1
  kind: Simulation
  pods:
    roleLabel: example.com/role
  roles: |
    [{'name': 'coordinator', 'count': 1, 'template': object.spec.coordinator},
     {'name': 'solver', 'count': object.spec.solvers, 'template': object.spec.solver}]
  idle: object.spec.?paused.orValue(false)
