//! Checks where real schedulers put the pods of real operators. `hack/e2e-operators` starts both, and runs these tests.

#![cfg(test)]

mod amounts;
mod data_jobs;
mod eviction;
mod first_hour;
mod grouper;
mod grove;
mod how_to;
mod jvm;
mod kueue;
mod likeness;
mod limits;
mod manual;
mod plain_gangs;
mod preemption;
mod queues;
mod reservations;
mod roles;
mod running_on_kai;
mod segments;
mod serving;
mod site;
mod stand_ins;
mod values;
mod verdicts;
mod versions;
mod workloads;

/// Makes a test of each case on each of its formats, and a row of the manual's table.
macro_rules! cases {
    ($($file:ident::$case:ident on [$($format:ident),+] $row:literal;)+) => {
        const ROWS: &[(&str, &str, &[&str])] = &[$((stringify!($case), $row, &[$(stringify!($format)),+])),+];
        $(mod $case {
            $(#[test]
            #[ignore = "needs real schedulers and operators: run hack/e2e-operators"]
            fn $format() {
                let format = podgroup_formats::by_name(stringify!($format)).unwrap();
                let test = || crate::$file::$case(&crate::site::Site::new(format));
                crate::versions::run(stringify!($case), stringify!($format), test);
            })+
        })+
    };
}

cases! {
    plain_gangs::a_job_starts_whole on [volcano, kai, coscheduling, koordinator]
        "A Job starts whole or not at all";
    plain_gangs::each_wave_of_a_job_starts_whole on [volcano, kai, coscheduling, koordinator]
        "So does its second wave";
    plain_gangs::each_run_of_a_named_gang_starts_whole on [volcano, kai, coscheduling, koordinator]
        "So does the second run of a named gang";
    plain_gangs::each_wave_in_a_named_gang_starts_whole on [volcano, kai, coscheduling, koordinator]
        "So does the second wave of a Job in a named gang";
    plain_gangs::a_deleted_group_is_repaired on [volcano, kai, coscheduling, koordinator]
        "So does a Job whose group was deleted while it waited";
    plain_gangs::a_deployment_rolls_on_a_full_cluster on [volcano, kai, coscheduling, koordinator]
        "A gang Deployment rolls on a full cluster";
    plain_gangs::a_success_evicts_no_other_pod on [volcano, kai]
        "A Job's pods keep running after one has succeeded";
    plain_gangs::a_lost_pod_is_replaced_in_a_full_queue on [volcano, kai]
        "A Job that fills its queue recovers from a lost node";
    plain_gangs::a_lone_pod_can_preempt on [coscheduling]
        "A pod that is no gang can preempt";
    roles::a_jobsets_second_stage_starts_whole on [volcano, kai, coscheduling, koordinator]
        "JobSet: the second stage starts whole";
    roles::a_jobsets_second_stage_starts_whole_with_the_webhook on [volcano, kai]
        "JobSet: the same, with the optional webhook";
    roles::a_jobset_restarts_whole on [volcano, kai, coscheduling, koordinator]
        "JobSet: it restarts whole";
    roles::a_role_of_another_scheduler_is_not_waited_for on [volcano, kai]
        "JobSet: a role of another scheduler is not waited for";
    roles::leader_worker_replicas_start_whole on [volcano, kai]
        "LeaderWorkerSet: each replica starts whole";
    roles::a_replica_restarts_whole_after_a_clean_exit on [volcano, kai]
        "LeaderWorkerSet: a replica restarts whole although its old pods exit with 0";
    reservations::leaders_leave_room_for_their_workers on [volcano, kai]
        "LeaderWorkerSet: `LeaderReady` leaders leave room for their workers";
    reservations::a_gang_too_large_for_its_queue_does_not_block_it on [volcano, kai]
        "LeaderWorkerSet: a replica that is too large for its queue does not block it";
    roles::the_training_operators_jobs_start_whole on [volcano, kai]
        "PyTorchJob, TFJob, XGBoostJob, JAXJob and PaddleJob: each starts whole";
    roles::an_elastic_job_waits_for_its_master on [volcano, kai]
        "PyTorchJob: an elastic one waits for its master, and then runs with its minimum";
    roles::an_elastic_job_waits_for_its_master_with_the_webhook on [volcano, kai]
        "PyTorchJob: the same, with the optional webhook";
    roles::an_elastic_job_starts_with_its_first_worker on [volcano, kai]
        "PyTorchJob: an elastic one without a master starts with worker 0";
    roles::a_small_minimum_keeps_the_parameter_servers on [volcano, kai]
        "TFJob: a small `minAvailable` still includes the chief and the parameter servers";
    roles::mpijob_v1_starts_whole on [volcano, kai]
        "MPIJob v1: it starts whole";
    roles::an_mpi_job_starts_whole on [volcano, kai]
        "MPIJob v2beta1: it starts whole";
    roles::a_late_mpi_launcher_joins_its_workers on [volcano, kai]
        "MPIJob v2beta1: a `WaitForWorkersReady` launcher runs in a queue that the workers fill";
    reservations::a_finished_job_frees_its_queue on [volcano, kai]
        "MPIJob v2beta1: a finished one frees its queue";
    roles::a_ray_cluster_waits_for_each_groups_minimum on [volcano, kai]
        "RayCluster: it waits for each worker group's minimum";
    roles::a_ray_cluster_starts_with_a_whole_replica on [volcano, kai]
        "RayCluster: its minimum is met by a whole replica of several hosts";
    roles::a_ray_cluster_grows_by_whole_replicas on [volcano, kai]
        "RayCluster: it grows by whole replicas";
    how_to::a_job_waits_for_the_queue_that_it_names on [volcano, kai]
        "PyTorchJob: it waits in the queue of its `schedulingPolicy`";
    values::a_gang_has_the_priority_of_its_highest_role on [volcano, kai]
        "PyTorchJob: it goes first if its workers have a high priority";
    how_to::a_manifest_for_an_operators_own_option_works_unchanged on [volcano, kai]
        "MPIJob v2beta1: a manifest without `schedulerName` works with `setSchedulerName`";
    values::a_rayjobs_labels_reach_its_cluster on [volcano, kai]
        "RayJob: its cluster takes the queue and the priority from KubeRay's labels";
    values::a_trainjobs_values_reach_its_jobset on [volcano, kai]
        "TrainJob: its JobSet takes its queue and its rack";
    values::a_cpu_step_does_not_wait_for_its_siblings_gpu on [volcano, kai]
        "Workflow: a CPU step does not wait for its sibling's GPU";
    queues::a_waiting_job_follows_a_corrected_queue on [volcano, kai]
        "A waiting Job follows a corrected queue";
    queues::a_queue_that_a_waiting_job_has_left_can_close on [volcano]
        "The queue that it has left can be closed";
    queues::a_rolled_stateful_set_gets_to_its_new_queue on [volcano, kai]
        "A StatefulSet that is rolled to another queue gets there and keeps its pods, on Volcano by the command in its Warning";
    queues::a_label_takes_no_tenant_out_of_its_queue on [kai]
        "Under `queueFrom: [namespace]`, a label takes no Job out of its queue";
    queues::a_renamed_label_names_the_queue on [kai]
        "The label of `queueLabelKey` names the queue";
    reservations::a_deleted_ray_cluster_frees_its_queue_for_its_clean_up on [volcano]
        "RayCluster: a deleted one frees its queue for its Redis clean-up";
    how_to::a_rule_makes_every_job_a_gang on [volcano, kai]
        "A rule makes every Job a gang";
    how_to::a_job_that_kueue_resumes_starts_whole on [volcano, kai]
        "A suspended Job has no group, and starts whole when it is resumed";
    how_to::a_gang_stays_in_one_rack on [volcano, kai]
        "A Job stays in one rack";
    how_to::each_replica_stays_in_one_rack on [volcano, kai]
        "JobSet: each Job stays in one rack";
    values::each_ray_replica_stays_in_one_rack on [volcano, kai]
        "RayCluster: each replica stays in one rack";
    values::a_rack_for_the_workers_does_not_bind_their_leader on [volcano, kai]
        "LeaderWorkerSet: a rack for the workers does not bind their leader";
    values::a_tiers_name_never_becomes_a_lower_tier on [volcano]
        "A tier's name never becomes a lower tier";
    serving::a_service_starts_replica_by_replica on [volcano, kai]
        "DisaggregatedSet: it starts with a whole replica of each role, and each further one starts whole";
    serving::a_service_starts_replica_by_replica_with_the_webhook on [volcano, kai]
        "DisaggregatedSet: the same, with the optional webhook";
    serving::a_service_keeps_a_group_for_each_replica on [coscheduling]
        "DisaggregatedSet: without sub-groups, each replica keeps a group of its own";
    serving::a_service_waits_for_a_raised_minimum on [volcano, kai]
        "DisaggregatedSet: it waits for a role's raised minimum";
    serving::a_service_with_small_leaders_fits_a_queue_of_its_minimum on [volcano, kai]
        "DisaggregatedSet: one whose leaders have no GPU fits a queue of its minimum";
    serving::a_service_whose_leaders_come_first_starts on [volcano, kai]
        "DisaggregatedSet: under `LeaderReady`, its roles' leaders start together";
    serving::a_service_outlives_one_of_two_replicas on [volcano, kai]
        "DisaggregatedSet: losing one of two replicas disturbs no other";
    serving::a_service_that_has_lost_a_role_frees_its_nodes on [volcano, kai]
        "DisaggregatedSet: one that has lost a role is evicted, and comes back whole";
    serving::a_service_rolls_on_a_full_cluster on [volcano, kai]
        "DisaggregatedSet: it rolls on a full cluster, in steps below its minimum";
    serving::an_old_revision_keeps_its_own_roles_and_sizes on [volcano, kai]
        "DisaggregatedSet: an old revision keeps its own roles and sizes";
    serving::a_role_based_group_starts_instance_by_instance on [volcano, kai]
        "RoleBasedGroup: under the example rule, it starts as a DisaggregatedSet does";
    grove::grove_starts_each_cliques_minimum_together on [kai]
        "Grove: each clique's minimum starts together";
    grove::grove_keeps_each_replica_of_a_scaling_group_in_one_rack on [kai]
        "Grove: each replica of a scaling group stays in one rack";
    how_to::two_deployments_start_as_one_service on [volcano, kai]
        "Two Deployments with roles start as one service";
    how_to::two_deployments_start_as_one_service_with_the_webhook on [volcano, kai]
        "So do they with the optional webhook";
    how_to::every_four_workers_share_a_rack on [volcano, kai]
        "Segments: a PyTorchJob's workers";
    segments::an_elastic_job_grows_by_segments_from_the_first on [volcano, kai]
        "Segments: an elastic PyTorchJob starts with its first, and grows by whole ones";
    segments::an_indexed_job_has_segments on [volcano, kai]
        "Segments: an Indexed Job, whose new pod returns to its rack";
    segments::an_indexed_job_has_segments_with_the_webhook on [volcano, kai]
        "Segments: the same, with the optional webhook";
    segments::a_stateful_set_grows_by_segments on [volcano, kai]
        "Segments: a StatefulSet grows by whole ones";
    segments::a_jobset_has_segments_in_each_job on [volcano, kai]
        "Segments: each Job of a JobSet";
    segments::a_trainjob_has_segments on [volcano, kai]
        "Segments: a TrainJob";
    segments::an_mpi_job_has_segments on [volcano, kai]
        "Segments: an MPIJob v2beta1";
    segments::a_ray_cluster_has_segments on [volcano, kai]
        "Segments: a RayCluster";
    segments::a_leader_worker_sets_sub_groups_are_its_segments on [volcano, kai]
        "Segments: a LeaderWorkerSet's `subGroupSize`";
    segments::an_extra_leader_shares_the_first_segments_rack on [volcano, kai]
        "Segments: an extra leader shares the first one's rack";
    segments::a_services_replicas_have_segments on [volcano, kai]
        "Segments: a DisaggregatedSet";
    segments::segments_stay_within_the_gangs_block on [volcano]
        "Segments: they stay within the whole gang's level";
    grouper::kais_grouper_differs_as_the_manual_says on [kai]
        "KAI's own grouper places pods as [its page](kai.md#coming-from-kais-own-grouper) says";
    preemption::a_ray_cluster_loses_a_spare_worker on [volcano, kai]
        "Preemption: a RayCluster loses a spare worker, and keeps its head";
    preemption::a_ray_cluster_loses_a_whole_spare_replica on [volcano, kai]
        "Preemption: a RayCluster loses a whole spare replica, and keeps the other";
    preemption::an_elastic_job_keeps_its_first_worker on [volcano, kai]
        "Preemption: an elastic PyTorchJob keeps worker 0";
    preemption::spark_loses_an_executor_and_keeps_its_driver on [volcano, kai]
        "Preemption: pods with Spark's labels lose an executor, and keep their driver";
    how_to::every_replica_of_an_urgent_deployment_preempts on [volcano, kai]
        "Preemption: every replica of an urgent gang Deployment gets a node";
    preemption::pod_by_pod_preemption_ignores_roles on [volcano]
        "A limit: the `preempt` action evicts a head that is in the way, although workers are spare";
    preemption::pod_by_pod_reclaim_ignores_roles on [volcano]
        "A limit: so does the `reclaim` action";
    preemption::pod_by_pod_preemption_spares_a_head_that_is_not_preemptable on [volcano]
        "The `preempt` action spares a head that is not `preemptable`, and takes a worker";
    amounts::ray_asks_for_what_is_reserved on [volcano]
        "RayCluster and RayJob: the real pods ask for what was reserved";
    amounts::spark_by_its_operator_asks_for_what_is_reserved on [volcano]
        "SparkApplication: the real pods ask for what was reserved";
    data_jobs::spark_without_its_operator_is_told_how_to_reserve on [volcano]
        "`spark-submit`: a starved application is reported, and runs with the `--conf` line in the report";
    amounts::flink_by_its_operator_asks_for_what_is_reserved on [volcano]
        "FlinkDeployment: the real pods ask for what was reserved";
    data_jobs::standalone_flink_by_its_operator_starts_whole on [volcano]
        "FlinkDeployment: a standalone cluster starts whole";
    data_jobs::flink_without_its_operator_is_one_gang on [volcano]
        "Flink without its operator's CRD: its pods run in one group";
    kueue::kueue_readmits_a_job_whole on [volcano, kai]
        "Kueue: a Job starts whole, is preempted, and starts whole again";
    kueue::kueue_readmits_a_jobset_whole on [volcano, kai]
        "Kueue: so does a JobSet";
    kueue::kueue_readmits_a_rayjob_whole on [volcano, kai]
        "Kueue: so does a RayJob";
    plain_gangs::an_argo_rollout_rolls_on_a_full_cluster on [volcano, kai]
        "Argo Rollouts: a gang starts whole, and rolls on a full cluster";
    running_on_kai::a_rule_that_is_switched_off_leaves_the_queue_charged on [kai]
        "RayCluster: with its rule switched off, it runs on, grows, and is charged to its queue";
    running_on_kai::larger_replicas_do_not_end_the_head on [kai]
        "RayCluster: it runs on while its replicas get more hosts";
    running_on_kai::a_pod_that_kais_grouper_takes_over_is_scheduled on [kai]
        "TFJob: its pods start after another writer has moved them to a flat group";
    running_on_kai::a_named_gang_that_loses_a_node_comes_back_whole on [kai]
        "A named gang that has lost a node is evicted by the scheduler, and comes back whole";
    eviction::a_job_comes_back_whole on [volcano, coscheduling, koordinator]
        "Eviction: a Job that has lost a node frees its GPUs, and comes back whole";
    eviction::a_deployment_comes_back_whole on [volcano, coscheduling, koordinator]
        "Eviction: so does a Deployment";
    eviction::a_jobset_comes_back_whole on [volcano, coscheduling]
        "Eviction: so does a JobSet";
    eviction::a_replica_without_a_restart_policy_comes_back_whole on [volcano, coscheduling]
        "Eviction: so does a LeaderWorkerSet's replica under `None`";
    eviction::a_replica_that_restarts_itself_comes_back_whole on [volcano]
        "Eviction: so does one under `RecreateGroupOnPodRestart`";
    eviction::an_mpi_job_that_restarts_containers_comes_back_whole on [volcano]
        "Eviction: so does an MPIJob v2beta1 under `OnFailure`";
    eviction::an_mpi_job_that_never_restarts_containers_comes_back_whole on [volcano]
        "Eviction: so does one under `Never`";
    eviction::a_ray_cluster_comes_back_whole on [volcano, coscheduling]
        "Eviction: so does a RayCluster";
    eviction::a_training_job_is_evicted_only_if_it_survives on [volcano]
        "Eviction: of the training operator's five kinds under each restart policy, just those that survive it are evicted";
    eviction::mpijob_v1_is_evicted_only_if_it_survives on [volcano]
        "Eviction: the same for an MPIJob v1";
    eviction::a_rayjob_is_spared_and_would_have_failed on [volcano]
        "Eviction: a RayJob in `SidecarMode` is spared, and would have failed";
    eviction::a_ray_cluster_that_outgrows_the_free_gpus_is_spared on [volcano, coscheduling]
        "Eviction: a RayCluster that outgrows the free GPUs is spared";
    eviction::a_stateful_set_whose_new_template_fits_nowhere_is_spared on [volcano]
        "Eviction: a StatefulSet whose new template fits nowhere is spared";
    eviction::a_leader_whose_workers_fit_nowhere_is_spared on [volcano, coscheduling]
        "Eviction: a `LeaderReady` leader whose workers fit nowhere is spared";
    eviction::a_container_that_exits_with_0_completes_its_index on [volcano]
        "A limit: an evicted container that exits with 0 completes its index";
    verdicts::explain_names_an_admitted_gang_that_fits_no_node on [volcano]
        "`explain`'s fix works: an admitted gang that fits no node keeps another out";
    verdicts::explain_names_another_queues_guarantee on [volcano]
        "`explain`'s fix works: another queue's guarantee";
    verdicts::explain_names_the_full_parent_in_a_queue_tree on [volcano]
        "`explain`'s fix works: a full parent queue";
    verdicts::explain_quotes_the_groups_event_beside_a_queue_tree on [volcano]
        "`explain`'s fix works: a cause that only the group's event has";
    verdicts::explain_tells_a_quota_from_a_limit on [kai]
        "`explain`'s fix works: a quota, and not a limit";
    verdicts::explain_quotes_the_pod_that_found_no_node on [volcano, kai]
        "`explain`'s fix works: a cause that only one pod's message has";
    verdicts::explain_does_not_offer_to_free_the_workloads_own_gang on [volcano, kai]
        "`explain`'s fix works: a queue that the workload's own old revision fills";
    first_hour::the_tutorial_works_as_written on [volcano]
        "The tutorial works as it is written";
    first_hour::a_pilot_makes_gangs_and_the_way_back_frees_their_quota on [volcano]
        "A pilot makes gangs beside Volcano's controller, and the way back frees their quota";
    likeness::the_scheduler_does_what_its_model_does on [volcano, kai, coscheduling, koordinator]
        "The scheduler places and evicts as the simulation's model of it does";
    limits::a_spare_replica_without_a_minimum_is_split on [kai]
        "A limit: in a hand-written group, a spare replica without a minimum is split";
    limits::a_spare_replica_with_a_minimum_gets_the_gang_evicted on [kai]
        "A limit: in a hand-written group, a spare replica with a minimum gets the gang evicted";
    limits::a_size_that_includes_later_pods_keeps_the_leader_waiting on [kai]
        "A limit: a hand-written group that counts later workers keeps their leader waiting";
}
