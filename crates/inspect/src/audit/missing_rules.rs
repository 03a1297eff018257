//! Reports the workloads whose built-in rule is off. Their pods are in several groups, so no one group shows the harm.

use crate::cluster::ClusterSnapshot;
use crate::describe::count;
use crate::missing_rule::MissingRule;
use crate::stored_group::GroupId;
use std::collections::{BTreeMap, BTreeSet};

/// A workload of which some pods hold nodes while others wait.
pub struct SplitWorkload<'a> {
    pub missing_rule: &'a MissingRule,
    /// One of the groups in which its pods wait.
    pub waiting_group: &'a GroupId,
    pub detail: String,
}

#[derive(Default)]
struct Tally<'a> {
    scheduled: u32,
    waiting: u32,
    waiting_group: Option<&'a GroupId>,
}

/// Returns the workloads that have started in part.
pub fn split_workloads(cluster: &ClusterSnapshot) -> Vec<SplitWorkload<'_>> {
    let mut tallies = BTreeMap::<_, Tally<'_>>::new();
    for (id, group) in &cluster.groups {
        let Some(missing_rule) = group
            .missing_rule
            .as_deref()
            .filter(|rule| rule.makes_gangs)
        else {
            continue;
        };
        let counts = group.pods().counts;
        let tally = tallies.entry((&id.namespace, missing_rule)).or_default();
        tally.scheduled += counts.scheduled;
        tally.waiting += counts.live - counts.scheduled;
        if counts.scheduled < counts.live {
            tally.waiting_group.get_or_insert(id);
        }
    }
    let started = tallies.into_iter().filter(|(_, tally)| tally.scheduled > 0);
    started
        .filter_map(|((_, missing_rule), tally)| {
            Some(SplitWorkload {
                missing_rule,
                waiting_group: tally.waiting_group?,
                detail: format!(
                    "has {} on nodes and {} waiting: {}",
                    count(tally.scheduled as usize, "pod"),
                    tally.waiting,
                    missing_rule.describe()
                ),
            })
        })
        .collect()
}

/// Returns one note for each rule that some workload needs, whether or not that has done harm yet.
pub fn notes(cluster: &ClusterSnapshot) -> BTreeSet<String> {
    let rules = cluster
        .groups
        .values()
        .filter_map(|group| group.missing_rule.as_deref());
    rules.map(MissingRule::describe).collect()
}
