//! Finds an admitted gang that fits no node. Its reservation keeps other gangs out, and it never ends by itself.

use crate::cluster::ClusterSnapshot;
use crate::describe::{amounts, is_queue_resource};
use crate::diagnosis::{Evidence, GangView, estimate_on_empty_nodes};
use podgroup_formats::Admission;
use podgroup_plan::{GangState, Text};
use std::collections::BTreeSet;

/// The Cluster Autoscaler gives a new node this many seconds. Until then, a gang that harms no other may be waiting for one.
const TIME_TO_ADD_NODES: i64 = 15 * 60;

pub fn is_admitted_and_waiting(view: &GangView<'_>) -> bool {
    let status = view.stored.as_ref().map(|stored| &stored.status);
    let reserves = status.is_some_and(|status| {
        status.admission == Admission::Reserved && !status.charged.is_empty()
    });
    reserves && view.state() == GangState::Waiting
}

/// Returns the resources that some group asks for which the scheduler has refused to admit.
pub fn resources_of_groups_kept_out(
    cluster: &ClusterSnapshot,
    evidence: &Evidence,
) -> BTreeSet<Text> {
    if evidence.nodes.is_empty() {
        return BTreeSet::new();
    }
    let kept_out = GangView::all(cluster)
        .filter(|view| view.awaits_admission() && view.scheduler_message().is_some());
    let resources = kept_out
        .filter_map(|view| view.stored)
        .flat_map(|stored| stored.status.charged.into_iter().map(|(name, _)| name));
    resources.filter(|name| is_queue_resource(name)).collect()
}

pub fn describe(
    view: &GangView<'_>,
    evidence: &Evidence,
    kept_out: &BTreeSet<Text>,
) -> Option<String> {
    let reserved = &view
        .stored
        .as_ref()
        .filter(|_| is_admitted_and_waiting(view))?
        .status
        .charged;
    let does_harm = reserved.keys().any(|name| kept_out.contains(name))
        || view.cluster.read_at - view.since() > TIME_TO_ADD_NODES;
    let shortage = does_harm.then(|| estimate_on_empty_nodes(view, evidence))??;
    Some(format!(
        "reserves {}, and would not fit even on empty nodes: it {shortage}; delete it, or add nodes that its pods may use",
        amounts(reserved)
    ))
}
