# Every key, with its default. docs/reference/configuration.md says what each does.
schedulerNames: [volcano]
podGroupFormats: {}
excludeNamespaces: []
inheritOwnerAnnotations: true
idleGroupTTL: 60s
partialGangTimeout: 0s
capGangDuringRollout: true
queueFrom: [pod, operator]
defaultQueue: null
queueLabelKey: null
groupWrites: [create, update, delete]
disabledGroupFields: []
copyLabelPrefixes: []
copyAnnotationPrefixes: []
topologyLevels: {}
setSchedulerName: {}
workloads: []
workloadRules: []
