//! Matches a gang's roles with its pods, and decides which roles the gang waits for now.

use super::declared_size::Declared;
use super::named::owners_have_all_pods;
use super::remaining::tally;
use super::runs::current_run;
use crate::context::Context;
use crate::counts::{MemberCounts, sum};
use crate::event::{EventNote, EventReason};
use crate::format::{MarkKey, SchedulerKeys};
use crate::gang::{GangRole, LeftOut, Turn};
use crate::keys;
use crate::record::{Fields, Mark, PodClass, PodRequests, Role, Start};
use crate::snapshot::Snapshot;
use crate::text::quoted;
use std::borrow::{Borrow, Cow};
use std::collections::BTreeSet;

/// Returns each role with its members, its remaining pods and its turn. The gang's size is not divided among them yet.
pub(super) fn match_with_members<'a>(
    context: &Context<'a>,
    scheduler_keys: &SchedulerKeys,
    rule_roles: Vec<Cow<'a, Role>>,
    declared: &Declared,
    notes: &mut Vec<EventNote>,
) -> Vec<GangRole<'a>> {
    let snapshot = context.snapshot;
    let mut members_by_role = vec![Vec::new(); rule_roles.len()];
    for (pod, &count) in snapshot.members {
        if let Some(position) = role_position(pod, &rule_roles) {
            members_by_role[position].push((&**pod, count));
        }
    }
    // A role whose count is not known has at least the pods that a stated size leaves to it.
    let counted_pods = sum(rule_roles.iter().filter_map(|role| role.count));
    let left_of_size = declared
        .size()
        .map_or(0, |size| size.needed.saturating_sub(counted_pods));
    let is_in_run = context.is_named().then(|| current_run(snapshot));
    // The pods may have been created for a smaller gang than the workload has now.
    let mut room = context.representative.max_size();

    let mut roles = Vec::new();
    for (role, members) in rule_roles.into_iter().zip(members_by_role) {
        let mut counts = MemberCounts::default();
        for (pod, count) in &members {
            counts.add(pod.phase, pod.is_scheduled, *count);
        }
        let in_run = members
            .iter()
            .copied()
            .filter(|(pod, _)| is_in_run.as_ref().is_none_or(|test| test(pod)));
        let tally = tally(in_run, role.finished, snapshot);
        let stated_count = [role.count, room].into_iter().flatten().min();
        let count =
            stated_count.unwrap_or(tally.known.max(left_of_size).max(role.min.unwrap_or(0)));
        room = room.map(|room| room - count);
        let stated_minimum = role
            .min
            .or_else(|| minimum_by_annotation(&role, scheduler_keys, notes));
        let has_this_role = |pod: &PodClass| {
            pod.role()
                .is_some_and(|name| name.eq_ignore_ascii_case(&role.name))
        };
        let is_scaled_down = context.is_named()
            && counts.live < stated_minimum.unwrap_or(0)
            && owners_have_all_pods(snapshot, has_this_role);
        roles.push(GangRole {
            is_scaled_down,
            role,
            members,
            counts,
            turn: Turn::Later,
            count,
            is_open_ended: stated_count.is_none(),
            done: tally.done.min(count.saturating_sub(tally.live)),
            has_successes: tally.has_successes,
            stated_minimum: stated_minimum.map(|minimum| minimum.min(count)),
            minimum: 0,
            share: 0,
            reserved: 0,
            topology: Fields::new(),
            replica_topology: Fields::new(),
            group_topology: Fields::new(),
            segments: None,
            segment_topology: Fields::new(),
        });
    }
    finish_earlier_stages(&mut roles);
    decide_turns(&mut roles, snapshot, scheduler_keys.mark);
    roles
}

/// Returns the position in `roles` of the role that this pod has.
pub(crate) fn role_position(pod: &PodClass, roles: &[impl Borrow<Role>]) -> Option<usize> {
    let position_of = |name: &str| {
        let mut roles = roles.iter();
        roles.position(|role| role.borrow().name.eq_ignore_ascii_case(name))
    };
    let as_leader = (roles.iter()).position(|role| pod.is_leader && role.borrow().is_leader);
    as_leader
        .or_else(|| pod.role().and_then(position_of))
        .or_else(|| position_of(Role::REST))
}

/// Among the annotations of a role's replicas, the scheduler's own size annotation counts the pods of each replica.
fn minimum_by_annotation(
    role: &Role,
    scheduler_keys: &SchedulerKeys,
    notes: &mut Vec<EventNote>,
) -> Option<u32> {
    let key = scheduler_keys.size?;
    let text = role
        .replica_topology
        .get(key)
        .filter(|text| !text.is_empty())?;
    let Ok(pods_per_replica) = text.trim().parse::<u32>() else {
        notes.push(EventReason::InvalidHint.note(format!(
            "{key} of the role {} is {}, which is ignored; set it to a whole number",
            quoted(&role.name),
            quoted(text)
        )));
        return None;
    };
    Some((role.count? / role.replica_size).saturating_mul(pods_per_replica))
}

/// A later stage's pods prove that the stages before it have finished, even while the status lags.
fn finish_earlier_stages(roles: &mut [GangRole<'_>]) {
    for position in (0..roles.len()).rev() {
        let (earlier_roles, rest) = roles.split_at_mut(position);
        let Some(stage) = rest.first().filter(|stage| stage.counts.live > 0) else {
            continue;
        };
        for &earlier in &stage.role.after_finished {
            let earlier = &mut earlier_roles[earlier];
            if earlier.counts.live == 0 {
                (earlier.done, earlier.is_open_ended) = (earlier.count, false);
            }
        }
    }
}

fn decide_turns(roles: &mut [GangRole<'_>], snapshot: &Snapshot<'_>, mark_key: MarkKey) {
    // A webhook may change a pod's scheduler. So a name also counts if a role that has members uses it.
    let of_members = snapshot.live_members().map(|(pod, _)| &*pod.requests);
    let with_members = roles.iter().filter(|role| !role.members.is_empty());
    let of_templates = with_members.filter_map(|role| role.role.template.as_ref());
    let of_group = snapshot
        .stored
        .and_then(|stored| stored.annotation(keys::SCHEDULER));
    let schedulers = of_members
        .chain(of_templates)
        .map(|requests| &*requests.scheduler);
    let schedulers: BTreeSet<&str> = schedulers.chain(of_group).collect();

    let mut turns: Vec<Turn> = Vec::new();
    for role in &*roles {
        let template = role
            .role
            .template
            .as_ref()
            .filter(|_| role.members.is_empty());
        let left_out =
            template.and_then(|template| why_left_out(template, &schedulers, snapshot, mark_key));
        let is_finished = |earlier: usize| roles[earlier].is_finished();
        let is_left_out = |earlier: usize| matches!(turns[earlier], Turn::Never(_));
        let turn = match left_out {
            Some(reason) => Turn::Never(reason),
            None if is_due(&role.role, role.counts.live > 0, is_finished, is_left_out) => Turn::Now,
            None => Turn::Later,
        };
        turns.push(turn);
    }
    for (role, turn) in roles.iter_mut().zip(turns) {
        role.turn = turn;
    }
}

/// Returns whether the gang waits for a role now. The two tests take the position of an earlier role.
fn is_due(
    role: &Role,
    has_live_pods: bool,
    is_finished: impl Fn(usize) -> bool,
    is_left_out: impl Fn(usize) -> bool,
) -> bool {
    let mut earlier = role.after.iter().copied();
    match role.starts {
        Start::Now => true,
        // A role that is left out starts without this group, so nothing here has to start first.
        Start::OnceOthersRun => earlier.all(|other| is_finished(other) || is_left_out(other)),
        Start::AfterOthersFinish => has_live_pods || earlier.all(is_finished),
    }
}

/// Returns the positions of the roles that a new workload's group is first created for.
/// `plan -f` makes their pods. `is_left_out` says whether a role's pods would stay out of that group.
pub fn first_roles(roles: &[Role], is_left_out: impl Fn(usize) -> bool) -> Vec<usize> {
    let due_if = |is_finished: &dyn Fn(usize) -> bool| -> Vec<usize> {
        let is_first =
            |&position: &usize| is_due(&roles[position], false, is_finished, &is_left_out);
        (0..roles.len()).filter(is_first).collect()
    };
    let has_no_pods = |position: usize| roles[position].count == Some(0);
    let at_once = due_if(&has_no_pods);
    if at_once
        .iter()
        .any(|&position| !is_left_out(position) && !has_no_pods(position))
    {
        return at_once;
    }
    // There is no group until the roles that run elsewhere have finished.
    due_if(&|position| has_no_pods(position) || is_left_out(position))
}

fn why_left_out(
    template: &PodRequests,
    schedulers: &BTreeSet<&str>,
    snapshot: &Snapshot<'_>,
    mark_key: MarkKey,
) -> Option<LeftOut> {
    let metadata = &template.metadata;
    let mark = match mark_key {
        MarkKey::Annotation(key) => metadata.annotations.get(key),
        MarkKey::Label(key) => metadata.labels.get(key),
    };
    let mark = Mark::of(mark.map(|name| &**name));
    let names_other_group = mark != Mark::Missing && mark != Mark::Ours(snapshot.name);

    if !template.scheduler.is_empty() && !schedulers.contains(&*template.scheduler) {
        Some(LeftOut::OtherScheduler)
    } else if metadata.annotation(keys::SKIP) == Some("true") {
        Some(LeftOut::OptedOut)
    } else if names_other_group || metadata.annotation(keys::GANG).is_some() {
        Some(LeftOut::OwnGroup)
    } else {
        None
    }
}
