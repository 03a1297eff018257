//! Works out a gang's size: the one that the user asked for, lowered wherever the gang would otherwise be stuck.
//! Then it gives each role its part of that.

use super::declared_size::Declared;
use super::named::owners_have_all_pods;
use super::rollout::cap_during_rollout;
use crate::context::Context;
use crate::counts::{MAX_PODS, sum};
use crate::event::{EventNote, EventReason};
use crate::format::SchedulerKeys;
use crate::gang::{Gang, GangKind, GangRole, LeftOut, Size, Turn};
use crate::reasons::SizeReason;
use crate::record::DesiredPods;
use std::collections::BTreeSet;

pub(super) fn work_out(
    gang: &mut Gang<'_>,
    context: &Context<'_>,
    scheduler_keys: &SchedulerKeys,
    declared: &Declared,
    desired_pods: &DesiredPods,
    notes: &mut Vec<EventNote>,
) {
    gang.size = size_of_current_roles(&gang.roles, declared, context.representative.max_size());
    if let DesiredPods::Roles(set) = desired_pods {
        let max_size = set.max_size.unwrap_or(MAX_PODS);
        gang.size
            .lower_to(max_size, SizeReason::CreatedForSmallerGang);
    }
    let stray_pods = stray_pods(&gang.roles, context.snapshot.pods_in_other_groups);
    if context.all_members_belong_elsewhere() {
        gang.size
            .lower_to(gang.counts.live, SizeReason::NoMorePodsWillJoin);
    } else {
        cap_during_rollout(gang, context, scheduler_keys, desired_pods, notes);
        let pods_left = gang.size.needed.saturating_sub(stray_pods);
        gang.size.lower_to(pods_left, SizeReason::PodsInOtherGroups);
    }

    let wanted_pods = wanted_pods(gang, context).map(|pods| pods.saturating_sub(stray_pods));
    if let Some(wanted_pods) = wanted_pods {
        check_that_gang_can_form(gang, wanted_pods, desired_pods, context, notes);
    }
    gang.may_have_spare_pods = wanted_pods.unwrap_or(0).max(gang.counts.live) > gang.size.declared
        || context.snapshot.is_rolling_out();
    gang.staying_pods = if !context.is_named() {
        wanted_pods.unwrap_or(gang.counts.live)
    } else if owners_have_all_pods(context.snapshot, |_| true) {
        gang.counts.live
    } else {
        gang.size.needed.max(gang.counts.live)
    };

    // Nobody knows which roles the pods in other groups have, so no role may then wait for more pods than it has.
    let has_all_pods = stray_pods == 0 && !context.all_members_belong_elsewhere();
    let is_annotated = matches!(
        declared,
        Declared::Annotation { .. } | Declared::FirstRoles { .. }
    );
    let has_switched_gang_off = is_annotated && !gang.size.is_gang();
    gang.has_role_minimums = matches!(gang.kind, GangKind::Roles(_))
        && has_all_pods
        && !has_switched_gang_off
        && has_distinct_names(&gang.roles);
    divide_among_roles(
        gang,
        !matches!(declared, Declared::SumOfRoles),
        has_all_pods,
    );
}

fn current<'r, 'a>(roles: &'r [GangRole<'a>]) -> impl Iterator<Item = &'r GangRole<'a>> + Clone {
    roles.iter().filter(|role| role.is_current())
}

fn full_minimum(role: &GangRole<'_>) -> u32 {
    role.stated_minimum.unwrap_or(role.count)
}

/// `max_size` is the gang size that the pods were created for.
fn size_of_current_roles(
    roles: &[GangRole<'_>],
    declared: &Declared,
    max_size: Option<u32>,
) -> Size {
    // A stage that has finished is not part of the gang at all, so it is no reason for a lower size.
    let unfinished = current(roles).filter(|role| !role.is_finished());
    let mut size = match (declared, declared.size()) {
        (Declared::Spec { .. }, Some(mut size)) => {
            include_role_minimums(&mut size, roles);
            size.lower_to(
                max_size.unwrap_or(MAX_PODS),
                SizeReason::CreatedForSmallerGang,
            );
            size
        }
        (_, Some(size)) => size,
        (&Declared::FirstRoles { roles, key }, _) => {
            let pods = sum(unfinished.take(roles as usize).map(full_minimum));
            Size {
                field: Some(key.into()),
                ..Size::new(pods.max(1), SizeReason::SchedulerAnnotation(key))
            }
        }
        _ => {
            let as_specified = |role: &GangRole<'_>| {
                role.role
                    .min
                    .or(role.stated_minimum)
                    .or(role.role.count)
                    .unwrap_or(role.count)
            };
            let mut size = Size::new(
                sum(unfinished.clone().map(as_specified)).max(1),
                SizeReason::SumOfRoles,
            );
            size.lower_to(
                sum(unfinished.clone().map(full_minimum)),
                SizeReason::CreatedForSmallerGang,
            );
            size.has_shrunk = size.lower_to(
                sum(unfinished.map(GangRole::required)),
                SizeReason::PodsFinished,
            );
            return size;
        }
    };
    fit_to_current_roles(&mut size, roles);
    size
}

/// A workload's own size says how many of its pods are enough. It cannot spare a pod that a role cannot do without.
fn include_role_minimums(size: &mut Size, roles: &[GangRole<'_>]) {
    let at_start = roles.iter().filter(|role| role.turn != Turn::Later);
    let minimums = sum(at_start.filter_map(|role| role.stated_minimum));
    if minimums > size.needed {
        (size.needed, size.declared) = (minimums, minimums);
        size.reasons.push(SizeReason::RoleMinimums);
    }
}

/// A size for the whole workload includes the pods that will never join, come later, or have finished.
/// The gang must not wait for those.
fn fit_to_current_roles(size: &mut Size, roles: &[GangRole<'_>]) {
    let stated_minimum = |role: &GangRole<'_>| role.stated_minimum.unwrap_or(0);
    // A size above all the roles together is a mistake. It is kept, so that the user hears of it.
    if size.needed <= sum(roles.iter().map(|role| role.count.max(role.role.reserve))) {
        let (left_out, joining): (Vec<_>, Vec<_>) =
            roles.iter().partition(|role| role.is_left_out());
        let without_left_out = size
            .needed
            .saturating_sub(sum(left_out.into_iter().map(stated_minimum)));
        let joining_pods = sum(joining.iter().map(|role| role.count.max(role.role.reserve)));
        size.lower_to(without_left_out.min(joining_pods), SizeReason::RolesLeftOut);
        size.lower_to(
            sum(current(roles).map(|role| role.count)),
            SizeReason::RolesComeLater,
        );
    }
    if current(roles).any(|role| role.done > 0) {
        // The size may be below the minimum of a role whose count is not known, and is then all that the role needs.
        let counted = current(roles).filter(|role| !role.is_open_ended);
        let no_longer_needed =
            sum(counted.map(|role| stated_minimum(role).saturating_sub(role.remaining())));
        let remaining_pods = sum(current(roles).map(GangRole::remaining));
        let limit = size
            .needed
            .saturating_sub(no_longer_needed)
            .min(remaining_pods);
        size.has_shrunk = size.lower_to(limit, SizeReason::PodsFinished);
    }
}

/// Returns how many of the pods that the size includes are marked for other groups.
fn stray_pods(roles: &[GangRole<'_>], pods_in_other_groups: u32) -> u32 {
    let in_own_groups = roles
        .iter()
        .filter(|role| role.turn == Turn::Never(LeftOut::OwnGroup));
    pods_in_other_groups.saturating_sub(sum(in_own_groups.map(|role| role.count)))
}

/// Returns how many pods the workload keeps once it runs, if that is known.
fn wanted_pods(gang: &Gang<'_>, context: &Context<'_>) -> Option<u32> {
    let wants_no_pods = context
        .snapshot
        .workload
        .info()
        .is_some_and(|info| info.wants_no_pods);
    let is_known = !wants_no_pods && !current(&gang.roles).any(|role| role.is_open_ended);
    is_known.then(|| sum(current(&gang.roles).map(GangRole::remaining)))
}

/// A gang that can never form keeps its size, because the user asked for all of it or nothing.
fn check_that_gang_can_form(
    gang: &mut Gang<'_>,
    wanted_pods: u32,
    desired_pods: &DesiredPods,
    context: &Context<'_>,
    notes: &mut Vec<EventNote>,
) {
    let size = &mut gang.size;
    let is_ordered = matches!(desired_pods, DesiredPods::OrderedReady { .. });
    let created_at_once = if is_ordered { 1 } else { wanted_pods };
    let possible_pods = created_at_once.max(gang.counts.live);
    if possible_pods >= size.needed {
        return;
    }
    size.possible_pods = Some(possible_pods);
    let cause_and_fix = match desired_pods {
        DesiredPods::OrderedReady { .. } if wanted_pods < size.needed => {
            format!("spec.replicas allows {wanted_pods}, one at a time; raise it and set podManagementPolicy: Parallel")
        }
        DesiredPods::OrderedReady { .. } => {
            "each pod is created only when the one before is ready; set podManagementPolicy: Parallel".into()
        }
        DesiredPods::Replicas { .. } if context.snapshot.is_rolling_out() => {
            format!("spec.replicas is {wanted_pods} during this rollout; scale up, or set capGangDuringRollout: true")
        }
        DesiredPods::Replicas { .. } => format!("spec.replicas allows only {wanted_pods}; raise it"),
        DesiredPods::DaemonSet { .. } => format!("the number of matching nodes allows only {wanted_pods}; raise it"),
        DesiredPods::Job(_) => format!("the Job's parallelism and completions allow only {wanted_pods}; raise them"),
        _ => format!("the workload creates only {wanted_pods} before any is scheduled; add pods to its first stage"),
    };
    notes.push(EventReason::GangCannotForm.note(format!(
        "the gang needs {} pods, but {cause_and_fix}, or lower {}",
        size.needed,
        size.field.as_deref().unwrap_or("the workload's own minimum")
    )));
}

/// Of two roles with one name, the first gets all the pods. A minimum for the second could never be met.
fn has_distinct_names(roles: &[GangRole<'_>]) -> bool {
    let names = roles.iter().map(|role| role.role.name.to_ascii_lowercase());
    names.collect::<BTreeSet<_>>().len() == roles.len()
}

/// `is_size_stated` means that the user gave one size for the whole gang, which the pods of any role may meet.
fn divide_among_roles(gang: &mut Gang<'_>, is_size_stated: bool, has_all_pods: bool) {
    let shares = shares_of(gang.size.needed, &gang.roles);
    let reserved_shares = shares_of(gang.size.pods_to_reserve(), &gang.roles);
    for ((role, share), reserved_share) in gang.roles.iter_mut().zip(shares).zip(reserved_shares) {
        role.share = if has_all_pods {
            share
        } else {
            share.min(role.counts.live)
        };
        role.minimum = if !gang.has_role_minimums {
            0
        } else if !role.is_current() {
            let limit = if is_size_stated {
                gang.size.declared
            } else {
                MAX_PODS
            };
            role.required().min(limit)
        } else if !is_size_stated {
            share
        } else if role.stated_minimum.is_some() {
            role.required().min(share)
        } else {
            0
        };
        if !role.is_left_out() && !role.is_finished() {
            let needed = if role.is_current() {
                reserved_share
            } else {
                role.required()
            };
            let replicas = needed.div_ceil(role.role.replica_size);
            let with_followers = sum([needed, replicas.saturating_mul(role.role.followers)]);
            role.reserved = with_followers.max(role.role.reserve.saturating_sub(role.done));
        }
    }
}

/// Divides `size` pods among the current roles, and returns each role's share.
///
/// The minimums that the rule states come first. Then the other roles are filled, and last those with a minimum.
fn shares_of(size: u32, roles: &[GangRole<'_>]) -> Vec<u32> {
    let stated_minimum: fn(&GangRole<'_>) -> u32 =
        |role| role.stated_minimum.map_or(0, |_| role.required());
    let limits = [
        stated_minimum,
        |role| role.required(),
        |role| role.remaining(),
    ];

    let mut shares = vec![0; roles.len()];
    let mut left = size;
    for limit_of in limits {
        for (share, role) in shares
            .iter_mut()
            .zip(roles)
            .filter(|(_, role)| role.is_current())
        {
            let added = limit_of(role).saturating_sub(*share).min(left);
            *share += added;
            left -= added;
        }
    }
    shares
}
