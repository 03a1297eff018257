//! The phrases that several commands use.

use podgroup_plan::record::GroupedBy;
use podgroup_plan::{Blocker, Plan, Resources, Step, quoted};
use podgroup_watchers::Gang;

/// Returns a phrase such as `1 pod` or `2 pods`.
pub fn count(number: usize, noun: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    format!("{number} {noun}{plural}")
}

/// Lists the first few names, and counts the rest.
pub fn some_of(names: &[String]) -> String {
    const SHOWN: usize = 5;
    if names.len() <= SHOWN {
        return names.join(", ");
    }
    format!(
        "{} and {} more",
        names[..SHOWN].join(", "),
        names.len() - SHOWN
    )
}

/// Returns whether a queue counts this key of `minResources`. The other keys repeat these for a ResourceQuota.
pub fn is_queue_resource(name: &str) -> bool {
    !(name.starts_with("requests.")
        || name.starts_with("limits.")
        || matches!(name, "pods" | "count/pods"))
}

/// Returns a phrase such as `cpu 2, memory 4Gi, nvidia.com/gpu 1`.
pub fn amounts(resources: &Resources) -> String {
    let counted = resources.iter().filter(|(name, _)| is_queue_resource(name));
    let parts: Vec<_> = counted
        .map(|(name, amount)| format!("{name} {}", amount.to_string_for(name)))
        .collect();
    if parts.is_empty() {
        "nothing".into()
    } else {
        parts.join(", ")
    }
}

/// Returns the end of the phrase "grouped by ...".
pub fn grouped_by(gang: &Gang<'_>) -> String {
    match (gang.rule, &gang.grouped_by) {
        (Some(rule), _) => format!("the rule {}", rule.name.0),
        (None, GroupedBy::GangName { gang, .. }) => {
            format!("the gang annotation, {}", quoted(gang))
        }
        (None, _) => "its owner".into(),
    }
}

/// Returns the end of the sentence "the controller would ...".
pub fn next_step(plan: &Plan) -> String {
    match &plan.step {
        Step::Create(_) | Step::Blocked(Blocker::NamespaceNotCached) => "create the group".into(),
        Step::Update(_) => "update the group".into(),
        Step::Delete(reason) => format!("delete it: {reason}"),
        Step::DeleteAfter(_) | Step::ListPods => "delete it after idleGroupTTL".into(),
        Step::UpToDate | Step::GetWorkload(_) | Step::GetGroup => {
            "keep the group, and mark any pod that lacks it".into()
        }
        Step::Blocked(Blocker::Paused) => "leave it: it is paused".into(),
        Step::Blocked(Blocker::Forbidden(write)) => {
            format!("leave it: groupWrites lacks \"{write}\"")
        }
        Step::Blocked(Blocker::CacheNotSynced) => {
            "decide from the workload, which could not be read here".into()
        }
        Step::Blocked(Blocker::UsedByOtherScheduler) => {
            "leave it: another scheduler's pods name it".into()
        }
        Step::Blocked(_) => {
            let cause = plan
                .notes
                .first()
                .map_or("its workload is gone", |note| &note.message);
            format!("wait: {cause}")
        }
    }
}
