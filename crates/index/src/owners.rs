//! Finds a workload in the caches, and the chain of owners above it.

use crate::entries::MAX_OWNERS;
use crate::index::workload_key;
use crate::{Entry, Index};
use podgroup_plan::Lookup;
use podgroup_plan::record::{Part, Reference};
use podgroup_watchers::GroupKey;
use std::collections::BTreeMap;

/// How far the workload caches can be trusted.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Freshness {
    /// A watch may lag, so a workload that is not cached may exist all the same.
    Watched,
    /// The caches have only just been listed, so asking the API server again would show nothing new.
    JustListed,
}

/// The cache of a kind has not synced yet.
pub(crate) struct NotSynced;

/// Looks workloads up for one group.
pub(crate) struct Finder<'a, 'k> {
    pub index: &'a Index,
    pub key: &'k GroupKey,
    pub entry: &'k Entry,
    pub freshness: Freshness,
}

impl<'a> Finder<'a, '_> {
    pub fn find(&self, reference: Option<&Reference>) -> Lookup<'a> {
        let Some(reference) = reference else {
            return Lookup::NotWatched;
        };
        let Some(cache) = self.index.workload_cache(&self.key.namespace, reference) else {
            return Lookup::NotWatched;
        };
        let may_be_absent = cache
            .watcher
            .kind
            .rule()
            .is_some_and(|rule| rule.pods.workload_may_be_absent);
        if may_be_absent && cache.state.is_missing {
            return Lookup::NotWatched;
        }
        if !cache.state.is_usable() {
            return Lookup::NotSynced;
        }
        let is_confirmed = self.freshness == Freshness::JustListed
            || self.entry.confirmed_workloads.contains(reference);
        let cached = cache
            .store
            .get(&workload_key(&self.key.namespace, reference));
        match cached.filter(|workload| {
            reference
                .uid
                .as_ref()
                .is_none_or(|uid| *uid == workload.uid)
        }) {
            Some(workload) => Lookup::Found {
                workload,
                is_confirmed,
            },
            None if !is_confirmed => Lookup::NotCached,
            None if may_be_absent => Lookup::NotWatched,
            None => Lookup::Gone,
        }
    }

    /// Returns the parts of all of a workload's gangs, if its rule has parts.
    pub fn find_parts(&self, workload: &Reference) -> Option<Result<Vec<&'a Part>, NotSynced>> {
        let kind = self
            .index
            .settings()
            .kind_of(workload)?
            .rule()?
            .parts
            .as_ref()?;
        let any_part = Reference {
            api_version: kind.api_version.0.clone(),
            kind: kind.kind.0.clone(),
            ..workload.clone()
        };
        let cache = self.index.workload_cache(&self.key.namespace, &any_part)?;
        if !cache.state.is_usable() {
            return Some(Err(NotSynced));
        }
        let parts = self
            .index
            .entries
            .parts
            .get(&workload_key(&self.key.namespace, workload));
        let ids = parts.into_iter().flat_map(BTreeMap::keys);
        let in_cache = ids.filter(|(source, _)| *source == cache.state.id);
        Some(Ok(in_cache
            .filter_map(|(_, key)| cache.store.get(key)?.info.part.as_deref())
            .collect()))
    }

    /// Finds an owner above the workload. A kind that we may not list, or that is not installed, is left out.
    pub fn find_owner(&self, reference: Option<&Reference>) -> Lookup<'a> {
        let cache = reference
            .and_then(|reference| self.index.workload_cache(&self.key.namespace, reference));
        match cache {
            Some(cache) if cache.state.is_unavailable => Lookup::NotWatched,
            _ => self.find(reference),
        }
    }

    /// Returns the owners above a workload, the nearest first. Only the last one may be missing.
    pub fn owners_above(&self, workload: Lookup<'a>) -> Vec<(&'a Reference, Lookup<'a>)> {
        let mut owners = Vec::new();
        let mut below = workload;
        while owners.len() < MAX_OWNERS
            && let Some(reference) = below.found().and_then(|workload| workload.owner.as_deref())
        {
            below = self.find_owner(Some(reference));
            owners.push((reference, below));
        }
        owners
    }
}
