//! Gathers a group's snapshot from the caches.

use crate::index::workload_key;
use crate::owners::{Finder, Freshness, NotSynced};
use crate::{Entry, Existence, Index};
use podgroup_plan::record::{DesiredPods, Phase, Reference};
use podgroup_plan::{History, Lookup, NameUse, NamespaceQueue, Plan, PodScan, Snapshot, Text};
use podgroup_watchers::{GroupKey, PodWatcher, Watcher};
use podgroup_wire::Object;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// The webhook plans a whole group for one pod, so it leaves a group with more different pods than this to a patch.
const MAX_PODS_FOR_WEBHOOK: usize = 256;

impl Index {
    /// Makes later changes to the group's workload, owners and Jobs dirty the group, and starts its idle timer.
    /// The controller calls this before each plan.
    pub fn track_dependencies(&mut self, key: &GroupKey, now: Instant) {
        let Some(entry) = self.entry(key) else {
            return;
        };
        let workload = self.workload_of(key);
        let finder = self.finder(key, entry, Freshness::Watched);
        let owners = finder.owners_above(finder.find(workload));
        let watched = (workload.into_iter())
            .chain(owners.iter().map(|(owner, _)| *owner))
            .chain(self.owners_of_members(entry, workload, &finder).into_keys())
            .filter_map(|reference| {
                let source = self.workload_cache(&key.namespace, reference)?.state.id;
                Some((source, workload_key(&key.namespace, reference)))
            });
        let dependencies = watched.collect();
        self.entries.set_dependencies(key, dependencies);

        if let Some(entry) = self.entries.by_key.get_mut(key)
            && entry.is_idle()
        {
            entry.idle_since.get_or_insert(now);
        }
    }

    /// Returns `None` if the group has neither a PodGroup nor any pod.
    pub fn snapshot<'a>(
        &'a self,
        key: &GroupKey,
        history: History<'a>,
        now: Instant,
    ) -> Option<Snapshot<'a>> {
        let idle_since = self.entry(key)?.idle_since;
        let idle_for =
            idle_since.map_or(Duration::ZERO, |since| now.saturating_duration_since(since));
        Some(self.gather(key, self.entry(key)?, history, idle_for, Freshness::Watched))
    }

    /// Returns what the controller would decide, for a command that has just listed everything once.
    pub fn plan_from_lists(&self, key: &GroupKey, pod_scan: PodScan) -> Option<Plan> {
        let snapshot = self.snapshot_from_lists(key, pod_scan)?;
        Some(podgroup_plan::plan(&snapshot, &self.settings().policy))
    }

    pub fn snapshot_from_lists(&self, key: &GroupKey, pod_scan: PodScan) -> Option<Snapshot<'_>> {
        let history = History {
            pod_scan: Some(pod_scan),
            ..History::default()
        };
        Some(self.gather(
            key,
            self.entry(key)?,
            history,
            Duration::ZERO,
            Freshness::JustListed,
        ))
    }

    /// Returns the sub-group that a pod would have to name if it were created now. The webhook asks this.
    ///
    /// The answer is only as fresh as the caches. If it turns out wrong, the pod is patched like any other.
    pub fn subgroup_for_new_pod(&mut self, scheduler: &str, pod: &Object) -> Option<Text> {
        let watcher = PodWatcher::new(scheduler.into(), self.settings())?;
        let pod = watcher.read(pod, &mut self.context).ok()?.record?;
        let key = pod.key_of(watcher.format, pod.class.group()?);
        if !self.is_synced_for(&key) {
            return None;
        }
        let mut entry = Entry::default();
        if let Some(known) = self.entry(&key) {
            if known.members.len() > MAX_PODS_FOR_WEBHOOK {
                return None;
            }
            entry.members.clone_from(&known.members);
            entry.pods_in_other_groups = known.pods_in_other_groups;
        }
        *entry.members.entry(pod.class.clone()).or_default() += 1;

        // There is no time to ask the API server, so the caches are taken at their word.
        let snapshot = self.gather(
            &key,
            &entry,
            History::default(),
            Duration::ZERO,
            Freshness::JustListed,
        );
        let plan = podgroup_plan::plan(&snapshot, &self.settings().policy);
        plan.label_edits.get(&pod.class)?.subgroup(pod.index)?
    }

    /// Returns the workload that the group's plan depends on, and that its events are sent to.
    pub fn workload_of(&self, key: &GroupKey) -> Option<&Reference> {
        let stored = self.group(key).map(|(group, _)| group);
        podgroup_plan::workload_of(key.name, &self.entry(key)?.members, stored)
    }

    fn gather<'a>(
        &'a self,
        key: &GroupKey,
        entry: &'a Entry,
        history: History<'a>,
        idle_for: Duration,
        freshness: Freshness,
    ) -> Snapshot<'a> {
        let stored = self.group(key).map(|(group, _)| group);
        let reference = podgroup_plan::workload_of(key.name, &entry.members, stored);
        let finder = self.finder(key, entry, freshness);
        let mut workload = finder.find(reference);
        let mut pods_of_parts = None;
        if let Some(DesiredPods::Roles(stated)) = workload.info().map(|info| &info.desired_pods) {
            match reference.and_then(|reference| finder.find_parts(reference)) {
                Some(Ok(parts)) => {
                    pods_of_parts = Some(podgroup_plan::pods_of_parts(
                        stated,
                        &parts,
                        key.name,
                        &entry.members,
                    ));
                }
                Some(Err(NotSynced)) => workload = Lookup::NotSynced,
                None => {}
            }
        }

        Snapshot {
            format: key.format,
            name: key.name,
            members: &entry.members,
            recent_losses: entry.recent_losses.as_deref(),
            pods_in_other_groups: entry.pods_in_other_groups,
            stored,
            workload,
            pods_of_parts,
            owners: finder.owners_above(workload),
            sibling_replicas: workload
                .found()
                .map_or(0, |workload| self.entries.sibling_replicas(workload)),
            owners_of_members: self.owners_of_members(entry, reference, &finder),
            namespace_queue: self.namespace_queue(key),
            other_namespaces: self.name_use_in_other_namespaces(key, freshness),
            was_lost: entry.existence == Existence::Lost,
            idle_for,
            had_members: entry.had_members,
            history,
        }
    }

    /// Returns the members' owners other than `workload`. Only an eviction needs the owners above those too.
    fn owners_of_members<'a>(
        &'a self,
        entry: &'a Entry,
        workload: Option<&Reference>,
        finder: &Finder<'a, '_>,
    ) -> BTreeMap<&'a Reference, Lookup<'a>> {
        let may_evict = self.settings().policy.partial_gang_timeout.is_some();
        let mut owners = BTreeMap::new();
        let lost = entry.recent_losses.iter().flat_map(|lost| lost.keys());
        let of_members =
            (entry.members.keys().chain(lost)).flat_map(|pod| [pod.job(), pod.workload.as_ref()]);
        for owner in of_members
            .flatten()
            .filter(|owner| Some(*owner) != workload)
        {
            if !owners.contains_key(owner) {
                let found = finder.find(Some(owner));
                owners.insert(owner, found);
                if may_evict {
                    let above = finder.owners_above(found).into_iter();
                    owners.extend(above.filter(|(above, _)| Some(*above) != workload));
                }
            }
        }
        owners
    }

    fn finder<'k>(
        &self,
        key: &'k GroupKey,
        entry: &'k Entry,
        freshness: Freshness,
    ) -> Finder<'_, 'k> {
        Finder {
            index: self,
            key,
            entry,
            freshness,
        }
    }

    fn name_use_in_other_namespaces(&self, key: &GroupKey, freshness: Freshness) -> NameUse {
        let mut name_use = NameUse::default();
        for (other, entry) in self.entries_of_same_name(key) {
            let belongs_there = entry
                .members
                .keys()
                .any(|pod| pod.phase == Phase::Live && pod.desired_group == key.name);
            // A pod that was copied together with its owner reference has no such owner in its own namespace.
            let workload = self
                .finder(other, entry, freshness)
                .find(self.workload_of(other));
            let has_workload = matches!(workload, Lookup::Found { .. } | Lookup::NotWatched);
            name_use.has_group |= entry.has_group();
            name_use.has_rightful_pods |= belongs_there && has_workload;
        }
        name_use
    }

    fn namespace_queue(&self, key: &GroupKey) -> NamespaceQueue<'_> {
        let Some((_, cache)) = self
            .namespaces
            .range(self.sources_of(&key.namespace))
            .next()
        else {
            return NamespaceQueue::None;
        };
        match cache.store.get(&key.namespace) {
            Some(namespace) => namespace
                .queue
                .as_deref()
                .map_or(NamespaceQueue::None, NamespaceQueue::Named),
            None => NamespaceQueue::Unknown,
        }
    }
}
