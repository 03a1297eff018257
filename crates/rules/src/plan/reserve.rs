//! Which pods `minResources` is made from.

use super::Gang;
use crate::Usage;
use crate::record::{Demand, Origin, PodClass, Role};
use std::cmp::Reverse;

/// The position in `roles` of the one that takes this pod.
pub(super) fn role_of(pod: &PodClass, roles: &[Role]) -> Option<usize> {
    let named = |name: &str| {
        roles
            .iter()
            .position(|role| role.name.eq_ignore_ascii_case(name))
    };
    match &pod.origin {
        Origin::Rule {
            role: Some(role), ..
        } => named(role).or_else(|| named(Role::REST)),
        _ => named(Role::REST),
    }
}

fn first_pods<'a>(pods: impl IntoIterator<Item = (&'a PodClass, u32)>, count: u32) -> Usage {
    let mut usage = Usage::default();
    for (pod, available) in pods {
        usage.add(
            &pod.shape.usage,
            available.min(count.saturating_sub(usage.pods)),
        );
    }
    usage
}

fn times(pod: &PodClass, count: u32) -> Usage {
    first_pods([(pod, count)], count)
}

impl<'a> Gang<'a> {
    /// The member whose hints the group takes, and what `count` pods of the gang use.
    pub(super) fn reserve(&self, count: u32) -> (&'a PodClass, Usage) {
        match self.demand() {
            Demand::Roles { roles, .. } if !self.has_only_guests() => {
                self.reserve_roles(roles, count)
            }
            _ if self.is_named() => (self.speaker, self.reserve_first_pods(count)),
            _ => {
                let sample = self.sample(count);
                (sample, times(sample, count))
            }
        }
    }

    /// Of the newest revision's members, one that the stored group already fits: so the choice never flaps.
    fn sample(&self, count: u32) -> &'a PodClass {
        let newest = self
            .snapshot
            .workload
            .facts()
            .and_then(|facts| facts.newest_revision.as_ref());
        let fits = |pod: &PodClass| {
            self.snapshot.stored.is_some_and(|stored| {
                stored.content.min_resources
                    == self.snapshot.format.min_resources(&times(pod, count))
            })
        };
        let unlike = self
            .snapshot
            .live()
            .any(|(pod, _)| pod.shape != self.speaker.shape);
        let ranked = self.snapshot.live().map(|(pod, _)| pod).max_by_key(|&pod| {
            let is_newest = newest.is_some() && pod.revision.as_ref() == newest;
            (
                pod.home == self.snapshot.name,
                is_newest,
                pod.generation,
                unlike && fits(pod),
                &pod.shape,
            )
        });
        ranked.unwrap_or(self.speaker)
    }

    fn reserve_first_pods(&self, count: u32) -> Usage {
        let mut pods: Vec<_> = self.snapshot.live().collect();
        pods.sort_by_key(|(pod, _)| &pod.origin);
        first_pods(pods, count)
    }

    /// Each role's minimum in order, then each role's rest. A role adds nothing until one of its pods exists.
    fn reserve_roles(&self, roles: &[Role], count: u32) -> (&'a PodClass, Usage) {
        let mut by_role: Vec<Vec<(&PodClass, u32)>> = vec![Vec::new(); roles.len()];
        for (pod, available) in self.snapshot.live() {
            if let Some(position) = role_of(pod, roles) {
                by_role[position].push((pod, available));
            }
        }
        by_role
            .iter_mut()
            .for_each(|pods| pods.sort_by_key(|(pod, _)| Reverse(&pod.shape)));
        let Some(&(first, _)) = by_role.iter().flatten().next() else {
            let sample = self.sample(count);
            return (sample, times(sample, count.min(self.tally.live)));
        };
        let mut left = count;
        let mut take = |available: u32| {
            let taken = available.min(left);
            left -= taken;
            taken
        };
        let minimums: Vec<u32> = roles.iter().map(|role| take(role.min)).collect();
        let mut usage = Usage::default();
        for ((role, minimum), pods) in roles.iter().zip(minimums).zip(by_role) {
            // Pods that are still to come are taken to be like the last.
            let to_come = pods.last().map(|&(pod, _)| (pod, u32::MAX));
            let share = minimum + take(role.count.saturating_sub(role.min));
            usage.add(&first_pods(pods.into_iter().chain(to_come), share), 1);
        }
        (first, usage)
    }
}
