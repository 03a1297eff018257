//! What a watcher needs in order to build a record: the settings, and the values that records share.

use crate::interner::Interner;
use crate::rule_results::RuleResults;
use podgroup_config::Settings;
use podgroup_plan::record::{GroupSpec, Metadata, PodClass, PodRequests, Reference, WorkloadInfo};
use podgroup_plan::{Resources, Text, TextMap};
use podgroup_wire::{KeyValue, ObjectMeta, OwnerReference, text};
use std::sync::Arc;

#[derive(Clone)]
pub struct Context {
    pub settings: Arc<Settings>,
    /// The prefixes of a workload's keys that any served format reads.
    pub(crate) workload_key_prefixes: Vec<&'static str>,
    pub(crate) texts: Interner<Text>,
    pub(crate) pod_classes: Interner<Arc<PodClass>>,
    pub(crate) pod_requests: Interner<Arc<PodRequests>>,
    pub(crate) workload_infos: Interner<Arc<WorkloadInfo>>,
    pub(crate) owners: Interner<Arc<Reference>>,
    pub(crate) group_specs: Interner<Arc<GroupSpec>>,
    pub(crate) rule_results: RuleResults,
}

impl Context {
    pub fn new(settings: Arc<Settings>) -> Self {
        let formats = settings.served_formats().into_iter();
        Self {
            workload_key_prefixes: formats
                .flat_map(|format| format.info().key_prefixes)
                .copied()
                .collect(),
            settings,
            texts: Interner::default(),
            pod_classes: Interner::default(),
            pod_requests: Interner::default(),
            workload_infos: Interner::default(),
            owners: Interner::default(),
            group_specs: Interner::default(),
            rule_results: RuleResults::default(),
        }
    }

    /// Frees the shared values that no record uses any more.
    pub fn prune_interned(&mut self) {
        // A value that holds others goes first, so that those can be freed in the same pass.
        self.rule_results.prune();
        self.pod_classes.prune();
        self.pod_requests.prune();
        self.workload_infos.prune();
        self.owners.prune();
        self.group_specs.prune();
        self.texts.prune();
    }

    /// Makes a reference share its API version and kind with other records.
    pub(crate) fn intern_reference(&mut self, reference: Reference) -> Reference {
        Reference {
            api_version: self.texts.intern(&*reference.api_version),
            kind: self.texts.intern(&*reference.kind),
            ..reference
        }
    }

    pub(crate) fn intern_requests(&mut self, requests: PodRequests) -> Arc<PodRequests> {
        self.pod_requests.intern_with(requests, |requests| {
            compact_resources(&mut requests.usage.total.requests, &mut self.texts);
            compact_resources(&mut requests.usage.total.limits, &mut self.texts);
            compact_metadata(&mut requests.metadata, &mut self.texts);
        })
    }

    pub(crate) fn intern_group_spec(&mut self, spec: GroupSpec) -> Arc<GroupSpec> {
        self.group_specs.intern_with(spec, |spec| {
            compact_resources(&mut spec.min_resources, &mut self.texts);
            compact_metadata(&mut spec.metadata, &mut self.texts);
            spec.queue = spec.queue.take().map(|queue| self.texts.intern(queue));
        })
    }

    /// Keeps the labels and annotations that the settings name, and those for which `is_read` holds.
    pub(crate) fn metadata(&self, object: &ObjectMeta, is_read: impl Fn(&str) -> bool) -> Metadata {
        let policy = &self.settings.policy;
        Metadata {
            labels: select(&object.labels, |key| {
                is_read(key)
                    || policy.copies_label(key)
                    || policy.queue_label_key.as_deref() == Some(key)
            }),
            annotations: select(&object.annotations, |key| {
                is_read(key) || policy.copies_annotation(key)
            }),
        }
    }
}

/// Shares the names, and frees the list's spare room.
fn compact_resources(resources: &mut Resources, texts: &mut Interner<Text>) {
    let mut compact = Resources::with_capacity(resources.len());
    for (name, amount) in resources.iter() {
        compact.insert(texts.intern(name.clone()), *amount);
    }
    *resources = compact;
}

fn compact_metadata(metadata: &mut Metadata, texts: &mut Interner<Text>) {
    for map in [&mut metadata.labels, &mut metadata.annotations] {
        let shared = std::mem::take(map)
            .into_iter()
            .map(|(key, value)| (texts.intern(key), texts.intern(value)));
        *map = shared.collect();
    }
}

fn select(entries: &[KeyValue], is_kept: impl Fn(&str) -> bool) -> TextMap {
    let kept = entries.iter().filter(|entry| is_kept(text(&entry.key)));
    kept.map(|entry| (text(&entry.key).into(), text(&entry.value).into()))
        .collect()
}

pub(crate) fn reference_to(owner: &OwnerReference) -> Reference {
    Reference {
        api_version: owner.api_version.as_str().into(),
        kind: owner.kind.as_str().into(),
        name: owner.name.as_str().into(),
        uid: Some(owner.uid.as_str().into()),
    }
}
