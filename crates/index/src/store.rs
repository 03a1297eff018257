//! One source's records, updated in place by its watch and by replies that are ahead of it.
//!
//! Resource versions of one resource are compared as numbers, so an old event never undoes a newer reply. A list
//! overrules all that was known before it began, which also recovers from a restore that turns versions back.

use podgroup_rules::Uid;
use std::collections::BTreeMap;

pub(crate) trait Record: Clone + PartialEq {
    /// The UID, unless the object is known to linger after its deletion.
    fn hideable_uid(&self) -> Option<&Uid>;
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Via {
    List,
    Watch,
    Deletion,
    Reply,
}

/// What an object says. One without a key, or without a record, is of no interest.
pub(crate) struct Update<K, V> {
    pub key: Option<K>,
    pub version: u64,
    pub record: Option<V>,
}

/// A record that differs from before.
pub(crate) struct Changed<'a, K, V> {
    pub key: &'a K,
    pub old: Option<&'a V>,
    pub new: Option<&'a V>,
}

#[derive(Clone)]
struct Slot<V> {
    record: V,
    version: u64,
    /// The list that was the latest when this was written.
    epoch: u32,
    /// It came from a reply, and the watch has not shown it yet.
    ahead: bool,
    /// We know that it is gone, and the watch has not shown that yet.
    hidden: bool,
}

impl<V> Slot<V> {
    fn visible(&self) -> Option<&V> {
        (!self.hidden).then_some(&self.record)
    }
}

#[derive(Clone)]
pub(crate) struct Store<K, V> {
    slots: BTreeMap<K, Slot<V>>,
    epoch: u32,
    /// The watch has shown everything up to this version.
    shown: u64,
}

impl<K, V> Default for Store<K, V> {
    fn default() -> Self {
        Self {
            slots: BTreeMap::new(),
            epoch: 0,
            shown: 0,
        }
    }
}

impl<K: Ord, V: Record> Store<K, V> {
    /// The record and its resource version.
    pub fn get(&self, key: &K) -> Option<(&V, u64)> {
        let slot = self.slots.get(key)?;
        Some((slot.visible()?, slot.version))
    }

    /// Returns the update's version.
    pub fn put(
        &mut self,
        update: Update<K, V>,
        via: Via,
        changed: impl FnOnce(Changed<'_, K, V>),
    ) -> u64 {
        let Update {
            key,
            version,
            record,
        } = update;
        if matches!(via, Via::Watch | Via::Deletion) {
            self.shown = version;
        }
        let Some(key) = key else { return version };
        let old = self.slots.get(&key);
        let current = old.filter(|slot| slot.epoch == self.epoch);
        let is_outdated = match via {
            Via::Reply => old.map_or(version <= self.shown, |slot| {
                slot.version > version || (slot.version < version && version <= self.shown)
            }),
            _ => current.is_some_and(|slot| slot.ahead && slot.version > version),
        };
        if is_outdated {
            return version;
        }
        let new = record.filter(|_| via != Via::Deletion).map(|record| {
            let is_same = |slot: &Slot<V>| slot.record.hideable_uid() == record.hideable_uid();
            let hidden =
                via != Via::Reply && current.is_some_and(|slot| slot.hidden && is_same(slot));
            let ahead = via == Via::Reply
                && current.is_none_or(|slot| slot.ahead || slot.version < version);
            Slot {
                record,
                version,
                epoch: self.epoch,
                ahead,
                hidden,
            }
        });
        let (before, after) = (
            old.and_then(Slot::visible),
            new.as_ref().and_then(Slot::visible),
        );
        if before != after {
            changed(Changed {
                key: &key,
                old: before,
                new: after,
            });
        }
        match new {
            Some(slot) => self.slots.insert(key, slot),
            None => self.slots.remove(&key),
        };
        version
    }

    pub fn hide(&mut self, key: &K, uid: &Uid, changed: impl FnOnce(Changed<'_, K, V>)) {
        if let Some(slot) = self
            .slots
            .get_mut(key)
            .filter(|slot| !slot.hidden && slot.record.hideable_uid() == Some(uid))
        {
            // A list under way may have been taken before the deletion, or after: the record must yield to neither.
            slot.ahead |= slot.epoch != self.epoch;
            (slot.hidden, slot.epoch) = (true, self.epoch);
            changed(Changed {
                key,
                old: Some(&slot.record),
                new: None,
            });
        }
    }

    pub fn start_list(&mut self) {
        self.epoch = self.epoch.wrapping_add(1);
        self.shown = 0;
    }

    pub fn end_list(&mut self, version: u64, mut changed: impl FnMut(Changed<'_, K, V>)) {
        self.shown = version;
        self.slots.retain(|key, slot| {
            let exists = slot.epoch == self.epoch && (!slot.ahead || slot.version > version);
            if let Some(old) = slot.visible().filter(|_| !exists) {
                changed(Changed {
                    key,
                    old: Some(old),
                    new: None,
                });
            }
            exists
        });
    }
}
