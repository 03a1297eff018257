//! Reads the size that the user asked for.

use super::gang::Gang;
use super::roles::{RoleState, Roles, sum};
use super::size::Size;
use crate::record::{DesiredPods, GroupedBy, PodClass, Role, WorkloadInfo};
use crate::{EventNote, EventReason, HintSources, SizeReason, Text, keys, quoted};

impl Gang<'_> {
    pub fn declared_size(&self, notes: &mut Vec<EventNote>) -> Size {
        if self.is_named() {
            return self.size_of_named_gang(notes);
        }
        let annotated = self.annotated_size(notes);
        match (&self.roles, annotated) {
            (Some(roles), annotated) => size_of_roles(roles, annotated),
            (None, Some(size)) => size,
            (None, None) => self
                .size_from_rule()
                .unwrap_or(Size::new(1, SizeReason::Default)),
        }
    }

    /// Returns the annotation or field in which the user has set the size, if there is one.
    pub fn size_field(&self, size: &Size) -> Option<Text> {
        match size.reasons.first()? {
            SizeReason::WorkloadAnnotation | SizeReason::PodAnnotation => {
                Some(keys::MIN_MEMBER.into())
            }
            SizeReason::SchedulerAnnotation(key) => Some((*key).into()),
            SizeReason::WorkloadMinimum => {
                let mut owners = self.owners.of_gang().iter();
                owners.find_map(|owner| owner.size_field.clone())
            }
            _ => None,
        }
    }

    /// Returns the size that a rule gives to one of Kubernetes' own kinds.
    fn size_from_rule(&self) -> Option<Size> {
        let mut size = self.owners.of_gang().iter().find_map(|owner| owner.size)?;
        // A rule usually reads `parallelism`, which a Job with fewer completions never reaches.
        if let DesiredPods::Job(progress) = self.desired_pods() {
            size = size.min(progress.completions).max(1);
        }
        Some(Size::new(size, SizeReason::WorkloadMinimum))
    }

    /// People put the size beside the queue on the pod template, where it would be dropped without a word.
    pub fn warn_of_size_on_pods(
        &self,
        sources: &HintSources<'_>,
        size: &Size,
        notes: &mut Vec<EventNote>,
    ) {
        let mut on_pods = sources
            .pod_metadata()
            .filter_map(|pod| pod.annotation(keys::MIN_MEMBER));
        if !self.is_named()
            && let Some(text) = on_pods.find(|text| text.trim().parse() != Ok(size.declared))
        {
            notes.push(EventReason::MinMemberIgnored.note(format!(
                "{} is {} on the pod, where it has no effect; move it to the workload's own annotations, \
                 or add {} to the pods to make them a named gang",
                keys::MIN_MEMBER,
                quoted(text),
                keys::GANG
            )));
        }
    }

    fn size_of_named_gang(&self, notes: &mut Vec<EventNote>) -> Size {
        // Finished pods may be from an earlier run of another size. They count only between runs, and the newest wins.
        let largest = if self.counts.live > 0 {
            let live = self.snapshot.live_members();
            live.filter_map(|(pod, _)| size_on_pod(pod, notes)).max()
        } else {
            let members = self.snapshot.members.keys();
            let newest = members.max_by_key(|pod| &pod.grouped_by);
            newest.and_then(|pod| size_on_pod(pod, notes))
        };
        match largest {
            Some(size) => Size::new(size, SizeReason::PodAnnotation),
            None => Size::new(1, SizeReason::Default),
        }
    }

    /// Returns the size that the nearest owner's annotation asks for.
    fn annotated_size(&self, notes: &mut Vec<EventNote>) -> Option<Size> {
        let mut owners = self.owners.of_gang().iter();
        let (owner, text) = owners.find_map(|owner| Some((owner, self.size_annotation(owner)?)))?;
        let mut size = parse_min_member(text, notes);
        let format = self.snapshot.format.info();
        let Some(key) = format
            .size_annotation
            .filter(|_| owner.metadata.annotation(keys::MIN_MEMBER).is_none())
        else {
            return Some(Size::new(size, SizeReason::WorkloadAnnotation));
        };
        let kind = &self.representative.workload.as_ref()?.kind;
        if let Some(roles) = &self.roles
            && format.kinds_sized_in_roles.contains(&&**kind)
        {
            let unfinished = roles.current().filter(|state| state.remaining() > 0);
            size = sum(unfinished.take(size as usize).map(RoleState::full_minimum)).max(1);
        }
        Some(Size::new(size, SizeReason::SchedulerAnnotation(key)))
    }

    pub fn size_annotation<'w>(&self, workload: &'w WorkloadInfo) -> Option<&'w str> {
        if !self.policy.inherit_owner_annotations {
            return None;
        }
        let metadata = &workload.metadata;
        let scheduler_key = self.snapshot.format.info().size_annotation;
        metadata
            .annotation(keys::MIN_MEMBER)
            .or_else(|| metadata.annotation(scheduler_key?))
    }
}

fn size_of_roles(roles: &Roles<'_>, annotated: Option<Size>) -> Size {
    let is_annotated = annotated.is_some();
    let mut size = match (annotated, roles.set.size) {
        (Some(size), _) => size,
        (None, Some(size)) => Size::new(size, SizeReason::WorkloadMinimum),
        (None, None) => return sum_of_current_roles(roles),
    };
    if !is_annotated && let Some(limit) = roles.max_size {
        size.lower_to(limit, SizeReason::CreatedForSmallerGang);
    }
    fit_to_current_roles(roles, &mut size);
    size
}

fn sum_of_current_roles(roles: &Roles<'_>) -> Size {
    // A stage that has finished is not part of the gang at all, so it is no reason for a lower size.
    let unfinished = || roles.current().filter(|state| state.remaining() > 0);
    let as_specified = |state: &RoleState<'_>| state.role.min.unwrap_or(state.role.count);

    let specified_size = sum(unfinished().map(as_specified)).max(1);
    let mut size = Size::new(specified_size, SizeReason::SumOfRoles);
    size.lower_to(
        sum(unfinished().map(RoleState::full_minimum)),
        SizeReason::CreatedForSmallerGang,
    );
    size.lower_to(
        sum(unfinished().map(RoleState::required)),
        SizeReason::PodsFinished,
    );
    size
}

/// A size for the whole workload includes the pods that come later, have finished, or will never join.
/// The gang must not wait for those.
fn fit_to_current_roles(roles: &Roles<'_>, size: &mut Size) {
    let states = || roles.states.iter();
    // A size above all the roles together is a mistake. It is kept, so that the user hears of it.
    if size.needed > sum(states().map(|state| state.count)) {
        return;
    }
    let stated_minimum = |state: &RoleState<'_>| state.role.min.map_or(0, |_| state.full_minimum());

    let left_out = sum(states()
        .filter(|state| state.is_left_out())
        .map(stated_minimum));
    let joining = states().filter(|state| !state.is_left_out());
    let joining_pods = sum(joining.map(|state| state.count));
    size.lower_to(
        size.needed.saturating_sub(left_out).min(joining_pods),
        SizeReason::RolesLeftOut,
    );

    let current_pods = sum(roles.current().map(|state| state.count));
    size.lower_to(current_pods, SizeReason::RolesComeLater);

    let no_longer_needed = |state: &RoleState<'_>| match state.role.count {
        // The size is all that is known of such a role. Its live pods are a floor, because it may run in waves.
        Role::UNBOUNDED => state
            .done
            .min(size.needed.saturating_sub(state.counts.live)),
        _ => stated_minimum(state).saturating_sub(state.required()),
    };
    let finished = sum(roles.current().map(no_longer_needed));
    let remaining_pods = sum(roles.current().map(RoleState::remaining));
    size.lower_to(
        size.needed.saturating_sub(finished).min(remaining_pods),
        SizeReason::PodsFinished,
    );
}

fn size_on_pod(pod: &PodClass, notes: &mut Vec<EventNote>) -> Option<u32> {
    match &pod.grouped_by {
        GroupedBy::GangName {
            size: Some(text), ..
        } => Some(parse_min_member(text, notes)),
        _ => None,
    }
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
