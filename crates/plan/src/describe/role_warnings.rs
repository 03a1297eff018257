//! Tells a workload about the roles that its gang does not wait for, or may wait for in vain.

use super::role_position;
use crate::counts::sum;
use crate::event::{EventNote, EventReason};
use crate::gang::{Gang, GangRole, LeftOut, Turn};
use crate::keys;
use crate::snapshot::Snapshot;
use crate::text::quoted;

/// Adds at most one note of each kind, so that a workload with many roles does not flood its events.
pub(super) fn warn(gang: &Gang<'_>, snapshot: &Snapshot<'_>, notes: &mut Vec<EventNote>) {
    let roles = &gang.roles;
    notes.extend(note_on_pods_without_role(gang, snapshot));
    notes.extend(roles.iter().find_map(note_on_left_out_role));
    notes.extend(note_on_missing_scheduler(roles));
    notes.extend(roles.iter().find_map(note_on_spare_leaders));
}

/// Pods without a role do no harm unless a role lacks pods, which they are then likely meant to be.
fn note_on_pods_without_role(gang: &Gang<'_>, snapshot: &Snapshot<'_>) -> Option<EventNote> {
    let mut current = gang.roles.iter().filter(|role| role.is_current());
    let short = current.find(|role| role.counts.live < role.required())?;
    if sum(gang.roles.iter().map(|role| role.counts.live)) == gang.counts.live {
        return None;
    }
    let roles: Vec<_> = gang.roles.iter().map(|role| &*role.role).collect();
    let (pod, _) = (snapshot.live_members())
        .find(|(pod, _)| !pod.is_scheduled && role_position(pod, &roles).is_none())?;
    let labels = gang.labels();
    let key = match &labels.role {
        Some(label) => format!("label {label}"),
        None if labels.are_roles_annotated => format!("annotation {}", keys::GANG_ROLE),
        None => return None,
    };
    let cause = match pod.role() {
        Some(role) => format!(
            "have {} in the {key}, which is none of its roles",
            quoted(role)
        ),
        None => format!("lack the {key}"),
    };
    Some(EventReason::RoleUnknown.note(format!(
        "the gang waits for the role {}, while some of its pods {cause}; correct their template, or the rule that lists the roles",
        quoted(&short.role.name)
    )))
}

/// No scheduler holds a pod back for the sake of pods that do not exist yet.
fn note_on_spare_leaders(role: &GangRole<'_>) -> Option<EventNote> {
    let has_spare_leaders = role.role.followers > 0 && role.remaining() > role.minimum;
    (has_spare_leaders && role.counts.scheduled < role.counts.live).then(|| {
        EventReason::GangNotWhole.note(format!(
            "the spare replicas of the role {} start with their leaders alone, which can take the nodes that other replicas' workers need; \
             have all of a replica's pods created at once, or raise the role's minimum to all of its pods",
            quoted(&role.role.name)
        ))
    })
}

/// A webhook may still set the scheduler, so a template without one is no proof that the role will not join.
fn note_on_missing_scheduler(roles: &[GangRole<'_>]) -> Option<EventNote> {
    let scheduler_of = |role: &GangRole<'_>| Some(role.role.template.as_ref()?.scheduler.clone());
    let with_members = roles.iter().filter(|role| !role.members.is_empty());
    let schedulers: Vec<_> = with_members.filter_map(scheduler_of).collect();
    if schedulers.iter().any(|name| name.is_empty()) {
        return None;
    }
    let scheduler = schedulers.first()?;
    let absent = roles.iter().filter(|role| role.is_current()).find(|role| {
        let names_none = scheduler_of(role).is_some_and(|name| name.is_empty());
        names_none && role.members.is_empty() && role.required() > 0
    })?;
    Some(EventReason::GangCannotForm.note(format!(
        "the gang waits for the role {}, whose pod template has no schedulerName; \
             set it to {}, or to default-scheduler to leave the role out of the gang",
        quoted(&absent.role.name),
        quoted(scheduler)
    )))
}

fn note_on_left_out_role(role: &GangRole<'_>) -> Option<EventNote> {
    let Turn::Never(reason) = role.turn else {
        return None;
    };
    if role.is_finished() {
        return None;
    }
    let cause_and_fix = match reason {
        LeftOut::OtherScheduler => format!(
            "its schedulerName is {}; give all roles the same one",
            quoted(&role.role.template.as_ref()?.scheduler)
        ),
        LeftOut::OptedOut => format!("it has the annotation {}; remove that", keys::SKIP),
        LeftOut::OwnGroup => "its pod template names a group of its own; remove that".into(),
    };
    Some(EventReason::RoleLeftOut.note(format!(
        "the gang starts without the role {}, because {cause_and_fix} if the roles have to start together",
        quoted(&role.role.name)
    )))
}
