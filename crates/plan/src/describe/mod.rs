//! The first stage of a plan: it reads from a snapshot what the gang needs.
//!
//! It knows workloads and pods. Of a scheduler it knows only the names of two keys, which it is given.

mod declared_size;
mod named;
mod remaining;
mod role_warnings;
mod roles;
mod rollout;
mod runs;
mod size;

pub use roles::first_roles;
pub(crate) use roles::role_position;

use crate::context::{Context, Missing, require_known};
use crate::counts::MemberCounts;
use crate::event::{EventNote, EventReason};
use crate::format::SchedulerKeys;
use crate::gang::{Gang, GangKind, Size};
use crate::reasons::SizeReason;
use crate::record::{DesiredPods, GroupedBy, Role};
use declared_size::Declared;
use std::borrow::Cow;

/// Describes a gang that has at least one member.
pub(crate) fn describe<'a>(
    context: &Context<'a>,
    keys: &SchedulerKeys,
    notes: &mut Vec<EventNote>,
) -> Result<Gang<'a>, Missing> {
    require_owners(context, notes)?;
    let snapshot = context.snapshot;
    let desired_pods = desired_pods(context);
    let roles_on_pods = if context.is_named() {
        named::roles(snapshot, notes)
    } else {
        Vec::new()
    };
    let (kind, declared, rule_roles) = match desired_pods {
        _ if !roles_on_pods.is_empty() => {
            let roles = roles_on_pods.into_iter().map(Cow::Owned).collect();
            (
                GangKind::Roles(&named::ROLE_LABELS),
                Declared::SumOfRoles,
                roles,
            )
        }
        _ if context.is_named() => {
            let declared = declared_size::of_named_gang(context, notes);
            (
                GangKind::Named,
                declared,
                vec![Cow::Owned(Role::rest(None))],
            )
        }
        DesiredPods::Roles(set) => {
            let declared = declared_size::of_workload(context, keys, set.size, notes);
            let roles = set.roles.iter().map(Cow::Borrowed).collect();
            (GangKind::Roles(&set.labels), declared, roles)
        }
        _ => {
            let declared = declared_size::of_workload(
                context,
                keys,
                size_by_rule(context, desired_pods),
                notes,
            );
            let declared = declared.or_one_pod();
            (
                GangKind::Owner,
                declared,
                vec![Cow::Owned(Role::rest(desired_pods.at_once()))],
            )
        }
    };
    let mut gang = Gang {
        kind,
        counts: MemberCounts::of(snapshot.members),
        size: Size::new(1, SizeReason::Default),
        roles: roles::match_with_members(context, keys, rule_roles, &declared, notes),
        has_role_minimums: false,
        staying_pods: 0,
        may_have_spare_pods: false,
    };
    size::work_out(&mut gang, context, keys, &declared, desired_pods, notes);
    role_warnings::warn(&gang, snapshot, notes);
    Ok(gang)
}

/// Describes the gang of a stored group that no workload describes any more. It keeps the stored size.
pub(crate) fn describe_outdated<'a>(
    context: &Context<'a>,
    stored_size: u32,
    notes: &mut Vec<EventNote>,
) -> Gang<'a> {
    let counts = MemberCounts::of(context.snapshot.members);
    if counts.scheduled == 0 && counts.live < stored_size && context.all_members_belong_elsewhere()
    {
        notes.push(EventReason::GangCannotForm.note(format!(
            "PodGroup {} needs {stored_size} pods, but the workload's new pods join another group; \
             delete the pods that wait in it, or delete the PodGroup to have it created again to fit them",
            context.snapshot.name
        )));
    }
    Gang {
        kind: GangKind::Outdated,
        counts,
        size: Size::new(
            stored_size.saturating_sub(counts.succeeded),
            SizeReason::StoredGroup,
        ),
        roles: Vec::new(),
        has_role_minimums: false,
        staying_pods: counts.live,
        may_have_spare_pods: false,
    }
}

/// Returns the pods that the workload wants in this group.
fn desired_pods<'a>(context: &Context<'a>) -> &'a DesiredPods {
    let Some(desired_pods) = context.snapshot.desired_pods() else {
        return &DesiredPods::Unknown;
    };
    match (&context.representative.grouped_by, desired_pods) {
        // A named gang spans owners, so no single owner can say how large it is.
        (GroupedBy::GangName { .. } | GroupedBy::Alone, _) => &DesiredPods::Unknown,
        // A rule's roles do not describe those of the workload's pods that the rule does not cover.
        (GroupedBy::Owner, DesiredPods::Roles(_)) => &DesiredPods::Unknown,
        (_, desired_pods) => desired_pods,
    }
}

/// Returns the size that a rule gives to one of Kubernetes' own kinds.
fn size_by_rule(context: &Context<'_>, desired_pods: &DesiredPods) -> Option<u32> {
    let size = context
        .owners_of_gang()
        .iter()
        .find_map(|owner| owner.size)?;
    match desired_pods {
        // A rule usually reads `parallelism`, which a Job with fewer completions never reaches.
        DesiredPods::Job(progress) => Some(size.min(progress.completions).max(1)),
        _ => Some(size),
    }
}

/// Fails until every owner is known, so that no value depends on which watch was faster.
fn require_owners(context: &Context<'_>, notes: &mut Vec<EventNote>) -> Result<(), Missing> {
    for (reference, lookup) in &context.snapshot.owners {
        require_known(*lookup, Some(reference))?;
        if let Some(DesiredPods::Unreadable(cause)) = lookup.info().map(|info| &info.desired_pods) {
            notes.push(EventReason::WorkloadUnreadable.note(format!(
                "only the annotations of the {} above this workload are used: {cause}; \
                 fix the object, or its rule in workloadRules",
                reference.kind
            )));
        }
    }
    Ok(())
}
