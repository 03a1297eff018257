//! Sums up a number of pods, so that the commands need not keep each of them.

use crate::describe::add_resources;
use crate::observed_pod::{ObservedPod, PodDemand};
use crate::scheduler_message::SchedulerMessage;
use podgroup_formats::Instance;
use podgroup_plan::record::Phase;
use podgroup_plan::{MemberCounts, Resources, Text};
use podgroup_watchers::NotServed;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

/// The numbers of pods, by what they ask for.
pub type PodDemands = BTreeMap<Rc<PodDemand>, u32>;

/// All times are in Unix seconds.
#[derive(Default)]
pub struct PodSummary {
    pub counts: MemberCounts,
    pub pending: PodDemands,
    pub scheduled: PodDemands,
    pub instances: BTreeMap<Instance, InstancePods>,
    /// A live pod does not name its group yet.
    pub has_unmarked_pod: bool,
    /// Why a pod is not served, and its scheduler. A pending pod is preferred.
    pub not_served: Option<(NotServed, String)>,
    /// A scheduling gate of a pending pod.
    pub gate: Option<String>,
    pub scheduler_message: Option<SchedulerMessage>,
    /// When each of the scheduled pods got its node.
    pub scheduling_times: Vec<i64>,
    pub oldest_pending: Option<i64>,
    pub newest_live: Option<i64>,
    pub last_end: Option<i64>,
}

/// The pods of one instance of a part.
#[derive(Default)]
pub struct InstancePods {
    pub counts: MemberCounts,
    pub pending: PodDemands,
    pub nodes: BTreeSet<Text>,
}

impl PodSummary {
    pub fn add(&mut self, pod: &ObservedPod) {
        let is_live = pod.phase == Phase::Live;
        let is_pending = is_live && !pod.is_scheduled;
        self.counts.add(pod.phase, pod.is_scheduled, 1);
        if let Err(reason) = pod.group
            && (is_pending || self.not_served.is_none())
        {
            self.not_served = Some((reason, pod.scheduler.clone()));
        }
        for instance in &pod.instances {
            let pods = self.instances.entry(instance.clone()).or_default();
            pods.counts.add(pod.phase, pod.is_scheduled, 1);
            if is_pending {
                *pods.pending.entry(pod.demand.clone()).or_default() += 1;
            } else if is_live {
                pods.nodes.extend(pod.node.clone());
            }
        }
        if !is_live {
            self.last_end = self.last_end.max(Some(pod.times.last_change));
            return;
        }
        self.has_unmarked_pod |= !pod.is_marked;
        self.newest_live = self.newest_live.max(Some(pod.times.created));
        if is_pending {
            self.add_pending(pod);
        } else {
            *self.scheduled.entry(pod.demand.clone()).or_default() += 1;
            self.scheduling_times.push(pod.times.scheduled);
        }
    }

    fn add_pending(&mut self, pod: &ObservedPod) {
        *self.pending.entry(pod.demand.clone()).or_default() += 1;
        let created = pod.times.created;
        self.oldest_pending = Some(
            self.oldest_pending
                .map_or(created, |oldest| oldest.min(created)),
        );
        if self.gate.is_none() {
            self.gate.clone_from(&pod.gate);
        }
        let rank =
            |message: &Option<SchedulerMessage>| message.as_ref().map(SchedulerMessage::usefulness);
        if rank(&pod.scheduler_message) > rank(&self.scheduler_message) {
            self.scheduler_message.clone_from(&pod.scheduler_message);
        }
    }

    pub fn has_pending_pod(&self) -> bool {
        !self.pending.is_empty()
    }

    pub fn live_shapes(&self) -> impl Iterator<Item = &PodDemand> {
        self.pending
            .keys()
            .chain(self.scheduled.keys())
            .map(|demand| &**demand)
    }
}

pub fn total_requests(demands: &PodDemands) -> Resources {
    let mut total = Resources::new();
    for (demand, pods) in demands {
        add_resources(&mut total, &demand.requests, *pods);
    }
    total
}
