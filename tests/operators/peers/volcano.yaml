actions: enqueue, allocate, gangpreempt, backfill
tiers:
- plugins: [{name: priority}, {name: gang}, {name: conformance}]
- plugins:
  - {name: overcommit}
  - {name: predicates}
  - {name: proportion}
  - {name: nodeorder}
  - {name: network-topology-aware}
