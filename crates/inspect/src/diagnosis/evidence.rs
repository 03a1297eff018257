//! What a verdict needs beyond the cluster snapshot. Whatever has not been read is absent, and then proves nothing.

use super::GangView;
use crate::cluster::ClusterSnapshot;
use crate::describe::{add_resources, amounts};
use crate::nodes::Node;
use crate::scheduler_message::SchedulerMessage;
use crate::stored_group::{GroupId, StoredGroup};
use podgroup_formats::{Admission, ClosedQueue, Domains, Format, Level, QueueStatus};
use podgroup_plan::record::Reference;
use podgroup_plan::{Quantity, Resources, Text, quoted};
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
    /// The scheduler's newest event that gives a cause, by the UID of its group.
    pub group_events: BTreeMap<String, SchedulerMessage>,
    /// The groups of all queues that have been admitted, and do not run yet.
    pub reservations: Vec<QuotaHolder>,
    pub leadership: Leadership,
    /// The holders are kept, and not only their totals. Only `explain` has the room to name them.
    pub names_holders: bool,
}

/// What the controller's Lease shows.
#[derive(Default)]
pub enum Leadership {
    #[default]
    Unknown,
    /// This has the Lease's namespace and name.
    Vacant(String),
    /// This has the Lease's holder.
    Held(String),
}

#[derive(Default)]
pub struct QueueUsage {
    pub total: Holding,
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

    /// Returns how much of a resource is reserved and not in use, if any is.
    pub fn unused(&self, resource: &str) -> Option<Quantity> {
        let allocated = self.allocated.get(resource).copied().unwrap_or_default();
        Some(self.charged.get(resource)?.saturating_sub(allocated))
            .filter(|amount| !amount.is_zero())
    }
}

#[derive(Clone)]
pub struct QuotaHolder {
    pub id: GroupId,
    /// This names the group's workload too, because a group's own name means nothing to a reader.
    pub description: String,
    pub holding: Holding,
    /// The topmost owner of the group, if it is known.
    pub owner: Option<Reference>,
}

impl QuotaHolder {
    pub fn new(
        id: &GroupId,
        group: &StoredGroup,
        allocated: Resources,
        workload: Option<String>,
    ) -> Self {
        let workload = workload.map(|workload| format!(" of {workload}"));
        Self {
            id: id.clone(),
            description: format!(
                "{}/{}{}",
                id.namespace,
                id.name,
                workload.unwrap_or_default()
            ),
            holding: Holding::new(group, allocated),
            owner: None,
        }
    }

    pub fn has_no_scheduled_pod(&self) -> bool {
        self.holding.allocated.is_empty()
    }

    pub fn describe(&self) -> String {
        let state = if self.has_no_scheduled_pod() {
            ", with no pod on a node"
        } else {
            ""
        };
        format!(
            "{} ({}{state})",
            self.description,
            amounts(&self.holding.charged)
        )
    }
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
        if let Some(parent) = &status.parent {
            self.parent_queues.insert((id.0, parent.clone()));
        }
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
        } else if self.parent_queues.contains(&id) && !self.may_ignore_tree(&id) {
            Some(QueueFault::NotLeaf)
        } else {
            self.queues
                .get(&id)?
                .closed
                .as_ref()
                .map(QueueFault::Closed)
        }
    }

    /// Returns whether the queue's scheduler may treat all its queues as equals.
    pub fn may_ignore_tree(&self, id: &QueueId) -> bool {
        self.queues
            .get(id)
            .is_some_and(|queue| queue.may_ignore_parent)
    }

    /// Returns what the nodes have of a resource in all, if they have been read.
    pub fn cluster_total(&self, resource: &str) -> Option<Quantity> {
        let amounts = self
            .nodes
            .iter()
            .filter_map(|node| node.allocatable.get(resource));
        amounts.copied().reduce(|total, amount| total + amount)
    }

    /// Returns a queue and then those above it, as far as they are known.
    pub fn queue_and_ancestors(&self, first: Option<QueueId>) -> Vec<QueueId> {
        let parent_of = |id: &QueueId| Some((id.0, self.queues.get(id)?.parent.clone()?));
        std::iter::successors(first, parent_of)
            .take(DEEPEST_QUEUE)
            .collect()
    }

    /// Counts what a group holds. The queues must have been added first.
    pub fn add_holder(&mut self, holder: QuotaHolder, group: &StoredGroup) {
        if holder.holding.charged.is_empty() {
            return;
        }
        let queue = group
            .spec
            .queue
            .clone()
            .map(|name| (holder.id.format, name));
        for queue in self.queue_and_ancestors(queue) {
            let usage = self.queue_usage.entry(queue).or_default();
            add_resources(&mut usage.total.allocated, &holder.holding.allocated, 1);
            add_resources(&mut usage.total.charged, &holder.holding.charged, 1);
            if self.names_holders {
                usage.holders.push(holder.clone());
            }
        }
        if self.names_holders && group.status.admission == Admission::Reserved {
            self.reservations.push(holder);
        }
    }

    /// Counts what all groups of the snapshot hold.
    pub fn add_holdings_in(&mut self, cluster: &ClusterSnapshot) {
        for view in GangView::all(cluster) {
            if let Some((id, stored)) = view.id.zip(view.stored.as_ref()) {
                let mut holder = QuotaHolder::new(id, stored, view.held(), view.workload());
                holder.owner = cluster.topmost_owner(id);
                self.add_holder(holder, stored);
            }
        }
    }
}
