//! The stored objects, and the log of their versions that the watches read.

use crate::Scheduler;
use crate::revision::Revision;
use crate::workload::{NAMESPACES, Workload};
use podgroup_config::Settings;
use podgroup_index::Index;
use serde_json::Value;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

pub const GROUPS: &str = "podgroups";
pub const PODS: &str = "pods";

pub type Pods = Vec<Rc<Revision>>;

pub fn gpus<'a>(pods: impl IntoIterator<Item = &'a Rc<Revision>>) -> u64 {
    pods.into_iter().map(|pod| pod.gpus()).sum()
}

#[derive(Clone)]
pub struct Cluster {
    pub scheduler: &'static Scheduler,
    /// The settings of the admission webhook, while it is on.
    pub webhook: Option<Arc<Settings>>,
    /// The caches in which the webhook looks a new pod's sub-group up.
    pub webhook_caches: Option<Index>,
    /// The number of GPUs that each namespace's nodes have.
    pub gpus: u64,
    /// The number of GPUs that each namespace's queue allows.
    pub queue_limit: Option<u64>,
    /// The current version of each object, by resource, namespace and name.
    objects: BTreeMap<(&'static str, &'static str, String), Rc<Revision>>,
    /// Every version so far. The one with version `n` is at position `n - 1`.
    pub log: Vec<Rc<Revision>>,
    /// Versions are used again after a restore, but UIDs never are.
    restores: u64,
}

impl Cluster {
    pub fn new(scheduler: &'static Scheduler) -> Self {
        Self {
            scheduler,
            webhook: None,
            webhook_caches: None,
            gpus: 6,
            queue_limit: None,
            objects: BTreeMap::new(),
            log: Vec::new(),
            restores: 0,
        }
    }

    pub fn version(&self) -> u64 {
        self.log.len() as u64
    }

    /// Goes back to an earlier state, as a restore of etcd does.
    pub fn restore(&mut self, version: u64) {
        self.restores += 1;
        self.log.truncate(version as usize);
        self.objects.clear();
        for revision in self.log.clone() {
            self.make_current(revision);
        }
    }

    /// Returns a name that no earlier version has had, not even before a restore.
    pub fn unique_name(&self) -> String {
        format!("{}x{}", self.restores, self.version())
    }

    /// Returns a timestamp for an object. The cluster's clock advances by a second with each version.
    pub fn timestamp(&self) -> String {
        let seconds = self.version();
        format!(
            "2026-01-01T{:02}:{:02}:{:02}Z",
            seconds / 3600,
            seconds / 60 % 60,
            seconds % 60
        )
    }

    pub fn set_mark(&self, pod: &mut Value, group: &str) {
        let (field, key) = self.scheduler.mark;
        pod["metadata"][field][key] = group.into();
    }

    pub fn get(&self, resource: &str, namespace: &str, name: &str) -> Option<Rc<Revision>> {
        self.objects
            .get(&(resource, namespace, name.into()))
            .cloned()
    }

    pub fn get_workload(&self, workload: Workload) -> Option<Rc<Revision>> {
        self.get(
            workload.slot.kind()?.resource,
            workload.namespace,
            workload.slot.name(),
        )
    }

    /// Returns whether the workload has never existed, and has never had a pod.
    pub fn is_new(&self, workload: Workload) -> bool {
        let is_its = |object: &Rc<Revision>| {
            object.namespace == workload.namespace
                && object.name().starts_with(workload.slot.name())
        };
        !self.log.iter().any(is_its) && workload.sibling().is_none()
    }

    /// Returns the first version of an object.
    pub fn at_birth<'a>(&'a self, object: &'a Revision) -> &'a Revision {
        let first = self.log.iter().find(|old| old.uid() == object.uid());
        first.map_or(object, |first| first)
    }

    /// Returns a resource's objects in all namespaces.
    pub fn all(&self, resource: &str) -> Vec<Rc<Revision>> {
        self.everything()
            .filter(|object| object.resource == resource)
            .cloned()
            .collect()
    }

    pub fn everything(&self) -> impl Iterator<Item = &Rc<Revision>> + Clone {
        self.objects.values()
    }

    pub fn all_in<'a>(
        &'a self,
        resource: &'a str,
        namespace: &'a str,
    ) -> impl Iterator<Item = &'a Rc<Revision>> {
        self.everything()
            .filter(move |object| object.resource == resource && object.namespace == namespace)
    }

    pub fn pods_of(&self, workload: Workload) -> Pods {
        let pods = self.all_in(PODS, workload.namespace);
        pods.filter(|pod| pod.slot == workload.slot)
            .cloned()
            .collect()
    }

    /// Returns `None` if the name is taken.
    pub fn create(
        &mut self,
        resource: &'static str,
        namespace: &str,
        mut value: Value,
    ) -> Option<Rc<Revision>> {
        let namespace = NAMESPACES.into_iter().find(|known| *known == namespace)?;
        if self
            .get(resource, namespace, value["metadata"]["name"].as_str()?)
            .is_some()
        {
            return None;
        }
        value["metadata"]["uid"] = format!(
            "00000000-0000-0000-{:04}-{:012}",
            self.restores,
            self.version() + 1
        )
        .into();
        value["metadata"]["namespace"] = namespace.into();
        value["metadata"]["creationTimestamp"] = self.timestamp().into();
        Some(self.store(resource, namespace, value, false))
    }

    /// An edit that changes nothing makes no new version.
    pub fn edit(&mut self, object: &Rc<Revision>, change: impl FnOnce(&mut Value)) -> Rc<Revision> {
        let mut value = object.value.clone();
        change(&mut value);
        if value == object.value {
            object.clone()
        } else {
            self.store(object.resource, object.namespace, value, false)
        }
    }

    pub fn delete(&mut self, object: &Revision) {
        self.store(
            object.resource,
            object.namespace,
            object.value.clone(),
            true,
        );
    }

    fn store(
        &mut self,
        resource: &'static str,
        namespace: &'static str,
        value: Value,
        is_deleted: bool,
    ) -> Rc<Revision> {
        let version = self.version() + 1;
        let revision = Revision::new(
            self.scheduler,
            resource,
            namespace,
            version,
            value,
            is_deleted,
        );
        let revision = Rc::new(revision);
        self.log.push(revision.clone());
        self.make_current(revision.clone());
        revision
    }

    fn make_current(&mut self, revision: Rc<Revision>) {
        let key = (
            revision.resource,
            revision.namespace,
            revision.name().to_owned(),
        );
        if revision.is_deleted {
            self.objects.remove(&key);
        } else {
            self.objects.insert(key, revision);
        }
    }
}
