# What the templates need to know of the formats and the built-in rules. A test holds it to the code.
# `context` has what only list, explain and audit read.
formats:
  volcano:
    scheduler: volcano
    group: scheduling.volcano.sh
    context: {scheduling.volcano.sh: [queues], topology.volcano.sh: [hypernodes]}
  coscheduling: {scheduler: scheduler-plugins-scheduler, group: scheduling.x-k8s.io, label: scheduling.x-k8s.io/pod-group}
  koordinator: {scheduler: koord-scheduler, group: scheduling.sigs.k8s.io, label: pod-group.scheduling.sigs.k8s.io}
  kai:
    scheduler: kai-scheduler
    group: scheduling.run.ai
    context: {scheduling.run.ai: [queues], kai.scheduler: [topologies]}
workloads:
  jobset: {jobset.x-k8s.io: [jobsets]}
  trainjob: {jobset.x-k8s.io: [jobsets], trainer.kubeflow.org: [trainjobs]}
  disaggregatedset: {disaggregatedset.x-k8s.io: [disaggregatedsets], leaderworkerset.x-k8s.io: [leaderworkersets]}
  leaderworkerset: {leaderworkerset.x-k8s.io: [leaderworkersets]}
  grove: {scheduler.grove.io: [podgangs], grove.io: [podcliquesets]}
  kubeflow: {kubeflow.org: [pytorchjobs, tfjobs, xgboostjobs, jaxjobs, paddlejobs, mpijobs]}
  pytorchjob: {kubeflow.org: [pytorchjobs]}
  tfjob: {kubeflow.org: [tfjobs]}
  xgboostjob: {kubeflow.org: [xgboostjobs]}
  jaxjob: {kubeflow.org: [jaxjobs]}
  paddlejob: {kubeflow.org: [paddlejobs]}
  mpijob-v1: {kubeflow.org: [mpijobs]}
  mpi: {kubeflow.org: [mpijobs]}
  ray: {ray.io: [rayclusters, rayjobs, rayservices]}
  spark: {sparkoperator.k8s.io: [sparkapplications]}
  flink: {flink.apache.org: [flinkdeployments]}
  argo: {argoproj.io: [workflows]}
  argo-rollouts: {argoproj.io: [rollouts]}
