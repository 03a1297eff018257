# What the templates need to know of the formats and the built-in rules. A test holds it to the code.
formats:
  volcano: {scheduler: volcano, group: scheduling.volcano.sh}
  coscheduling: {scheduler: scheduler-plugins-scheduler, group: scheduling.x-k8s.io, label: scheduling.x-k8s.io/pod-group}
  koordinator: {scheduler: koord-scheduler, group: scheduling.sigs.k8s.io, label: pod-group.scheduling.sigs.k8s.io}
  kai: {scheduler: kai-scheduler, group: scheduling.run.ai}
workloads:
  jobset: {group: jobset.x-k8s.io, resources: [jobsets]}
  leaderworkerset: {group: leaderworkerset.x-k8s.io, resources: [leaderworkersets]}
  kubeflow: {group: kubeflow.org, resources: [pytorchjobs, tfjobs, xgboostjobs, jaxjobs, paddlejobs, mpijobs]}
  mpi: {group: kubeflow.org, resources: [mpijobs]}
  ray: {group: ray.io, resources: [rayclusters]}
  spark: {group: sparkoperator.k8s.io, resources: [sparkapplications]}
