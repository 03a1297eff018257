//! The index itself: it routes each watch's events to its cache, and answers questions about groups.

use crate::cache::Cache;
use crate::entries::Entries;
use crate::{Entry, SourceId, SourceState};
use podgroup_config::Settings;
use podgroup_plan::record::{Mark, PodClass, PodGroup, Reference, Workload};
use podgroup_plan::{LabelEdits, Text, Uid};
use podgroup_watchers::{
    Context, GroupKey, NamespaceWatcher, PodGroupWatcher, PodWatcher, Resource, Source,
    WorkloadKey, WorkloadWatcher,
};
use podgroup_wire::{DecodeError, ResourceVersion, WatchEvent};
use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::ops::Range;
use std::sync::Arc;

#[derive(Clone)]
pub struct Index {
    pub(crate) pods: BTreeMap<SourceId, Cache<PodWatcher>>,
    pub(crate) groups: BTreeMap<SourceId, Cache<PodGroupWatcher>>,
    pub(crate) workloads: BTreeMap<SourceId, Cache<WorkloadWatcher>>,
    pub(crate) namespaces: BTreeMap<SourceId, Cache<NamespaceWatcher>>,
    pub(crate) context: Context,
    pub(crate) entries: Entries,
    /// Each `--namespace` has consecutive source IDs. This is empty if all namespaces are served.
    sources_by_namespace: BTreeMap<Text, Range<SourceId>>,
    next_source_id: u32,
}

/// What new settings did to the caches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caches {
    Kept,
    /// The index has new sources, whose watches have to be started.
    Emptied,
}

/// A live pod that does not name its group yet, or names the wrong sub-group.
pub struct PodToMark<'a> {
    pub uid: &'a Uid,
    pub name: &'a Text,
    pub version: ResourceVersion,
    pub class: &'a PodClass,
    /// The pod's creation time, in Unix seconds.
    pub created: i64,
    pub index: u32,
}

impl Index {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self::with_first_source_id(settings, 0)
    }

    fn with_first_source_id(settings: Arc<Settings>, first_source_id: u32) -> Self {
        let sources = Source::all(&settings);
        let mut index = Self {
            pods: BTreeMap::new(),
            groups: BTreeMap::new(),
            workloads: BTreeMap::new(),
            namespaces: BTreeMap::new(),
            context: Context::new(settings),
            entries: Entries::default(),
            sources_by_namespace: BTreeMap::new(),
            next_source_id: first_source_id,
        };
        for source in sources {
            index.add_cache(source);
        }
        index
    }

    fn add_cache(&mut self, source: Source) {
        let id = SourceId(self.next_source_id);
        self.next_source_id += 1;
        if let Some(namespace) = &source.namespace {
            let ids = self
                .sources_by_namespace
                .entry(namespace.clone())
                .or_insert(id..id);
            ids.end = SourceId(self.next_source_id);
        }
        let resource = source.resource.clone();
        let state = SourceState {
            id,
            source,
            is_synced: false,
            is_listing: false,
            is_unavailable: false,
            is_missing: false,
            has_seen_outage: false,
            may_predate_restore: false,
        };
        match resource {
            Resource::Pods(watcher) => {
                self.pods.insert(id, Cache::new(state, watcher));
            }
            Resource::PodGroups(watcher) => {
                self.groups.insert(id, Cache::new(state, watcher));
            }
            Resource::Workloads(watcher) => {
                self.workloads.insert(id, Cache::new(state, watcher));
            }
            Resource::Namespaces(watcher) => {
                self.namespaces.insert(id, Cache::new(state, watcher));
            }
        }
    }

    pub fn settings(&self) -> &Arc<Settings> {
        &self.context.settings
    }

    pub fn reconfigure(&mut self, settings: Arc<Settings>) -> Caches {
        if settings.gives_same_records_as(self.settings()) {
            self.context.settings = settings;
            Caches::Kept
        } else {
            *self = Self::with_first_source_id(settings, self.next_source_id);
            Caches::Emptied
        }
    }

    /// Returns every watch that the index needs: those of pods, then groups, then workloads, then namespaces.
    pub fn sources(&self) -> impl Iterator<Item = &SourceState> {
        self.sources_in(SourceId(0)..SourceId(self.next_source_id))
    }

    pub fn source(&self, id: SourceId) -> Option<&SourceState> {
        self.sources_in(id..SourceId(id.0 + 1)).next()
    }

    fn sources_in(&self, ids: Range<SourceId>) -> impl Iterator<Item = &SourceState> {
        let pods = self.pods.range(ids.clone()).map(|(_, cache)| &cache.state);
        let groups = self
            .groups
            .range(ids.clone())
            .map(|(_, cache)| &cache.state);
        let workloads = self
            .workloads
            .range(ids.clone())
            .map(|(_, cache)| &cache.state);
        let namespaces = self.namespaces.range(ids).map(|(_, cache)| &cache.state);
        pods.chain(groups).chain(workloads).chain(namespaces)
    }

    /// Returns the IDs of the watches that cover a namespace.
    pub(crate) fn sources_of(&self, namespace: &str) -> Range<SourceId> {
        match self.sources_by_namespace.get(namespace) {
            Some(ids) => ids.clone(),
            None if self.sources_by_namespace.is_empty() => {
                SourceId(0)..SourceId(self.next_source_id)
            }
            None => SourceId(0)..SourceId(0),
        }
    }

    /// Takes in an event of one watch, and returns the resource version of its object if it has one.
    /// An object that cannot be read at all changes no record.
    pub fn observe(
        &mut self,
        source: SourceId,
        event: &WatchEvent,
    ) -> Result<Option<ResourceVersion>, DecodeError> {
        let result = self.pass_to_cache(source, event);
        if matches!(event, WatchEvent::MayBeRestored) {
            self.distrust_caches_after_outage();
        }
        // A list does not say in which order pods came and went.
        if matches!(event, WatchEvent::ListEnded(_)) && self.pods.contains_key(&source) {
            self.forget_all_losses();
        }
        result
    }

    fn pass_to_cache(
        &mut self,
        source: SourceId,
        event: &WatchEvent,
    ) -> Result<Option<ResourceVersion>, DecodeError> {
        let context = &mut self.context;
        let entries = &mut self.entries;
        if let Some(cache) = self.pods.get_mut(&source) {
            let format = cache.watcher.format;
            cache.observe(event, context, |change| {
                entries.on_pod_change(source, format, change)
            })
        } else if let Some(cache) = self.groups.get_mut(&source) {
            cache.observe(event, context, |change| entries.on_group_change(change))
        } else if let Some(cache) = self.workloads.get_mut(&source) {
            cache.observe(event, context, |change| {
                entries.on_workload_change(source, change)
            })
        } else if let Some(cache) = self.namespaces.get_mut(&source) {
            // The end of the first list makes every group dirty anyway.
            let is_synced = cache.state.is_synced;
            cache.observe(event, context, |change| {
                if is_synced {
                    entries.on_namespace_change(change);
                }
            })
        } else {
            Ok(None)
        }
    }

    /// If a pod watch has seen an outage, stops plans from using any cache whose watch has seen one.
    /// A restore of etcd interrupts every watch, including those of pods.
    /// So an outage of another resource alone is not a restore, and must not pause planning.
    fn distrust_caches_after_outage(&mut self) {
        if !self.pods.values().any(|cache| cache.state.has_seen_outage) {
            return;
        }
        let pods = self.pods.values_mut().map(|cache| &mut cache.state);
        let groups = self.groups.values_mut().map(|cache| &mut cache.state);
        let workloads = self.workloads.values_mut().map(|cache| &mut cache.state);
        let namespaces = self.namespaces.values_mut().map(|cache| &mut cache.state);
        for state in pods.chain(groups).chain(workloads).chain(namespaces) {
            state.may_predate_restore = state.has_seen_outage;
        }
    }

    /// Returns the groups whose plan may have changed since the last call. A group may be listed more than once.
    pub fn take_dirty(&mut self) -> Vec<GroupKey> {
        std::mem::take(&mut self.entries.dirty)
    }

    /// Returns whether the caches that this group's plan needs have synced, and have synced again after any outage.
    pub fn is_synced_for(&self, key: &GroupKey) -> bool {
        let is_awaited =
            |state: &SourceState| !state.is_usable() && state.source.is_needed_by_every_plan();
        self.group_cache(key)
            .is_some_and(|cache| cache.state.is_usable())
            && !self
                .sources_in(self.sources_of(&key.namespace))
                .any(is_awaited)
    }

    /// Returns whether the controller can do useful work, which needs the groups of at least one format.
    /// An outage does not change this, because a replica that is not ready would take the webhook down with it.
    pub fn is_synced(&self) -> bool {
        let is_awaited =
            |state: &SourceState| !state.is_synced && state.source.is_needed_by_every_plan();
        self.groups.values().any(|cache| cache.state.is_synced) && !self.sources().any(is_awaited)
    }

    /// Returns whether a new pod would be seen and planned now, which it is not during a list or after an outage.
    pub fn is_current(&self) -> bool {
        let is_behind = |state: &SourceState| {
            let sees_no_pods =
                state.is_listing && matches!(state.source.resource, Resource::Pods(_));
            sees_no_pods || state.may_predate_restore
        };
        self.is_synced() && !self.sources().any(is_behind)
    }

    pub fn entry(&self, key: &GroupKey) -> Option<&Entry> {
        self.entries.by_key.get(key)
    }

    pub fn entries(&self) -> impl Iterator<Item = (&GroupKey, &Entry)> {
        self.entries.by_key.iter()
    }

    /// Returns the entries in other namespaces that the scheduler would take for the same group.
    pub fn entries_of_same_name<'a>(
        &'a self,
        key: &'a GroupKey,
    ) -> impl Iterator<Item = (&'a GroupKey, &'a Entry)> {
        let first = GroupKey {
            namespace: Text::default(),
            ..key.clone()
        };
        let from_first = self.entries.by_key.range(first..);
        let same_name = from_first
            .take_while(|(other, _)| other.name == key.name && other.format == key.format);
        let are_names_cluster_wide = key.format.info().has_cluster_wide_names;
        same_name
            .filter(move |(other, _)| are_names_cluster_wide && other.namespace != key.namespace)
    }

    /// Returns the stored PodGroup and its resource version.
    pub fn group(&self, key: &GroupKey) -> Option<(&PodGroup, ResourceVersion)> {
        self.group_cache(key)?.store.get_with_version(key)
    }

    /// Returns the cached object of the reference's kind and name, even if its UID is another.
    pub fn cached_workload(&self, namespace: &Text, reference: &Reference) -> Option<&Workload> {
        self.workload_cache(namespace, reference)?
            .store
            .get(&workload_key(namespace, reference))
    }

    /// Returns whether the cache has this pod as a live member of the group that has a node.
    pub fn has_scheduled_member(&self, key: &GroupKey, uid: &Uid) -> bool {
        let caches = self.pods.range(self.sources_of(&key.namespace));
        let mut pods = caches.filter_map(|(_, cache)| cache.store.get(uid));
        pods.any(|pod| pod.class.is_scheduled && pod.class.group() == Some(key.name))
    }

    /// Returns the number of the group's pods that their scheduler has refused.
    pub fn refused_members(&self, key: &GroupKey) -> u32 {
        let members = self.entry(key).into_iter().flat_map(|entry| &entry.members);
        let refused = members.filter(|(pod, _)| pod.is_refused);
        refused.map(|(_, count)| count).sum()
    }

    /// Returns the members that need a patch in the order of their UIDs, starting after `start_after` and wrapping round.
    pub fn pods_to_mark<'a>(
        &'a self,
        key: &GroupKey,
        label_edits: &'a LabelEdits,
        start_after: Option<&Uid>,
    ) -> impl Iterator<Item = PodToMark<'a>> + use<'a> {
        let needs_patch =
            |pod: &PodClass| pod.mark == Mark::Missing || label_edits.contains_key(pod);
        // A gang may wait for hours with all its pods marked. Looking at the classes first spares a pass over them.
        let entry = self
            .entry(key)
            .filter(|entry| entry.members.keys().any(|pod| needs_patch(pod)));
        let ranges = entry.map(|entry| match start_after {
            Some(uid) => entry
                .patchable
                .range((Excluded(uid), Unbounded))
                .chain(entry.patchable.range((Unbounded, Included(uid)))),
            None => entry
                .patchable
                .range::<Uid, _>(..)
                .chain(std::collections::btree_map::Range::default()),
        });
        ranges
            .into_iter()
            .flatten()
            .filter_map(|(uid, source)| self.pod_to_mark(uid, *source))
            .filter(move |pod| needs_patch(pod.class))
    }

    pub(crate) fn pod_to_mark<'a>(
        &'a self,
        uid: &'a Uid,
        source: SourceId,
    ) -> Option<PodToMark<'a>> {
        let (pod, version) = self.pods.get(&source)?.store.get_with_version(uid)?;
        Some(PodToMark {
            uid,
            name: pod.name_to_patch.as_ref()?,
            version,
            class: &pod.class,
            created: pod.created.into(),
            index: pod.index,
        })
    }

    /// Takes in that the stored group allows for all the pods that its gang has lost so far.
    pub fn forget_losses(&mut self, key: &GroupKey) {
        if let Some(entry) = self.entries.by_key.get_mut(key) {
            entry.recent_losses = None;
        }
    }

    pub fn forget_all_losses(&mut self) {
        for entry in self.entries.by_key.values_mut() {
            entry.recent_losses = None;
        }
    }

    /// Frees the shared values that no record uses any more.
    pub fn prune_interned(&mut self) {
        self.context.prune_interned();
    }

    pub(crate) fn group_cache(&self, key: &GroupKey) -> Option<&Cache<PodGroupWatcher>> {
        let caches = self.groups.range(self.sources_of(&key.namespace));
        caches
            .map(|(_, cache)| cache)
            .find(|cache| cache.watcher.format == key.format)
    }

    /// Returns the cache that would have the referenced workload, or `None` if its kind is not watched.
    pub(crate) fn workload_cache(
        &self,
        namespace: &str,
        reference: &Reference,
    ) -> Option<&Cache<WorkloadWatcher>> {
        let wanted = self.settings().kind_of(reference)?;
        let caches = self.workloads.range(self.sources_of(namespace));
        caches.map(|(_, cache)| cache).find(|cache| {
            let kind = &cache.watcher.kind;
            kind.kind == wanted.kind && kind.api_version == wanted.api_version
        })
    }
}

pub(crate) fn workload_key(namespace: &Text, reference: &Reference) -> WorkloadKey {
    WorkloadKey {
        namespace: namespace.clone(),
        name: reference.name.clone(),
    }
}
