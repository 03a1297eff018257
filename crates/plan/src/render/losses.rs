//! Tells a workload what its gang needs and its group cannot express.

use crate::context::Context;
use crate::event::{EventNote, EventReason};
use crate::format::FormatInfo;
use crate::gang::{Gang, GangRole, Need};
use crate::hints::HintSources;
use crate::keys;
use crate::record::{FieldPath, Start};
use crate::text::quoted;
use std::collections::BTreeSet;

pub(super) fn warn(
    gang: &Gang<'_>,
    unmet: &BTreeSet<Need>,
    unsupported: &BTreeSet<FieldPath>,
    context: &Context<'_>,
    notes: &mut Vec<EventNote>,
) {
    let format = context.snapshot.format.info();
    let names_among = |is_listed: &dyn Fn(&FieldPath) -> bool| -> Vec<_> {
        let listed = format
            .structure_fields
            .iter()
            .filter(|path| is_listed(path));
        listed.map(|path| path.name).collect()
    };
    let unsupported = names_among(&|path| unsupported.contains(path));
    let disabled = names_among(&|path| context.policy.disabled_group_fields.contains(path));
    if unsupported.is_empty() {
        let other_fix = |need: &Need| match (&disabled[..], need) {
            ([], Need::WholeReplicas) => {
                "start the workload on Volcano v1.14.2 or KAI v0.17, or later".into()
            }
            ([], _) => "use Volcano v1.14.2 or later".into(),
            _ => format!("remove {} from disabledGroupFields", disabled.join(" and ")),
        };
        let note = |need: &Need| note_on_loss(gang, *need, format, &other_fix(need));
        notes.extend(unmet.iter().filter_map(note));
    } else if gang
        .needs()
        .iter()
        .any(|need| *need != Need::SparePodsFirst)
    {
        notes.push(EventReason::GangNotWhole.note(format!(
            "the PodGroup CRD cannot store spec.{}, so this gang may start in part or outside its topology, or fail to grow; \
             upgrade the scheduler and its CRD, which takes effect for new groups",
            unsupported.join(" or spec.")
        )));
    }
}

pub(super) fn note_on_dropped_topology(path: &FieldPath) -> EventNote {
    EventReason::TopologyIgnored.note(format!(
        "the gang's topology is ignored, because the PodGroup CRD cannot store {path}; \
         ask for it without that field, or upgrade the scheduler and its CRD, which takes effect for new groups"
    ))
}

/// Returns a note if pods ask Kueue for a topology, and Kueue has not admitted them.
pub(super) fn note_on_kueues_topology(sources: &HintSources<'_>) -> Option<EventNote> {
    let without_kueue =
        || (sources.pod_metadata()).filter(|pod| pod.label(keys::KUEUE_POD_SET).is_none());
    let (key, own_key) = [
        (keys::KUEUE_REQUIRED_TOPOLOGY, keys::REQUIRED_TOPOLOGY),
        (keys::KUEUE_PREFERRED_TOPOLOGY, keys::PREFERRED_TOPOLOGY),
    ]
    .into_iter()
    .find(|(key, _)| without_kueue().any(|pod| pod.annotation(key).is_some()))?;
    Some(EventReason::TopologyIgnored.note(format!(
        "{key} has no effect on the PodGroup, and holds only if Kueue's topology-aware scheduling admits the pods; \
         to have the gang scheduler keep them together, annotate the workload with {own_key}"
    )))
}

/// Returns a note while pods wait under a topology that was meant for one role.
pub(super) fn note_on_wider_topology(gang: &Gang<'_>) -> Option<EventNote> {
    let role = gang.active_roles().find(|role| !role.topology.is_empty())?;
    gang.has_pending_pod().then(|| {
        EventReason::TopologyIgnored.note(format!(
            "the topology of the role {} binds the whole gang, because its group cannot hold one for a single role; \
             ask for one topology on the workload, or for one for each replica",
            quoted(&role.role.name)
        ))
    })
}

/// Returns a note if the loss can still lead to a partial start.
fn note_on_loss(
    gang: &Gang<'_>,
    need: Need,
    format: &FormatInfo,
    other_fix: &str,
) -> Option<EventNote> {
    let is_at_risk = |role: &&GangRole<'_>| {
        let scheduled = role.counts.scheduled;
        let has_more_pods_than = |pods| role.is_open_ended || pods < role.remaining();
        match need {
            Need::RoleMinimums => role.is_current() && scheduled < role.minimum,
            Need::WholeReplicas => {
                gang.needs_whole_replicas(role) && has_more_pods_than(scheduled.max(role.minimum))
            }
            Need::Topology => role.has_topology() && has_more_pods_than(scheduled),
            Need::Segments => role.segments.is_some() && has_more_pods_than(scheduled),
            // A later stage needs no structure to be whole, because `minMember` rises for it.
            Need::LaterRoles => {
                role.is_later_gang()
                    && role.role.starts == Start::OnceOthersRun
                    && scheduled < role.minimum
            }
            Need::SparePodsFirst => false,
        }
    };
    let at_risk = gang.active_roles().find(is_at_risk)?;
    let role = quoted(&at_risk.role.name);
    let loss_and_fix = match need {
        Need::SparePodsFirst => return None,
        Need::Topology => {
            return Some(EventReason::TopologyIgnored.note(format!(
                "the topology of the role {role} is ignored, because its group cannot hold it now; \
                     create the workload again, or ask for one topology for the whole gang"
            )));
        }
        Need::Segments => {
            return Some(EventReason::TopologyIgnored.note(format!(
                "the segments of {} are ignored, because its {} group cannot hold them now; \
                 create the workload again, on Volcano v1.14.2 or KAI v0.15 or later, and without sub-group labels of your own",
                at_risk.describe(),
                format.name
            )));
        }
        Need::RoleMinimums => format!(
            "counts only the gang's total here, so the gang may start without the role {role}; \
                 raise the minimum to all of the workload's pods"
        ),
        Need::WholeReplicas => format!(
            "cannot keep a spare replica whole here, so the role {role} may get part of one; \
                 raise the minimum to all of its replicas"
        ),
        Need::LaterRoles => format!(
            "schedules the pods of the role {role} one by one, because they come once others run; \
                 have all roles start together"
        ),
    };
    Some(EventReason::GangNotWhole.note(format!(
        "the {} format {loss_and_fix}, or {other_fix}",
        format.name
    )))
}
