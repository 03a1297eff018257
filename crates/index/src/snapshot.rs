//! Gathers what a plan needs from the caches.

use crate::entry::{Entry, Key};
use crate::{Index, Records, Resource};
use podgroup_rules::record::{Group, Reference, Workload};
use podgroup_rules::{Lookup, Snapshot, Tally, Text, keys, subject};
use std::time::Duration;

impl Index {
    /// Whether the caches are filled that every plan for this format and namespace needs.
    pub fn is_synced_for(&self, key: &Key) -> bool {
        self.group_source(key)
            .is_some_and(|source| self.caches[source].synced)
            && self.sources().all(|(source, synced)| {
                synced || !source.is_core() || !source.covers(&key.namespace)
            })
    }

    /// Whether the core caches and at least one format are filled.
    pub fn is_synced(&self) -> bool {
        self.sources()
            .all(|(source, synced)| synced || !source.is_core())
            && self
                .sources()
                .any(|(source, synced)| synced && matches!(source.resource, Resource::Groups(_)))
    }

    /// Call before planning: it starts the idle clock, and has the workloads' changes touch this key from now on.
    pub fn follow(&mut self, key: &Key, now: Duration) {
        let Some(entry) = self.entry(key) else { return };
        let reference = subject(
            key.name,
            &entry.members,
            self.group(key).map(|(group, _)| group),
        );
        let deployment = self
            .lookup(key, entry, reference)
            .found()
            .and_then(|workload| workload.deployment.as_deref());
        let workloads = [reference, deployment]
            .into_iter()
            .flatten()
            .filter_map(|reference| {
                Some((
                    self.workload_source(key, reference)?,
                    key.namespace.clone(),
                    reference.name.clone(),
                ))
            });
        let workloads = workloads.collect();
        self.links.depend(key, workloads);
        if let Some(entry) = self
            .links
            .entries
            .get_mut(key)
            .filter(|entry| Tally::of(&entry.members).is_idle())
        {
            entry.idle_since.get_or_insert(now);
        }
    }

    pub fn snapshot(&self, key: &Key, now: Duration) -> Option<Snapshot<'_>> {
        let entry = self.entry(key)?;
        let stored = self.group(key).map(|(group, _)| group);
        let workload = self.lookup(key, entry, subject(key.name, &entry.members, stored));
        let namespace = self.source(key, |resource| *resource == Resource::Namespaces);
        let namespace =
            namespace.and_then(|source| self.workload(source, &Text::default(), &key.namespace));
        let namespace_queue =
            namespace.and_then(|namespace| namespace.facts.metadata.annotations.get(keys::QUEUE));
        Some(Snapshot {
            format: key.format,
            name: key.name,
            members: &entry.members,
            elsewhere: entry.elsewhere,
            stored,
            workload,
            deployment: self.lookup(
                key,
                entry,
                workload
                    .found()
                    .and_then(|workload| workload.deployment.as_deref()),
            ),
            rolling: workload
                .found()
                .is_some_and(|workload| self.links.is_rolling(workload)),
            namespace_queue: namespace_queue
                .map(|queue| &**queue)
                .filter(|queue| !queue.is_empty()),
            name_taken: key.format.contract().cluster_wide_names
                && self.namesakes(key).any(|(_, other)| other.has_group),
            idle_for: entry
                .idle_since
                .map_or(Duration::ZERO, |since| now.saturating_sub(since)),
            had_members: entry.had_members,
            look: None,
        })
    }

    /// The queue is set once, so a namespace that its watch has not shown yet must be waited for.
    pub fn lacks_namespace(&self, key: &Key) -> bool {
        let source = self.source(key, |resource| *resource == Resource::Namespaces);
        source.is_some_and(|source| {
            self.workload(source, &Text::default(), &key.namespace)
                .is_none()
        })
    }

    /// The stored group and its resource version.
    pub fn group(&self, key: &Key) -> Option<(&Group, u64)> {
        match &self.caches[self.group_source(key)?].records {
            Records::Groups(store) => store.get(key),
            _ => None,
        }
    }

    /// The cached object of the reference's kind and name, whatever its UID.
    pub fn cached_workload(&self, key: &Key, reference: &Reference) -> Option<&Workload> {
        self.workload(
            self.workload_source(key, reference)?,
            &key.namespace,
            &reference.name,
        )
    }

    fn lookup(&self, key: &Key, entry: &Entry, reference: Option<&Reference>) -> Lookup<'_> {
        let Some((reference, source)) =
            reference.and_then(|each| Some((each, self.workload_source(key, each)?)))
        else {
            return Lookup::Unwatched;
        };
        let was_read = entry.read.contains(reference);
        match self.workload(source, &key.namespace, &reference.name) {
            _ if !self.caches[source].synced => Lookup::Unsynced,
            Some(workload)
                if reference
                    .uid
                    .as_ref()
                    .is_none_or(|uid| *uid == workload.uid) =>
            {
                Lookup::Found {
                    workload,
                    confirmed: was_read,
                }
            }
            _ if was_read => Lookup::Gone,
            _ => Lookup::Unread,
        }
    }

    fn workload(&self, source: usize, namespace: &Text, name: &Text) -> Option<&Workload> {
        match &self.caches[source].records {
            Records::Workloads(store) => store
                .get(&(namespace.clone(), name.clone()))
                .map(|(workload, _)| workload),
            _ => None,
        }
    }

    fn source(&self, key: &Key, is_wanted: impl Fn(&Resource) -> bool) -> Option<usize> {
        self.sources()
            .position(|(source, _)| is_wanted(&source.resource) && source.covers(&key.namespace))
    }

    pub(crate) fn group_source(&self, key: &Key) -> Option<usize> {
        self.source(key, |resource| *resource == Resource::Groups(key.format))
    }

    pub(crate) fn workload_source(&self, key: &Key, reference: &Reference) -> Option<usize> {
        let wanted = self.settings().kind_of(reference)?;
        self.source(key, |resource| {
            resource.kind().is_some_and(|kind| {
                kind.kind == wanted.kind && kind.api_version == wanted.api_version
            })
        })
    }
}
