//! Works out where each role of a gang stands: whether the gang waits for it, and how many pods it has still to run.

use crate::record::{DesiredPods, GroupedBy, Mark, Phase, PodClass, PodRequests};
use crate::record::{Reference, Role, RoleSet, Start};
use crate::{MarkKey, MemberCounts, Snapshot, keys};
use std::collections::{BTreeMap, BTreeSet};

/// The roles of a rule, matched with a group's members.
pub(super) struct Roles<'a> {
    pub set: &'a RoleSet,
    /// This has one item for each role of `set`.
    pub states: Vec<RoleState<'a>>,
    /// The gang size that the pods were created for, if the rule reads one.
    pub max_size: Option<u32>,
}

pub(super) struct RoleState<'a> {
    pub role: &'a Role,
    pub members: Vec<(&'a PodClass, u32)>,
    pub counts: MemberCounts,
    /// The role's count, or less if the pods were created for a smaller gang.
    pub count: u32,
    /// How many of `count` will never have a pod again.
    pub done: u32,
    pub standing: Standing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    /// The role counts towards the gang's size.
    Current,
    /// The role waits for others.
    Later,
    /// The role's pods will never join this group.
    LeftOut(Exclusion),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Exclusion {
    OtherScheduler,
    OptedOut,
    OwnGroup,
}

impl<'a> RoleState<'a> {
    /// Returns how many pods the role has still to run at once.
    pub fn remaining(&self) -> u32 {
        self.count - self.done
    }

    /// Returns how many pods the role needed before any of them finished.
    pub fn full_minimum(&self) -> u32 {
        self.role.min.unwrap_or(self.count).min(self.count)
    }

    /// Returns how many live pods the role needs.
    pub fn required(&self) -> u32 {
        let full_minimum = self.full_minimum();
        // A role of unbounded count may run in waves, and each wave needs the minimum again.
        let live_floor = full_minimum.min(self.counts.live).min(self.remaining());
        full_minimum.saturating_sub(self.done).max(live_floor)
    }

    pub fn is_current(&self) -> bool {
        self.standing == Standing::Current
    }

    pub fn is_left_out(&self) -> bool {
        matches!(self.standing, Standing::LeftOut(_))
    }

    pub fn live_members(&self) -> impl Iterator<Item = (&'a PodClass, u32)> {
        let members = self.members.iter().copied();
        members.filter(|(pod, _)| pod.phase == Phase::Live)
    }
}

impl<'a> Roles<'a> {
    pub fn new(snapshot: &Snapshot<'a>, set: &'a RoleSet, representative: &PodClass) -> Self {
        let max_size = match representative.grouped_by {
            GroupedBy::Rule { max_size, .. } => max_size,
            _ => None,
        };
        let mut room = max_size.unwrap_or(u32::MAX);
        let new_state = |role: &'a Role| {
            let count = role.count.min(room);
            if max_size.is_some() {
                room -= count;
            }
            RoleState {
                role,
                members: Vec::new(),
                counts: MemberCounts::default(),
                count,
                done: 0,
                standing: Standing::Later,
            }
        };
        let mut states: Vec<_> = set.roles.iter().map(new_state).collect();
        for (pod, &count) in snapshot.members {
            if let Some(position) = role_position(pod, &set.roles) {
                let state = &mut states[position];
                state.members.push((pod, count));
                state.counts.add(pod.phase, pod.is_scheduled, count);
            }
        }
        for state in &mut states {
            state.done = count_done(state, snapshot);
        }
        let mut roles = Self {
            set,
            states,
            max_size,
        };
        roles.finish_earlier_stages();
        roles.decide_standings(snapshot);
        roles
    }

    pub fn current(&self) -> impl Iterator<Item = &RoleState<'a>> {
        self.states.iter().filter(|state| state.is_current())
    }

    /// A later stage's pods prove that the stages before it have finished, even while the status lags.
    fn finish_earlier_stages(&mut self) {
        for position in (0..self.states.len()).rev() {
            let RoleState { role, counts, .. } = self.states[position];
            if role.starts != Start::AfterOthersFinish || counts.live == 0 {
                continue;
            }
            for &earlier in &role.after {
                let earlier = &mut self.states[earlier];
                if earlier.counts.live == 0 {
                    earlier.done = earlier.count;
                }
            }
        }
    }

    fn decide_standings(&mut self, snapshot: &Snapshot<'a>) {
        // A webhook may change a pod's scheduler. So a name also counts if a role that has members uses it.
        let of_members = snapshot.live_members().map(|(pod, _)| &*pod.requests);
        let with_members = self.states.iter().filter(|state| !state.members.is_empty());
        let of_templates = with_members.filter_map(|state| state.role.template.as_ref());
        let schedulers: BTreeSet<&str> = of_members
            .chain(of_templates)
            .map(|requests| &*requests.scheduler)
            .chain(
                snapshot
                    .stored
                    .and_then(|stored| stored.annotation(keys::SCHEDULER)),
            )
            .collect();

        for position in 0..self.states.len() {
            let state = &self.states[position];
            let exclusion = match &state.role.template {
                Some(template) if state.members.is_empty() => {
                    exclusion_of(template, &schedulers, snapshot)
                }
                _ => None,
            };
            self.states[position].standing = match exclusion {
                Some(exclusion) => Standing::LeftOut(exclusion),
                None if self.is_due(state) => Standing::Current,
                None => Standing::Later,
            };
        }
    }

    fn is_due(&self, state: &RoleState<'_>) -> bool {
        let mut earlier = state.role.after.iter().map(|&role| &self.states[role]);
        match state.role.starts {
            Start::Now => true,
            // A role that is left out starts without this group, so nothing here has to start first.
            Start::OnceOthersRun => earlier.all(|role| role.remaining() == 0 || role.is_left_out()),
            Start::AfterOthersFinish => {
                state.counts.live > 0 || earlier.all(|role| role.remaining() == 0)
            }
        }
    }

    /// Divides `size` pods among the current roles, and returns each role's share.
    ///
    /// The minimums that the rule states come first. Then the other roles are filled, and last those with a minimum.
    pub fn shares(&self, size: u32) -> Vec<u32> {
        let stated_minimum: fn(&RoleState<'_>) -> u32 =
            |state| state.role.min.map_or(0, |_| state.required());
        let limits = [
            stated_minimum,
            |state| state.required(),
            |state| state.remaining(),
        ];

        let mut shares = vec![0; self.states.len()];
        let mut left = size;
        for limit_of in limits {
            for (share, state) in shares.iter_mut().zip(&self.states) {
                if state.is_current() {
                    let added = limit_of(state).saturating_sub(*share).min(left);
                    *share += added;
                    left -= added;
                }
            }
        }
        shares
    }

    /// Returns how many of the workload's pods are in other groups, apart from those of roles that are left out.
    pub fn stray_pods(&self, pods_in_other_groups: u32) -> u32 {
        let states = self.states.iter();
        let in_own_groups =
            states.filter(|state| state.standing == Standing::LeftOut(Exclusion::OwnGroup));
        pods_in_other_groups.saturating_sub(sum(in_own_groups.map(|state| state.count)))
    }
}

/// Adds up numbers of pods, and stops at the largest valid `minMember`.
pub(super) fn sum(counts: impl IntoIterator<Item = u32>) -> u32 {
    let total = counts.into_iter().fold(0, u32::saturating_add);
    total.min(Role::UNBOUNDED)
}

/// Returns the position in `roles` of the role that this pod has.
pub(super) fn role_position(pod: &PodClass, roles: &[Role]) -> Option<usize> {
    let position_of = |name: &str| {
        roles
            .iter()
            .position(|role| role.name.eq_ignore_ascii_case(name))
    };
    match &pod.grouped_by {
        GroupedBy::Rule {
            role: Some(role), ..
        } => position_of(role).or_else(|| position_of(Role::REST)),
        _ => position_of(Role::REST),
    }
}

/// Counts the role's pods that have finished and will not be replaced.
///
/// A Job replaces a Succeeded pod while it has completions left, so for a Job's pods the Job is asked.
fn count_done(state: &RoleState<'_>, snapshot: &Snapshot<'_>) -> u32 {
    let mut pods_by_job: BTreeMap<&Reference, MemberCounts> = BTreeMap::new();
    let mut done_in_ended = 0;
    for &(pod, count) in &state.members {
        match pod.job() {
            Some(job) => {
                let counts = pods_by_job.entry(job).or_default();
                counts.add(pod.phase, pod.is_scheduled, count);
            }
            None if pod.phase == Phase::Succeeded => done_in_ended += count,
            None => {}
        }
    }
    let mut done_in_active = 0;
    for (job, counts) in pods_by_job {
        // The pods of a Job that is gone belong to an earlier attempt.
        let Some(DesiredPods::Job(progress)) = snapshot.jobs.get(job) else {
            continue;
        };
        let shortfall = progress.parallelism - progress.remaining_after(counts.succeeded);
        if counts.live > 0 {
            done_in_active = sum([done_in_active, shortfall]);
        } else {
            done_in_ended = sum([done_in_ended, shortfall]);
        }
    }
    // The workload's status and the ended Jobs' pods describe the same pods, so only the larger number counts.
    let done = sum([done_in_active, done_in_ended.max(state.role.finished)]);
    done.min(state.count.saturating_sub(state.counts.live))
}

fn exclusion_of(
    template: &PodRequests,
    schedulers: &BTreeSet<&str>,
    snapshot: &Snapshot<'_>,
) -> Option<Exclusion> {
    let metadata = &template.metadata;
    let mark = match snapshot.format.info().mark_key {
        MarkKey::Annotation(key) => metadata.annotations.get(key),
        MarkKey::Label(key) => metadata.labels.get(key),
    };
    let mark = Mark::of(mark.map(|name| &**name));
    let names_other_group = mark != Mark::Missing && mark != Mark::Ours(snapshot.name);

    if !template.scheduler.is_empty() && !schedulers.contains(&*template.scheduler) {
        Some(Exclusion::OtherScheduler)
    } else if metadata.annotation(keys::SKIP) == Some("true") {
        Some(Exclusion::OptedOut)
    } else if names_other_group || metadata.annotation(keys::GANG).is_some() {
        Some(Exclusion::OwnGroup)
    } else {
        None
    }
}
