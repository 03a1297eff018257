//! One watcher together with the store of its records.

use crate::store::{Record, RecordChange, Store};
use podgroup_plan::Uid;
use podgroup_plan::record::{PodGroup, Workload};
use podgroup_watchers::{Context, NamespaceRecord, Observation, PodRecord, Source, Watcher};
use podgroup_wire::{DecodeError, ResourceVersion, WatchEvent};

/// Identifies one watch. An ID is never used again, so the events of a watch from earlier settings are ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SourceId(pub(crate) u32);

#[derive(Clone)]
pub struct SourceState {
    pub id: SourceId,
    pub source: Source,
    /// A list has completed. This stays set while the cache is listed again.
    pub is_synced: bool,
    /// A list has begun, and has not completed. No change is seen meanwhile.
    pub is_listing: bool,
    /// The last list failed, because the resource is not installed or we may not list it.
    pub is_unavailable: bool,
    /// The resource is not installed, so it is certain that no object of it exists.
    pub is_missing: bool,
    /// The watch has reported an outage, and has not listed since.
    pub has_seen_outage: bool,
    /// That outage also reached a pod watch, so the cache may hold what a restore of etcd has undone.
    pub may_predate_restore: bool,
}

impl SourceState {
    /// Returns whether groups may be planned from this cache.
    pub fn is_usable(&self) -> bool {
        self.is_synced && !self.may_predate_restore
    }

    fn forget_outage(&mut self) {
        self.has_seen_outage = false;
        self.may_predate_restore = false;
    }
}

#[derive(Clone)]
pub(crate) struct Cache<W: Watcher> {
    pub state: SourceState,
    pub watcher: W,
    pub store: Store<W::Key, W::Record>,
}

impl<W: Watcher<Record: Record>> Cache<W> {
    pub fn new(state: SourceState, watcher: W) -> Self {
        Self {
            state,
            watcher,
            store: Store::default(),
        }
    }

    /// Takes in an event, and returns the resource version of its object if it has one.
    pub fn observe(
        &mut self,
        event: &WatchEvent,
        context: &mut Context,
        on_change: impl FnMut(RecordChange<'_, W::Key, W::Record>),
    ) -> Result<Option<ResourceVersion>, DecodeError> {
        match event {
            WatchEvent::Listed(object)
            | WatchEvent::Applied(object)
            | WatchEvent::Deleted(object) => {
                let observation = self.watcher.read(object, context)?;
                let version = observation.version;
                match event {
                    WatchEvent::Listed(_) => self.store.apply_listed(observation, on_change),
                    WatchEvent::Deleted(_) => self.store.apply_watch(
                        Observation {
                            record: None,
                            ..observation
                        },
                        on_change,
                    ),
                    _ => self.store.apply_watch(observation, on_change),
                }
                return Ok(Some(version));
            }
            WatchEvent::ListStarted => {
                self.state.is_listing = true;
                self.store.start_list();
            }
            WatchEvent::ListEnded(version) => {
                self.state.is_synced = true;
                self.state.is_listing = false;
                self.state.is_unavailable = false;
                self.state.is_missing = false;
                self.state.forget_outage();
                self.store.end_list(*version, on_change);
            }
            WatchEvent::ResourceMissing => {
                self.state.is_synced = false;
                self.state.is_missing = true;
                self.state.is_unavailable = true;
                self.state.forget_outage();
            }
            // A forbidden list never completes, so plans that waited for it would wait for ever.
            WatchEvent::ListForbidden => {
                self.state.is_missing = false;
                self.state.is_unavailable = true;
                self.state.forget_outage();
            }
            WatchEvent::MayBeRestored => self.state.has_seen_outage = true,
        }
        Ok(None)
    }
}

impl Record for PodRecord {}

impl Record for NamespaceRecord {}

impl Record for Workload {
    fn tombstone_uid(&self) -> Option<&Uid> {
        Some(&self.uid)
    }
}

impl Record for PodGroup {
    /// A terminating group stays until its finalizers are removed. It must stay visible, because its name is still taken.
    fn tombstone_uid(&self) -> Option<&Uid> {
        (!self.is_terminating).then_some(&self.uid)
    }
}
