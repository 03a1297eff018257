//! The phrases that several commands use.

use podgroup_config::Settings;
use podgroup_plan::record::{GroupedBy, Role};
use podgroup_plan::{Blocker, Eviction, Plan, Resources, RoleProgress, Step, Text, quoted};
use podgroup_watchers::Grouping;
use std::collections::BTreeSet;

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
pub fn grouped_by(gang: &Grouping<'_>) -> String {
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

/// Returns the end of the sentence "No problems in ...". An empty set of namespaces stands for `-A`.
pub fn scope(namespaces: &BTreeSet<Text>, settings: &Settings) -> String {
    let list = |names: &BTreeSet<Text>| Vec::from_iter(names.iter().cloned()).join(", ");
    if !namespaces.is_empty() {
        format!("namespace {}", list(namespaces))
    } else if !settings.namespaces.is_empty() {
        let served = &settings.namespaces - &settings.exclude_namespaces;
        format!(
            "the namespaces that the controller serves: {}",
            list(&served)
        )
    } else if !settings.exclude_namespaces.is_empty() {
        format!("all namespaces but {}", list(&settings.exclude_namespaces))
    } else {
        "all namespaces".into()
    }
}

/// Adds `times` copies of `amounts` to a total.
pub fn add_resources(total: &mut Resources, amounts: &Resources, times: u32) {
    for (name, amount) in amounts {
        let sum = total.entry(name.clone()).or_default();
        *sum = *sum + *amount * times;
    }
}

/// Returns a duration in its two largest units, such as `45s`, `5m30s` or `2d3h`.
pub fn age(seconds: i64) -> String {
    // The API server's clock may be ahead of ours.
    let seconds = seconds.max(0);
    let (minutes, hours, days) = (seconds / 60, seconds / 3600, seconds / 86_400);
    if days > 0 {
        format!("{days}d{}h", hours % 24)
    } else if hours > 0 {
        format!("{hours}h{}m", minutes % 60)
    } else if minutes > 0 {
        format!("{minutes}m{}s", seconds % 60)
    } else {
        format!("{seconds}s")
    }
}

/// Returns a time in Unix seconds as RFC 3339.
pub fn timestamp(seconds: i64) -> String {
    jiff::Timestamp::from_second(seconds)
        .unwrap_or_default()
        .to_string()
}

/// Returns a role's name for a reader. Where a rule tells roles by an index, 0 is the leader and `*` is the rest.
pub fn role_name(name: &str) -> &str {
    match name {
        "0" => "leader",
        Role::REST => "worker",
        _ => name,
    }
}

/// Returns each role's scheduled pods and its minimum, such as `master=1/1,worker=2/4`.
pub fn roles(roles: &[RoleProgress]) -> Option<String> {
    let describe = |role: &RoleProgress| {
        format!(
            "{}={}/{}",
            role_name(&role.name),
            role.scheduled,
            role.minimum
        )
    };
    let described: Vec<_> = roles.iter().map(describe).collect();
    (!described.is_empty()).then(|| described.join(","))
}

/// Says what `partialGangTimeout` does to a `Partial` gang. It ends the sentence "the controller would ...".
pub fn eviction(plan: &Plan) -> String {
    match &plan.eviction {
        Eviction::NotNeeded => "leave its pods, because partialGangTimeout is not set".into(),
        Eviction::Spared(reasons) => {
            let reasons: Vec<_> = reasons.iter().map(ToString::to_string).collect();
            format!("leave its pods, because {}", reasons.join("; and "))
        }
        Eviction::Planned { .. } => {
            "evict its scheduled pods after partialGangTimeout, once it has read each owner and none has opted out".into()
        }
    }
}
