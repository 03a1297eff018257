//! The collections that are listed and watched.

use podgroup_config::{Kind, Settings};
use podgroup_rules::{Format, Text};
use std::fmt;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq)]
pub enum Resource {
    /// Those of one scheduler.
    Pods(Text),
    Groups(&'static dyn Format),
    Workloads(Arc<Kind>),
    Namespaces,
}

/// The leanest form of an object that has what we read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Json,
    Protobuf,
    /// Metadata only, as JSON.
    Metadata,
}

impl Resource {
    pub fn kind(&self) -> Option<&Kind> {
        match self {
            Self::Workloads(kind) => Some(kind),
            _ => None,
        }
    }

    /// The API version and the plural.
    pub fn api(&self) -> (&str, &str) {
        match self {
            Self::Pods(_) => ("v1", "pods"),
            Self::Groups(format) => (format.contract().api_version, "podgroups"),
            Self::Workloads(kind) => (&kind.api_version, &kind.resource),
            Self::Namespaces => ("v1", "namespaces"),
        }
    }

    pub fn encoding(&self) -> Encoding {
        match self {
            Self::Pods(_) => Encoding::Protobuf,
            Self::Namespaces => Encoding::Metadata,
            Self::Workloads(kind) if kind.rule().is_some_and(|rule| rule.reads_only_metadata()) => {
                Encoding::Metadata
            }
            Self::Groups(_) | Self::Workloads(_) => Encoding::Json,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    pub resource: Resource,
    /// `None` is all of them.
    pub namespace: Option<Text>,
}

impl Source {
    pub(crate) fn all(settings: &Settings) -> Vec<Self> {
        let schedulers: std::collections::BTreeSet<_> =
            settings.policy.scheduler_names.iter().cloned().collect();
        let resources: Vec<_> = (schedulers.into_iter().map(Resource::Pods))
            .chain(settings.served_formats().into_iter().map(Resource::Groups))
            .chain(settings.kinds.iter().cloned().map(Resource::Workloads))
            .chain(settings.reads_namespaces().then_some(Resource::Namespaces))
            .collect();
        let scopes: Vec<_> = match settings.namespaces.is_empty() {
            true => vec![None],
            false => settings
                .namespaces
                .difference(&settings.exclude_namespaces)
                .cloned()
                .map(Some)
                .collect(),
        };
        let in_scope = |namespace: &Option<Text>| {
            let sources = resources.iter().map(|resource| Self {
                resource: resource.clone(),
                namespace: namespace.clone(),
            });
            sources.collect::<Vec<_>>()
        };
        scopes.iter().flat_map(in_scope).collect()
    }

    pub(crate) fn covers(&self, namespace: &str) -> bool {
        self.namespace.as_deref().is_none_or(|own| own == namespace)
    }

    /// Every group's plan needs it, whatever the format and the rules.
    pub fn is_core(&self) -> bool {
        match &self.resource {
            Resource::Pods(_) | Resource::Namespaces => true,
            Resource::Workloads(kind) => kind.rule().is_none(),
            Resource::Groups(_) => false,
        }
    }
}

/// As in `kubectl get`: `pods`, `jobs.batch`.
impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.api() {
            (api_version, plural) if let Some((group, _)) = api_version.split_once('/') => {
                write!(f, "{plural}.{group}")
            }
            (_, plural) => f.write_str(plural),
        }
    }
}
