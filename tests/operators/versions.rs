//! The schedulers' versions that have been run, and the cases that are known to fail on each.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Each format whose scheduler has been run in several versions, its name, and those versions from the newest down.
pub const VERSIONS: [(&str, &str, &[&str]); 2] = [
    (
        "volcano",
        "Volcano",
        &[
            "v1.15.1", "v1.14.4", "v1.14.0", "v1.13.0", "v1.12.2", "v1.11.2",
        ],
    ),
    ("kai", "KAI", &["v0.17.0", "v0.16.8", "v0.15.3", "v0.14.7"]),
];

/// The cases that have one of these in their names are run only on the newest schedulers.
/// They need a recent scheduler's features or messages, or their programs are slow.
const ONLY_ON_NEWEST: [&str; 14] = [
    "service",
    "old_revision",
    "segment",
    "every_four_workers",
    "explain_",
    "tutorial",
    "a_pilot",
    "queue_tree",
    "_its_operator",
    "kueue_readmits",
    "argo_rollout",
    "role_based",
    "grove_",
    "grouper_differs",
];

const WITHOUT_GANG_PREEMPTION: &[&str] = &["v1.14.4", "v1.14.0", "v1.13.0", "v1.12.2", "v1.11.2"];

const WITHOUT_POLICIES: &[&str] = &["v1.14.0", "v1.13.0", "v1.12.2", "v1.11.2"];

pub struct KnownFailure {
    pub format: &'static str,
    /// An empty list means every version.
    pub versions: &'static [&'static str],
    pub cause: &'static str,
    /// The cases always fail. Otherwise they may pass by chance, which would prove nothing, so they are not run.
    pub is_certain: bool,
    pub cases: &'static [&'static str],
}

pub const KNOWN_FAILURES: &[KnownFailure] = &[
    KnownFailure {
        format: "kai",
        versions: &["v0.16.8", "v0.15.3", "v0.14.7"],
        cause: "These versions schedule the pods of a spare replica one by one",
        is_certain: true,
        cases: &["a_ray_cluster_grows_by_whole_replicas"],
    },
    KnownFailure {
        format: "kai",
        versions: &[],
        cause: "KAI reserves nothing for pods that come later",
        is_certain: true,
        cases: &["leaders_leave_room_for_their_workers"],
    },
    KnownFailure {
        format: "koordinator",
        versions: &[],
        cause: "Koordinator does not retry a spare pod that was pending when its gang first started",
        is_certain: true,
        cases: &["a_deployment_rolls_on_a_full_cluster"],
    },
    KnownFailure {
        format: "volcano",
        versions: WITHOUT_GANG_PREEMPTION,
        cause: "These versions lack the `gangpreempt` action",
        is_certain: true,
        cases: &[
            "a_ray_cluster_loses_a_spare_worker",
            "a_ray_cluster_loses_a_whole_spare_replica",
            "an_elastic_job_keeps_its_first_worker",
            "spark_loses_an_executor_and_keeps_its_driver",
            "every_replica_of_an_urgent_deployment_preempts",
        ],
    },
    KnownFailure {
        format: "volcano",
        versions: WITHOUT_POLICIES,
        cause: "Without `subGroupPolicy`, Volcano knows no replicas, and no topology for one role",
        is_certain: true,
        cases: &[
            "a_ray_cluster_grows_by_whole_replicas",
            "each_replica_stays_in_one_rack",
            "each_ray_replica_stays_in_one_rack",
            "a_rack_for_the_workers_does_not_bind_their_leader",
        ],
    },
    KnownFailure {
        format: "volcano",
        versions: WITHOUT_POLICIES,
        cause: "Without `subGroupPolicy`, spare pods can take the nodes that a role or a replica needs",
        is_certain: false,
        cases: &[
            "a_ray_cluster_starts_with_a_whole_replica",
            "a_small_minimum_keeps_the_parameter_servers",
            "an_elastic_job_waits_for_its_master",
            "an_elastic_job_waits_for_its_master_with_the_webhook",
        ],
    },
    KnownFailure {
        format: "volcano",
        versions: &["v1.13.0", "v1.12.2"],
        cause: "The CRD drops a tier's name, so that topology is ignored",
        is_certain: true,
        cases: &["a_trainjobs_values_reach_its_jobset"],
    },
    KnownFailure {
        format: "volcano",
        versions: &["v1.11.2"],
        cause: "This version has no topology",
        is_certain: true,
        cases: &[
            "a_gang_stays_in_one_rack",
            "a_trainjobs_values_reach_its_jobset",
            "a_tiers_name_never_becomes_a_lower_tier",
        ],
    },
    KnownFailure {
        format: "volcano",
        versions: &["v1.11.2"],
        cause: "Volcano's webhook refuses the pods that [ours](webhook.md) has marked",
        is_certain: true,
        cases: &[
            "a_jobsets_second_stage_starts_whole_with_the_webhook",
            "a_manifest_for_an_operators_own_option_works_unchanged",
        ],
    },
    KnownFailure {
        format: "kai",
        versions: &["v0.16.8", "v0.15.3", "v0.14.7"],
        cause: "A group cannot have its own grace period, and the tests' 5 s can end while KubeRay replaces a replica",
        is_certain: false,
        cases: &["larger_replicas_do_not_end_the_head"],
    },
    KnownFailure {
        format: "kai",
        versions: &["v0.14.7"],
        cause: "The CRD refuses a sub-group whose minimum is 0, so a running gang gets no new sub-group",
        is_certain: true,
        cases: &[
            "a_rule_that_is_switched_off_leaves_the_queue_charged",
            "a_spare_replica_without_a_minimum_is_split",
        ],
    },
    KnownFailure {
        format: "kai",
        versions: &["v0.14.7"],
        cause: "For the same reason, a gang whose role or replica is spare gets a flat group, and starts with any of its pods",
        is_certain: false,
        cases: &[
            "a_ray_cluster_starts_with_a_whole_replica",
            "a_ray_cluster_waits_for_each_groups_minimum",
            "a_small_minimum_keeps_the_parameter_servers",
        ],
    },
    KnownFailure {
        format: "kai",
        versions: &["v0.14.7"],
        cause: "This version has no `minSubGroup`, which the hand-written group uses",
        is_certain: true,
        cases: &["a_spare_replica_with_a_minimum_gets_the_gang_evicted"],
    },
];

impl KnownFailure {
    /// `version` is `None` for a scheduler that has been run in only one.
    pub fn applies_to(&self, case: &str, format: &str, version: Option<&str>) -> bool {
        let has_version = self.versions.is_empty()
            || version.is_some_and(|version| self.versions.contains(&version));
        self.format == format && has_version && self.cases.contains(&case)
    }
}

pub fn newest_version(format: &str) -> Option<&'static str> {
    let (_, _, versions) = VERSIONS.iter().find(|(name, ..)| *name == format)?;
    Some(versions[0])
}

/// `version` is `None` for a scheduler that has been run in only one.
pub fn is_run_on(case: &str, format: &str, version: Option<&str>) -> bool {
    version == newest_version(format) || !ONLY_ON_NEWEST.iter().any(|part| case.contains(part))
}

fn version_under_test(format: &str) -> Option<String> {
    let named = std::env::var(format!("{}_VERSION", format.to_uppercase())).ok();
    named.or(newest_version(format).map(String::from))
}

/// Returns whether the scheduler under test is set up to preempt.
pub fn preempts(format: &str) -> bool {
    version_under_test(format)
        .is_none_or(|version| !WITHOUT_GANG_PREEMPTION.contains(&version.as_str()))
}

pub fn honours_sub_group_policy() -> bool {
    version_under_test("volcano")
        .is_none_or(|version| !WITHOUT_POLICIES.contains(&version.as_str()))
}

/// Returns whether KAI's groups can have a `stalenessGracePeriod`.
pub fn has_grace_period() -> bool {
    version_under_test("kai").as_deref() == newest_version("kai")
}

/// Returns the setting that the manual gives for the version under test.
pub fn disabled_group_fields() -> &'static [&'static str] {
    match version_under_test("volcano").as_deref() {
        Some("v1.14.0") => &["subGroupPolicy"],
        _ => &[],
    }
}

/// Runs a case. One that is known to fail has to fail, so that the manual never lists a failure that has been mended.
pub fn run(case: &str, format: &str, test: impl FnOnce()) {
    let version = version_under_test(format);
    if !is_run_on(case, format, version.as_deref()) {
        return say_not_run(case, format, "It is only for the newest version");
    }
    let mut known = KNOWN_FAILURES.iter();
    match known.find(|failure| failure.applies_to(case, format, version.as_deref())) {
        None => test(),
        Some(failure) if failure.is_certain => {
            let result = catch_unwind(AssertUnwindSafe(test));
            assert!(
                result.is_err(),
                "{case} passes, so take it out of KNOWN_FAILURES"
            );
        }
        Some(failure) => say_not_run(case, format, failure.cause),
    }
}

/// The test harness would hide a line from `eprintln!`.
fn say_not_run(case: &str, format: &str, cause: &str) {
    writeln!(std::io::stderr(), "{case}::{format} is not run: {cause}").unwrap();
}
