//! Which pods are served, and which gang each is in. Both are told from the pod alone.

use crate::wire::{Meta, Pairs};
use podgroup_config::{Rule, Settings};
use podgroup_rules::record::{Origin, Reference};
use podgroup_rules::{Format, GroupName, Text, Uid, keys};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unserved {
    Scheduler,
    Namespace,
    /// It has the skip annotation. If it names a group of ours already, it is still a member.
    OptedOut(&'static dyn Format),
}

pub fn format_for(
    settings: &Settings,
    pod: &Meta,
    scheduler: &str,
) -> Result<&'static dyn Format, Unserved> {
    match settings.format_of(scheduler).ok_or(Unserved::Scheduler)? {
        _ if !settings.covers(&pod.namespace) => Err(Unserved::Namespace),
        format if pod.annotations.value(keys::SKIP) == Some("true") => {
            Err(Unserved::OptedOut(format))
        }
        format => Ok(format),
    }
}

pub struct Assignment<'a> {
    pub home: GroupName,
    pub origin: Origin,
    pub workload: Option<Reference>,
    pub rule: Option<&'a Rule>,
    /// The name needs the pod's own UID, or a label that a later webhook will add.
    pub unsettled_at_admission: bool,
}

/// A named gang comes first, then the first rule that covers the pod, then its owner.
pub fn assign<'a>(settings: &'a Settings, pod: &Meta) -> Assignment<'a> {
    let owner = pod.controller().map(|owner| Reference {
        api_version: owner.api_version.as_str().into(),
        kind: owner.kind.as_str().into(),
        name: owner.name.as_str().into(),
        uid: Some(owner.uid.as_str().into()),
    });
    let named = |home: GroupName, gang: &str, rule: Option<&'a Rule>| {
        let size = pod.annotations.value(keys::MIN_MEMBER).map(Text::from);
        let origin = Origin::Named {
            created: pod.created(),
            pod: pod.name.as_str().into(),
            gang: gang.into(),
            size,
        };
        Assignment {
            home,
            origin,
            workload: owner.clone(),
            rule,
            unsettled_at_admission: false,
        }
    };
    if let Some(gang) = pod.annotations.value(keys::GANG) {
        return named(
            GroupName::derived(["gang", &pod.namespace, gang]),
            gang,
            None,
        );
    }

    let mut lacks_labels = false;
    for rule in settings
        .rules
        .iter()
        .filter(|rule| has_labels_of(rule, pod))
    {
        let selector = &rule.pods;
        let workload = match (&rule.api_version, &rule.kind, &selector.name_label) {
            (Some(api_version), Some(kind), Some(label)) => {
                pod.labels.value(label).map(|name| Reference {
                    api_version: api_version.0.clone(),
                    kind: kind.0.clone(),
                    name: name.into(),
                    uid: None,
                })
            }
            _ => owner
                .clone()
                .filter(|owner| rule.is_for(&owner.api_version, &owner.kind)),
        };
        if workload.is_none() && rule.kind.is_some() {
            continue;
        }
        let Some(values) = selector
            .gang_labels
            .0
            .iter()
            .map(|key| pod.labels.value(key))
            .collect::<Option<Vec<_>>>()
        else {
            lacks_labels |= workload.is_some();
            continue;
        };
        let derived = |identity: &str| {
            GroupName::derived(
                ["rule", &rule.name.0, &pod.namespace, identity]
                    .into_iter()
                    .chain(values.iter().copied()),
            )
        };
        let home = match &workload {
            None => return named(derived(""), &values.join("/"), Some(rule)),
            Some(Reference { uid: Some(uid), .. }) if values.is_empty() => GroupName::of_owner(uid),
            Some(Reference { uid: Some(uid), .. }) => derived(&uid.to_string()),
            Some(by_name) => derived(&by_name.name),
        };
        let role = selector
            .role_label
            .as_ref()
            .and_then(|key| pod.labels.value(key))
            .map(Text::from);
        let max_size = selector
            .max_size_annotation
            .as_ref()
            .and_then(|key| pod.annotations.value(key)?.parse().ok());
        let origin = Origin::Rule { role, max_size };
        return Assignment {
            home,
            origin,
            workload,
            rule: Some(rule),
            unsettled_at_admission: false,
        };
    }

    let unsettled_at_admission = lacks_labels || owner.is_none();
    let uid = Uid::from(
        pod.controller()
            .map_or(pod.uid.as_str(), |owner| &owner.uid),
    );
    let home = GroupName::of_owner(&uid);
    let itself = || Reference {
        api_version: "v1".into(),
        kind: "Pod".into(),
        name: pod.name.as_str().into(),
        uid: Some(uid),
    };
    Assignment {
        home,
        origin: Origin::Owner,
        workload: Some(owner.unwrap_or_else(itself)),
        rule: None,
        unsettled_at_admission,
    }
}

fn has_labels_of(rule: &Rule, pod: &Meta) -> bool {
    rule.pods
        .match_labels
        .iter()
        .all(|(key, value)| pod.labels.value(key) == Some(value))
}
