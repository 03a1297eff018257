//! No gang is placed in part, none that fits waits for ever, and no queue is charged wrongly.

use super::gang::{Gang, Oracle};
use super::needs::Needs;
use crate::cluster::{PODS, gpus};
use crate::controllers::is_owned_by;
use crate::model::{Group, KAI_SUBGROUP};
use crate::pipeline::gpus_of;
use crate::revision::Revision;
use crate::service::PARTS;
use crate::workload::Slot;
use crate::{Checked, NAMESPACES, ensure};
use std::rc::Rc;

impl Oracle<'_> {
    /// Judges the scheduler's placing these pending pods of a group.
    pub fn check_placement(&self, group: &Group, pods: &[Rc<Revision>]) -> Checked {
        let scheduler = self.cluster.scheduler;
        let gang = self.gang(group.object.namespace, group.object.name());
        let was_born_marked = |pod: &Rc<Revision>| self.cluster.at_birth(pod).mark().is_some();
        let Some(needs) = self.needs(&gang) else {
            return Ok(());
        };
        let is_excused_by_lag = self.lag.excuses(pods.iter().any(was_born_marked));
        let running = [&gang.running(), pods].concat();
        // A gang that has lost pods may have been handed to the scheduler's own eviction, which cannot keep spares whole.
        // The manual's limit: spare replicas start pod by pod in a group whose workload has been deleted.
        if scheduler.evicts_small_gangs
            && pods[0].slot == Slot::Service
            && self.owner_of(&pods[0]).is_some()
            && !is_excused_by_lag
            && !self.has_ever_lost_pod(group)
        {
            pods.iter()
                .try_for_each(|pod| check_has_its_peers(pod, &running))?;
        }
        // A scheduler that evicts must let a running gang grow pod by pod.
        let has_started = !gang.running().is_empty();
        let unfinished = group.members.iter().filter(|pod| !pod.has_finished());
        let had_spare_pods = unfinished.count() as u64 > needs.at_least;
        if is_excused_by_lag
            || (scheduler.evicts_small_gangs && (has_started || self.has_unseen_loss(group)))
            || self.has_unseen_end_of_stray_pod(group)
            || pods.iter().any(|pod| self.brings_news(group, pod))
            || (!group.is_gang && (had_spare_pods || self.may_have_spare_pods(&gang, &needs)))
        {
            return Ok(());
        }
        let slot = pods[0].slot;
        ensure!(
            running.len() as u64 >= needs.at_least,
            "a gang of {} ({slot:?}) started in part, with {} pods",
            needs.at_least,
            running.len()
        );
        // A policy's size holds for every replica, so it cannot be raised for the one that has a stopped pod.
        let has_stopped_pod = group
            .members
            .iter()
            .any(|pod| pod.has_succeeded() && pod.is_terminating());
        if scheduler.counts_succeeded && slot == Slot::Service && has_stopped_pod {
            return Ok(());
        }
        if let Some(role) = needs
            .short_role(&running)
            .filter(|_| scheduler.has_role_minimums)
        {
            return Err(format!(
                "a gang ({slot:?}) started in part, short of {role} pods"
            ));
        }
        if scheduler.has_sub_group_policy && !needs.by_role.is_empty() {
            for pod in pods {
                check_has_its_peers(pod, &running)?;
            }
        }
        Ok(())
    }

    /// Returns whether a member has stopped running, and the controller cannot know that yet.
    fn has_unseen_loss(&self, group: &Group) -> bool {
        let newest_first = self.cluster.log.iter().rev();
        let mut unseen = newest_first.take_while(|object| self.lag.may_be_unseen(object));
        unseen.any(|pod| {
            pod.resource == PODS
                && pod.mark() == Some(group.object.name())
                && pod.is_scheduled()
                && !pod.is_running()
        })
    }

    fn has_ever_lost_pod(&self, group: &Group) -> bool {
        let mut versions = self.cluster.log.iter();
        versions.any(|pod| {
            pod.resource == PODS
                && pod.mark() == Some(group.object.name())
                && (pod.is_deleted || !pod.is_live())
        })
    }

    /// A gang does not wait for those of its pods that are in other groups, until the controller has seen them end.
    fn has_unseen_end_of_stray_pod(&self, group: &Group) -> bool {
        let name = group.object.name();
        let newest_first = self.cluster.log.iter().rev();
        let mut unseen = newest_first.take_while(|object| self.lag.may_be_unseen(object));
        unseen.any(|pod| {
            pod.resource == PODS
                && (pod.is_deleted || !pod.is_live())
                && pod.mark().is_some_and(|mark| mark != name)
                && self.desired_group(pod) == name
        })
    }

    /// Returns whether a pod was born marked, and the controller could not have known its gang's size before.
    fn brings_news(&self, group: &Group, pod: &Revision) -> bool {
        let at_birth = self.cluster.at_birth(pod);
        let mut earlier = self
            .cluster
            .log
            .iter()
            .filter(|old| old.resource == PODS && old.workload() == pod.workload());
        let is_first_to_know = match pod.slot {
            // Only its pods say how large a named gang is.
            Slot::Waves => earlier.any(|old| old.declared_size() < pod.declared_size()),
            Slot::Left | Slot::Right => group.object.min_member() < pod.declared_size(),
            // Only the workload's status says that the deleted pods had finished, and that came with this pod.
            Slot::Pipeline => earlier.any(|old| old.is_deleted && old.has_succeeded()),
            // The operator scales a part and creates its pods in one step.
            Slot::Service => self
                .cluster
                .all(PARTS)
                .iter()
                .any(|part| self.lag.may_be_unseen(part)),
            _ => false,
        };
        // The group of a deleted workload is left to the garbage collector, which may be slower than its successor.
        let is_of_deleted_workload = group.object.owner_uid().is_some()
            && !self
                .cluster
                .everything()
                .any(|owner| is_owned_by(&group.object, owner));
        (is_first_to_know || is_of_deleted_workload)
            && at_birth.mark().is_some()
            && self.lag.may_be_unseen(at_birth)
    }

    pub(super) fn may_have_spare_pods(&self, gang: &Gang, needs: &Needs) -> bool {
        let wanted = gang.sample.as_ref().and_then(|pod| {
            let owner = self.owner_of(pod)?;
            Some(if self.is_rolling(pod) {
                u64::MAX
            } else {
                owner.replicas()
            })
        });
        let hosts = gang.sample.as_ref().is_some_and(|pod| pod.has_roles());
        hosts || wanted.unwrap_or(0).max(gang.live.len() as u64) > needs.at_least
    }

    /// Judges the cluster once nobody has anything more to do.
    pub fn check_at_rest(&self) -> Checked {
        for group in NAMESPACES
            .into_iter()
            .flat_map(|namespace| self.cluster.groups_in(namespace))
        {
            let gang = self.gang(group.object.namespace, group.object.name());
            let unseen = gang.running().len().saturating_sub(group.running().len());
            ensure!(
                unseen == 0 || !self.cluster.scheduler.has_queues,
                "the queue is not charged for {unseen} running pods"
            );
            if let Some(needs) = self.needs(&gang)
                && !self.has_success_in_another_group(&gang)
            {
                self.check_does_not_wait_in_vain(&group, &gang, &needs)?;
                self.check_reservation(&group, &gang, &needs)?;
                self.check_shows_spare_pods(&group, &gang, &needs)?;
            }
        }
        Ok(())
    }

    /// The manual's limit: a gang does not count a pod that joined another group while its rule was off, and succeeded.
    fn has_success_in_another_group(&self, gang: &Gang) -> bool {
        let sample = gang.sample.as_ref().filter(|pod| pod.slot == Slot::Fleet);
        sample.is_some_and(|pod| {
            let mut siblings = self.cluster.pods_of(pod.workload()).into_iter();
            siblings.any(|other| other.has_succeeded() && other.mark() != pod.mark())
        })
    }

    fn check_does_not_wait_in_vain(&self, group: &Group, gang: &Gang, needs: &Needs) -> Checked {
        let pending = gang.pending();
        let Some(pod) = pending.first().filter(|_| needs.are_met_by(&gang.live)) else {
            return Ok(());
        };
        // A group that only copied pods need is not repaired for them, so a scheduler that forgot them never sees them.
        let forgotten_before = self.cluster.version_of_forgetting(&group.object);
        let is_forgotten_copy =
            |pod: &Rc<Revision>| pod.slot == Slot::Bare && pod.version < forgotten_before;
        if gang.is_mixed_up && gang.live.iter().any(is_forgotten_copy) {
            return Ok(());
        }
        // The manual's limit: the rule was switched off after the group became flat, and before this label was removed.
        let is_flat = group.object.value["spec"]["subGroups"].is_null();
        let has_label = |pod: &Rc<Revision>| pod.label(KAI_SUBGROUP).is_some();
        if !self.has_all_rules && is_flat && pending.iter().any(has_label) {
            return Ok(());
        }
        let missing_gpus = if !gang.running().is_empty() || needs.at_most == gang.live.len() as u64
        {
            gpus(&pending)
        } else if needs.by_role.is_empty() {
            needs.at_most
        } else {
            needs
                .by_role
                .iter()
                .map(|(role, minimum)| minimum * gpus_of(role))
                .sum()
        };
        ensure!(
            !self.has_room(group, missing_gpus, 0, needs),
            "a gang ({:?}) waits for ever, though the {missing_gpus} GPUs that it needs are free",
            pod.slot
        );
        Ok(())
    }

    /// Returns whether the nodes and the queue can give the group `missing` more GPUs, once it has freed `freed`.
    pub(super) fn has_room(&self, group: &Group, missing: u64, freed: u64, needs: &Needs) -> bool {
        let in_all = (group.allocated() + missing).saturating_sub(freed);
        missing <= self.cluster.free_gpus(group.object.namespace) + freed
            && in_all.max(needs.peak_gpus) <= self.cluster.quota_left_for(group)
    }

    /// A reservation that is too small admits gangs that then starve each other. One that is too large keeps them out.
    fn check_reservation(&self, group: &Group, gang: &Gang, needs: &Needs) -> Checked {
        let Some(pod) = gang.pending().pop() else {
            return Ok(());
        };
        if !self.cluster.scheduler.admits_by_reservation || !gang.running().is_empty() {
            return Ok(());
        }
        let reserved = group.reservation();
        let (least, most) = match needs.are_met_by(&gang.live) {
            true if needs.by_role.is_empty() => (needs.at_least, needs.peak_gpus),
            true => (needs.peak_gpus, needs.peak_gpus),
            // The gang will never run, so it must not hold quota for pods that do not exist.
            false if pod.has_roles() || pod.slot == Slot::Fleet => (0, needs.peak_gpus),
            false => (0, gpus(&gang.live)),
        };
        ensure!(
            (least..=most).contains(&reserved),
            "a waiting gang ({:?}) reserves {reserved} GPUs, and needs from {least} to {most}",
            pod.slot
        );
        Ok(())
    }
}

/// The hosts of one replica are of use only together, and so are the workers of a Serving.
pub(super) fn check_has_its_peers(pod: &Revision, running: &[Rc<Revision>]) -> Checked {
    let (key, needed) = match (pod.slot, pod.label("role")) {
        (Slot::Pipeline, Some("work")) | (Slot::Service, _) => (
            "replica",
            pod.label("hosts").and_then(|hosts| hosts.parse().ok()),
        ),
        (Slot::Serving, Some("work")) => ("role", Some(2)),
        _ => return Ok(()),
    };
    let peers = running.iter().filter(|other| {
        [key, "role"]
            .iter()
            .all(|key| other.label(key) == pod.label(key))
    });
    ensure!(
        Some(peers.count()) >= needed,
        "the replica of {} started in part",
        pod.name()
    );
    Ok(())
}
