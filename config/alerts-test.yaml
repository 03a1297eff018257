# Each alert is silent on a healthy controller, and fires when its cause lasts.
rule_files: [chart/files/alerts.yaml]
tests:
- interval: 1m
  input_series:
  - {series: podgroup_controller_ready, values: 1x20 stale}
  alert_rule_test:
  - {eval_time: 19m, alertname: PodGroupControllerAbsent}
  - eval_time: 50m
    alertname: PodGroupControllerAbsent
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations:
        summary: No podgroup-controller is running, so new pods get no group.
        runbook_url: docs/operating.md#podgroupcontrollerabsent
- interval: 1m
  input_series:
  - {series: podgroup_controller_leader, values: 1x20 0x60}
  alert_rule_test:
  - {eval_time: 19m, alertname: PodGroupControllerNoLeader}
  - eval_time: 50m
    alertname: PodGroupControllerNoLeader
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations:
        summary: No replica leads, so new pods get no group.
        runbook_url: docs/operating.md#podgroupcontrollernoleader
- interval: 1m
  input_series:
  - {series: podgroup_controller_config_valid, values: 1x20 0x60}
  alert_rule_test:
  - {eval_time: 19m, alertname: PodGroupConfigurationBroken}
  - eval_time: 50m
    alertname: PodGroupConfigurationBroken
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: The configuration cannot be used, and a new replica would stay unready.
        runbook_url: docs/operating.md#podgroupconfigurationbroken
- interval: 1m
  input_series:
  - {series: podgroup_controller_pods_waiting, values: 0 5 5 0x17 1x60}
  alert_rule_test:
  - {eval_time: 19m, alertname: PodGroupPodsWaiting}
  - eval_time: 50m
    alertname: PodGroupPodsWaiting
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: Pods have been without a group for ten minutes.
        runbook_url: docs/operating.md#podgrouppodswaiting
- interval: 1m
  input_series:
  - {series: podgroup_controller_gangs_unformable, values: 0x20 1x60}
  alert_rule_test:
  - {eval_time: 19m, alertname: PodGroupGangCannotForm}
  - eval_time: 50m
    alertname: PodGroupGangCannotForm
    exp_alerts:
    - exp_labels: {severity: info}
      exp_annotations:
        summary: A gang needs more pods than its workload creates.
        runbook_url: docs/operating.md#podgroupgangcannotform
- interval: 1m
  input_series:
  - {series: podgroup_controller_watches_failing, values: 0x20 1x60}
  alert_rule_test:
  - {eval_time: 19m, alertname: PodGroupWatchFailing}
  - eval_time: 50m
    alertname: PodGroupWatchFailing
    exp_alerts:
    - exp_labels: {severity: info}
      exp_annotations:
        summary: A resource cannot be watched, so what depends on it waits.
        runbook_url: docs/operating.md#podgroupwatchfailing
- interval: 1m
  input_series:
  - {series: podgroup_controller_groups_repaired_total, values: 0x20 0+2x60}
  alert_rule_test:
  - {eval_time: 19m, alertname: PodGroupRepairsRepeat}
  - eval_time: 50m
    alertname: PodGroupRepairsRepeat
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: Something keeps deleting groups that pods need.
        runbook_url: docs/operating.md#podgrouprepairsrepeat
- interval: 1m
  input_series:
  - {series: podgroup_controller_webhook_certificate_expiry_timestamp_seconds, values: 0x20 86400x60}
  alert_rule_test:
  - {eval_time: 19m, alertname: PodGroupWebhookCertificateExpires}
  - eval_time: 50m
    alertname: PodGroupWebhookCertificateExpires
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: The webhook's certificate expires within a week.
        runbook_url: docs/operating.md#podgroupwebhookcertificateexpires
- interval: 1m
  input_series:
  - {series: 'podgroup_controller_gangs{queue="a", state="Partial"}', values: 0 1x10 0x8 1x60}
  - {series: 'podgroup_controller_gangs{queue="b", state="Waiting"}', values: 3x80}
  alert_rule_test:
  - {eval_time: 11m, alertname: PodGroupGangPartial}
  - eval_time: 50m
    alertname: PodGroupGangPartial
    exp_alerts:
    - exp_labels: {severity: warning, queue: a}
      exp_annotations:
        summary: A partly scheduled gang holds resources and does no work.
        runbook_url: docs/operating.md#podgroupgangpartial
- interval: 1m
  input_series:
  - {series: 'podgroup_controller_gang_oldest_wait_seconds{queue="a"}', values: 20000+60x80}
  alert_rule_test:
  - {eval_time: 19m, alertname: PodGroupGangWaitsLong}
  - eval_time: 50m
    alertname: PodGroupGangWaitsLong
    exp_alerts:
    - exp_labels: {severity: info, queue: a}
      exp_annotations:
        summary: A gang has waited for more than six hours.
        runbook_url: docs/operating.md#podgroupgangwaitslong
- interval: 1m
  input_series:
  - {series: podgroup_controller_leader, values: 1x80}
  - {series: podgroup_controller_caches_current, values: 1x5 0 1x14 0x60}
  alert_rule_test:
  - {eval_time: 19m, alertname: PodGroupCachesBehind}
  - eval_time: 50m
    alertname: PodGroupCachesBehind
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations:
        summary: The leader spends most of its time listing the cluster, so new pods wait for their groups.
        runbook_url: docs/operating.md#podgroupcachesbehind
