//! A workload rule says which pods form a gang, and how to read the gang's size from their workload.
//!
//! `docs/reference/rules.md` explains each key.

use crate::condition::Condition;
use crate::expression::Expression;
use crate::native::{api_group, native_version_of};
use crate::values::{List, Name, QualifiedName};
use podgroup_plan::record::IndexOf;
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parts: Option<PartKind>,
    pub roles: Option<Expression>,
    pub size: Option<Expression>,
    pub min_resources: Option<Expression>,
    pub idle: Option<Expression>,
    pub queue: Option<Expression>,
    pub priority_class: Option<Expression>,
    pub topology: Option<Expression>,
    pub replicas: Option<Expression>,
    pub helper: Option<Expression>,
    #[serde(skip)]
    pub origin: Origin,
}

/// The kind of the objects that the operator keeps for each role of each gang. They have the labels of their pods.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PartKind {
    pub api_version: QualifiedName,
    pub kind: QualifiedName,
    pub resource: Option<Name>,
}

/// Where a rule comes from, which says how much depends on its kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    #[default]
    User,
    BuiltIn,
    /// The rule is built in, and its rule set is of use without its kind. So a cluster may lack that kind.
    Optional,
    /// The rule is built in for a kind that owns workloads and no pods. We can do without that kind.
    OwnerOnly,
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
    /// A pod that has all of these labels is a leader, which the gang's other pods cannot do without.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub leader_labels: BTreeMap<QualifiedName, String>,
    /// Pods of one role that have the same value of this label are one replica.
    pub replica_label: Option<QualifiedName>,
    /// This label counts the pods of a replica, or of a role if there is no `replica_label`. Segments go by it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index_label: Option<QualifiedName>,
    /// This label counts the replicas of a role. Segments go by it if there is no `index_label`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replica_index_label: Option<QualifiedName>,
    /// This annotation holds the gang size that the pod was created for. The rule's size is capped at it.
    pub max_size_annotation: Option<QualifiedName>,
    /// The rule covers only the pods of a scheduler that has sub-groups. Other pods are left to the next rule.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub need_sub_groups: bool,
    /// Each pod gets a group of its own.
    pub group_per_pod: bool,
    /// Pods whose `name_label` names no existing object are grouped all the same.
    pub workload_may_be_absent: bool,
    /// The workload survives the eviction of these pods, and replaces them. `partialGangTimeout` needs to know that.
    pub are_recreated: Option<Condition>,
}

impl PodSelector {
    /// Returns the label that segments go by, and what it counts.
    pub fn index(&self) -> Option<(&QualifiedName, IndexOf)> {
        let of_pod = self.index_label.as_ref().map(|key| (key, IndexOf::Pod));
        of_pod.or_else(|| Some((self.replica_index_label.as_ref()?, IndexOf::Replica)))
    }
}

impl Rule {
    pub(crate) fn expressions(&self) -> impl Iterator<Item = &Expression> {
        let all = [
            &self.roles,
            &self.size,
            &self.min_resources,
            &self.idle,
            &self.queue,
            &self.priority_class,
            &self.topology,
            &self.replicas,
            &self.helper,
        ];
        let conditions = self.pods.are_recreated.iter();
        let in_conditions = conditions.filter_map(Condition::expression);
        all.into_iter().flatten().chain(in_conditions)
    }

    /// Returns the rule that reads one of this rule's parts. It has the same `roles`, and no other expression.
    pub(crate) fn for_parts(&self) -> Option<Self> {
        let parts = self.parts.clone()?;
        Some(Self {
            name: self.name.clone(),
            api_version: Some(parts.api_version),
            kind: Some(parts.kind),
            resource: parts.resource,
            pods: PodSelector {
                are_recreated: None,
                ..self.pods.clone()
            },
            parts: None,
            roles: self.roles.clone(),
            size: None,
            min_resources: None,
            idle: None,
            queue: None,
            priority_class: None,
            topology: None,
            replicas: None,
            helper: None,
            origin: self.origin,
        })
    }

    /// Returns a function that one of the rule's expressions calls, and that does not exist.
    ///
    /// Such a rule still loads, because it works for every object that does not lead to the call.
    pub fn unknown_function(&self) -> Option<String> {
        self.expressions().find_map(Expression::unknown_function)
    }

    /// Returns whether the watch needs only the objects' metadata, which spares it a large spec and status.
    pub fn reads_only_metadata(&self) -> bool {
        self.expressions().all(Expression::reads_only_metadata)
    }

    /// Returns whether the rule decides which group a pod joins. Otherwise it only supplies values.
    ///
    /// Kubernetes' own kinds are grouped by owner anyway. So a rule for every Job does not take a JobSet's pods.
    pub fn groups_pods(&self) -> bool {
        let pods = &self.pods;
        let regroups = self.roles.is_some()
            || pods.name_label.is_some()
            || !pods.gang_labels.0.is_empty()
            || pods.group_per_pod;
        regroups || !(self.origin == Origin::OwnerOnly || self.is_for_native_kind())
    }

    fn is_for_native_kind(&self) -> bool {
        let kind = self.api_version.as_deref().zip(self.kind.as_deref());
        kind.is_some_and(|(api_version, kind)| {
            native_version_of(api_version, kind) == Some(api_version)
        })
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
        if let Some(other) =
            others.find(|other| other.origin != Origin::OwnerOnly && self.conflicts_with(other))
        {
            return Err(format!(
                "the rule {} has the same name or kind; remove one, or switch it off",
                other.name.0
            ));
        }
        let pods = &self.pods;
        if pods.match_labels.len() + pods.gang_labels.0.len() + pods.leader_labels.len()
            > MAX_LABELS
        {
            return Err(format!("pods may list at most {MAX_LABELS} labels"));
        }
        if self.pods.group_per_pod && (self.roles.is_some() || self.size.is_some()) {
            return Err(
                "a group of one pod has no roles and no size; remove them, or pods.groupPerPod"
                    .into(),
            );
        }
        if let Some(parts) = &self.parts {
            if self.roles.is_none() || pods.name_label.is_none() {
                return Err("parts need roles and pods.nameLabel; add them".into());
            }
            validate_kind(&parts.api_version, &parts.kind)
                .map_err(|fix| format!("parts: {fix}"))?;
        }
        match (self.api_version.as_deref(), self.kind.as_deref()) {
            (Some(api_version), Some(kind)) => validate_kind(api_version, kind),
            (None, None) => self.validate_without_kind(),
            _ => Err("apiVersion and kind go together; add the other".into()),
        }
    }

    fn conflicts_with(&self, other: &Self) -> bool {
        self.name == other.name || self.has_same_kind_as(other)
    }

    pub(crate) fn has_same_kind_as(&self, other: &Self) -> bool {
        self.kind.is_some() && self.kind == other.kind && self.api_version == other.api_version
    }

    fn validate_without_kind(&self) -> Result<(), String> {
        if self.expressions().next().is_some() || self.pods.group_per_pod {
            return Err(
                "expressions and groupPerPod need an object: add apiVersion and kind".into(),
            );
        }
        if self.pods.gang_labels.0.is_empty() {
            return Err("add apiVersion and kind, or pods.gangLabels".into());
        }
        Ok(())
    }
}

/// The API version and the kind become parts of URLs and RBAC rules, so only plain ones are accepted.
pub(crate) fn validate_kind(api_version: &str, kind: &str) -> Result<(), String> {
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
    if let Some(known) = native_version_of(api_version, kind).filter(|known| *known != api_version)
    {
        return Err(format!("write apiVersion as {known}"));
    }
    Ok(())
}
