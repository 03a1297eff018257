# KServe passes few annotations down, so the queue is read from the LLMInferenceService itself.
# Its Deployments and LeaderWorkerSets keep their own groups.
workloads: [leaderworkerset]
workloadRules:
- name: llminferenceservice
  apiVersion: serving.kserve.io/v1alpha2
  kind: LLMInferenceService
  queue: object.metadata.?annotations[?'scheduling.volcano.sh/queue-name'].orValue(null)
