//! Puts the results of our own requests into the caches, before the watches show them.

use crate::Index;
use crate::index::workload_key;
use podgroup_plan::Uid;
use podgroup_plan::record::{LabelEdit, Reference};
use podgroup_watchers::{GroupKey, Observation, Watcher};
use podgroup_wire::{DecodeError, Object, ResourceVersion};

/// The API server's answer to a `GET` of one object.
pub enum GetResult<'a> {
    Found(&'a Object),
    NotFound {
        /// The UID that the cache had under that name when we asked. A newer object of that name is not affected.
        cached_uid: Option<&'a Uid>,
    },
}

impl Index {
    /// Takes in a PodGroup that the API server returned.
    pub fn assume_group(&mut self, key: &GroupKey, object: &Object) -> Result<(), DecodeError> {
        let source = self.group_cache(key).map(|cache| cache.state.id);
        if let Some(cache) = source.and_then(|id| self.groups.get_mut(&id)) {
            let observation = cache.watcher.read(object, &mut self.context)?;
            cache
                .store
                .apply_response(observation, |change| self.entries.on_group_change(change));
        }
        Ok(())
    }

    /// Takes in that the PodGroup with this UID no longer exists.
    pub fn assume_group_deleted(&mut self, key: &GroupKey, uid: &Uid) {
        let source = self.group_cache(key).map(|cache| cache.state.id);
        if let Some(cache) = source.and_then(|id| self.groups.get_mut(&id)) {
            cache
                .store
                .assume_deleted(key, uid, |change| self.entries.on_group_change(change));
        }
    }

    /// Takes in the result of getting a workload for the group `key`.
    pub fn assume_workload(
        &mut self,
        key: &GroupKey,
        reference: &Reference,
        result: GetResult<'_>,
    ) -> Result<(), DecodeError> {
        let source = self
            .workload_cache(&key.namespace, reference)
            .map(|cache| cache.state.id);
        let Some(cache) = source.and_then(|id| self.workloads.get_mut(&id)) else {
            return Ok(());
        };
        let source = cache.state.id;
        match result {
            GetResult::Found(object) => {
                let observation = cache.watcher.read(object, &mut self.context)?;
                cache.store.apply_response(observation, |change| {
                    self.entries.on_workload_change(source, change)
                });
            }
            GetResult::NotFound {
                cached_uid: Some(uid),
            } => {
                let workload = workload_key(&key.namespace, reference);
                cache.store.assume_deleted(&workload, uid, |change| {
                    self.entries.on_workload_change(source, change)
                });
            }
            GetResult::NotFound { cached_uid: None } => {}
        }
        self.entries.confirm_workload(key, reference);
        Ok(())
    }

    /// Counts more members that are just like a cached one. It is for `plan -f`, which never removes a pod.
    pub fn assume_more_pods_like(&mut self, key: &GroupKey, uid: &Uid, count: u32) {
        let pod = self.pods.values().find_map(|cache| cache.store.get(uid));
        if let (Some(pod), Some(entry)) = (pod, self.entries.by_key.get_mut(key)) {
            // No cluster has more pods than this, and it keeps the sums within their type.
            let count = count.min((i32::MAX as u32).saturating_sub(entry.counts.live));
            *entry.members.entry(pod.class.clone()).or_default() += count;
            entry
                .counts
                .add(pod.class.phase, pod.class.is_scheduled, count);
        }
    }

    /// Takes in that we marked a pod, which gave it this resource version.
    pub fn assume_marked(
        &mut self,
        key: &GroupKey,
        uid: &Uid,
        edit: Option<LabelEdit>,
        version: ResourceVersion,
    ) {
        let member = self
            .entry(key)
            .and_then(|entry| entry.patchable.get(uid).copied());
        // The watch may have shown the mark already.
        let Some(source) = member.or_else(|| self.entries.foreign.source_of_labelled_pod(key, uid))
        else {
            return;
        };
        let Some(store) = self.pods.get_mut(&source).map(|cache| &mut cache.store) else {
            return;
        };
        let Some(pod) = store.get(uid) else {
            return;
        };
        let observation = Observation {
            key: Some(uid.clone()),
            version,
            record: Some(pod.patched(key, edit, &mut self.context)),
        };
        store.apply_response(observation, |change| {
            self.entries.on_pod_change(source, key.format, change)
        });
    }
}
