# The settings that the manifests beside this file need. docs/tasks/queues-and-racks.md explains each.
workloads: [jobset, pytorchjob, mpi]
topologyLevels:
  rack:
    volcano: {tier: 1}
    kai: {topology: racks, level: example.com/rack}
workloadRules:
- {name: every-job, apiVersion: batch/v1, kind: Job, size: object.spec.parallelism}
