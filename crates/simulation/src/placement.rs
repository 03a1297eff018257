//! The model scheduler. It schedules a Pipeline's pods by what their PodGroup says, as the real scheduler would.
//!
//! It knows nothing about Pipelines. Where the PodGroup leaves it a choice, the history makes that choice.

use crate::cluster::{Cluster, GROUPS, Revision};
use crate::workload::Workload;
use serde_json::Value;
use std::collections::BTreeMap;
use std::rc::Rc;

pub const KAI_SUBGROUP: &str = "kai.scheduler/subgroup-name";

/// A `lead` is larger than other pods, so that there can be room for them and not for it.
pub fn gpus_of(role: &str) -> u64 {
    if role == "lead" { 2 } else { 1 }
}

pub fn gpus<'a>(pods: impl IntoIterator<Item = &'a Rc<Revision>>) -> u64 {
    let roles = pods.into_iter().filter_map(|pod| pod.label("role"));
    roles.map(gpus_of).sum()
}

impl Cluster {
    /// Each namespace has GPUs of its own.
    pub fn free_gpus(&self, workload: Workload) -> u64 {
        let pods = self.pods_of(workload);
        let in_use = gpus(
            pods.iter()
                .filter(|pod| pod.is_scheduled() && !pod.has_finished()),
        );
        self.gpus.saturating_sub(in_use)
    }

    /// Schedules one of the sets of pods that fit and that their PodGroup allows. `choice` picks the set.
    /// Returns the pods as they were before.
    pub fn run_scheduler(&mut self, workload: Workload, choice: usize) -> Vec<Rc<Revision>> {
        let Some(owner) = self.get_workload(workload) else {
            return Vec::new();
        };
        let Some(group) = self.get(
            GROUPS,
            workload.namespace,
            &format!("podgroup-{}", owner.uid()),
        ) else {
            return Vec::new();
        };
        let members = self.members(workload, &group);
        let pending: Vec<_> = members
            .iter()
            .filter(|pod| pod.is_live() && !pod.is_scheduled())
            .collect();
        let free_gpus = self.free_gpus(workload);
        let subsets = (1..1_usize << pending.len()).map(|mask| {
            let chosen = pending
                .iter()
                .enumerate()
                .filter(|(bit, _)| mask >> bit & 1 == 1);
            chosen.map(|(_, pod)| Rc::clone(pod)).collect::<Vec<_>>()
        });
        let mut allowed: Vec<_> = subsets
            .filter(|pods| gpus(pods) <= free_gpus && self.allows(&group, &members, pods))
            .collect();
        if allowed.is_empty() {
            return Vec::new();
        }
        let pods = allowed.swap_remove(choice % allowed.len());
        for pod in &pods {
            self.edit(pod, |pod| pod["spec"]["nodeName"] = "node".into());
        }
        pods
    }

    /// Returns whether the scheduler would evict the group's running pods.
    pub fn would_evict(&self, workload: Workload, group: &Revision) -> bool {
        let members = self.members(workload, group);
        let has_running_pod = members
            .iter()
            .any(|pod| pod.is_live() && pod.is_scheduled());
        self.scheduler.evicts_small_gangs && has_running_pod && !self.allows(group, &members, &[])
    }

    /// Returns the pods that the scheduler takes for the group's. KAI sets aside a pod whose leaf does not exist.
    fn members(&self, workload: Workload, group: &Revision) -> Vec<Rc<Revision>> {
        let leaves = items(&group.value["spec"]["subGroups"]);
        let has_leaf = |pod: &Revision| match pod.label(KAI_SUBGROUP) {
            Some(name) => leaves.iter().any(|leaf| leaf["name"] == name),
            None => leaves.is_empty(),
        };
        let mut pods = self.pods_of(workload);
        pods.retain(|pod| self.mark(pod) == Some(group.name()) && has_leaf(pod));
        pods
    }

    /// Returns whether the group is satisfied once `added` are scheduled too.
    fn allows(&self, group: &Revision, members: &[Rc<Revision>], added: &[Rc<Revision>]) -> bool {
        let is_ready = |pod: &&Rc<Revision>| {
            (pod.is_live() && pod.is_scheduled())
                || (pod.has_succeeded() && self.scheduler.counts_succeeded)
        };
        let ready: Vec<_> = members.iter().filter(is_ready).chain(added).collect();
        let spec = &group.value["spec"];

        let leaves = items(&spec["subGroups"]);
        if !leaves.is_empty() {
            return leaves.iter().all(|leaf| {
                let in_leaf = ready
                    .iter()
                    .filter(|pod| pod.label(KAI_SUBGROUP) == leaf["name"].as_str());
                in_leaf.count() as u64 >= number(&leaf["minMember"])
            });
        }
        let mut policies = items(&spec["subGroupPolicy"]).iter();
        ready.len() as u64 >= group.min_member()
            && policies.all(|policy| meets_policy(policy, &ready, added))
    }
}

/// Volcano wants enough whole sub-groups, and adds pods to a sub-group only if that makes it whole.
fn meets_policy(policy: &Value, ready: &[&Rc<Revision>], added: &[Rc<Revision>]) -> bool {
    let mut sizes = BTreeMap::new();
    for sub_group in ready.iter().filter_map(|pod| sub_group_of(pod, policy)) {
        *sizes.entry(sub_group).or_insert(0) += 1;
    }
    sizes.retain(|_, size| *size >= number(&policy["subGroupSize"]));
    let mut added_to = added.iter().filter_map(|pod| sub_group_of(pod, policy));
    sizes.len() as u64 >= number(&policy["minSubGroups"])
        && added_to.all(|sub_group| sizes.contains_key(sub_group))
}

fn sub_group_of<'a>(pod: &'a Revision, policy: &Value) -> Option<&'a str> {
    let is_met = |requirement: &Value| {
        let value = requirement["key"].as_str().and_then(|key| pod.label(key));
        let is_listed = items(&requirement["values"])
            .iter()
            .any(|listed| listed.as_str() == value);
        is_listed == (requirement["operator"] == "In")
    };
    let is_selected = items(&policy["labelSelector"]["matchExpressions"])
        .iter()
        .all(is_met);
    pod.label(policy["matchLabelKeys"][0].as_str()?)
        .filter(|_| is_selected)
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}
