//! No running pod is ended without need, by the controller or by the scheduler.

use super::gang::{Gang, Oracle};
use super::needs::Needs;
use crate::cluster::{GROUPS, PODS, gpus};
use crate::model::Group;
use crate::replica::Shown;
use crate::revision::Revision;
use crate::workload::{CONTROLLER, ENDED_BY, GANG, JOB_BACKOFF_LIMIT, KEEP_PARTIAL, OWNER, Slot};
use crate::{Checked, ensure};
use podgroup_watchers::GroupKey;
use std::collections::BTreeMap;
use std::rc::Rc;

impl Oracle<'_> {
    /// Says what harm it would do to evict the group's running pods now.
    /// `room_at_last_cycle` is the room that the scheduler had when it last tried them.
    pub fn check_eviction(
        &self,
        key: &GroupKey,
        room_at_last_cycle: u64,
        shown: &Shown,
    ) -> Checked {
        let name = key.name.to_string();
        let gang = self.gang(&key.namespace, &name);
        let running = gang.running();
        let Some(object) = self.cluster.get(GROUPS, &key.namespace, &name) else {
            return Ok(());
        };
        // Only the pods are listed, so the sender cannot know of a change that another watch has yet to show.
        let is_shown = |object: &Rc<Revision>| {
            shown
                .get(object.uid())
                .is_some_and(|seen| seen.version == object.version)
        };
        let others = self
            .cluster
            .everything()
            .filter(|other| other.resource != PODS && other.namespace == object.namespace);
        let shown_others = shown
            .values()
            .filter(|other| other.resource != PODS && other.namespace == object.namespace);
        if running.iter().all(|pod| self.is_left_over(pod))
            || !others.clone().all(is_shown)
            || shown_others.count() != others.count()
        {
            return Ok(());
        }

        ensure!(!object.is_paused(), "it evicted a paused gang");
        for pod in &running {
            self.check_survives_eviction(pod, &running)?;
        }
        let Some(needs) = self.needs(&gang) else {
            return Err("it evicted pods whose replacements join another group".into());
        };
        ensure!(
            !needs.are_met_by(&running),
            "it evicted a gang that was whole"
        );
        ensure!(
            self.has_lost_pods(&gang, &object, |pod| pod.label(ENDED_BY).is_none())
                || self.has_been_scaled_down_and_up(&gang, &object),
            "it evicted a gang that had lost no pod"
        );
        ensure!(
            gang.pending().iter().any(|pod| pod.is_refused()),
            "it evicted a gang whose pods the scheduler had not refused"
        );

        // A refusal stays on a pod when room is freed later, so only the room that the scheduler has seen counts.
        let group = self.cluster.view(&object);
        let stopping = gpus(
            group
                .members
                .iter()
                .filter(|pod| pod.holds_node() && pod.is_terminating()),
        );
        // Finished pods leave the oracle unsure of the size, but they keep no gang from starting whole.
        let has_finished_pods = !gang.succeeded.is_empty() || running[0].slot == Slot::Pipeline;
        let would_recover = self.cluster.room(object.namespace) <= room_at_last_cycle
            && stopping > 0
            && self.has_room(&group, gpus(&gang.pending()), stopping, &needs);
        ensure!(
            !would_recover,
            "it evicted a gang that only waited for its own pods to stop"
        );
        // So do orphans in a named gang, although its pods state its size.
        let states_its_size = |pod: &Rc<Revision>| {
            matches!(pod.slot, Slot::Left | Slot::Right) && self.desired_group(pod) == name
        };
        let is_size_known =
            needs.at_least == needs.at_most || gang.live.iter().all(states_its_size);
        ensure!(
            (is_size_known || has_finished_pods) && needs.are_met_by(&gang.live),
            "it evicted a gang that could not start whole again"
        );
        Ok(())
    }

    /// The garbage collector is about to end the pods of a workload that another has replaced.
    fn is_left_over(&self, pod: &Revision) -> bool {
        pod.owner_uid().is_some()
            && self.owner_of(pod).is_none()
            && self.cluster.get_workload(pod.workload()).is_some()
    }

    fn check_survives_eviction(&self, pod: &Revision, victims: &[Rc<Revision>]) -> Checked {
        let has_rule = self.has_all_rules || pod.slot != Slot::Pipeline;
        let Some(owner) = self
            .owner_of(pod)
            .filter(|_| pod.slot != Slot::Fleet && has_rule)
        else {
            return Err("it evicted a pod that nothing is known to create again".into());
        };
        ensure!(
            owner.annotation(KEEP_PARTIAL).is_none(),
            "it evicted a gang that has opted out"
        );
        let counted_failures = owner.value["status"]["failed"].as_u64().unwrap_or(0);
        let would_fail = owner.value["spec"]["failsOnEviction"] == true
            || (pod.slot.is_job() && counted_failures + victims.len() as u64 > JOB_BACKOFF_LIMIT);
        ensure!(
            !would_fail,
            "it evicted a gang whose workload fails for that"
        );
        Ok(())
    }

    /// Returns whether a pod that ran beside today's running pods has ended, and no other has taken its place.
    /// Only the ends for which `is_loss` holds count. A pod that has succeeded is lost only if nothing has recorded that.
    fn has_lost_pods(
        &self,
        gang: &Gang,
        group: &Revision,
        is_loss: impl Fn(&Revision) -> bool,
    ) -> bool {
        // A copy does none of the gang's work, so the gang needs no fewer pods after its success.
        let is_copy = |pod: &Revision| pod.slot == Slot::Bare;
        let now = gang.running();
        let mut running: BTreeMap<&str, &Revision> = BTreeMap::new();
        let mut versions = self.cluster.log.iter().filter(|pod| {
            pod.resource == PODS
                && pod.namespace == group.namespace
                && pod.mark() == Some(group.name())
        });
        // Once the controller has evicted a gang, only a loss of the gang's present start counts.
        let was_evicted = versions
            .clone()
            .any(|pod| pod.label(ENDED_BY) == Some(CONTROLLER));
        versions.any(|pod| {
            if pod.is_running() {
                running.insert(pod.uid(), pod);
                return false;
            }
            let has_same_role = |other: &Revision| other.label("role") == pod.label("role");
            let peers_then = running
                .values()
                .filter(|other| has_same_role(other))
                .count();
            running.remove(pod.uid()).is_some()
                && (!pod.has_succeeded() || is_copy(pod) || self.has_left_no_record(pod))
                && is_loss(pod)
                && (!was_evicted || now.iter().any(|other| running.contains_key(other.uid())))
                && now.iter().filter(|other| has_same_role(other)).count() < peers_then
        })
    }

    /// Returns whether a Succeeded pod has been removed before its owner counted it, or has no owner that could.
    fn has_left_no_record(&self, pod: &Revision) -> bool {
        let last = self
            .cluster
            .log
            .iter()
            .rfind(|other| other.uid() == pod.uid());
        let is_in_status = |pipeline: Rc<Revision>| {
            let done = pipeline.value["status"][pod.label("role").unwrap_or_default()].as_array();
            done.is_some_and(|done| {
                done.iter()
                    .any(|index| index.as_str() == pod.label("index"))
            })
        };
        last.filter(|last| last.is_deleted)
            .is_some_and(|last| match pod.slot {
                Slot::Pipeline => !self.owner_of(pod).is_some_and(is_in_status),
                slot => (slot.is_job() || slot == Slot::Runs) && last.label("counted").is_none(),
            })
    }

    /// A controller that has seen neither change cannot tell these two from a loss. A rollout always shows in the pods.
    fn has_been_scaled_down_and_up(&self, gang: &Gang, group: &Revision) -> bool {
        let revisions = |pod: &Revision| pod.label("controller-revision-hash").map(str::to_owned);
        self.has_lost_pods(gang, group, |pod| {
            pod.label(ENDED_BY) == Some(OWNER)
                && gang
                    .live
                    .iter()
                    .all(|other| revisions(other) == revisions(pod))
        })
    }

    /// Judges the scheduler's evicting a gang that is below a minimum of its group.
    pub fn check_stale_gang(&self, group: &Group) -> Checked {
        let gang = self.gang(group.object.namespace, group.object.name());
        let has_no_more_pods_to_come = |pod: &Rc<Revision>| {
            self.owner_of(pod).is_none_or(|owner| {
                let pods = self.cluster.pods_of(pod.workload());
                let live = pods.iter().filter(|pod| pod.is_live()).count() as u64;
                !pod.has_roles() && live == self.cluster.wanted_pods(pod.workload(), &owner)
            })
        };
        if !self.lag.has_caught_up() || gang.running().iter().all(|pod| self.is_left_over(pod)) {
            return Ok(());
        }
        // Nobody can tell that these gangs want no more pods.
        let is_of_unknown_owners = gang.live.iter().any(|pod| {
            matches!(pod.slot, Slot::Left | Slot::Right)
                || (pod.annotation(GANG).is_some() && self.owner_of(pod).is_none())
        });
        ensure!(
            !gang.pending().is_empty()
                || is_of_unknown_owners
                || !gang.live.iter().all(has_no_more_pods_to_come),
            "the scheduler evicted a gang whose pods all ran"
        );
        // The count alone does not say whether a gang with roles is whole, so the next check judges it.
        let has_roles = gang.live.iter().any(|pod| pod.slot == Slot::Pipeline);
        let is_whole = |needs: Needs| needs.are_met_by(&gang.running()) && needs.by_role.is_empty();
        ensure!(
            (has_roles && self.has_all_rules) || !self.needs(&gang).is_some_and(is_whole),
            "the scheduler evicted a gang that was whole"
        );
        ensure!(
            self.lag.has_raced(&group.object)
                || self.has_lost_pods(&gang, &group.object, |pod| pod.label(ENDED_BY)
                    != Some(CONTROLLER)),
            "the scheduler evicted a gang that had lost no pod"
        );
        Ok(())
    }

    /// Returns whether the manual promises that the pod's gang frees its other nodes once this pod has lost its own.
    pub fn must_free_nodes_without(&self, lost: &Revision) -> bool {
        let scheduler = self.cluster.scheduler;
        let Some(name) = lost.mark() else {
            return false;
        };
        let gang = self.gang(lost.namespace, name);
        let mut others = gang.running();
        others.retain(|pod| pod.uid() != lost.uid());
        let Some(needs) = self
            .needs(&gang)
            .filter(|needs| needs.are_met_by(&gang.running()))
        else {
            return false;
        };
        let is_plain = |pod: &Rc<Revision>| {
            let has_finished_pods =
                |owner: Rc<Revision>| owner.succeeded_count() > 0 || pod.slot == Slot::Pipeline;
            // A replacement that states another size is a change to the gang, and not only a loss.
            let is_replaced_alike = |owner: &Rc<Revision>| {
                pod.slot != Slot::Waves || owner.declared_size() == pod.declared_size()
            };
            let owner = self.owner_of(pod).filter(is_replaced_alike);
            !self.is_rolling(pod) && owner.is_some_and(|owner| !has_finished_pods(owner))
        };
        let is_evicted_by_us = || {
            let mut victims = others.clone();
            // A Job counts the lost pod as a failure too.
            victims.extend(self.cluster.get(PODS, lost.namespace, lost.name()));
            // The owner of a pod that has finished has a say too.
            let mut members = self
                .cluster
                .all_in(PODS, lost.namespace)
                .filter(|pod| pod.mark() == Some(name));
            let has_opted_out = |owner: Rc<Revision>| owner.annotation(KEEP_PARTIAL).is_some();
            self.may_evict
                && !members.any(|pod| self.owner_of(pod).is_some_and(has_opted_out))
                && victims
                    .iter()
                    .all(|pod| self.check_survives_eviction(pod, &victims).is_ok())
                && (scheduler.stays_a_gang_with.is_none()
                    || !self.may_have_spare_pods(&gang, &needs))
        };
        (others.len() as u64) < needs.at_least
            && needs.at_least == needs.at_most
            && !gang.is_mixed_up
            && gang.succeeded.is_empty()
            && gang.live.iter().all(is_plain)
            && lost.slot != Slot::Fleet
            && (scheduler.evicts_small_gangs || is_evicted_by_us())
    }
}
