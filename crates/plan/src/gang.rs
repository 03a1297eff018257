//! The description of a gang: what its workload needs, in terms that are the same for every scheduler.
//!
//! `describe` makes one from a snapshot, and each format renders as much of it as its scheduler can express.

use crate::counts::{MemberCounts, sum};
use crate::progress::{Progress, RoleProgress};
use crate::reasons::SizeReason;
use crate::record::{Fields, Phase, PodClass, PodRequests, Role, RoleLabels, Start};
use crate::segments::Segments;
use crate::text::{Text, quoted};
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

pub struct Gang<'a> {
    pub kind: GangKind<'a>,
    pub counts: MemberCounts,
    pub size: Size,
    /// A gang without a rule has one role, which takes all its pods.
    pub roles: Vec<GangRole<'a>>,
    /// Each role has a minimum of its own. Otherwise the gang is only a number of pods.
    pub has_role_minimums: bool,
    /// How many live pods the gang will have from now on. Pods that are gone and will be replaced count.
    pub staying_pods: u32,
    /// The workload may have more pods than the gang needs.
    pub may_have_spare_pods: bool,
}

/// What makes one gang of the pods.
#[derive(Clone, Copy, PartialEq)]
pub enum GangKind<'a> {
    /// The pods have the same owner, or the gang is one pod.
    Owner,
    /// The pods have roles, which these labels tell apart. A workload rule gives those, or a named gang's pods do.
    Roles(&'a RoleLabels),
    /// The pods have the same gang annotation and no roles, whoever owns them.
    Named,
    /// No workload describes the stored group any more, so it keeps what it has.
    Outdated,
}

/// How many live pods have to be scheduled together, and why.
pub struct Size {
    pub needed: u32,
    /// The size that the user asked for, before any adjustment.
    pub declared: u32,
    /// The annotation or field in which the user has set the size.
    pub field: Option<Text>,
    /// The number of pods that can exist, if that is too few for the gang to form.
    pub possible_pods: Option<u32>,
    /// The gang needs fewer pods than it did, because some have finished for good.
    pub has_shrunk: bool,
    /// The source of the size, and then each adjustment that changed it. These only explain, and decide nothing.
    pub reasons: Vec<SizeReason>,
}

impl Size {
    pub(crate) fn new(needed: u32, reason: SizeReason) -> Self {
        Self {
            needed,
            declared: needed,
            field: None,
            possible_pods: None,
            has_shrunk: false,
            reasons: vec![reason],
        }
    }

    /// Lowers the size to `limit`, but never below 1. Returns whether that changed it.
    pub(crate) fn lower_to(&mut self, limit: u32, reason: SizeReason) -> bool {
        let is_lower = limit.max(1) < self.needed;
        if is_lower {
            self.needed = limit.max(1);
            self.reasons.push(reason);
        }
        is_lower
    }

    /// A gang that can never form reserves only for the pods that can exist, so it holds no more quota than it has to.
    pub fn pods_to_reserve(&self) -> u32 {
        self.possible_pods.unwrap_or(self.needed)
    }

    /// Returns whether the workload asks for several pods at once, even if only one is left to run.
    pub fn is_gang(&self) -> bool {
        self.declared > 1
    }
}

/// One role of a gang, matched with the group's members.
pub struct GangRole<'a> {
    pub role: Cow<'a, Role>,
    pub members: Vec<(&'a PodClass, u32)>,
    pub counts: MemberCounts,
    pub turn: Turn,
    /// How many pods the role had at once before any of them finished.
    pub count: u32,
    /// The role may get more pods than `count`, which is only what is known so far.
    pub is_open_ended: bool,
    /// How many of `count` will never have a pod again.
    pub done: u32,
    /// A pod of the role has succeeded and is not created again, whether or not it still exists.
    pub has_successes: bool,
    /// The minimum that the workload states for this role alone.
    pub stated_minimum: Option<u32>,
    /// The role's owners have given up the pods that it lacks, so only its live pods will stay.
    pub is_scaled_down: bool,

    // The gang's size decides the next three.
    /// How many of the role's live pods have to be scheduled together.
    pub minimum: u32,
    /// The role's part of the gang's size. It is above `minimum` where the pods of any role would do.
    pub share: u32,
    /// How many pods to reserve for.
    pub reserved: u32,

    // The rest may be asked for in the scheduler's own terms, so they are filled in only when the gang is rendered.
    /// The topology fields for all of the role's pods together.
    pub topology: Fields,
    /// The topology fields for each of its replicas.
    pub replica_topology: Fields,
    /// The topology fields for the role and the others of its topology group together.
    pub group_topology: Fields,
    pub segments: Option<Segments>,
    /// The topology fields for each of its segments.
    pub segment_topology: Fields,
}

/// When the gang waits for a role.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    /// The role counts towards the gang's size.
    Now,
    /// The role waits for others.
    Later,
    /// The role's pods will never join this group.
    Never(LeftOut),
}

/// Why a role's pods will not join the group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeftOut {
    OtherScheduler,
    OptedOut,
    OwnGroup,
}

/// A promise that a scheduler can keep only if it knows the gang's structure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// Spare pods of one role must not stand in for the pods of another.
    RoleMinimums,
    /// A replica of several pods is scheduled whole or not at all.
    WholeReplicas,
    /// The pods of a role that comes later are scheduled together.
    LaterRoles,
    /// The pods of a role, or of each replica, are kept close together.
    Topology,
    /// Each segment of a role is scheduled whole, and is kept close together.
    Segments,
    /// A preemption takes the spare pods that join a running gang before the pods that they depend on.
    SparePodsFirst,
}

impl<'a> Gang<'a> {
    /// Returns the labels that tell the gang's pods apart.
    pub fn labels(&self) -> &'a RoleLabels {
        static NO_LABELS: RoleLabels = RoleLabels::NONE;
        match self.kind {
            GangKind::Roles(labels) => labels,
            _ => &NO_LABELS,
        }
    }

    pub fn has_pending_pod(&self) -> bool {
        self.counts.scheduled < self.counts.live
    }

    /// Returns whether a pod of the running gang has succeeded. Earlier stages and runs do not count.
    pub fn has_successes(&self) -> bool {
        self.active_roles()
            .any(|role| role.is_current() && role.has_successes)
    }

    /// Returns the roles that still have pods to run in this group, in the rule's order.
    pub fn active_roles(&self) -> impl Iterator<Item = &GangRole<'a>> + Clone {
        self.roles
            .iter()
            .filter(|role| !role.is_left_out() && !role.is_finished())
    }

    /// Returns what the pods of each of a rule's roles ask for, in the rule's order.
    pub fn requests_of_roles(&self) -> impl Iterator<Item = &'a PodRequests> {
        let joining = self.roles.iter().filter(|role| !role.is_left_out());
        joining.filter_map(GangRole::requests)
    }

    /// Returns whether some live member has none of the roles.
    pub fn has_pods_without_role(&self) -> bool {
        sum(self.roles.iter().map(|role| role.counts.live)) < self.counts.live
    }

    /// Returns what a plain `minMember` cannot promise for this gang. If that is nothing, the group should be flat.
    pub fn needs(&self) -> BTreeSet<Need> {
        let roles = || self.active_roles();
        let has_segments = roles().any(|role| role.segments.is_some());
        let GangKind::Roles(labels) = self.kind else {
            return BTreeSet::from_iter(has_segments.then_some(Need::Segments));
        };
        // Without a role label, every pod has the role `*`.
        if !labels.tell_roles_apart() && !roles().all(GangRole::is_rest) {
            return BTreeSet::new();
        }
        let current = || roles().filter(|role| role.is_current());
        let has_spare_pods = current().any(|role| role.has_more_pods_than(role.share));
        let gets_spare_pods = roles().any(|role| {
            role.role.starts == Start::OnceOthersRun
                && !role.is_current()
                && role.has_more_pods_than(role.minimum)
        });
        let has_minimum = current().any(|role| role.minimum > 0);
        let has_replicas = roles().any(|role| self.needs_whole_replicas(role));
        let needs = [
            (
                Need::RoleMinimums,
                has_spare_pods && has_minimum && current().count() > 1,
            ),
            (
                Need::WholeReplicas,
                has_replicas && labels.replica.is_some(),
            ),
            (Need::LaterRoles, roles().any(GangRole::is_later_gang)),
            (Need::Topology, roles().any(GangRole::has_topology)),
            (Need::Segments, has_segments),
            (Need::SparePodsFirst, has_minimum && gets_spare_pods),
        ];
        let present = needs.into_iter().filter(|(_, is_present)| *is_present);
        present.map(|(need, _)| need).collect()
    }

    /// Returns whether nothing but the role's own structure keeps its replicas whole, because it may have spare ones.
    pub fn needs_whole_replicas(&self, role: &GangRole<'_>) -> bool {
        let may_have_spare_pods =
            role.stated_minimum.is_some() || role.is_open_ended || role.remaining() > role.share;
        self.has_role_minimums
            && role.role.replica_size > 1
            && !role.role.is_divisible
            && may_have_spare_pods
    }

    /// Returns whether the scheduler has to tell the role's replicas apart.
    pub fn needs_replicas(&self, role: &GangRole<'_>) -> bool {
        self.needs_whole_replicas(role) || !role.replica_topology.is_empty()
    }

    /// Returns whether only the leaders of a gang without roles run, which do no work by themselves.
    /// No reservation can prevent that, because nobody knows in advance which pods a leader will create.
    fn is_starved(&self) -> bool {
        let pods = || {
            self.roles
                .iter()
                .flat_map(GangRole::live_members)
                .map(|(pod, _)| pod)
        };
        !matches!(self.kind, GangKind::Roles(_))
            && self.counts.scheduled > 0
            && pods().all(|pod| pod.is_leader || !pod.is_scheduled)
            && pods().any(|pod| !pod.is_leader && pod.is_refused)
    }

    /// Returns how far the gang has come. Nothing that a format does to the size changes this.
    pub fn progress(&self) -> Progress {
        let mut progress = Progress {
            counts: self.counts,
            size: self.size.needed.max(1),
            size_field: self.size.field.clone(),
            roles: Vec::new(),
            is_starved: self.is_starved(),
        };
        if progress.is_starved {
            progress.size = progress.size.max(sum([self.counts.scheduled, 1]));
        }
        for role in self.active_roles().filter(|_| self.has_role_minimums) {
            let has_started = role.is_current() || role.counts.live > 0;
            // No group can wait for pods that follow the role's first ones, but the role does no work without them.
            let with_followers = if role.has_followers() {
                role.role.reserve.max(role.reserved).min(role.counts.live)
            } else {
                0
            };
            let minimum = if has_started {
                role.minimum.max(with_followers)
            } else {
                0
            };
            // The size covers only the roles that start now, and only up to their share.
            progress.size = sum([progress.size, minimum.saturating_sub(role.share)]);
            progress.roles.push(RoleProgress {
                name: role.role.name.clone(),
                minimum,
                live: role.counts.live,
                scheduled: role.counts.scheduled,
            });
        }
        progress
    }
}

impl<'a> GangRole<'a> {
    /// Returns how many pods the role has still to run at once.
    pub fn remaining(&self) -> u32 {
        self.count - self.done
    }

    /// Returns how many live pods the role would need if it were a gang by itself.
    pub fn required(&self) -> u32 {
        self.stated_minimum
            .unwrap_or(self.count)
            .min(self.remaining())
    }

    /// The cached workload may be older than its pods, so those are counted too.
    pub fn has_more_pods_than(&self, pods: u32) -> bool {
        self.is_open_ended || self.remaining().max(self.counts.live) > pods
    }

    pub fn is_finished(&self) -> bool {
        self.remaining() == 0 && !self.is_open_ended
    }

    pub fn has_finished_pods(&self) -> bool {
        self.done > 0 || self.has_successes
    }

    pub fn is_current(&self) -> bool {
        self.turn == Turn::Now
    }

    pub fn is_left_out(&self) -> bool {
        matches!(self.turn, Turn::Never(_))
    }

    pub fn is_later_gang(&self) -> bool {
        !self.is_current() && self.minimum > 1
    }

    /// Returns whether more pods are created once the role's first ones have nodes.
    pub fn has_followers(&self) -> bool {
        self.role.followers > 0 || (!self.is_open_ended && self.role.reserve > self.count)
    }

    pub fn is_rest(&self) -> bool {
        *self.role.name == *Role::REST
    }

    /// Returns a phrase such as `the role "worker"`.
    pub(crate) fn describe(&self) -> String {
        if self.is_rest() {
            "this workload".into()
        } else {
            format!("the role {}", quoted(&self.role.name))
        }
    }

    pub fn has_topology(&self) -> bool {
        [&self.topology, &self.replica_topology, &self.group_topology]
            .iter()
            .any(|fields| !fields.is_empty())
    }

    pub fn live_members(&self) -> impl Iterator<Item = (&'a PodClass, u32)> {
        let members = self.members.iter().copied();
        members.filter(|(pod, _)| pod.phase == Phase::Live)
    }

    /// Returns what the role's pods ask for, unless it is the one role of a gang that has no roles of its own.
    /// The template stands in for a role without pods, so the result does not depend on which pod was seen first.
    pub fn requests(&self) -> Option<&'a PodRequests> {
        let template = match self.role {
            Cow::Borrowed(of_rule) => of_rule.template.as_ref(),
            Cow::Owned(_) if self.is_rest() => return None,
            Cow::Owned(_) => None,
        };
        let of_pods = self.live_members().map(|(pod, _)| &*pod.requests).max();
        of_pods.or(template)
    }

    /// Returns the number of live pods, by the value of their replica label.
    pub fn replicas(&self) -> BTreeMap<Option<&'a str>, u32> {
        let mut replicas = BTreeMap::new();
        for (pod, count) in self.live_members() {
            *replicas.entry(pod.replica()).or_default() += count;
        }
        replicas
    }

    pub fn has_pod_without_replica(&self) -> bool {
        self.live_members().any(|(pod, _)| pod.replica().is_none())
    }
}
