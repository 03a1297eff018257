//! The records of one watch. Both the watch and the responses to our own requests update them.
//!
//! A response may be ahead of the watch. Resource versions are compared, so that a late event never undoes it.
//! A new list overrules everything that was known before the list began, even if its versions are lower.

use podgroup_plan::Uid;
use podgroup_watchers::Observation;
use podgroup_wire::ResourceVersion;
use std::collections::BTreeMap;

pub(crate) trait Record: Clone + PartialEq {
    /// Returns the UID by which this record can be marked as deleted before the watch shows that.
    fn tombstone_uid(&self) -> Option<&Uid> {
        None
    }
}

/// A record that was added, modified or removed.
pub(crate) struct RecordChange<'a, K, R> {
    pub key: &'a K,
    pub old: Option<&'a R>,
    pub new: Option<&'a R>,
}

#[derive(Clone)]
struct Slot<R> {
    record: R,
    version: ResourceVersion,
    /// The store's epoch when this slot was last written.
    epoch: u32,
    /// The record came from a response, and the watch has not shown it yet.
    is_assumed: bool,
    /// We know that the object is deleted, and the watch has not shown that yet.
    is_tombstone: bool,
}

impl<R> Slot<R> {
    fn visible_record(&self) -> Option<&R> {
        (!self.is_tombstone).then_some(&self.record)
    }
}

#[derive(Clone)]
pub(crate) struct Store<K, R> {
    slots: BTreeMap<K, Slot<R>>,
    /// The number of lists that have started. A slot of an earlier epoch is removed when the list ends.
    epoch: u32,
    /// The watch has shown every change up to this version.
    watch_version: ResourceVersion,
}

impl<K, R> Default for Store<K, R> {
    fn default() -> Self {
        Self {
            slots: BTreeMap::new(),
            epoch: 0,
            watch_version: 0,
        }
    }
}

impl<K: Ord, R: Record> Store<K, R> {
    pub fn get(&self, key: &K) -> Option<&R> {
        self.slots.get(key)?.visible_record()
    }

    pub fn get_with_version(&self, key: &K) -> Option<(&R, ResourceVersion)> {
        let slot = self.slots.get(key)?;
        Some((slot.visible_record()?, slot.version))
    }

    /// Takes in a watch event. For a deletion, the observation has no record.
    pub fn apply_watch(
        &mut self,
        observation: Observation<K, R>,
        on_change: impl FnOnce(RecordChange<'_, K, R>),
    ) {
        self.watch_version = observation.version;
        self.apply_listed(observation, on_change);
    }

    /// Takes in an item of a list. Items come in no order of versions, so the watch's version does not move.
    pub fn apply_listed(
        &mut self,
        observation: Observation<K, R>,
        on_change: impl FnOnce(RecordChange<'_, K, R>),
    ) {
        let Observation {
            key: Some(key),
            version,
            record,
        } = observation
        else {
            return;
        };
        let current = self.slot_of_this_epoch(&key);
        if current.is_some_and(|slot| slot.is_assumed && slot.version > version) {
            return;
        }
        let new = record.map(|record| {
            let is_tombstone = current.is_some_and(|slot| {
                slot.is_tombstone && slot.record.tombstone_uid() == record.tombstone_uid()
            });
            Slot {
                record,
                version,
                epoch: self.epoch,
                is_assumed: false,
                is_tombstone,
            }
        });
        self.replace(key, new, on_change);
    }

    /// Takes in an object that the API server returned for one of our requests.
    pub fn apply_response(
        &mut self,
        observation: Observation<K, R>,
        on_change: impl FnOnce(RecordChange<'_, K, R>),
    ) {
        let Observation {
            key: Some(key),
            version,
            record,
        } = observation
        else {
            return;
        };
        if self.is_response_stale(&key, version) {
            return;
        }
        let watch_has_shown_it = self
            .slot_of_this_epoch(&key)
            .is_some_and(|slot| !slot.is_assumed && slot.version == version);
        let new = record.map(|record| Slot {
            record,
            version,
            epoch: self.epoch,
            is_assumed: !watch_has_shown_it,
            is_tombstone: false,
        });
        self.replace(key, new, on_change);
    }

    /// Hides the object with this UID until the watch shows its deletion.
    pub fn assume_deleted(
        &mut self,
        key: &K,
        uid: &Uid,
        on_change: impl FnOnce(RecordChange<'_, K, R>),
    ) {
        let Some(slot) = self.slots.get_mut(key) else {
            return;
        };
        if slot.is_tombstone || slot.record.tombstone_uid() != Some(uid) {
            return;
        }
        // A running list may have been taken before the deletion or after it.
        // If it has the object, the tombstone must hide it. If not, the end of the list must remove the tombstone.
        if slot.epoch != self.epoch {
            slot.epoch = self.epoch;
            slot.is_assumed = true;
        }
        slot.is_tombstone = true;
        on_change(RecordChange {
            key,
            old: Some(&slot.record),
            new: None,
        });
    }

    pub fn start_list(&mut self) {
        self.epoch = self.epoch.wrapping_add(1);
        self.watch_version = 0;
    }

    /// Removes the records that the list did not have, except those of objects that we know to be newer than it.
    pub fn end_list(
        &mut self,
        list_version: ResourceVersion,
        mut on_change: impl FnMut(RecordChange<'_, K, R>),
    ) {
        self.watch_version = list_version;
        self.slots.retain(|key, slot| {
            let exists =
                slot.epoch == self.epoch && (!slot.is_assumed || slot.version > list_version);
            if !exists && !slot.is_tombstone {
                on_change(RecordChange {
                    key,
                    old: Some(&slot.record),
                    new: None,
                });
            }
            exists
        });
    }

    fn slot_of_this_epoch(&self, key: &K) -> Option<&Slot<R>> {
        self.slots.get(key).filter(|slot| slot.epoch == self.epoch)
    }

    fn is_response_stale(&self, key: &K, version: ResourceVersion) -> bool {
        match self.slots.get(key) {
            Some(slot) if slot.version == version => false,
            Some(slot) if slot.version > version => true,
            // If the watch has passed this version and we do not hold it, the object has since changed or gone.
            _ => version <= self.watch_version,
        }
    }

    fn replace(
        &mut self,
        key: K,
        new: Option<Slot<R>>,
        on_change: impl FnOnce(RecordChange<'_, K, R>),
    ) {
        let old_record = self.get(&key);
        let new_record = new.as_ref().and_then(Slot::visible_record);
        if old_record != new_record {
            on_change(RecordChange {
                key: &key,
                old: old_record,
                new: new_record,
            });
        }
        match new {
            Some(slot) => self.slots.insert(key, slot),
            None => self.slots.remove(&key),
        };
    }
}
