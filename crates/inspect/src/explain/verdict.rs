//! Says why a gang waits: the first obstacle on the way from a pod to a node. Nothing here does I/O.

use super::case::Case;
use super::evidence::{Evidence, QueueLookup};
use super::quota::check_for_full_queue;
use crate::describe::{self, some_of};
use crate::stored_group::GroupId;
use podgroup_plan::{Blocker, EventReason, Step, keys, quoted};
use podgroup_watchers::{NotServed, membership};
use serde::Serialize;

#[derive(Clone, Serialize)]
pub struct Verdict {
    pub reason: VerdictReason,
    pub ok: bool,
    pub message: String,
    pub fix: String,
}

/// Scripts read these names, so they must not change. `docs/commands.md` explains each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum VerdictReason {
    NotServed,
    OptedOut,
    SchedulingGate,
    QueueMissing,
    QueueClosed,
    Unknown,
    GroupPaused,
    GroupRefused,
    GroupMissing,
    GangCannotForm,
    GroupWithoutPods,
    NoPods,
    Finished,
    Placed,
    WaitingForMembers,
    WaitingForQuota,
    SchedulerReason,
    Grouped,
}

impl VerdictReason {
    fn problem(self, message: impl Into<String>, fix: impl Into<String>) -> Verdict {
        Verdict {
            reason: self,
            ok: false,
            message: message.into(),
            fix: fix.into(),
        }
    }

    fn no_problem(self, message: &str) -> Verdict {
        Verdict {
            reason: self,
            ok: true,
            message: message.into(),
            fix: String::new(),
        }
    }
}

impl Verdict {
    pub fn no_pods() -> Self {
        VerdictReason::NoPods.no_problem("it has no pods, and so needs no group")
    }

    pub fn of(case: &Case<'_>, evidence: &Evidence) -> Self {
        let Some(id) = &case.id else {
            return not_served(case).unwrap_or_else(Self::no_pods);
        };
        scheduling_gate(case)
            .or_else(|| unusable_queue(case, evidence))
            .or_else(|| unreadable_cluster(case, id))
            .or_else(|| paused_group(case, id))
            .or_else(|| stranded_pod(case, id, evidence))
            .or_else(|| gang_that_cannot_form(case))
            .or_else(|| no_pending_pod(case))
            .or_else(|| missing_members(case, id))
            .or_else(|| full_queue(case, evidence))
            .or_else(|| scheduler_reason(case))
            .unwrap_or_else(|| {
                VerdictReason::Grouped.no_problem(
                    "its group is in order, and the scheduler has given no reason to wait",
                )
            })
    }
}

fn not_served(case: &Case<'_>) -> Option<Verdict> {
    let pod = case.pending_pods().next().or(case.pods.first())?;
    let scheduler = &pod.spec.scheduler_name;
    let verdict = match membership(case.cluster.settings(), &pod.metadata, scheduler).err()? {
        NotServed::Scheduler => VerdictReason::NotServed.problem(
            format!("not served: its scheduler is {scheduler}"),
            "set spec.schedulerName to a served one, or add this one to schedulerNames",
        ),
        NotServed::Namespace => VerdictReason::NotServed.problem(
            "not served: its namespace is out of the controller's scope",
            "add it to --namespace, or take it out of excludeNamespaces",
        ),
        NotServed::OptedOut => VerdictReason::OptedOut.problem(
            format!("opted out by the annotation {}", keys::SKIP),
            "remove the annotation, or put the pod in a group of your own",
        ),
        NotServed::OwnGang(key) => VerdictReason::OptedOut.problem(
            format!("not served: it declares its own gang with the annotation {key}"),
            "ask the scheduler's events why that gang waits, or remove the annotation",
        ),
    };
    // Pods that run without our help are no problem.
    Some(Verdict {
        ok: !case.has_pending_pod(),
        ..verdict
    })
}

fn scheduling_gate(case: &Case<'_>) -> Option<Verdict> {
    let gate = case
        .pending_pods()
        .find_map(|pod| pod.spec.scheduling_gates.first())?;
    Some(VerdictReason::SchedulingGate.problem(
        format!("held by the scheduling gate {}", gate.name),
        "ask the controller that set the gate why it has not removed it",
    ))
}

fn unusable_queue(case: &Case<'_>, evidence: &Evidence) -> Option<Verdict> {
    if !case.has_pending_pod() {
        return None;
    }
    let name = case.queue()?;
    match evidence.queues.get(&case.queue_id()?)? {
        QueueLookup::Missing => Some(VerdictReason::QueueMissing.problem(
            format!("the queue {} does not exist", quoted(name)),
            "create the queue, or correct its name where the workload gives it",
        )),
        QueueLookup::Found(status) => {
            let closed = status.closed.as_ref()?;
            let fix = format!("open it: {}", closed.command_to_open);
            Some(
                VerdictReason::QueueClosed
                    .problem(format!("the queue {name} is {}", closed.state), fix),
            )
        }
    }
}

fn unreadable_cluster(case: &Case<'_>, id: &GroupId) -> Option<Verdict> {
    if case.cluster.has_all_pods && case.cluster.listed_formats.contains(&id.format) {
        return None;
    }
    Some(VerdictReason::Unknown.problem(
        "unknown, since pods or groups cannot be listed",
        "see the notes above",
    ))
}

fn paused_group(case: &Case<'_>, id: &GroupId) -> Option<Verdict> {
    if !case.stored.as_ref()?.is_paused() {
        return None;
    }
    let fix = format!(
        "kubectl annotate -n {} podgroup {} {}-",
        id.namespace,
        id.name,
        keys::PAUSED
    );
    Some(VerdictReason::GroupPaused.problem(
        "the group is paused, so it is neither corrected nor deleted",
        fix,
    ))
}

fn stranded_pod(case: &Case<'_>, id: &GroupId, evidence: &Evidence) -> Option<Verdict> {
    if !case.has_stranded_pod() {
        return None;
    }
    if let Some(refusal) = evidence
        .refusals
        .iter()
        .rfind(|message| message.contains(&*id.name))
    {
        return Some(
            VerdictReason::GroupRefused
                .problem("the API server refused the controller's write", refusal),
        );
    }
    let fix = match &case.plan {
        None => "create that PodGroup; or remove its name from the pod template, to get one automatically".into(),
        Some(plan) => match plan.step {
            // The two excepted blockers only mean that this command may not read all that the controller may.
            Step::Blocked(blocker) if !matches!(blocker, Blocker::CacheNotSynced | Blocker::NamespaceNotCached) => {
                format!("the controller would {}", describe::next_step(plan))
            }
            _ => "start podgroup-controller, or check its log; it repairs this at once".into(),
        },
    };
    let message = if case.stored.is_some() {
        "a pod does not name its group yet"
    } else {
        "the group is missing"
    };
    Some(VerdictReason::GroupMissing.problem(message, fix))
}

fn gang_that_cannot_form(case: &Case<'_>) -> Option<Verdict> {
    let note = case
        .plan
        .as_ref()?
        .notes
        .iter()
        .find(|note| note.reason == EventReason::GangCannotForm)?;
    Some(VerdictReason::GangCannotForm.problem("the gang cannot form", &note.message))
}

fn no_pending_pod(case: &Case<'_>) -> Option<Verdict> {
    if case.pods.is_empty() {
        let fix = match &case.plan {
            Some(plan) => format!("podgroup-controller would {}", describe::next_step(plan)),
            None => "delete it, if its writer does not".into(),
        };
        Some(
            VerdictReason::GroupWithoutPods
                .problem("the group has no pods, and may hold quota", fix),
        )
    } else if case.live_pods().next().is_none() {
        Some(
            VerdictReason::Finished
                .no_problem("no pod is waiting: they have finished or are terminating"),
        )
    } else if !case.has_pending_pod() {
        Some(VerdictReason::Placed.no_problem("no pod is waiting: they have nodes"))
    } else {
        None
    }
}

fn missing_members(case: &Case<'_>, id: &GroupId) -> Option<Verdict> {
    let size = case.stored.as_ref()?.spec.min_member;
    let mut counted = case.members.live;
    if id.format.info().counts_succeeded {
        counted += case.members.succeeded;
    }
    if counted >= size {
        return None;
    }
    let fix = if case
        .desired()
        .is_some_and(|desired| desired.spec.min_member < size)
    {
        "the stored size is too large; podgroup-controller would correct it"
    } else {
        "see the workload's events for why the rest are not created, such as a ResourceQuota"
    };
    Some(VerdictReason::WaitingForMembers.problem(
        format!("waiting for members: {counted} of {size} exist"),
        fix,
    ))
}

fn full_queue(case: &Case<'_>, evidence: &Evidence) -> Option<Verdict> {
    let full = check_for_full_queue(case, evidence)?;
    let fix = if full.holders.is_empty() {
        "raise the queue's limit, or ask for less".into()
    } else {
        format!(
            "raise its limit, or free what is held by {}",
            some_of(&full.holders)
        )
    };
    Some(VerdictReason::WaitingForQuota.problem(
        format!(
            "waiting for quota in the queue {}, {}",
            case.queue()?,
            full.cause
        ),
        fix,
    ))
}

fn scheduler_reason(case: &Case<'_>) -> Option<Verdict> {
    let message = case.scheduler_message()?;
    Some(VerdictReason::SchedulerReason.problem(
        format!("the scheduler says: {message}"),
        "add what it lacks, or ask for less",
    ))
}
