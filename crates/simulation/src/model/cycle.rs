//! What a scheduler writes in one cycle: a group's phase, its pods' nodes, and its refusals.

use super::Group;
use crate::cluster::{Cluster, PODS, Pods};
use crate::revision::Revision;
use serde_json::json;
use std::rc::Rc;

impl Cluster {
    /// Tries one group. Where that leaves a choice of pods, `choice` makes it, and 0 takes as many as fit.
    /// Returns the pods that it has chosen to bind. If it can choose none, it writes its refusal on them.
    pub fn try_group(&mut self, object: &Rc<Revision>, choice: usize) -> (Group, Pods) {
        let mut group = self.view(object);
        if self.scheduler.admits_by_reservation {
            self.update_phase(&mut group);
        }
        let may_start = group.is_admitted() || !self.scheduler.admits_by_reservation;
        let pending = group.pending();
        if pending.is_empty() {
            return (group, pending);
        }
        let mut placements = group.placements(self.room(object.namespace));
        placements.sort_by_key(|pods| std::cmp::Reverse(pods.len()));
        if placements.is_empty() || !may_start {
            let refusal =
                json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
            for pod in pending.iter().filter(|pod| !pod.is_refused()) {
                self.edit(pod, |pod| pod["status"]["conditions"] = json!([refusal]));
            }
            return (group, Pods::new());
        }
        (group, placements.swap_remove(choice % placements.len()))
    }

    /// Places the pods that name no group, if the scheduler does not wait for a mark.
    pub fn schedule_unmarked_pods(&mut self, namespace: &str) {
        for pod in Vec::from_iter(self.all_in(PODS, namespace).cloned()) {
            let is_unmarked = pod.is_pending() && pod.mark().is_none();
            if self.scheduler.needs_webhook && is_unmarked && pod.gpus() <= self.room(namespace) {
                self.bind(&[pod]);
            }
        }
    }

    pub fn bind(&mut self, pods: &[Rc<Revision>]) {
        for pod in pods {
            self.edit(pod, |pod| {
                pod["spec"]["nodeName"] = "node".into();
                pod["status"] = json!({"phase": "Running"});
            });
        }
    }

    /// A running group that falls below its size has to be admitted again, and its running pods then count twice.
    fn update_phase(&mut self, group: &mut Group) {
        let has_had_node = |pod: &&Rc<Revision>| pod.is_running() || pod.has_finished();
        let started = group.members.iter().filter(has_had_node).count() as u64;
        let phase = if started >= group.object.min_member().max(1) {
            let has_ended = group.members.iter().all(|pod| pod.has_finished());
            if has_ended { "Completed" } else { "Running" }
        } else if group.object.value["status"]["phase"] == "Inqueue"
            || group.reservation() == 0
            || group.reservation() + group.allocated() <= self.quota_left_for(group)
        {
            "Inqueue"
        } else {
            "Pending"
        };
        if group.object.value["status"]["phase"] != phase {
            group.object = self.edit(&group.object, |object| {
                object["status"]["phase"] = phase.into()
            });
        }
    }
}
