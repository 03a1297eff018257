//! The checks that find a gang which holds resources in vain, or can never get them.
//!
//! Each returns the problem and its detail.

use super::problem::Problem;
use crate::describe::{age, amounts, some_of};
use crate::diagnosis::{
    Evidence, GangView, QueueFault, fix_for_starvation, reservation_beyond_limit,
};
use podgroup_formats::Admission;
use podgroup_plan::{EventReason, GangState, quoted};
use std::collections::BTreeSet;

/// A workload creates its pods within moments. A gang that gets none for this many seconds is stuck.
const LONGEST_GAP_BETWEEN_PODS: i64 = 60;

type Check = fn(&GangView<'_>, &Evidence) -> Option<(Problem, String)>;

pub const CHECKS: [Check; 5] = [
    partly_placed,
    unusable_queue,
    too_large,
    short_of_pods,
    broken_topology,
];

fn partly_placed(view: &GangView<'_>, _: &Evidence) -> Option<(Problem, String)> {
    if view.state() != GangState::Partial {
        return None;
    }
    let fix = fix_for_starvation(view).map(|fix| format!("; {fix}"));
    let detail = format!(
        "for {}, only {}; they hold {}{}",
        age(view.cluster.read_at - view.since()),
        view.progress.describe_shortfall(),
        amounts(&view.held()),
        fix.unwrap_or_default()
    );
    Some((Problem::PartlyPlaced, detail))
}

fn unusable_queue(view: &GangView<'_>, evidence: &Evidence) -> Option<(Problem, String)> {
    let fault = evidence
        .queue_fault(view)
        .filter(|_| view.pods.has_pending_pod())?;
    let problem = match fault {
        QueueFault::Missing => Problem::QueueMissing,
        QueueFault::Closed(_) => Problem::QueueClosed,
        QueueFault::NotLeaf => Problem::QueueNotLeaf,
    };
    let (cause, fix) = fault.describe(view.queue()?);
    Some((problem, format!("{cause}; {fix}")))
}

fn too_large(view: &GangView<'_>, evidence: &Evidence) -> Option<(Problem, String)> {
    if !view.state().lacks_nodes() {
        return None;
    }
    Some((
        Problem::ReservationTooLarge,
        reservation_beyond_limit(view, evidence)?,
    ))
}

fn short_of_pods(view: &GangView<'_>, _: &Evidence) -> Option<(Problem, String)> {
    let status = &view.stored.as_ref()?.status;
    let (pods, size) = view.too_few_members()?;
    let without_new_pod = view.cluster.read_at - view.pods.newest_live?;
    let is_stuck = view.state() == GangState::Waiting
        && status.admission == Admission::Reserved
        && without_new_pod >= LONGEST_GAP_BETWEEN_PODS;
    if !is_stuck || view.note(EventReason::GangCannotForm).is_some() {
        return None;
    }
    let detail = format!(
        "has had {pods} of {size} pods for {}, and reserves {}; explain says why the rest are not created",
        age(without_new_pod),
        amounts(&status.charged)
    );
    Some((Problem::ShortOfPods, detail))
}

fn broken_topology(view: &GangView<'_>, evidence: &Evidence) -> Option<(Problem, String)> {
    view.confined_instances().find_map(|(part, level, _, pods)| {
        let domains = evidence.domains.get(level)?;
        // A node that has been removed says nothing, and a node outside the topology is a place of its own.
        let nodes = pods.nodes.iter().filter(|node| evidence.has_node(node));
        let places: BTreeSet<_> = nodes
            .map(|node| domains.get(&**node).cloned().unwrap_or_else(|| format!("the node {node}")))
            .collect();
        if places.len() <= 1 {
            return None;
        }
        let subject = if part.name.is_empty() { "the gang".into() } else { format!("the sub-group {}", quoted(&part.name)) };
        let detail = format!(
            "{subject} requires one {level}, and its pods are on {}; check that the scheduler's topology plug-in is on",
            some_of(&Vec::from_iter(places))
        );
        Some((Problem::TopologyBroken, detail))
    })
}
