# Queues form a tree, and a namespace's ResourceQuota has to have room for a group's reservation.
actions: enqueue, allocate, backfill
tiers:
- plugins: [{name: priority}, {name: gang}, {name: conformance}]
- plugins: [{name: resourcequota}, {name: predicates}, {name: capacity, enableHierarchy: true}, {name: nodeorder}]
