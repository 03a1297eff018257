//! Says why the scheduler leaves a gang waiting whose group and pods are in order. Nothing here does I/O.
//!
//! A cause that the objects prove comes before one that they only suggest.

use super::quota::{FullQueue, Limit, certain_limits, possible_limits};
use super::{Evidence, GangView, QueueFault, Verdict, VerdictReason, fit};
use crate::describe::some_of;
use podgroup_formats::Refusal;
use podgroup_plan::{GangState, Quantity};

pub fn find_cause(view: &GangView<'_>, evidence: &Evidence) -> Option<Verdict> {
    full_queue(view, evidence)
        .or_else(|| queue_named_by_scheduler(view))
        .or_else(|| too_few_nodes(view, evidence))
        .or_else(|| cause_of_refusal(view, evidence))
}

fn cause_of_refusal(view: &GangView<'_>, evidence: &Evidence) -> Option<Verdict> {
    let message = view
        .scheduler_message()
        .filter(|_| view.pods.has_pending_pod())?;
    // An event about the admission says nothing once the group has been admitted.
    let event = (view.stored.as_ref().filter(|_| view.awaits_admission()))
        .and_then(|stored| evidence.group_events.get(&stored.metadata.uid));
    let has_other_cause = message.has_cause() && !view.awaits_admission();
    let inferred = || {
        exceeded_limit(possible_limits(view, evidence), view, evidence)
            .or_else(|| blocking_reservations(view, evidence))
            .or_else(|| queue_with_children(view, evidence).filter(|_| event.is_none()))
    };
    if let Some(verdict) = (!has_other_cause).then(inferred).flatten() {
        return Some(verdict);
    }
    let message = event.unwrap_or(&message);
    let verdict = match message.refusal() {
        Refusal::WithoutCause => return unknown_cause(view, &message.text),
        Refusal::QueueAtLimit | Refusal::OverQuota { .. } => VerdictReason::WaitingForQuota,
        Refusal::Other(_) => VerdictReason::SchedulerReason,
    };
    Some(
        verdict
            .problem(message.quote(), "correct what that message names")
            .summed_up_as(message.summary()),
    )
}

fn unknown_cause(view: &GangView<'_>, message: &str) -> Option<Verdict> {
    let summary = if view.awaits_admission() {
        "not admitted to its queue"
    } else {
        "admitted, but not scheduled"
    };
    let verdict = VerdictReason::SchedulerReason.problem(
        format!(
            "the gang is {summary}, and the cause is not known; the scheduler says only: {message}"
        ),
        format!("search the scheduler's log, at -v=4, for {}", view.id?.name),
    );
    Some(verdict.summed_up_as(summary))
}

/// Returns the end of a fix, if a gang of `room` pods would start. It names the field that holds the gang's size.
pub fn or_ask_for_fewer(view: &GangView<'_>, room: u32) -> String {
    if room == 0 || view.progress.size <= 1 || view.state() == GangState::Running {
        return String::new();
    }
    match &view.progress.size_field {
        Some(field) => format!(", or lower {field}"),
        None => ", or ask for fewer pods".into(),
    }
}

pub fn full_queue(view: &GangView<'_>, evidence: &Evidence) -> Option<Verdict> {
    if !view.pods.has_pending_pod() && view.state() != GangState::Idle {
        return None;
    }
    exceeded_limit(certain_limits(view, evidence), view, evidence)
}

fn exceeded_limit(limits: Vec<Limit>, view: &GangView<'_>, evidence: &Evidence) -> Option<Verdict> {
    let full = FullQueue::among(limits, view, evidence)
        .into_iter()
        .next()?;
    let Limit {
        queue: (_, queue),
        resource,
        amount,
        guaranteed_to,
    } = &full.limit;
    let limit = format!("{resource} {}", amount.to_string_for(resource));
    let (cause, mut fix) = if guaranteed_to.is_empty() {
        (
            format!("which allows {limit}"),
            format!("raise the limit of the queue {queue}"),
        )
    } else {
        let others = some_of(guaranteed_to);
        (
            format!("which has {limit} beside what is guaranteed to {others}"),
            format!("lower the guarantee of {others}"),
        )
    };
    let holders: Vec<_> = full
        .holders_to_free(view, evidence)
        .iter()
        .map(|holder| holder.describe())
        .collect();
    if holders.is_empty() {
        let free = amount.saturating_sub(full.held_by_others);
        fix += &or_ask_for_fewer(
            view,
            (free * view.progress.size).times_that_fit(full.needed),
        );
    } else {
        fix += &format!(", or free what is held by {}", some_of(&holders));
    }
    let mut summary = "waiting for quota";
    if full.is_too_small() && guaranteed_to.is_empty() {
        (summary, fix) = (
            "larger than its queue allows",
            format!("the gang {}; {fix}", full.describe_excess()),
        );
    }
    let message = format!("waiting for quota in the queue {queue}, {cause}");
    Some(
        VerdictReason::WaitingForQuota
            .problem(message, fix)
            .summed_up_as(summary),
    )
}

fn queue_named_by_scheduler(view: &GangView<'_>) -> Option<Verdict> {
    let message = view
        .scheduler_message()
        .filter(|_| view.pods.has_pending_pod())?;
    let (queue, fix) = match message.refusal() {
        Refusal::OverQuota { queue, other_fix } => (
            queue,
            format!("raise the quota of the queue {queue}, or {other_fix}"),
        ),
        Refusal::QueueAtLimit => (
            &**view.queue()?,
            "raise the limit that the message names".into(),
        ),
        Refusal::WithoutCause | Refusal::Other(_) => return None,
    };
    let cause = format!(
        "waiting for quota in the queue {queue}, as {}",
        message.quote()
    );
    Some(
        VerdictReason::WaitingForQuota
            .problem(cause, fix)
            .summed_up_as("waiting for quota"),
    )
}

fn too_few_nodes(view: &GangView<'_>, evidence: &Evidence) -> Option<Verdict> {
    let shortage = fit::estimate(view, evidence)?;
    // Scripts know a gang that the scheduler has turned down by this reason.
    let reason = match view.scheduler_message() {
        Some(_) => VerdictReason::SchedulerReason,
        None => VerdictReason::DoesNotFit,
    };
    let may_free = fit::estimate_on_empty_nodes(view, evidence).is_none();
    let verb = if may_free { "free or add" } else { "add" };
    let fix = format!(
        "{verb} nodes that these pods may use{}",
        or_ask_for_fewer(view, shortage.room)
    );
    Some(reason.problem(format!("by an estimate, the gang {shortage}"), fix))
}

/// A scheduler admits no more than the nodes have, and counts what it has admitted even if that never runs.
fn blocking_reservations(view: &GangView<'_>, evidence: &Evidence) -> Option<Verdict> {
    let stored = view.stored.as_ref().filter(|_| view.awaits_admission())?;
    stored.status.charged.iter().find_map(|(resource, needed)| {
        let mut blockers: Vec<_> = (evidence.reservations.iter())
            .filter_map(|holder| Some((holder.holding.unused(resource)?, holder)))
            .collect();
        blockers.sort_by_key(|(amount, _)| std::cmp::Reverse(*amount));
        let reserved = blockers.iter().map(|(amount, _)| *amount).reduce(|total, amount| total + amount)?;
        let used = evidence.node_usage.iter().flatten().filter_map(|(_, usage)| usage.get(resource));
        let free = used.copied().fold(evidence.cluster_total(resource)?, Quantity::saturating_sub);
        let blockers: Vec<_> = blockers.iter().map(|(_, holder)| holder.describe()).collect();
        (*needed + reserved > free).then(|| {
            let (free, reserved) = (free.to_string_for(resource), reserved.to_string_for(resource));
            VerdictReason::WaitingForQuota.problem(
                format!("waiting for admission: the nodes have {resource} {free} free, but {reserved} are reserved for gangs that do not run"),
                format!("delete, or make room for, {}", some_of(&blockers)),
            )
        })
    })
}

fn queue_with_children(view: &GangView<'_>, evidence: &Evidence) -> Option<Verdict> {
    let queue = view
        .queue_id()
        .filter(|queue| view.awaits_admission() && evidence.parent_queues.contains(queue))?;
    let (cause, fix) = QueueFault::NotLeaf.describe(&queue.1);
    Some(VerdictReason::QueueNotLeaf.problem(cause, fix))
}
