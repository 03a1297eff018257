//! Chooses the pods that `minResources` is added up from.

use super::gang::Gang;
use crate::Usage;
use crate::record::{DesiredPods, GroupedBy, PodClass, Role};
use std::cmp::Reverse;

pub(super) struct Reservation<'a> {
    /// What the reserved pods use in total.
    pub usage: Usage,
    /// The member whose queue, priority and other hints the group takes.
    pub sample: &'a PodClass,
}

impl<'a> Gang<'a> {
    /// Returns the reservation for `count` pods of the gang.
    pub fn reservation(&self, count: u32) -> Reservation<'a> {
        match self.desired_pods() {
            DesiredPods::Roles { roles, .. } if !self.all_members_belong_elsewhere() => {
                self.reserve_roles(roles, count)
            }
            _ if self.is_named() => self.reserve_oldest_pods(count),
            _ => {
                let sample = self.choose_sample(count);
                Reservation {
                    usage: usage_of_copies(sample, count),
                    sample,
                }
            }
        }
    }

    /// Chooses one live member to stand for all of them, although they may differ.
    fn choose_sample(&self, count: u32) -> &'a PodClass {
        /// The member with the highest rank is chosen. Earlier fields matter more.
        #[derive(PartialEq, Eq, PartialOrd, Ord)]
        struct Rank {
            belongs_here: bool,
            has_newest_revision: bool,
            template_generation: u32,
            /// Preferring such a member keeps `minResources` from flapping as pods come and go.
            matches_stored_group: bool,
        }

        let newest_revision = self
            .snapshot
            .workload
            .info()
            .and_then(|info| info.newest_revision.as_ref());
        let members_differ = self
            .snapshot
            .live_members()
            .any(|(pod, _)| pod.requests != self.representative.requests);
        let matches_stored_group = |pod: &PodClass| {
            let min_resources = self
                .snapshot
                .format
                .min_resources(&usage_of_copies(pod, count));
            self.snapshot
                .stored
                .is_some_and(|stored| stored.spec.min_resources == min_resources)
        };
        let rank = |pod: &PodClass| Rank {
            belongs_here: pod.desired_group == self.snapshot.name,
            has_newest_revision: newest_revision.is_some()
                && pod.revision.as_ref() == newest_revision,
            template_generation: pod.template_generation,
            matches_stored_group: members_differ && matches_stored_group(pod),
        };
        let members = self.snapshot.live_members().map(|(pod, _)| pod);
        // The requests break a tie, so that the choice does not depend on the order of events.
        members
            .max_by_key(|&pod| (rank(pod), &pod.requests))
            .unwrap_or(self.representative)
    }

    fn reserve_oldest_pods(&self, count: u32) -> Reservation<'a> {
        let mut pods: Vec<_> = self.snapshot.live_members().collect();
        // `GroupedBy::GangName` sorts by creation time.
        pods.sort_by_key(|(pod, _)| &pod.grouped_by);
        Reservation {
            usage: usage_of_first(pods, count),
            sample: self.representative,
        }
    }

    /// Adds up the roles' pods. A role adds nothing until one of its pods exists.
    fn reserve_roles(&self, roles: &[Role], count: u32) -> Reservation<'a> {
        let mut pods_by_role: Vec<Vec<(&PodClass, u32)>> = vec![Vec::new(); roles.len()];
        for (pod, pod_count) in self.snapshot.live_members() {
            if let Some(position) = role_position(pod, roles) {
                pods_by_role[position].push((pod, pod_count));
            }
        }
        for pods in &mut pods_by_role {
            pods.sort_by_key(|(pod, _)| Reverse(&pod.requests));
        }
        let Some(&(sample, _)) = pods_by_role.iter().flatten().next() else {
            let sample = self.choose_sample(count);
            return Reservation {
                usage: usage_of_copies(sample, count.min(self.counts.live)),
                sample,
            };
        };

        let mut usage = Usage::default();
        for (pods, share) in pods_by_role.into_iter().zip(shares_of_roles(roles, count)) {
            // The role's pods that do not exist yet are assumed to be like its last one.
            let future_pods = pods.last().map(|&(pod, _)| (pod, u32::MAX));
            usage.add(
                &usage_of_first(pods.into_iter().chain(future_pods), share),
                1,
            );
        }
        Reservation { usage, sample }
    }
}

/// Divides `count` pods among the roles. Each role gets its minimum first, and then the rest is filled in order.
fn shares_of_roles(roles: &[Role], count: u32) -> Vec<u32> {
    let mut left = count;
    let mut take = |wanted: u32| {
        let taken = wanted.min(left);
        left -= taken;
        taken
    };
    let mut shares: Vec<u32> = roles.iter().map(|role| take(role.min)).collect();
    for (share, role) in shares.iter_mut().zip(roles) {
        *share += take(role.count.saturating_sub(role.min));
    }
    shares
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

/// Returns what the first `count` pods use, given each class with its number of pods.
fn usage_of_first<'a>(pods: impl IntoIterator<Item = (&'a PodClass, u32)>, count: u32) -> Usage {
    let mut usage = Usage::default();
    for (pod, available) in pods {
        let still_needed = count.saturating_sub(usage.pods);
        usage.add(&pod.requests.usage, available.min(still_needed));
    }
    usage
}

fn usage_of_copies(pod: &PodClass, count: u32) -> Usage {
    usage_of_first([(pod, count)], count)
}
