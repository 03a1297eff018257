//! Which pods `minResources` is made from.

use super::Gang;
use crate::Usage;
use crate::record::{Demand, Origin, PodClass, Role};

/// The position in `roles` of the one that takes this pod.
pub(super) fn role_of(pod: &PodClass, roles: &[Role]) -> Option<usize> {
    let named = |name: &str| roles.iter().position(|role| role.name.eq_ignore_ascii_case(name));
    match &pod.origin {
        Origin::Rule { role: Some(role), .. } => named(role).or_else(|| named(Role::REST)),
        _ => named(Role::REST),
    }
}

fn times(pod: &PodClass, count: u32) -> Usage {
    let mut usage = Usage::default();
    usage.add(&pod.shape.usage, count);
    usage
}

impl<'a> Gang<'a> {
    /// The member whose hints the group takes, and what `count` pods of the gang use.
    pub(super) fn reserve(&self, count: u32) -> (&'a PodClass, Usage) {
        match self.demand() {
            Demand::Roles { roles, .. } if !self.has_only_guests() => self.reserve_roles(roles, count),
            _ if self.is_named() => (self.speaker, self.reserve_first_pods(count)),
            _ => {
                let sample = self.sample(count);
                (sample, times(sample, count))
            }
        }
    }

    /// Of the newest revision's members, one that the stored group already fits: so the choice never flaps.
    fn sample(&self, count: u32) -> &'a PodClass {
        let newest = self.snapshot.workload.facts().and_then(|facts| facts.newest_revision.as_ref());
        let fits = |pod: &PodClass| {
            self.snapshot.stored.is_some_and(|stored| {
                stored.content.min_resources == self.snapshot.format.min_resources(&times(pod, count))
            })
        };
        let unlike = self.snapshot.live().any(|(pod, _)| pod.shape != self.speaker.shape);
        let ranked = self.snapshot.live().map(|(pod, _)| pod).max_by_key(|&pod| {
            let is_newest = newest.is_some() && pod.revision.as_ref() == newest;
            (pod.home == self.snapshot.name, is_newest, pod.generation, unlike && fits(pod), &pod.shape)
        });
        ranked.unwrap_or(self.speaker)
    }

    fn reserve_first_pods(&self, count: u32) -> Usage {
        let mut pods: Vec<_> = self.snapshot.live().collect();
        pods.sort_by_key(|(pod, _)| &pod.origin);
        let mut usage = Usage::default();
        for (pod, available) in pods {
            usage.add(&pod.shape.usage, available.min(count.saturating_sub(usage.pods)));
        }
        usage
    }

    /// Each role's minimum in order, then each role's rest. A role adds nothing until one of its pods exists.
    fn reserve_roles(&self, roles: &[Role], count: u32) -> (&'a PodClass, Usage) {
        let mut samples: Vec<Option<&PodClass>> = vec![None; roles.len()];
        for (pod, _) in self.snapshot.live() {
            if let Some(sample) = role_of(pod, roles).map(|position| &mut samples[position])
                && sample.is_none_or(|earlier| earlier.shape < pod.shape)
            {
                *sample = Some(pod);
            }
        }
        let Some(first) = samples.iter().flatten().next().copied() else {
            let sample = self.sample(count);
            return (sample, times(sample, count.min(self.tally.live)));
        };
        let minimums = roles.iter().map(|role| role.min).zip(&samples);
        let rests = roles.iter().map(|role| role.count.saturating_sub(role.min)).zip(&samples);
        let (mut usage, mut left) = (Usage::default(), count);
        for (available, sample) in minimums.chain(rests) {
            let taken = available.min(left);
            left -= taken;
            if let Some(sample) = sample {
                usage.add(&sample.shape.usage, taken);
            }
        }
        (first, usage)
    }
}
