//! One gang to explain, with everything that the cluster snapshot says about it.

use crate::cluster::ClusterSnapshot;
use crate::stored_group::{GroupId, StoredGroup};
use podgroup_plan::record::Phase;
use podgroup_plan::{DesiredGroup, MemberCounts, Plan, Text};
use podgroup_watchers::{is_scheduled, mark_of, phase_of};
use podgroup_wire::Pod;

pub struct Case<'a> {
    pub cluster: &'a ClusterSnapshot,
    /// This is `None` for pods that are not served.
    pub id: Option<GroupId>,
    /// The pods that the user asked about. They may be only some of the group's members.
    pub pods: Vec<Pod>,
    pub members: MemberCounts,
    pub stored: Option<StoredGroup>,
    /// This is `None` for another writer's group.
    pub plan: Option<Plan>,
}

impl<'a> Case<'a> {
    pub fn new(cluster: &'a ClusterSnapshot, id: Option<GroupId>, pods: Vec<Pod>) -> Self {
        let observed = id.as_ref().and_then(|id| cluster.groups.get(id));
        Self {
            cluster,
            pods,
            members: observed.map(|group| group.members).unwrap_or_default(),
            stored: id.as_ref().and_then(|id| cluster.stored_group(id)),
            plan: id.as_ref().and_then(|id| cluster.plan(id)),
            id,
        }
    }

    pub fn desired(&self) -> Option<&DesiredGroup> {
        self.plan.as_ref()?.desired.as_ref()
    }

    /// Returns the queue that the group is in, or would be created in.
    pub fn queue(&self) -> Option<&Text> {
        match &self.stored {
            Some(stored) => stored.spec.queue.as_ref(),
            None => self.desired()?.spec.queue.as_ref(),
        }
    }

    pub fn live_pods(&self) -> impl Iterator<Item = &Pod> {
        self.pods.iter().filter(|pod| phase_of(pod) == Phase::Live)
    }

    pub fn pending_pods(&self) -> impl Iterator<Item = &Pod> {
        self.live_pods().filter(|pod| !is_scheduled(pod))
    }

    pub fn has_pending_pod(&self) -> bool {
        self.pending_pods().next().is_some()
    }

    /// Returns whether a live pod is unmarked, or its group is missing.
    pub fn has_stranded_pod(&self) -> bool {
        let Some(id) = &self.id else {
            return false;
        };
        self.live_pods()
            .any(|pod| self.stored.is_none() || mark_of(&pod.metadata, id.format).is_none())
    }

    /// Returns the scheduler's own reason for not scheduling the pods, on one line.
    pub fn scheduler_message(&self) -> Option<String> {
        let stored = self.stored.as_ref()?;
        let conditions = self.pending_pods().flat_map(|pod| &pod.status.conditions);
        let unscheduled = conditions
            .filter(|condition| condition.r#type == "PodScheduled" && condition.status == "False");
        let on_pod = unscheduled
            .map(|condition| podgroup_wire::text(&condition.message))
            .find(|message| !message.is_empty());
        let message = on_pod.or(stored.status.unschedulable.as_deref())?;
        Some(message.trim().replace('\n', " "))
    }
}
