//! Finds the gang that a new pod joins, and derives the name of that gang's group.
//!
//! Pods store these names, so a change to any of the derivations would split running gangs.

use crate::context::reference_to;
use podgroup_config::{QualifiedName, Rule, Settings};
use podgroup_plan::record::{GroupedBy, Reference};
use podgroup_plan::{FormatInfo, GroupName, Text, Uid, keys};
use podgroup_wire::ObjectMeta;
use std::collections::BTreeMap;
use std::sync::Arc;

pub struct Grouping<'a> {
    pub group: GroupName,
    pub grouped_by: GroupedBy,
    pub workload: Option<Reference>,
    pub rule: Option<&'a Rule>,
    /// The group is already certain while the pod is being admitted.
    /// It is not if the name needs the pod's own UID or a label that a later webhook may add, or if the pod may raise its size.
    pub is_known_at_admission: bool,
}

impl<'a> Grouping<'a> {
    /// The gang annotation decides first, then the first rule that covers the pod, and then the pod's owner.
    pub fn of(settings: &'a Settings, pod: &ObjectMeta, format: &FormatInfo) -> Self {
        if let Some(name) = pod.annotation(keys::GANG) {
            let group = GroupName::derived(["gang", &pod.namespace, name]);
            // Only its pods say a role's minimum. Born marked, the first could start before the group has that.
            let may_be_first_of_role = pod.annotation(keys::GANG_ROLE).is_some();
            return Self {
                is_known_at_admission: !may_be_first_of_role || format.needs_webhook,
                ..Self::named(pod, group, name)
            };
        }
        let mut may_get_gang_labels = false;
        let has_sub_groups = !format.structure_fields.is_empty();
        let may_cover = |rule: &&Arc<Rule>| {
            has_labels(pod, &rule.pods.match_labels)
                && rule.groups_pods()
                && (has_sub_groups || !rule.pods.need_sub_groups)
        };
        for rule in settings.rules.iter().filter(may_cover) {
            let workload = workload_under_rule(rule, pod);
            if rule.kind.is_some() && workload.is_none() {
                continue;
            }
            match gang_label_values(rule, pod) {
                Some(values) => return Self::by_rule(rule, pod, workload, &values),
                None => may_get_gang_labels |= workload.is_some(),
            }
        }
        let mut gang = Self::by_owner(pod);
        gang.is_known_at_admission &= !may_get_gang_labels;
        gang
    }

    /// Returns whether the pod is one that its gang's other pods cannot do without.
    pub fn is_leader_pod(&self, pod: &ObjectMeta) -> bool {
        let labels = self.rule.map(|rule| &rule.pods.leader_labels);
        labels.is_some_and(|labels| !labels.is_empty() && has_labels(pod, labels))
    }

    /// Returns the value of the pod's index label, if its kind has one.
    pub fn index_of<'p>(&self, pod: &'p ObjectMeta) -> Option<&'p str> {
        pod.label(self.index_label()?)
    }

    /// Returns the label in which the pods of this gang have their index, if their kind has one.
    pub fn index_label(&self) -> Option<&str> {
        match (&self.grouped_by, &self.workload) {
            (GroupedBy::Rule { .. }, _) => self.rule?.pods.index().map(|(key, _)| &**key),
            (GroupedBy::Owner, Some(owner)) => index_label_of_kind(&owner.api_version, &owner.kind),
            _ => None,
        }
    }

    fn named(pod: &ObjectMeta, group: GroupName, name: &str) -> Self {
        let grouped_by = GroupedBy::GangName {
            created: pod.created(),
            finished: None,
            pod: pod.name.as_str().into(),
            gang: name.into(),
            size: pod.annotation(keys::MIN_MEMBER).map(Text::from),
            role: pod
                .annotation(keys::GANG_ROLE)
                .map(|role| role.trim().into()),
        };
        Self {
            group,
            grouped_by,
            workload: pod.controller().map(reference_to),
            rule: None,
            is_known_at_admission: true,
        }
    }

    fn by_rule(
        rule: &'a Rule,
        pod: &ObjectMeta,
        workload: Option<Reference>,
        label_values: &[&str],
    ) -> Self {
        let derive_name = |workload_id: &str| {
            let parts = ["rule", &rule.name.0, &pod.namespace, workload_id];
            GroupName::derived(parts.into_iter().chain(label_values.iter().copied()))
        };
        let Some(workload) = workload else {
            // A rule without a kind has no object to read, so its labels act as a gang's name.
            let gang = Self::named(pod, derive_name(""), &label_values.join("/"));
            return Self {
                rule: Some(rule),
                ..gang
            };
        };
        if rule.pods.group_per_pod {
            return Self {
                // A pod with `generateName` has no name yet while it is being admitted.
                is_known_at_admission: !pod.name.is_empty(),
                group: derive_name(&format!(
                    "{}/{}",
                    workload
                        .uid
                        .as_ref()
                        .map(Uid::to_string)
                        .unwrap_or_default(),
                    pod.name
                )),
                grouped_by: GroupedBy::Alone,
                workload: Some(workload),
                rule: Some(rule),
            };
        }
        let group = match &workload.uid {
            Some(uid) if label_values.is_empty() => GroupName::of_owner(uid),
            Some(uid) => derive_name(&uid.to_string()),
            None => derive_name(&workload.name),
        };
        let role = rule.pods.role_label.as_ref().and_then(|key| pod.label(key));
        let max_size = rule
            .pods
            .max_size_annotation
            .as_ref()
            .and_then(|key| pod.annotation(key));
        let replica = rule
            .pods
            .replica_label
            .as_ref()
            .and_then(|key| pod.label(key));
        let job = pod
            .controller()
            .filter(|owner| owner.kind == "Job" && owner.api_version == "batch/v1");
        let grouped_by = GroupedBy::Rule {
            role: role.map(Text::from),
            max_size: max_size.and_then(|text| text.parse().ok()),
            replica: replica.map(Text::from),
            job: job.map(|job| Arc::new(reference_to(job))),
        };
        Self {
            group,
            grouped_by,
            workload: Some(workload),
            rule: Some(rule),
            is_known_at_admission: true,
        }
    }

    /// A pod without a controller owner is its own workload.
    fn by_owner(pod: &ObjectMeta) -> Self {
        let owner = pod.controller();
        let uid = Uid::from(owner.map_or(pod.uid.as_str(), |owner| &owner.uid));
        let group = GroupName::of_owner(&uid);
        let workload = match owner {
            Some(owner) => reference_to(owner),
            None => Reference {
                api_version: "v1".into(),
                kind: "Pod".into(),
                name: pod.name.as_str().into(),
                uid: Some(uid),
            },
        };
        Self {
            group,
            grouped_by: GroupedBy::Owner,
            workload: Some(workload),
            rule: None,
            is_known_at_admission: owner.is_some(),
        }
    }
}

/// Returns the label in which the pods of one of Kubernetes' own kinds have their index. A Job has to be Indexed.
pub fn index_label_of_kind(api_version: &str, kind: &str) -> Option<&'static str> {
    match (api_version, kind) {
        ("batch/v1", "Job") => Some("batch.kubernetes.io/job-completion-index"),
        ("apps/v1", "StatefulSet") => Some("apps.kubernetes.io/pod-index"),
        _ => None,
    }
}

/// Returns the name of the workload of which an object is a part, and its group. It has the same labels as its pods.
pub(crate) fn gang_of_part(rule: &Rule, part: &ObjectMeta) -> Option<(Text, GroupName)> {
    let workload = workload_under_rule(rule, part)?;
    let label_values = gang_label_values(rule, part)?;
    let name = workload.name.clone();
    Some((
        name,
        Grouping::by_rule(rule, part, Some(workload), &label_values).group,
    ))
}

fn has_labels(pod: &ObjectMeta, labels: &BTreeMap<QualifiedName, String>) -> bool {
    labels
        .iter()
        .all(|(key, value)| pod.label(key) == Some(value))
}

/// Returns the object of the rule's kind that the pod belongs to.
fn workload_under_rule(rule: &Rule, pod: &ObjectMeta) -> Option<Reference> {
    let Some(name_label) = &rule.pods.name_label else {
        let owner = pod.controller()?;
        return rule
            .is_for(&owner.api_version, &owner.kind)
            .then(|| reference_to(owner));
    };
    Some(Reference {
        api_version: rule.api_version.clone()?.0,
        kind: rule.kind.clone()?.0,
        name: pod.label(name_label)?.into(),
        uid: None,
    })
}

/// Returns `None` if the pod lacks one of the rule's gang labels.
fn gang_label_values<'p>(rule: &Rule, pod: &'p ObjectMeta) -> Option<Vec<&'p str>> {
    rule.pods
        .gang_labels
        .0
        .iter()
        .map(|key| pod.label(key))
        .collect()
}
