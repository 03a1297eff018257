//! `minMember`: what the user asked for, and what must lower it.

use super::{Gang, Known};
use crate::record::{Demand, Facts, Origin, Phase, Role};
use crate::{Notice, Reason, keys, quoted};

pub(super) struct Size {
    pub min_member: u32,
    /// How many pods to reserve for: no more than can exist.
    pub reserved: u32,
    pub from: Vec<&'static str>,
}

impl Size {
    fn new(min_member: u32, from: &'static str) -> Self {
        Self {
            min_member,
            reserved: min_member,
            from: vec![from],
        }
    }

    /// Never goes below 1.
    fn lower_to(&mut self, limit: u32, why: &'static str) {
        if limit.max(1) < self.min_member {
            self.min_member = limit.max(1);
            self.reserved = self.reserved.min(self.min_member);
            self.from.push(why);
        }
    }
}

fn read_min_member(text: &str, notices: &mut Vec<Notice>) -> u32 {
    text.trim()
        .parse::<i32>()
        .ok()
        .and_then(|size| u32::try_from(size).ok())
        .unwrap_or_else(|| {
            let notice = Reason::InvalidMinMember.because(format!(
                "{} is {}, so the gang's size is 1; set it to a whole number, such as \"4\"",
                keys::MIN_MEMBER,
                quoted(text)
            ));
            if !notices
                .iter()
                .any(|earlier| earlier.reason == notice.reason)
            {
                notices.push(notice);
            }
            1
        })
}

fn total(roles: &[Role], count: impl Fn(&Role) -> u32) -> u32 {
    roles
        .iter()
        .map(count)
        .fold(0, u32::saturating_add)
        .min(Role::UNBOUNDED)
}

impl Gang<'_> {
    pub(super) fn size(&self, notices: &mut Vec<Notice>) -> Known<Size> {
        let mut size = self.declared_size(notices);
        if self.has_only_guests() {
            size.lower_to(
                self.tally.live,
                "lowered to the pods that name it, since no more will join",
            );
        } else {
            self.cap_during_rollout(&mut size, notices)?;
            self.allow_for_finished_pods(&mut size);
            let rest = size.min_member.saturating_sub(self.snapshot.elsewhere);
            size.lower_to(
                rest,
                "lowered by the workload's pods that sit in other groups",
            );
        }
        self.protect_running_pods(&mut size);
        self.check_that_it_can_form(&mut size, notices);
        let smallest = self.snapshot.format.contract().smallest_min_member;
        Ok(Size {
            min_member: size.min_member.max(smallest),
            reserved: size.reserved.max(smallest),
            ..size
        })
    }

    /// The size of a group whose workload no longer speaks for it.
    pub(super) fn kept_size(&self, stored: u32, notices: &mut Vec<Notice>) -> Size {
        let mut size = Size::new(
            stored,
            "the stored size, kept because its pods' workload has changed or gone",
        );
        if self.snapshot.format.contract().evicts_small_gangs && self.tally.placed > 0 {
            size.lower_to(
                self.tally.live,
                "lowered to the members left, which the scheduler would evict",
            );
        }
        if self.has_only_guests() && self.tally.placed == 0 && self.tally.live < size.min_member {
            notices.push(Reason::GangCannotForm.because(format!(
                "PodGroup {} needs {stored} pods, but the workload's new pods join another group; \
                 delete the pods that wait in it, or delete the PodGroup to have it made again to fit them",
                self.snapshot.name
            )));
        }
        size
    }

    /// What the workload says about its pods. A rule's roles hold only for the pods that the rule covers.
    pub(super) fn demand(&self) -> &Demand {
        match (
            &self.speaker.origin,
            self.snapshot.workload.facts().map(|facts| &facts.demand),
        ) {
            (Origin::Named { .. }, _) | (Origin::Owner, Some(Demand::Roles { .. })) | (_, None) => {
                &Demand::Unknown
            }
            (_, Some(demand)) => demand,
        }
    }

    fn annotated_size<'f>(&self, facts: &'f Facts) -> Option<&'f str> {
        let annotations = &facts.metadata.annotations;
        let own = self.snapshot.format.contract().size_annotation;
        let text = annotations
            .get(keys::MIN_MEMBER)
            .or_else(|| annotations.get(own?))?;
        self.policy.inherit_owner_annotations.then_some(&**text)
    }

    fn declared_size(&self, notices: &mut Vec<Notice>) -> Size {
        let default = Size::new(1, "the default");
        if self.is_named() {
            let sizes = self
                .snapshot
                .members
                .keys()
                .filter_map(|pod| match &pod.origin {
                    Origin::Named {
                        size: Some(text), ..
                    } => Some(read_min_member(text, notices)),
                    _ => None,
                });
            return sizes.max().map_or(default, |size| {
                Size::new(size, "the largest group-min-member of its pods")
            });
        }
        if let Some(text) = self
            .snapshot
            .workload
            .facts()
            .and_then(|facts| self.annotated_size(facts))
        {
            return Size::new(
                read_min_member(text, notices),
                "the workload's group-min-member annotation",
            );
        }
        let Demand::Roles { roles, size } = self.demand() else {
            return default;
        };
        let mut size = match size {
            Some(size) => Size::new((*size).max(1), "the workload's own minimum, by its rule"),
            None => Size::new(
                total(roles, |role| role.min).max(1),
                "the roles that start first, by the workload's rule",
            ),
        };
        if let Origin::Rule {
            max_size: Some(limit),
            ..
        } = self.speaker.origin
        {
            size.lower_to(limit, "lowered to the size that its pods were created for");
        }
        size
    }

    fn cap_during_rollout(&self, size: &mut Size, notices: &mut Vec<Notice>) -> Known<()> {
        let &Demand::Replicas { count, .. } = self.demand() else {
            return Ok(());
        };
        // Live pods under a ReplicaSet at zero are either going, or newer than our record of it.
        let count = if count == 0 {
            self.stored_size().unwrap_or(size.min_member)
        } else {
            count
        };
        if !(self.policy.cap_gang_during_rollout
            && self.snapshot.rolling
            && count < size.min_member)
        {
            return Ok(());
        }
        let Some(deployment) = self.deployment()?.facts() else {
            return Ok(());
        };
        let gang = self
            .annotated_size(deployment)
            .map_or(size.min_member, |text| read_min_member(text, notices));
        if matches!(deployment.demand, Demand::Replicas { count, .. } if count >= gang) {
            notices.push(Reason::GangCapped.because(format!(
                "while the Deployment rolls, minMember is capped at this ReplicaSet's replicas instead of {}; \
                 use the Recreate strategy to start whole gangs only, or set capGangDuringRollout: false",
                size.min_member
            )));
            size.lower_to(
                count,
                "capped at the ReplicaSet's replicas while its Deployment rolls",
            );
        }
        Ok(())
    }

    /// Pods that have done their work do not come back, so the last ones must not wait for them.
    fn allow_for_finished_pods(&self, size: &mut Size) {
        let to_come = match self.demand() {
            Demand::Waves {
                parallel,
                remaining,
            } if remaining < parallel => *remaining,
            Demand::Roles { roles, .. } => size
                .min_member
                .saturating_sub(self.uncounted_successes(roles)),
            _ if self.is_named() => size
                .min_member
                .saturating_sub(self.uncounted_successes(&[])),
            _ => return,
        };
        // With no pod waiting, lowering would only cost a write for each pod that ends.
        let none_waits = self.tally.placed == self.tally.live;
        let kept = self.stored_size().filter(|_| none_waits).unwrap_or(0);
        size.lower_to(
            to_come.max(kept),
            "lowered to the pods that are still to finish",
        );
    }

    /// Succeeded members of these roles (of any, when there are none) that the scheduler leaves out of the gang.
    fn uncounted_successes(&self, roles: &[Role]) -> u32 {
        if self.snapshot.format.contract().counts_succeeded {
            return 0;
        }
        let succeeded = self
            .snapshot
            .members
            .iter()
            .filter(|(pod, _)| pod.phase == Phase::Succeeded);
        let in_gang = succeeded
            .filter(|(pod, _)| roles.is_empty() || super::reserve::role_of(pod, roles).is_some());
        in_gang.map(|(_, count)| count).sum()
    }

    /// How many pods the workload keeps in this group once it runs.
    fn lasting_pods(&self) -> Option<u32> {
        if self
            .snapshot
            .workload
            .facts()
            .is_some_and(|facts| facts.idle)
        {
            return None;
        }
        let count = match self.demand() {
            Demand::Replicas { count, .. } | Demand::OneAtATime { count } => *count,
            Demand::Waves { parallel, .. } => *parallel,
            Demand::Roles { roles, .. } => {
                Some(total(roles, |role| role.count)).filter(|count| *count < Role::UNBOUNDED)?
            }
            Demand::Unknown | Demand::Unreadable(_) => return None,
        };
        Some(count.saturating_sub(self.snapshot.elsewhere))
    }

    fn protect_running_pods(&self, size: &mut Size) {
        if self.snapshot.format.contract().evicts_small_gangs && self.tally.placed > 0 {
            let safe = self.stored_size().unwrap_or(0).max(self.tally.placed);
            let staying = self.lasting_pods().unwrap_or(self.tally.live);
            size.lower_to(
                safe.min(staying),
                "held at the running members, which the scheduler would evict",
            );
        }
    }

    fn check_that_it_can_form(&self, size: &mut Size, notices: &mut Vec<Notice>) {
        let Some(lasting) = self.lasting_pods() else {
            return;
        };
        let is_ordered = matches!(self.demand(), Demand::OneAtATime { .. });
        let possible = if is_ordered { 1 } else { lasting }.max(self.tally.live);
        if possible >= size.min_member {
            return;
        }
        size.reserved = possible;
        let cause = match self.demand() {
            Demand::OneAtATime { .. } if lasting < size.min_member => {
                format!("spec.replicas allows {lasting}, one at a time; raise it and set podManagementPolicy: Parallel")
            }
            Demand::OneAtATime { .. } => {
                "each pod is created only when the one before is ready; set podManagementPolicy: Parallel".into()
            }
            Demand::Replicas { field, .. } if self.snapshot.rolling => {
                format!("{field} is {lasting} during this rollout; scale up, or set capGangDuringRollout: true")
            }
            Demand::Replicas { field, .. } => format!("{field} allows only {lasting}; raise it"),
            Demand::Waves { .. } => format!("the Job's parallelism and completions allow only {lasting}; raise them"),
            _ => format!("the workload creates only {lasting} before any is placed; add pods to its first stage"),
        };
        notices.push(Reason::GangCannotForm.because(format!(
            "the gang needs {} pods, but {cause}, or lower {}",
            size.min_member,
            keys::MIN_MEMBER
        )));
    }

    fn stored_size(&self) -> Option<u32> {
        self.snapshot.stored.map(|stored| stored.content.min_member)
    }
}
