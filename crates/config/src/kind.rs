//! The kinds of workload that are watched.

use crate::Rule;
use podgroup_plan::Text;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq)]
pub struct WorkloadKind {
    pub api_version: Text,
    pub kind: Text,
    /// The plural name that URLs and RBAC rules use.
    pub resource: Text,
    pub schema: Schema,
}

/// Says how to read from an object which pods it wants.
#[derive(Clone, Debug, PartialEq)]
pub enum Schema {
    ReplicaSet,
    Deployment,
    StatefulSet,
    DaemonSet,
    Job,
    /// The kind is a custom resource, which this rule reads.
    Custom(Arc<Rule>),
}

impl WorkloadKind {
    /// Returns Kubernetes' own workload kinds, which need no rule.
    pub(crate) fn always_watched() -> impl Iterator<Item = Arc<Self>> {
        let kinds = [
            ("apps/v1", "ReplicaSet", "replicasets", Schema::ReplicaSet),
            ("apps/v1", "Deployment", "deployments", Schema::Deployment),
            (
                "apps/v1",
                "StatefulSet",
                "statefulsets",
                Schema::StatefulSet,
            ),
            ("apps/v1", "DaemonSet", "daemonsets", Schema::DaemonSet),
            ("batch/v1", "Job", "jobs", Schema::Job),
        ];
        kinds
            .into_iter()
            .map(|(api_version, kind, resource, schema)| {
                Arc::new(Self {
                    api_version: api_version.into(),
                    kind: kind.into(),
                    resource: resource.into(),
                    schema,
                })
            })
    }

    /// Returns the kind that a rule reads, or `None` for a rule that groups pods by their labels alone.
    pub(crate) fn of_rule(rule: &Arc<Rule>) -> Option<Arc<Self>> {
        let api_version = rule.api_version.clone()?.0;
        let kind = rule.kind.clone()?.0;
        let resource = match &rule.resource {
            Some(name) => name.0.clone(),
            None => plural(&kind).into(),
        };
        Some(Arc::new(Self {
            api_version,
            kind,
            resource,
            schema: Schema::Custom(rule.clone()),
        }))
    }

    pub fn rule(&self) -> Option<&Rule> {
        match &self.schema {
            Schema::Custom(rule) => Some(rule),
            _ => None,
        }
    }

    /// Compares the kind and the API group, but not the version.
    pub fn matches(&self, api_version: &str, kind: &str) -> bool {
        *self.kind == *kind && api_group(&self.api_version) == api_group(api_version)
    }
}

pub(crate) fn api_group(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// Guesses a kind's resource name by the rules of English. The chart's templates guess the same.
fn plural(kind: &str) -> String {
    let singular = kind.to_lowercase();
    match singular.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
        _ if ["s", "x", "ch", "sh"]
            .iter()
            .any(|end| singular.ends_with(end)) =>
        {
            format!("{singular}es")
        }
        _ => format!("{singular}s"),
    }
}
