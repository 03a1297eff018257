//! What a verdict needs beyond the cluster snapshot. Whatever has not been read is absent, and then proves nothing.

use super::GangView;
use crate::cluster::ClusterSnapshot;
use crate::describe::add_resources;
use crate::nodes::Node;
use crate::stored_group::{GroupId, StoredGroup};
use podgroup_formats::{ClosedQueue, Domains, Format, Level, QueueStatus};
use podgroup_plan::record::Reference;
use podgroup_plan::{Resources, Text, quoted};
use std::collections::{BTreeMap, BTreeSet};

/// Parents can form a cycle, so they are followed only this far.
const DEEPEST_QUEUE: usize = 8;

/// Queues of different schedulers may have the same name.
pub type QueueId = (&'static dyn Format, Text);

#[derive(Default)]
pub struct Evidence {
    pub queues: BTreeMap<QueueId, QueueStatus>,
    pub missing_queues: BTreeSet<QueueId>,
    pub parent_queues: BTreeSet<QueueId>,
    /// What the groups in each queue hold, including those in the queues below it.
    pub queue_usage: BTreeMap<QueueId, QueueUsage>,
    /// The nodes are sorted by name.
    pub nodes: Vec<Node>,
    /// The requests of the pods on each node. It is `None` unless all of the cluster's pods have been read.
    pub node_usage: Option<BTreeMap<Text, Resources>>,
    pub domains: BTreeMap<Level, Domains>,
    pub missing_priority_classes: BTreeSet<Text>,
    pub resource_quotas: Vec<ResourceQuota>,
    /// The messages of the namespace's `WriteRefused` events, from the oldest to the newest.
    pub refusals: Vec<String>,
    /// The workloads that have failed to create a pod, and why, from the oldest event to the newest.
    pub failed_creates: Vec<(Reference, String)>,
}

#[derive(Default)]
pub struct QueueUsage {
    pub total: Holding,
    /// Only `explain` names the holders.
    pub holders: Vec<QuotaHolder>,
}

/// What one or more groups hold of a queue's quota.
#[derive(Clone, Default)]
pub struct Holding {
    /// The requests of the scheduled pods.
    pub allocated: Resources,
    /// The larger of that and the reservation, once the group is admitted.
    pub charged: Resources,
}

impl Holding {
    pub fn new(group: &StoredGroup, allocated: Resources) -> Self {
        let mut charged = allocated.clone();
        if group.status.admission.holds_quota() {
            for (resource, reserved) in &group.status.charged {
                let amount = charged.entry(resource.clone()).or_default();
                *amount = (*amount).max(*reserved);
            }
        }
        Self { allocated, charged }
    }
}

#[derive(Clone)]
pub struct QuotaHolder {
    pub id: GroupId,
    /// This names the group's workload too, because a group's own name means nothing to a reader.
    pub description: String,
    pub holding: Holding,
}

pub struct ResourceQuota {
    pub name: String,
    pub hard: Resources,
    pub used: Resources,
}

/// Why no gang can start in a queue.
pub enum QueueFault<'a> {
    Missing,
    Closed(&'a ClosedQueue),
    NotLeaf,
}

impl QueueFault<'_> {
    /// Returns the cause and the fix.
    pub fn describe(&self, queue: &str) -> (String, String) {
        match self {
            Self::Missing => (
                format!("the queue {} does not exist", quoted(queue)),
                "create the queue, or correct its name where the workload gives it".into(),
            ),
            Self::Closed(closed) => (
                format!("the queue {queue} is {}", closed.state),
                format!("open it: {}", closed.command_to_open),
            ),
            Self::NotLeaf => (
                format!("the queue {queue} is not a leaf"),
                "name one of the queues below it, because only those run pods".into(),
            ),
        }
    }
}

impl GangView<'_> {
    pub fn queue_id(&self) -> Option<QueueId> {
        Some((self.id?.format, self.queue()?.clone()))
    }
}

impl Evidence {
    pub fn add_queue(&mut self, id: QueueId, status: QueueStatus) {
        self.parent_queues
            .extend(status.parent.clone().map(|parent| (id.0, parent)));
        self.queues.insert(id, status);
    }

    pub fn has_node(&self, name: &Text) -> bool {
        self.nodes
            .binary_search_by(|node| node.name.cmp(name))
            .is_ok()
    }

    pub fn queue_of(&self, view: &GangView<'_>) -> Option<&QueueStatus> {
        self.queues.get(&view.queue_id()?)
    }

    pub fn queue_fault(&self, view: &GangView<'_>) -> Option<QueueFault<'_>> {
        let id = view.queue_id()?;
        if self.missing_queues.contains(&id) {
            Some(QueueFault::Missing)
        } else if self.parent_queues.contains(&id) {
            Some(QueueFault::NotLeaf)
        } else {
            self.queues
                .get(&id)?
                .closed
                .as_ref()
                .map(QueueFault::Closed)
        }
    }

    /// Returns a queue and then those above it, as far as they are known.
    pub fn queue_and_ancestors(&self, first: Option<QueueId>) -> Vec<QueueId> {
        let parent_of = |id: &QueueId| Some((id.0, self.queues.get(id)?.parent.clone()?));
        std::iter::successors(first, parent_of)
            .take(DEEPEST_QUEUE)
            .collect()
    }

    /// Counts what a group holds. The queues must have been added first.
    pub fn add_holding(
        &mut self,
        id: &GroupId,
        group: &StoredGroup,
        allocated: Resources,
        workload: Option<String>,
    ) {
        let holding = Holding::new(group, allocated);
        if holding.charged.is_empty() {
            return;
        }
        let queue = group.spec.queue.clone().map(|name| (id.format, name));
        let owner = workload
            .map(|workload| format!(" of {workload}"))
            .unwrap_or_default();
        let holder = QuotaHolder {
            id: id.clone(),
            description: format!("{}/{}{owner}", id.namespace, id.name),
            holding,
        };
        for queue in self.queue_and_ancestors(queue) {
            // A queue without a limit can never be full.
            if self
                .queues
                .get(&queue)
                .is_some_and(|status| status.limits.is_empty())
            {
                continue;
            }
            let usage = self.queue_usage.entry(queue).or_default();
            add_resources(&mut usage.total.allocated, &holder.holding.allocated, 1);
            add_resources(&mut usage.total.charged, &holder.holding.charged, 1);
            usage.holders.push(holder.clone());
        }
    }

    /// Counts what all groups of the snapshot hold.
    pub fn add_holdings_in(&mut self, cluster: &ClusterSnapshot) {
        for view in GangView::all(cluster) {
            if let Some((id, stored)) = view.id.zip(view.stored.as_ref()) {
                self.add_holding(id, stored, view.held(), view.workload());
            }
        }
    }
}
