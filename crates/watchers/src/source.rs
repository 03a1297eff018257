//! Derives from the settings which watches are needed.

use crate::{NamespaceWatcher, PodGroupWatcher, PodWatcher, Watcher, WorkloadWatcher};
use podgroup_config::{Schema, Settings};
use podgroup_plan::Text;
use podgroup_wire::{ApiError, Collection};
use std::collections::BTreeSet;
use std::fmt;

/// One watch: a resource, in one namespace or in all.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    pub resource: Resource,
    /// `None` means all namespaces.
    pub namespace: Option<Text>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Resource {
    Pods(PodWatcher),
    PodGroups(PodGroupWatcher),
    Workloads(WorkloadWatcher),
    Namespaces(NamespaceWatcher),
}

impl Source {
    /// Returns the namespaces that have watches of their own, or only `None` if one watch covers all.
    pub fn namespaces(settings: &Settings) -> Vec<Option<Text>> {
        if settings.namespaces.is_empty() {
            return vec![None];
        }
        let served = settings.namespaces.difference(&settings.exclude_namespaces);
        served.cloned().map(Some).collect()
    }

    /// Returns every watch that the settings need.
    pub fn all(settings: &Settings) -> Vec<Self> {
        let resources = Resource::all(settings);
        let mut sources = Vec::new();
        for namespace in Self::namespaces(settings) {
            sources.extend(resources.iter().map(|resource| Self {
                resource: resource.clone(),
                namespace: namespace.clone(),
            }));
        }
        sources
    }

    /// Returns what to ask the API server for. The server leaves out the excluded namespaces.
    pub fn collection(&self, settings: &Settings) -> Collection {
        let namespace = self.namespace.as_deref();
        let mut collection = match &self.resource {
            Resource::Pods(watcher) => watcher.collection(namespace),
            Resource::PodGroups(watcher) => watcher.collection(namespace),
            Resource::Workloads(watcher) => watcher.collection(namespace),
            Resource::Namespaces(watcher) => return watcher.collection(namespace),
        };
        if namespace.is_none() {
            for excluded in &settings.exclude_namespaces {
                collection = collection.without_field("metadata.namespace", excluded);
            }
        }
        collection
    }

    pub fn covers(&self, namespace: &str) -> bool {
        self.namespace.as_deref().is_none_or(|own| own == namespace)
    }

    /// Returns whether no group may be planned before this watch has synced.
    /// A format's groups, a custom resource and CronJobs are needed only by some groups, so a missing CRD holds up no others.
    pub fn is_needed_by_every_plan(&self) -> bool {
        match &self.resource {
            Resource::Pods(_) | Resource::Namespaces(_) => true,
            Resource::Workloads(watcher) => {
                !matches!(watcher.kind.schema, Schema::Custom | Schema::CronJob)
            }
            Resource::PodGroups(_) => false,
        }
    }

    /// Returns whether a failure of this watch is no fault, because the controller can do without the resource.
    pub fn tolerates(&self, error: &ApiError) -> bool {
        let Resource::Workloads(watcher) = &self.resource else {
            return false;
        };
        (error.is_not_found() && watcher.kind.may_be_missing())
            || (error.is_forbidden() && watcher.kind.is_only_an_owner())
    }
}

impl Resource {
    fn all(settings: &Settings) -> Vec<Self> {
        let schedulers: BTreeSet<_> = settings.policy.scheduler_names.iter().cloned().collect();
        let mut resources = Vec::new();
        for scheduler in schedulers {
            resources.extend(PodWatcher::new(scheduler, settings).map(Self::Pods));
        }
        for format in settings.served_formats() {
            resources.push(Self::PodGroups(PodGroupWatcher { format }));
        }
        for kind in &settings.kinds {
            resources.push(Self::Workloads(WorkloadWatcher { kind: kind.clone() }));
        }
        if settings.watches_namespaces() {
            resources.push(Self::Namespaces(NamespaceWatcher));
        }
        resources
    }
}

/// A resource prints as kubectl names it, such as `pods` or `jobs.batch`.
impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, api_version) = match self {
            Self::Pods(_) => ("pods", "v1"),
            Self::PodGroups(watcher) => (
                podgroup_formats::RESOURCE,
                watcher.format.info().api_version,
            ),
            Self::Workloads(watcher) => (&*watcher.kind.resource, &*watcher.kind.api_version),
            Self::Namespaces(_) => ("namespaces", "v1"),
        };
        match api_version.split_once('/') {
            Some((api_group, _)) => write!(f, "{name}.{api_group}"),
            None => f.write_str(name),
        }
    }
}
