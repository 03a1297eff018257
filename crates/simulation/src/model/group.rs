//! One PodGroup as its scheduler sees it, and the sets of pods that it allows.

use super::{KAI_SUBGROUP, Scheduler, VOLCANO_TASK};
use crate::cluster::{Cluster, GROUPS, PODS, Pods, gpus};
use crate::revision::Revision;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

/// The model tries every subset of a group's pending pods, so it looks at no more than this many.
const MAX_PENDING: usize = 8;

pub struct Group {
    scheduler: &'static Scheduler,
    pub object: Rc<Revision>,
    /// The pods that the scheduler takes for the group's.
    pub members: Pods,
    /// The scheduler still holds the group's pods back until it has enough of them.
    pub is_gang: bool,
}

impl Cluster {
    /// Returns the namespace's groups, as the scheduler sees them.
    pub fn groups_in(&self, namespace: &str) -> Vec<Group> {
        let objects = self.all_in(GROUPS, namespace);
        objects.map(|object| self.view(object)).collect()
    }

    pub fn view(&self, object: &Rc<Revision>) -> Group {
        let leaves = items(&object.value["spec"]["subGroups"]);
        // KAI sets aside a pod whose leaf does not exist.
        let has_leaf = |pod: &Revision| match pod.label(KAI_SUBGROUP) {
            None if leaves.is_empty() => true,
            _ => leaves.iter().any(|leaf| leaf["name"] == leaf_of(pod)),
        };
        let forgotten_before = self.version_of_forgetting(object);
        let members = self.all_in(PODS, object.namespace).filter(|pod| {
            pod.mark() == Some(object.name())
                && pod.value["spec"]["schedulerName"] == self.scheduler.name
                && has_leaf(pod)
                && pod.version > forgotten_before
        });
        let is_gang = match self.scheduler.stays_a_gang_with {
            Some(key) if object.annotation(key).is_none() => !self.has_ever_started(object),
            _ => true,
        };
        Group {
            scheduler: self.scheduler,
            object: object.clone(),
            members: members.cloned().collect(),
            is_gang,
        }
    }

    /// Returns the version at which the scheduler last forgot the pods that name this group, or 0.
    pub fn version_of_forgetting(&self, group: &Revision) -> u64 {
        if !self.scheduler.forgets_pods {
            return 0;
        }
        let is_deletion = |old: &&Rc<Revision>| {
            old.is_deleted
                && old.resource == GROUPS
                && old.namespace == group.namespace
                && old.name() == group.name()
        };
        self.log
            .iter()
            .rfind(is_deletion)
            .map_or(0, |deletion| deletion.version)
    }

    fn has_ever_started(&self, group: &Revision) -> bool {
        let mut since_creation = self.log.iter().skip_while(|old| old.uid() != group.uid());
        since_creation.any(|pod| {
            pod.resource == PODS
                && pod.is_running()
                && pod.namespace == group.namespace
                && pod.mark() == Some(group.name())
        })
    }
}

impl Group {
    pub fn running(&self) -> Pods {
        self.members
            .iter()
            .filter(|pod| pod.is_running())
            .cloned()
            .collect()
    }

    pub fn pending(&self) -> Pods {
        self.members
            .iter()
            .filter(|pod| pod.is_pending())
            .cloned()
            .collect()
    }

    /// Returns every set of pending pods that the scheduler could place in one cycle, given this many GPUs.
    pub fn placements(&self, room: u64) -> Vec<Pods> {
        let mut pending = self.pending();
        pending.truncate(MAX_PENDING);
        let subsets = (1..1_usize << pending.len()).map(|mask| {
            let chosen = pending
                .iter()
                .enumerate()
                .filter(|(bit, _)| mask >> bit & 1 == 1);
            chosen.map(|(_, pod)| Rc::clone(pod)).collect::<Pods>()
        });
        subsets
            .filter(|pods| gpus(pods) <= room && self.is_satisfied(pods, None))
            .collect()
    }

    /// Returns whether the scheduler will evict the group's running pods, once its grace period is over.
    pub fn is_stale(&self) -> bool {
        let spec = &self.object.value["spec"];
        let never_evicts =
            (spec["stalenessGracePeriod"].as_str()).is_some_and(|period| period.starts_with('-'));
        // KAI looks at every leaf here, also at those that their parent can do without.
        let ready = self.ready_pods(None);
        let has_short_leaf = items(&spec["subGroups"])
            .iter()
            .any(|leaf| !is_leaf_whole(leaf, &ready));
        self.scheduler.evicts_small_gangs
            && !never_evicts
            && (self.is_broken() || (has_short_leaf && !ready.is_empty()))
    }

    /// Returns whether pods run in the group, although they do not meet its minimums.
    pub fn is_broken(&self) -> bool {
        !self.running().is_empty() && !self.is_satisfied(&[], None)
    }

    /// Returns the running pods that the group can do without, which a preemption takes first.
    pub fn spare_pods(&self) -> Pods {
        let mut pods = self.running();
        pods.retain(|pod| {
            self.is_gang && self.is_satisfied(&[], Some(pod)) && self.can_give_up_sub_group_of(pod)
        });
        pods
    }

    /// Volcano takes a sub-group for broken once it has lost any pod, however many it has left.
    fn can_give_up_sub_group_of(&self, pod: &Revision) -> bool {
        let ready = self.ready_pods(None);
        let mut policies = items(&self.object.value["spec"]["subGroupPolicy"]).iter();
        policies.all(|policy| {
            let whole = whole_sub_groups(policy, &ready);
            let breaks_one = sub_group_of(pod, policy).is_some_and(|own| whole.contains(own));
            !breaks_one || whole.len() as u64 > number(&policy["minSubGroups"])
        })
    }

    /// Returns the pods that count towards the group's minimums, other than `removed`.
    fn ready_pods(&self, removed: Option<&Revision>) -> Vec<&Rc<Revision>> {
        let is_ready = |pod: &&Rc<Revision>| {
            let counts =
                pod.is_running() || (pod.has_succeeded() && self.scheduler.counts_succeeded);
            counts && removed.is_none_or(|removed| removed.uid() != pod.uid())
        };
        self.members.iter().filter(is_ready).collect()
    }

    /// Returns whether the group is satisfied once `added` are scheduled too, and `removed` has gone.
    pub fn is_satisfied(&self, added: &[Rc<Revision>], removed: Option<&Revision>) -> bool {
        let mut ready = self.ready_pods(removed);
        ready.extend(added);
        let spec = &self.object.value["spec"];

        let leaves = items(&spec["subGroups"]);
        if !leaves.is_empty() {
            // KAI adds to a short leaf as many pods as it lacks, or else all that it can see.
            let is_filled = |leaf: &Value| {
                let names_it = |pod: &&Rc<Revision>| leaf["name"] == leaf_of(pod);
                let added_to_it = added.iter().filter(names_it).count();
                added_to_it == 0
                    || is_leaf_whole(leaf, &ready)
                    || added_to_it == self.pending().iter().filter(names_it).count()
            };
            return has_enough_children(spec, leaves, &ready) && leaves.iter().all(is_filled);
        }
        let mut policies = items(&spec["subGroupPolicy"]).iter();
        (ready.len() as u64 >= self.object.min_member() || !self.is_gang)
            && policies.all(|policy| meets_policy(policy, &ready, added))
            && meets_tasks(spec, &ready)
    }
}

fn leaf_of(pod: &Revision) -> &str {
    pod.label(KAI_SUBGROUP).unwrap_or("default")
}

fn is_leaf_whole(leaf: &Value, ready: &[&Rc<Revision>]) -> bool {
    let in_leaf = ready.iter().filter(|pod| leaf["name"] == leaf_of(pod));
    in_leaf.count() as u64 >= number(&leaf["minMember"])
}

/// `parent` is one of KAI's sub-groups, or the group's spec, which has no name.
fn has_enough_children(parent: &Value, all: &[Value], ready: &[&Rc<Revision>]) -> bool {
    let children = || all.iter().filter(|child| child["parent"] == parent["name"]);
    let is_met =
        |child: &&Value| is_leaf_whole(child, ready) && has_enough_children(child, all, ready);
    let needed = parent["minSubGroup"]
        .as_u64()
        .unwrap_or(children().count() as u64);
    children().filter(is_met).count() as u64 >= needed
}

/// Volcano ignores the tasks' minimums if they add up to more than `minMember`.
fn meets_tasks(spec: &Value, ready: &[&Rc<Revision>]) -> bool {
    let tasks = || spec["minTaskMember"].as_object().into_iter().flatten();
    let is_met = |(task, minimum): (&String, &Value)| {
        let in_task = ready
            .iter()
            .filter(|pod| pod.label(VOLCANO_TASK) == Some(task));
        in_task.count() as u64 >= number(minimum)
    };
    let total: u64 = tasks().map(|(_, minimum)| number(minimum)).sum();
    total > number(&spec["minMember"]) || tasks().all(is_met)
}

/// Volcano wants enough whole sub-groups, and adds pods to a sub-group only if that makes it whole.
fn meets_policy(policy: &Value, ready: &[&Rc<Revision>], added: &[Rc<Revision>]) -> bool {
    let whole = whole_sub_groups(policy, ready);
    let mut added_to = added.iter().filter_map(|pod| sub_group_of(pod, policy));
    whole.len() as u64 >= number(&policy["minSubGroups"])
        && added_to.all(|sub_group| whole.contains(sub_group))
}

fn whole_sub_groups<'a>(policy: &Value, ready: &[&'a Rc<Revision>]) -> BTreeSet<&'a str> {
    let mut sizes = BTreeMap::new();
    for sub_group in ready.iter().filter_map(|pod| sub_group_of(pod, policy)) {
        *sizes.entry(sub_group).or_insert(0) += 1;
    }
    sizes.retain(|_, size| *size >= number(&policy["subGroupSize"]));
    sizes.into_keys().collect()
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
