//! Reads the size that the user asked for.

use crate::context::Context;
use crate::event::{EventNote, EventReason};
use crate::format::SchedulerKeys;
use crate::gang::Size;
use crate::keys;
use crate::reasons::SizeReason;
use crate::record::{PodClass, WorkloadInfo};
use crate::text::{Text, quoted};

/// A size as the user has given it.
pub(super) enum Declared {
    /// An annotation gives this many pods.
    Annotation {
        pods: u32,
        key: &'static str,
        reason: SizeReason,
    },
    /// The scheduler's own annotation, which has this key, asks for the first `roles` roles.
    FirstRoles {
        roles: u32,
        key: &'static str,
    },
    /// The workload's rule has read this many pods from a field.
    Spec {
        pods: u32,
        field: Option<Text>,
    },
    /// The gang needs the minimum of each of its roles.
    SumOfRoles,
    OnePod,
}

impl Declared {
    /// A gang without roles is no gang unless someone gives it a size.
    pub fn or_one_pod(self) -> Self {
        match self {
            Self::SumOfRoles => Self::OnePod,
            declared => declared,
        }
    }

    /// Returns the size, unless it depends on the roles.
    pub fn size(&self) -> Option<Size> {
        let (pods, field, reason) = match self {
            Self::Annotation { pods, key, reason } => (*pods, Some((*key).into()), *reason),
            Self::Spec { pods, field } => (*pods, field.clone(), SizeReason::WorkloadMinimum),
            Self::OnePod => (1, None, SizeReason::Default),
            Self::FirstRoles { .. } | Self::SumOfRoles => return None,
        };
        Some(Size {
            field,
            ..Size::new(pods, reason)
        })
    }
}

/// The nearest owner's annotation comes first, and then the size that the rule has read.
pub(super) fn of_workload(
    context: &Context<'_>,
    scheduler_keys: &SchedulerKeys,
    size_by_rule: Option<u32>,
    notes: &mut Vec<EventNote>,
) -> Declared {
    let owners = || context.owners_of_gang().iter();
    let Some((key, text)) =
        owners().find_map(|owner| size_annotation(context, scheduler_keys, owner))
    else {
        let field = owners().find_map(|owner| owner.size_field.clone());
        return size_by_rule.map_or(Declared::SumOfRoles, |pods| Declared::Spec { pods, field });
    };
    let pods = parse_min_member(text, notes);
    let kind = context
        .representative
        .workload
        .as_ref()
        .map_or("", |workload| &workload.kind);
    let reason = match key {
        keys::MIN_MEMBER => SizeReason::WorkloadAnnotation,
        _ if scheduler_keys.kinds_sized_in_roles.contains(&kind) => {
            return Declared::FirstRoles { roles: pods, key };
        }
        _ => SizeReason::SchedulerAnnotation(key),
    };
    Declared::Annotation { pods, key, reason }
}

/// Returns the key and the value of the annotation that gives a workload's size.
pub(super) fn size_annotation<'w>(
    context: &Context<'_>,
    scheduler_keys: &SchedulerKeys,
    workload: &'w WorkloadInfo,
) -> Option<(&'static str, &'w str)> {
    let size_keys = [keys::MIN_MEMBER].into_iter().chain(scheduler_keys.size);
    let mut readable = size_keys.filter(|_| context.policy.inherit_owner_annotations);
    readable.find_map(|key| Some((key, workload.metadata.annotation(key)?)))
}

pub(super) fn of_named_gang(context: &Context<'_>, notes: &mut Vec<EventNote>) -> Declared {
    let mut size_on_pod = |pod: &PodClass| Some(parse_min_member(pod.stated_size()?, notes));
    // Finished pods may be from an earlier run of another size. They count only between runs, and the newest wins.
    let mut live = context.snapshot.live_members().peekable();
    let largest = match live.peek() {
        Some(_) => live.filter_map(|(pod, _)| size_on_pod(pod)).max(),
        None => {
            let members = context.snapshot.members.keys();
            members
                .max_by_key(|pod| &pod.grouped_by)
                .and_then(|pod| size_on_pod(pod))
        }
    };
    largest.map_or(Declared::OnePod, |pods| Declared::Annotation {
        pods,
        key: keys::MIN_MEMBER,
        reason: SizeReason::PodAnnotation,
    })
}

/// Parses a `group-min-member` annotation. An invalid one counts as 1, as it does for Volcano's controller.
pub(super) fn parse_min_member(text: &str, notes: &mut Vec<EventNote>) -> u32 {
    if let Ok(size @ 0..) = text.trim().parse::<i32>() {
        return size.unsigned_abs();
    }
    if !notes
        .iter()
        .any(|note| note.reason == EventReason::InvalidMinMember)
    {
        notes.push(EventReason::InvalidMinMember.note(format!(
            "{} is {}, so the gang's size is 1; set it to a whole number, such as \"4\"",
            keys::MIN_MEMBER,
            quoted(text)
        )));
    }
    1
}
