//! What we know of the cluster: small records, indexed by group.
//!
//! ```text
//! bytes --wire--> slim structs --read--> records --store--> changes --links--> entries --> snapshots
//! ```
//!
//! An event that leaves its record as it was touches no key. Replies to our own requests go through the same
//! stores, so a decision never rests on a cache that is older than our last write.

mod entry;
mod intern;
mod links;
pub mod read;
mod snapshot;
mod source;
mod store;
pub mod wire;

pub use entry::{Entry, Key};
pub use source::{Encoding, Resource, Source};

use links::Links;
use podgroup_config::Settings;
use podgroup_rules::record::{Group, Membership, PodClass, Reference, Workload};
use podgroup_rules::{GroupName, Text, Uid};
use read::{Pod, Reader};
use std::sync::Arc;
use store::{Store, Update, Via};
use wire::{Object, Unreadable};

/// What a watch of one [`Source`] reports, in order.
#[derive(Clone, Debug)]
pub enum Event {
    /// A consistent list is about to be requested. It may start again without having ended.
    ListStarted,
    Listed(Object),
    /// Whatever the list did not have is gone, as of this resource version.
    ListEnded(u64),
    Changed(Object),
    Deleted(Object),
    /// The server does not have the resource, or no longer.
    Lost,
}

#[derive(Clone)]
enum Records {
    Pods(Store<Uid, Pod>),
    Groups(Store<Key, Group>),
    /// By namespace and name. Namespaces themselves are kept so too, for their annotations.
    Workloads(Store<(Text, Text), Workload>),
}

#[derive(Clone)]
struct Cache {
    source: Source,
    /// It has been filled. It stays usable while it is listed again.
    synced: bool,
    records: Records,
}

#[derive(Clone)]
pub struct Index {
    caches: Vec<Cache>,
    reader: Reader,
    links: Links,
}

/// A member that does not name its group yet.
pub struct Unmarked<'a> {
    pub uid: &'a Uid,
    pub name: &'a Text,
    pub version: u64,
}

impl Index {
    pub fn new(settings: Arc<Settings>) -> Self {
        let cache = |source: Source| {
            let records = match source.resource {
                Resource::Pods(_) => Records::Pods(Store::default()),
                Resource::Groups(_) => Records::Groups(Store::default()),
                Resource::Workloads(_) | Resource::Namespaces => {
                    Records::Workloads(Store::default())
                }
            };
            Cache {
                source,
                synced: false,
                records,
            }
        };
        let caches = Source::all(&settings).into_iter().map(cache).collect();
        Self {
            caches,
            reader: Reader::new(settings),
            links: Links::default(),
        }
    }

    pub fn settings(&self) -> &Arc<Settings> {
        &self.reader.settings
    }

    /// Returns whether the records were kept. If not, every source must be listed again.
    pub fn reconfigure(&mut self, settings: Arc<Settings>) -> bool {
        let keeps_records = settings.reads_like(self.settings());
        if keeps_records {
            self.reader.settings = settings;
        } else {
            *self = Self::new(settings);
        }
        keeps_records
    }

    /// What must be watched, and whether it is synced. [`Index::observe`] takes a position in this list.
    pub fn sources(&self) -> impl Iterator<Item = (&Source, bool)> {
        self.caches
            .iter()
            .map(|cache| (&cache.source, cache.synced))
    }

    /// Returns the object's resource version. An object that cannot be read at all changes no record.
    pub fn observe(&mut self, source: usize, event: &Event) -> Result<Option<u64>, Unreadable> {
        let Some(cache) = self.caches.get_mut(source) else {
            return Ok(None);
        };
        match event {
            Event::Listed(object) => return self.apply(source, object, Via::List).map(Some),
            Event::Changed(object) => return self.apply(source, object, Via::Watch).map(Some),
            Event::Deleted(object) => return self.apply(source, object, Via::Deletion).map(Some),
            Event::Lost => cache.synced = false,
            Event::ListStarted => match &mut cache.records {
                Records::Pods(store) => store.start_list(),
                Records::Groups(store) => store.start_list(),
                Records::Workloads(store) => store.start_list(),
            },
            &Event::ListEnded(version) => {
                cache.synced = true;
                let links = &mut self.links;
                match &mut cache.records {
                    Records::Pods(store) => {
                        store.end_list(version, |update| links.pod(source, update))
                    }
                    Records::Groups(store) => store.end_list(version, |update| links.group(update)),
                    Records::Workloads(store) => {
                        store.end_list(version, |update| links.workload(source, update))
                    }
                }
            }
        }
        Ok(None)
    }

    fn apply(&mut self, source: usize, object: &Object, via: Via) -> Result<u64, Unreadable> {
        let Self {
            caches,
            reader,
            links,
        } = self;
        let cache = &mut caches[source];
        Ok(match (&cache.source.resource, &mut cache.records) {
            (Resource::Groups(format), Records::Groups(store)) => {
                store.put(reader.group(*format, object)?, via, |update| {
                    links.group(update)
                })
            }
            (Resource::Pods(scheduler), Records::Pods(store)) => {
                store.put(reader.pod(scheduler, object)?, via, |update| {
                    links.pod(source, update)
                })
            }
            (resource, Records::Workloads(store)) => {
                store.put(reader.workload(resource.kind(), object)?, via, |update| {
                    links.workload(source, update)
                })
            }
            (_, Records::Groups(_) | Records::Pods(_)) => 0,
        })
    }

    /// Takes in a group that the server returned.
    pub fn learn_group(&mut self, key: &Key, object: &Object) -> Result<(), Unreadable> {
        self.group_source(key).map_or(Ok(()), |source| {
            self.apply(source, object, Via::Reply).map(drop)
        })
    }

    /// Takes in that the group with this UID no longer exists.
    pub fn learn_group_gone(&mut self, key: &Key, uid: &Uid) {
        if let Some(Records::Groups(store)) = self
            .group_source(key)
            .map(|source| &mut self.caches[source].records)
        {
            store.hide(key, uid, |update| self.links.group(update));
        }
    }

    /// Takes in a workload that was read for `key`: the object, or else the UID that was cached when we asked.
    pub fn learn_workload(
        &mut self,
        key: &Key,
        reference: &Reference,
        found: Result<&Object, Option<&Uid>>,
    ) -> Result<(), Unreadable> {
        let Some(source) = self.workload_source(key, reference) else {
            return Ok(());
        };
        match (found, &mut self.caches[source].records) {
            (Ok(object), _) => drop(self.apply(source, object, Via::Reply)?),
            (Err(Some(uid)), Records::Workloads(store)) => {
                let name = (key.namespace.clone(), reference.name.clone());
                store.hide(&name, uid, |update| self.links.workload(source, update));
            }
            (Err(_), _) => {}
        }
        self.links.note_read(key, reference);
        Ok(())
    }

    /// Takes in that we marked a pod, which gave it this resource version. Returns when the pod was created.
    pub fn learn_mark(&mut self, key: &Key, uid: &Uid, version: u64) -> Option<i64> {
        let source = *self.entry(key)?.unmarked.get(uid)?;
        let Records::Pods(store) = &mut self.caches[source].records else {
            return None;
        };
        let (pod, _) = store.get(uid)?;
        let class = self.reader.share_class(PodClass {
            membership: Membership::Ours(key.name),
            ..(*pod.class).clone()
        });
        let (created, marked) = (
            pod.created,
            Pod {
                class,
                name: None,
                ..pod.clone()
            },
        );
        let update = Update {
            key: Some(uid.clone()),
            version,
            record: Some(marked),
        };
        store.put(update, Via::Reply, |update| self.links.pod(source, update));
        Some(created)
    }

    /// The unmarked members of a group, starting behind `after` and wrapping round.
    pub fn unmarked<'a>(
        &'a self,
        key: &Key,
        after: Option<Uid>,
    ) -> impl Iterator<Item = Unmarked<'a>> + use<'a> {
        use std::ops::Bound::{Excluded, Included, Unbounded};
        let members = self.entry(key).into_iter().flat_map(move |entry| {
            let later = entry
                .unmarked
                .range((after.as_ref().map_or(Unbounded, Excluded), Unbounded));
            later.chain(
                after
                    .as_ref()
                    .map(|last| entry.unmarked.range((Unbounded, Included(last))))
                    .unwrap_or_default(),
            )
        });
        members.filter_map(|(uid, source)| {
            let Records::Pods(store) = &self.caches[*source].records else {
                return None;
            };
            let (pod, version) = store.get(uid)?;
            Some(Unmarked {
                uid,
                name: pod.name.as_ref()?,
                version,
            })
        })
    }

    pub fn entry(&self, key: &Key) -> Option<&Entry> {
        self.links.entries.get(key)
    }

    pub fn entries(&self) -> impl Iterator<Item = (&Key, &Entry)> {
        self.links.entries.iter()
    }

    /// The keys of this format and name in other namespaces.
    pub fn namesakes<'a>(&'a self, key: &'a Key) -> impl Iterator<Item = (&'a Key, &'a Entry)> {
        let from = self.links.entries.range(
            Key {
                namespace: Text::default(),
                ..key.clone()
            }..,
        );
        let same_name =
            |other: &Key| -> bool { (other.format, other.name) == (key.format, key.name) };
        from.take_while(move |(other, _)| same_name(other))
            .filter(|(other, _)| other.namespace != key.namespace)
    }

    /// The keys whose snapshot may have changed since the last call.
    pub fn take_touched(&mut self) -> Vec<Key> {
        std::mem::take(&mut self.links.touched)
    }

    /// Frees shared records that nothing uses any more.
    pub fn tidy(&mut self) {
        self.reader.tidy();
    }
}

/// The groups of ours that a pod names, in any format.
pub fn groups_named_by(metadata: &wire::Meta) -> impl Iterator<Item = GroupName> {
    podgroup_formats::all().filter_map(|format| GroupName::parse(metadata.mark(format)?))
}
