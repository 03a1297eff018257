# Helm values for trying the rules in one namespace, while Volcano's own controller still runs.
namespaces: [team-a]
webhook:
  enabled: true
  failurePolicy: {volcano: Fail}    # so that no pod is created unmarked
config:
  workloads: [jobset, leaderworkerset]
