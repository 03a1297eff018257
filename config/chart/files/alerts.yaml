groups:
- name: podgroup-controller
  rules:
  - alert: PodGroupControllerAbsent
    expr: absent(podgroup_controller_ready)
    for: 10m
    labels: {severity: critical}
    annotations:
      summary: No podgroup-controller is running, so new pods get no group.
      runbook_url: docs/operating.md#podgroupcontrollerabsent
  - alert: PodGroupControllerNoLeader
    expr: max by (namespace, job) (podgroup_controller_leader) == 0
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No replica leads, so new pods get no group.
      runbook_url: docs/operating.md#podgroupcontrollernoleader
  - alert: PodGroupCachesBehind
    expr: avg_over_time(podgroup_controller_caches_current[5m]) < 0.5 and podgroup_controller_leader == 1
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: The leader spends most of its time listing the cluster, so new pods wait for their groups.
      runbook_url: docs/operating.md#podgroupcachesbehind
  - alert: PodGroupConfigurationBroken
    expr: min by (namespace, job) (podgroup_controller_config_valid) == 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The configuration cannot be used, and a new replica would stay unready.
      runbook_url: docs/operating.md#podgroupconfigurationbroken
  - alert: PodGroupPodsWaiting
    expr: max by (namespace, job) (podgroup_controller_pods_waiting) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: Pods have been without a group for ten minutes.
      runbook_url: docs/operating.md#podgrouppodswaiting
  - alert: PodGroupGangCannotForm
    expr: max by (namespace, job) (podgroup_controller_gangs_unformable) > 0
    for: 15m
    labels: {severity: info}
    annotations:
      summary: A gang needs more pods than its workload creates.
      runbook_url: docs/operating.md#podgroupgangcannotform
  - alert: PodGroupGangPartial
    expr: max by (namespace, job, queue) (podgroup_controller_gangs{state="Partial"}) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: A partly scheduled gang holds resources and does no work.
      runbook_url: docs/operating.md#podgroupgangpartial
  - alert: PodGroupGangWaitsLong
    expr: max by (namespace, job, queue) (podgroup_controller_gang_oldest_wait_seconds) > 6 * 3600
    for: 5m
    labels: {severity: info}
    annotations:
      summary: A gang has waited for more than six hours.
      runbook_url: docs/operating.md#podgroupgangwaitslong
  - alert: PodGroupWatchFailing
    expr: max by (namespace, job, resource) (podgroup_controller_watches_failing) > 0
    for: 10m
    labels: {severity: info}
    annotations:
      summary: A resource cannot be watched, so what depends on it waits.
      runbook_url: docs/operating.md#podgroupwatchfailing
  - alert: PodGroupRepairsRepeat
    expr: sum by (namespace, job) (increase(podgroup_controller_groups_repaired_total[15m])) > 10
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Something keeps deleting groups that pods need.
      runbook_url: docs/operating.md#podgrouprepairsrepeat
  - alert: PodGroupWebhookCertificateExpires
    expr: (podgroup_controller_webhook_certificate_expiry_timestamp_seconds > 0) - time() < 7 * 86400
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The webhook's certificate expires within a week.
      runbook_url: docs/operating.md#podgroupwebhookcertificateexpires
