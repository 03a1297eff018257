//! A workload rule says which pods form a gang, and how to read the gang's size from their workload.
//!
//! `docs/workloads.md` explains each key.

use crate::expression::Expression;
use crate::kind::{WorkloadKind, api_group};
use crate::values::{List, Name, QualifiedName};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const MAX_LABELS: usize = 8;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(
    rename_all = "camelCase",
    deny_unknown_fields,
    expecting = "a rule, with a name and a kind"
)]
pub struct Rule {
    pub name: Name,
    pub api_version: Option<QualifiedName>,
    pub kind: Option<QualifiedName>,
    pub resource: Option<Name>,
    #[serde(default)]
    pub pods: PodSelector,
    pub roles: Option<Expression>,
    pub size: Option<Expression>,
    pub min_resources: Option<Expression>,
    pub idle: Option<Expression>,
    #[serde(skip)]
    pub is_built_in: bool,
}

/// Says which pods a rule covers, and what their labels mean.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct PodSelector {
    pub match_labels: BTreeMap<QualifiedName, String>,
    /// This label holds the workload's name. Without it, the workload is the pod's controller owner.
    pub name_label: Option<QualifiedName>,
    /// Pods that differ in one of these labels are in different gangs.
    pub gang_labels: List<QualifiedName>,
    pub role_label: Option<QualifiedName>,
    /// Pods of one role that have the same value of this label are one replica.
    pub replica_label: Option<QualifiedName>,
    /// This annotation holds the gang size that the pod was created for. The rule's size is capped at it.
    pub max_size_annotation: Option<QualifiedName>,
}

impl Rule {
    /// Returns whether the rule has no expression, so that the watch needs only the objects' metadata.
    pub fn reads_only_metadata(&self) -> bool {
        let expressions = [&self.roles, &self.size, &self.min_resources, &self.idle];
        expressions.into_iter().all(Option::is_none)
    }

    /// Compares the kind and the API group, but not the version.
    pub fn is_for(&self, api_version: &str, kind: &str) -> bool {
        self.kind.as_deref() == Some(kind)
            && self.api_version.as_deref().map(api_group) == Some(api_group(api_version))
    }

    /// Checks the rule by itself and against the other rules. An error says what is wrong, and the fix.
    pub(crate) fn validate<'a>(
        &self,
        mut others: impl Iterator<Item = &'a Self>,
    ) -> Result<(), String> {
        if let Some(other) = others.find(|other| self.conflicts_with(other)) {
            return Err(format!(
                "the rule {} has the same name or kind; remove one, or switch it off",
                other.name.0
            ));
        }
        if self.pods.match_labels.len() + self.pods.gang_labels.0.len() > MAX_LABELS {
            return Err(format!("pods may list at most {MAX_LABELS} labels"));
        }
        match (self.api_version.as_deref(), self.kind.as_deref()) {
            (Some(api_version), Some(kind)) => validate_kind(api_version, kind),
            (None, None) => self.validate_without_kind(),
            _ => Err("apiVersion and kind go together; add the other".into()),
        }
    }

    fn conflicts_with(&self, other: &Self) -> bool {
        let has_same_kind =
            self.kind.is_some() && self.kind == other.kind && self.api_version == other.api_version;
        self.name == other.name || has_same_kind
    }

    fn validate_without_kind(&self) -> Result<(), String> {
        if !self.reads_only_metadata() || self.pods.name_label.is_some() {
            return Err(
                "roles, size, minResources, idle and nameLabel need an object: add apiVersion and kind".into(),
            );
        }
        if self.pods.gang_labels.0.is_empty() {
            return Err("add apiVersion and kind, or pods.gangLabels".into());
        }
        Ok(())
    }
}

/// The API version and the kind become parts of URLs and RBAC rules, so only plain ones are accepted.
fn validate_kind(api_version: &str, kind: &str) -> Result<(), String> {
    let parts: Vec<_> = api_version.split('/').collect();
    if parts.len() > 2 || parts.iter().any(|part| part.parse::<Name>().is_err()) {
        return Err("write apiVersion as in example.com/v1".into());
    }
    if !kind.chars().all(|c| c.is_ascii_alphanumeric()) {
        return Err("write kind as in Workflow".into());
    }
    if api_version == "v1" && matches!(kind, "Pod" | "Secret") {
        return Err("this kind cannot be a workload".into());
    }
    if WorkloadKind::always_watched().any(|known| known.matches(api_version, kind)) {
        return Err("this kind is always read, and takes no rule; use the podgroup-controller/gang annotation".into());
    }
    Ok(())
}
