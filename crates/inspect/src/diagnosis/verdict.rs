//! Says why a gang waits: the first obstacle on the way from a pod to a node. Nothing here does I/O.

use super::evidence::Leadership;
use super::quota::full_resource_quota;
use super::waiting::{self, full_queue, or_ask_for_fewer};
use super::{Evidence, GangView, QueueFault, fix_for_starvation};
use crate::describe::{self, amounts};
use crate::stored_group::GroupId;
use podgroup_plan::{Blocker, GangState, MemberCounts, Step, keys};
use podgroup_watchers::NotServed;
use serde::Serialize;

#[derive(Clone, Serialize)]
pub struct Verdict {
    pub reason: VerdictReason,
    pub ok: bool,
    pub message: String,
    pub fix: String,
    /// The message in a few words, for `list`. It is empty for a gang that runs.
    #[serde(skip)]
    pub summary: String,
}

/// Scripts read these names, so they must not change. `docs/reference/commands.md` explains each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum VerdictReason {
    NotServed,
    OptedOut,
    SchedulingGate,
    QueueMissing,
    QueueClosed,
    QueueNotLeaf,
    Unknown,
    GroupPaused,
    GroupRefused,
    GroupMissing,
    GangCannotForm,
    GroupWithoutPods,
    PodsRefused,
    NoPods,
    Finished,
    Placed,
    WaitingForMembers,
    WaitingForQuota,
    SchedulerReason,
    DoesNotFit,
    PartlyPlaced,
    Grouped,
}

impl VerdictReason {
    pub(super) fn problem(self, message: impl Into<String>, fix: impl Into<String>) -> Verdict {
        let message = message.into();
        Verdict {
            reason: self,
            ok: false,
            summary: message.clone(),
            message,
            fix: fix.into(),
        }
    }

    fn no_problem(self, message: &str) -> Verdict {
        Verdict {
            reason: self,
            ok: true,
            message: message.into(),
            fix: String::new(),
            summary: String::new(),
        }
    }
}

impl Verdict {
    /// Judges a workload that has neither pods nor a group.
    pub fn without_pods(evidence: &Evidence) -> Self {
        refused_pods(evidence).unwrap_or_else(|| {
            VerdictReason::NoPods.no_problem("it has no pods, and so needs no group")
        })
    }

    pub fn of(view: &GangView<'_>, evidence: &Evidence) -> Self {
        let Some(id) = view.id else {
            return not_served(view).unwrap_or_else(|| Self::without_pods(evidence));
        };
        if view.is_stopping() {
            return VerdictReason::Finished
                .no_problem("no pod is waiting: its workload is being stopped")
                .summed_up_as("being stopped");
        }
        let verdict = scheduling_gate(view)
            .or_else(|| unusable_queue(view, evidence))
            .or_else(|| unreadable_cluster(view, id))
            .or_else(|| paused_group(view, id))
            .or_else(|| stranded_pod(view, id, evidence))
            .or_else(|| gang_that_cannot_form(view))
            .or_else(|| no_pending_pod(view, evidence))
            .or_else(|| missing_members(view, evidence))
            .or_else(|| waiting::find_cause(view, evidence))
            .unwrap_or_else(|| {
                VerdictReason::Grouped
                    .no_problem(
                        "its group is in order, and the scheduler has given no reason to wait",
                    )
                    .summed_up_as("the scheduler has given no reason")
            });
        if view.state() == GangState::Partial {
            verdict.of_partial_gang(view)
        } else {
            verdict
        }
    }

    pub(super) fn summed_up_as(self, summary: impl Into<String>) -> Self {
        Self {
            summary: summary.into(),
            ..self
        }
    }

    /// Puts first what matters most, which is that resources are held in vain.
    fn of_partial_gang(self, view: &GangView<'_>) -> Self {
        let shortfall = view.progress.describe_shortfall();
        let waste = format!("only {shortfall}, and they hold {}", amounts(&view.held()));
        if let Some(fix) = fix_for_starvation(view) {
            let message = if self.ok {
                waste
            } else {
                format!("{waste}; {}", self.message)
            };
            return VerdictReason::PartlyPlaced
                .problem(message, fix)
                .summed_up_as(shortfall);
        }
        if self.ok {
            let fix = "delete the scheduled pods if this lasts, so that the gang waits as a whole";
            return VerdictReason::PartlyPlaced
                .problem(waste, fix)
                .summed_up_as(shortfall);
        }
        Self {
            message: format!("{waste}; {}", self.message),
            ..self
        }
    }
}

fn not_served(view: &GangView<'_>) -> Option<Verdict> {
    let (reason, scheduler) = view.asked.not_served.as_ref()?;
    let verdict = match reason {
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
            format!("not served: it declares its own gang with {key}"),
            "ask the scheduler's events why that gang waits, or remove that key",
        ),
    };
    // Pods that run without our help are no problem.
    Some(Verdict {
        ok: !view.asked.has_pending_pod(),
        ..verdict
    })
}

fn scheduling_gate(view: &GangView<'_>) -> Option<Verdict> {
    let gate = view.asked.gate.as_ref()?;
    Some(VerdictReason::SchedulingGate.problem(
        format!("held by the scheduling gate {gate}"),
        "ask the controller that set the gate why it has not removed it",
    ))
}

fn unusable_queue(view: &GangView<'_>, evidence: &Evidence) -> Option<Verdict> {
    let fault = evidence
        .queue_fault(view)
        .filter(|_| view.asked.has_pending_pod())?;
    let reason = match fault {
        QueueFault::Missing => VerdictReason::QueueMissing,
        QueueFault::Closed(_) => VerdictReason::QueueClosed,
        QueueFault::NotLeaf => VerdictReason::QueueNotLeaf,
    };
    let (cause, fix) = fault.describe(view.queue()?);
    Some(reason.problem(cause, fix))
}

fn unreadable_cluster(view: &GangView<'_>, id: &GroupId) -> Option<Verdict> {
    if view.cluster.has_all_pods && view.cluster.listed_formats.contains(&id.format) {
        return None;
    }
    Some(VerdictReason::Unknown.problem(
        "unknown, since pods or groups cannot be listed",
        "see the notes above",
    ))
}

fn paused_group(view: &GangView<'_>, id: &GroupId) -> Option<Verdict> {
    if !view.stored.as_ref()?.is_paused() {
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

fn stranded_pod(view: &GangView<'_>, id: &GroupId, evidence: &Evidence) -> Option<Verdict> {
    if !view.has_stranded_pod() {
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
    let fix = match &view.plan {
        None => "create that PodGroup; or remove its name from the pod template, to get one automatically".into(),
        Some(plan) => match plan.step {
            // The two excepted blockers only mean that this command may not read all that the controller may.
            Step::Blocked(blocker) if !matches!(blocker, Blocker::CacheNotSynced | Blocker::NamespaceNotCached) => {
                format!("the controller would {}", describe::next_step(plan))
            }
            _ => match &evidence.leadership {
                Leadership::Held(holder) => format!("read the log of {holder}, which leads and has not repaired this"),
                Leadership::Vacant(lease) => format!("start podgroup-controller, or see why it is not ready: nobody holds the Lease {lease}"),
                Leadership::Unknown => "check that podgroup-controller runs, and read its log".into(),
            },
        },
    };
    let message = if view.stored.is_some() {
        "a pod does not name its group yet"
    } else {
        "the group is missing"
    };
    Some(VerdictReason::GroupMissing.problem(message, fix))
}

fn gang_that_cannot_form(view: &GangView<'_>) -> Option<Verdict> {
    let note = view.why_it_cannot_form()?;
    Some(VerdictReason::GangCannotForm.problem("the gang cannot form", &note.message))
}

fn refused_pods(evidence: &Evidence) -> Option<Verdict> {
    let (workload, message) = evidence.failed_creates.last()?;
    Some(VerdictReason::PodsRefused.problem(
        format!(
            "{}/{} cannot create its pods: {message}",
            workload.kind, workload.name
        ),
        "correct what the message names; the workload tries again by itself",
    ))
}

fn no_pending_pod(view: &GangView<'_>, evidence: &Evidence) -> Option<Verdict> {
    let counts = view.asked.counts;
    if counts == MemberCounts::default() {
        let fix = match &view.plan {
            Some(plan) => format!("podgroup-controller would {}", describe::next_step(plan)),
            None => "delete it, if its writer does not".into(),
        };
        let left_over = VerdictReason::GroupWithoutPods
            .problem("the group has no pods, and may hold quota", fix);
        let released = VerdictReason::NoPods
            .no_problem("it has no pods, and its group holds nothing")
            .summed_up_as("it has no pods");
        // An operator creates its pods only once its group is admitted.
        let awaits_admission = view.plan.is_none();
        refused_pods(evidence)
            .or_else(|| full_queue(view, evidence).filter(|_| awaits_admission))
            .or(Some(if view.is_released() {
                released
            } else {
                left_over
            }))
    } else if view.state() == GangState::Partial {
        // The other checks say why its other pods have no node.
        None
    } else if counts.live == 0 {
        let finished = VerdictReason::Finished
            .no_problem("no pod is waiting: they have finished or are terminating");
        Some(finished.summed_up_as("its pods have ended"))
    } else if !view.asked.has_pending_pod() {
        Some(VerdictReason::Placed.no_problem("no pod is waiting: they have nodes"))
    } else {
        None
    }
}

fn missing_members(view: &GangView<'_>, evidence: &Evidence) -> Option<Verdict> {
    let (pods, size) = view.too_few_members()?;
    let summary = format!("waiting for members: {pods} of {size} exist");
    let (message, fix) = if view
        .desired()
        .is_some_and(|desired| desired.spec.min_member < size)
    {
        (
            summary.clone(),
            "the stored size is too large; podgroup-controller would correct it".into(),
        )
    } else if let Some(quota) = full_resource_quota(view, evidence) {
        (
            format!("{summary}, because {quota}"),
            format!("raise that quota{}", or_ask_for_fewer(view, pods)),
        )
    } else if let Some(refused) = refused_pods(evidence) {
        (
            format!("{summary}, because {}", refused.message),
            refused.fix,
        )
    } else {
        (
            summary.clone(),
            "see the workload's events for why the rest are not created".into(),
        )
    };
    Some(
        VerdictReason::WaitingForMembers
            .problem(message, fix)
            .summed_up_as(summary),
    )
}
