//! A namespace's nodes and its queue: what each group is charged, and how much room that leaves.

use super::Group;
use crate::cluster::{Cluster, PODS, gpus};

impl Group {
    /// Returns the GPUs in `minResources`. The model's pods ask for theirs as CPUs, which every scheduler knows.
    pub fn reservation(&self) -> u64 {
        let amount = self.object.value["spec"]["minResources"]["cpu"].as_str();
        amount.and_then(|text| text.parse().ok()).unwrap_or(0)
    }

    pub fn is_admitted(&self) -> bool {
        matches!(
            self.object.value["status"]["phase"].as_str(),
            Some("Inqueue" | "Running")
        )
    }

    /// Returns the GPUs that the members hold.
    pub fn allocated(&self) -> u64 {
        gpus(self.members.iter().filter(|pod| pod.holds_node()))
    }

    /// Returns what the group costs its queue when another asks for admission.
    pub fn charge(&self) -> u64 {
        let reserved = if self.is_admitted() {
            self.reservation()
        } else {
            0
        };
        self.allocated().max(reserved)
    }
}

impl Cluster {
    /// Each namespace has nodes of its own.
    pub fn free_gpus(&self, namespace: &str) -> u64 {
        self.gpus.saturating_sub(self.gpus_in_use(namespace))
    }

    pub fn gpus_in_use(&self, namespace: &str) -> u64 {
        gpus(self.all_in(PODS, namespace).filter(|pod| pod.holds_node()))
    }

    /// Returns the GPUs that the nodes and the queue together can still give.
    pub fn room(&self, namespace: &str) -> u64 {
        let free_gpus = self.free_gpus(namespace);
        match self.queue_limit.filter(|_| self.scheduler.has_queues) {
            None => free_gpus,
            Some(limit) => {
                let allocated = self.groups_in(namespace).iter().map(Group::allocated).sum();
                free_gpus.min(limit.saturating_sub(allocated))
            }
        }
    }

    /// Returns what is left of the queue for this group, after the charges of all others.
    pub fn quota_left_for(&self, group: &Group) -> u64 {
        let Some(limit) = self.queue_limit.filter(|_| self.scheduler.has_queues) else {
            return u64::MAX;
        };
        let groups = self.groups_in(group.object.namespace);
        let others = groups
            .iter()
            .filter(|other| other.object.uid() != group.object.uid());
        limit.saturating_sub(others.map(Group::charge).sum())
    }
}
