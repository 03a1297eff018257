//! Keeps the entries in step with the records, and notes which keys a change touches.

use crate::entry::{Entry, Key, WorkloadKey};
use crate::read::Pod;
use crate::store::Changed;
use podgroup_rules::record::{Group, Membership, Phase, Reference, Workload};
use podgroup_rules::{Text, Uid};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Default)]
pub(crate) struct Links {
    pub entries: BTreeMap<Key, Entry>,
    pub touched: Vec<Key>,
    /// The key is optional only to give a range its start.
    dependents: BTreeSet<(WorkloadKey, Option<Key>)>,
    /// By Deployment, the ReplicaSets that want pods.
    active_replica_sets: BTreeMap<Uid, BTreeSet<WorkloadKey>>,
}

impl Links {
    pub fn pod(&mut self, source: usize, Changed { key: uid, old, new }: Changed<'_, Uid, Pod>) {
        // The new comes first, so that the entry outlives a change to its only pod.
        if let Some(pod) = new {
            self.add_pod(source, uid, pod);
        }
        if let Some(pod) = old {
            let stays =
                new.is_some_and(|new| new.name.is_some() && new.class.home == pod.class.home);
            self.remove_pod(uid, pod, stays);
        }
    }

    fn add_pod(&mut self, source: usize, uid: &Uid, pod: &Pod) {
        if let Some(name) = pod.class.group() {
            self.edit(pod.key(name), |entry| {
                *entry.members.entry(pod.class.clone()).or_default() += 1;
                entry.had_members = true;
                if matches!(pod.class.phase, Phase::Live | Phase::Terminating) {
                    entry.idle_since = None;
                }
                if pod.class.membership == Membership::Unmarked {
                    entry.unmarked.insert(uid.clone(), source);
                } else if !entry.has_group && !entry.lost_group {
                    entry.waiting_since.get_or_insert(pod.created);
                }
            });
        }
        pod.class
            .absent_from()
            .for_each(|name| self.edit(pod.key(name), |entry| entry.elsewhere += 1));
    }

    fn remove_pod(&mut self, uid: &Uid, pod: &Pod, stays_unmarked: bool) {
        if let Some(name) = pod.class.group() {
            self.edit(pod.key(name), |entry| {
                match entry.members.get_mut(&pod.class) {
                    Some(count) if *count > 1 => *count -= 1,
                    _ => drop(entry.members.remove(&pod.class)),
                }
                if pod.name.is_some() && !stays_unmarked {
                    entry.unmarked.remove(uid);
                    if entry.unmarked.is_empty() {
                        // An emptied map keeps its last node.
                        entry.unmarked = BTreeMap::new();
                    }
                }
            });
        }
        pod.class
            .absent_from()
            .for_each(|name| self.edit(pod.key(name), |entry| entry.elsewhere -= 1));
    }

    pub fn group(&mut self, Changed { key, old, new }: Changed<'_, Key, Group>) {
        self.edit(key.clone(), |entry| {
            if old.map(|group| &group.uid) != new.map(|group| &group.uid) {
                entry.has_group = new.is_some();
                entry.lost_group = new.is_none();
                (entry.waiting_since, entry.idle_since, entry.read) = (None, None, Vec::new());
            }
        });
    }

    pub fn workload(
        &mut self,
        source: usize,
        Changed { key, old, new }: Changed<'_, (Text, Text), Workload>,
    ) {
        let key = (source, key.0.clone(), key.1.clone());
        self.touch_dependents(&key);
        let active_under = |workload: Option<&Workload>| {
            workload
                .filter(|workload| !workload.facts.idle)
                .and_then(|workload| workload.deployment.as_ref()?.uid.clone())
        };
        let (before, after) = (active_under(old), active_under(new));
        if before == after {
            return;
        }
        for (deployment, is_active) in [(before, false), (after, true)] {
            let Some(deployment) = deployment else {
                continue;
            };
            let mut siblings = self
                .active_replica_sets
                .remove(&deployment)
                .unwrap_or_default();
            siblings.remove(&key);
            siblings
                .iter()
                .for_each(|sibling| self.touch_dependents(sibling));
            siblings.extend(is_active.then(|| key.clone()));
            if !siblings.is_empty() {
                self.active_replica_sets.insert(deployment, siblings);
            }
        }
    }

    /// Whether another ReplicaSet of this one's Deployment wants pods.
    pub fn is_rolling(&self, replica_set: &Workload) -> bool {
        let active = replica_set
            .deployment
            .as_ref()
            .and_then(|owner| self.active_replica_sets.get(owner.uid.as_ref()?));
        active.is_some_and(|active| active.len() > usize::from(!replica_set.facts.idle))
    }

    pub fn note_read(&mut self, key: &Key, reference: &Reference) {
        if let Some(entry) = self.entries.get_mut(key) {
            // A plan reads a workload and its Deployment, so older reads are of no more use.
            entry.read.truncate(1);
            entry.read.insert(0, reference.clone());
        }
    }

    pub fn depend(&mut self, key: &Key, workloads: Vec<WorkloadKey>) {
        let Some(entry) = self
            .entries
            .get_mut(key)
            .filter(|entry| entry.depends_on != workloads)
        else {
            return;
        };
        for workload in std::mem::replace(&mut entry.depends_on, workloads.clone()) {
            self.dependents.remove(&(workload, Some(key.clone())));
        }
        self.dependents.extend(
            workloads
                .into_iter()
                .map(|workload| (workload, Some(key.clone()))),
        );
    }

    fn touch_dependents(&mut self, workload: &WorkloadKey) {
        let pairs = self
            .dependents
            .range((workload.clone(), None)..)
            .take_while(|(other, _)| other == workload);
        self.touched
            .extend(pairs.filter_map(|(_, key)| key.clone()));
    }

    fn edit(&mut self, key: Key, change: impl FnOnce(&mut Entry)) {
        let entry = self.entries.entry(key.clone()).or_default();
        change(entry);
        if entry.members.is_empty() && entry.elsewhere == 0 && !entry.has_group {
            self.depend(&key, Vec::new());
            self.entries.remove(&key);
        }
        if self.touched.last() != Some(&key) {
            self.touched.push(key);
        }
    }
}
