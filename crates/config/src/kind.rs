//! The kinds of workload that are watched.

use crate::Rule;
use podgroup_rules::Text;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq)]
pub struct Kind {
    pub api_version: Text,
    pub kind: Text,
    /// The plural in URLs and in RBAC.
    pub resource: Text,
    pub reader: Reader,
}

/// How an object says what pods it wants.
#[derive(Clone, Debug, PartialEq)]
pub enum Reader {
    Replicas,
    StatefulSet,
    DaemonSet,
    Job,
    Rule(Arc<Rule>),
}

impl Kind {
    pub(crate) fn built_in() -> impl Iterator<Item = Arc<Self>> {
        let kinds = [
            ("apps/v1", "ReplicaSet", "replicasets", Reader::Replicas),
            ("apps/v1", "Deployment", "deployments", Reader::Replicas),
            (
                "apps/v1",
                "StatefulSet",
                "statefulsets",
                Reader::StatefulSet,
            ),
            ("apps/v1", "DaemonSet", "daemonsets", Reader::DaemonSet),
            ("batch/v1", "Job", "jobs", Reader::Job),
        ];
        kinds
            .into_iter()
            .map(|(api_version, kind, resource, reader)| {
                Arc::new(Self {
                    api_version: api_version.into(),
                    kind: kind.into(),
                    resource: resource.into(),
                    reader,
                })
            })
    }

    pub fn rule(&self) -> Option<&Rule> {
        match &self.reader {
            Reader::Rule(rule) => Some(rule),
            _ => None,
        }
    }

    /// Ignores the version.
    pub fn matches(&self, api_version: &str, kind: &str) -> bool {
        *self.kind == *kind && api_group(&self.api_version) == api_group(api_version)
    }

    pub fn group(&self) -> &str {
        api_group(&self.api_version)
    }
}

pub(crate) fn api_group(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}
