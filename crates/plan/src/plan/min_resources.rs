//! Works out `minResources`: what the user has stated, or else what the gang's pods add up to.

use super::gang::Gang;
use super::role_usage::Horizon;
use super::size::Size;
use crate::record::{PodClass, PodRequests};
use crate::{EventNote, EventReason, Resources, SizeReason, Usage, keys};
use std::cmp::Reverse;

pub(super) struct Reservation<'a> {
    /// What the reserved pods use in total.
    pub usage: Usage,
    /// The member whose priority and other hints the group takes.
    pub sample: &'a PodClass,
}

impl<'a> Gang<'a> {
    /// Returns the reservation for `count` pods of the gang, and for the roles that follow them.
    pub fn reservation(&self, count: u32) -> Reservation<'a> {
        let mut reservation = self.reserve_members(count);
        let scheduler = &reservation.sample.requests.scheduler;
        if let Some(helper) = self.owners.helper_to_reserve_for()
            && (helper.scheduler.is_empty() || helper.scheduler == *scheduler)
        {
            reservation.usage.add(&helper.usage, 1);
        }
        reservation
    }

    fn reserve_members(&self, count: u32) -> Reservation<'a> {
        if self.is_named() {
            return self.reserve_oldest_pods(count);
        }
        if let Some(reservation) = self.reserve_roles(count) {
            return reservation;
        }
        let sample = self.choose_sample(count);
        // A rule does not say how many more pods there will be of a kind that it has no role for.
        let count = match self.roles {
            Some(_) if !self.all_members_belong_elsewhere() => count.min(self.counts.live),
            _ => count,
        };
        Reservation {
            usage: usage_of_copies(sample, count),
            sample,
        }
    }

    /// `min_member` is the value that the group will have.
    pub fn min_resources(
        &self,
        usage: &Usage,
        size: &Size,
        min_member: u32,
        notes: &mut Vec<EventNote>,
    ) -> Resources {
        let format = self.snapshot.format;
        // The gang that a helper serves has reserved for it. If it asked again, a full queue would never admit it.
        if !format.info().has_min_resources || self.owners.is_helper {
            return Resources::new();
        }
        let stated = self.stated_resources(notes);
        if usage.has_too_many_resources && stated.is_none() {
            notes.push(EventReason::TooManyResources.note(format!(
                "the pods ask for more than {} kinds of resource, so only their CPU, memory and storage are reserved; \
                 ask for fewer, or state the reservation in {}",
                Usage::MAX_RESOURCES,
                keys::MIN_RESOURCES
            )));
        }
        // Following each pod that finishes would cost a write, so that waits until another pod has to start.
        if let Some(stored) = self.snapshot.stored
            && stated.is_none()
            && stored.spec.min_member == min_member
            && size.has_reason(SizeReason::PodsFinished)
            && !self.has_pending_pod()
        {
            return stored.spec.min_resources.clone();
        }
        let mut resources = stated.map_or_else(|| format.min_resources(usage), Clone::clone);
        if self.awaits_readmission(size) {
            for (name, in_use) in format.min_resources(&self.scheduled_usage()) {
                if let Some(amount) = resources.get_mut(&name) {
                    *amount = amount.saturating_sub(in_use);
                }
            }
        }
        resources
    }

    /// A running gang that falls below its size has to be admitted again.
    /// The scheduler then adds the whole reservation to what the running pods use, which may never fit the queue.
    fn awaits_readmission(&self, size: &Size) -> bool {
        self.snapshot.format.info().admits_by_reservation
            && self
                .snapshot
                .stored
                .is_some_and(|stored| stored.awaits_admission)
            && (1..size.needed).contains(&self.counts.scheduled)
            && self.has_pending_pod()
    }

    fn scheduled_usage(&self) -> Usage {
        let members = self.snapshot.live_members();
        let scheduled = members.filter(|(pod, _)| pod.is_scheduled);
        usage_of_first(
            scheduled.map(|(pod, count)| (&*pod.requests, count)),
            u32::MAX,
        )
    }

    /// Looks at the workload's annotation, then at its spec, and then at its pods. The first readable value wins.
    fn stated_resources(&self, notes: &mut Vec<EventNote>) -> Option<&'a Resources> {
        let owners = || self.owners.of_gang().iter().filter(|_| !self.is_named());
        let annotated = owners()
            .filter(|_| self.policy.inherit_owner_annotations)
            .find_map(|owner| owner.min_resources.as_ref());
        let in_spec = owners().find_map(|owner| owner.min_resources_in_spec.as_ref());

        let of_roles = self.roles.iter().flat_map(|roles| roles.requests());
        let live = self.snapshot.live_members().map(|(pod, _)| pod);
        let stating = live.filter(|pod| pod.requests.min_resources.is_some());
        // A named gang's classes sort by age, so its oldest pod decides.
        let first_pod = stating.min_by_key(|pod| (&pod.grouped_by, Reverse(&pod.requests)));
        let on_pods = of_roles
            .chain(first_pod.map(|pod| &*pod.requests))
            .find_map(|requests| requests.min_resources.as_ref());

        for stated in [annotated, in_spec, on_pods].into_iter().flatten() {
            match stated {
                Ok(resources) => return Some(resources),
                Err(cause) => notes.push(EventReason::InvalidMinResources.note(format!(
                    "{cause}, so it is ignored; write a map of quantities, such as {{\"cpu\": \"4\"}}"
                ))),
            }
        }
        None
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
        let requests = pods.into_iter().map(|(pod, count)| (&*pod.requests, count));
        Reservation {
            usage: usage_of_first(requests, count),
            sample: self.representative,
        }
    }

    /// Returns `None` if the gang has no roles, or no live member has one of them.
    fn reserve_roles(&self, count: u32) -> Option<Reservation<'a>> {
        let roles = self
            .roles
            .as_ref()
            .filter(|_| !self.all_members_belong_elsewhere())?;
        let sample = roles.states.iter().find_map(|state| {
            let pods = state.live_members().map(|(pod, _)| pod);
            pods.max_by_key(|pod| &pod.requests)
        })?;
        // A scheduler that admits a group only once would let a later stage grow past its queue's quota.
        let horizon = if self.snapshot.format.info().admits_by_reservation {
            Horizon::AllStages
        } else {
            Horizon::CurrentStage
        };
        Some(Reservation {
            usage: roles.usage(count, horizon),
            sample,
        })
    }
}

/// Returns what the first `count` pods use, given each kind of pod with its number.
pub(super) fn usage_of_first<'a>(
    pods: impl IntoIterator<Item = (&'a PodRequests, u32)>,
    count: u32,
) -> Usage {
    let mut usage = Usage::default();
    for (requests, available) in pods {
        let still_needed = count.saturating_sub(usage.pods);
        usage.add(&requests.usage, available.min(still_needed));
    }
    usage
}

fn usage_of_copies(pod: &PodClass, count: u32) -> Usage {
    usage_of_first([(&*pod.requests, count)], count)
}
