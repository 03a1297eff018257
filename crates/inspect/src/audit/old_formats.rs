//! Finds the groups that the controller made in a format that it no longer serves.
//!
//! The controller neither watches such groups nor has the right to delete them, so they would stay for ever.

use super::findings::Finding;
use super::problem::Problem;
use crate::gather::pods_in;
use crate::stored_group::GroupId;
use podgroup_client::Client;
use podgroup_config::Settings;
use podgroup_formats::Format;
use podgroup_plan::{GroupName, keys};
use podgroup_watchers::{PodGroupWatcher, Resource, Source, mark_of, phase_of};
use podgroup_wire::{ApiError, Collection, ObjectMeta, Pod};
use serde_json::Value;
use serde_json::value::to_raw_value;
use std::collections::{BTreeMap, BTreeSet};

/// The groups of one namespace, each with its metadata and the whole object.
type Groups = Vec<(ObjectMeta, Value)>;

pub async fn find(client: &Client, settings: &Settings, notes: &mut Vec<String>) -> Vec<Finding> {
    let mut findings = Vec::new();
    let served = settings.served_formats();
    for format in podgroup_formats::ALL
        .into_iter()
        .filter(|format| !served.contains(format))
    {
        match find_of_format(client, settings, format).await {
            Ok(found) => findings.extend(found),
            // Most clusters lack the other schedulers' CRDs, and most users the right to read them.
            Err(error) if error.is_not_found() || error.is_forbidden() => {}
            Err(error) => notes.push(format!(
                "cannot look for old {} groups: {error}",
                format.info().name
            )),
        }
    }
    findings
}

async fn find_of_format(
    client: &Client,
    settings: &Settings,
    format: &'static dyn Format,
) -> Result<Vec<Finding>, ApiError> {
    let mut findings = Vec::new();
    let by_namespace = list_our_groups(client, settings, format).await?;
    let pods = pods_in(by_namespace.keys().map(String::as_str), settings);
    let in_use = list_groups_in_use(client, &pods, format).await?;
    for (namespace, groups) in by_namespace {
        for (group, object) in groups {
            let is_in_use = in_use.contains(&GroupId::new(format, &namespace, &group.name));
            let is_of_served_scheduler = group
                .annotation(keys::SCHEDULER)
                .is_some_and(|name| settings.policy.serves(name));
            // Another installation of the controller may serve that scheduler.
            if is_of_served_scheduler || !is_in_use {
                findings.push(finding(format, group, &object, is_in_use));
            }
        }
    }
    Ok(findings)
}

async fn list_our_groups(
    client: &Client,
    settings: &Settings,
    format: &'static dyn Format,
) -> Result<BTreeMap<String, Groups>, ApiError> {
    let mut by_namespace = BTreeMap::<_, Groups>::new();
    for namespace in Source::namespaces(settings) {
        let source = Source {
            resource: Resource::PodGroups(PodGroupWatcher { format }),
            namespace,
        };
        let collection = source.collection(settings);
        let listed = client.list(&collection, |object| {
            if let Ok(group) = object.metadata()
                && GroupName::parse(&group.name).is_some()
                && group.annotation(keys::SCHEDULER).is_some()
                && let Ok(object) = object.json()
            {
                by_namespace
                    .entry(group.namespace.clone())
                    .or_default()
                    .push((group, object));
            }
        });
        listed.await?;
    }
    Ok(by_namespace)
}

/// Returns the groups that the unfinished ones among these pods name.
async fn list_groups_in_use(
    client: &Client,
    pods: &[Collection],
    format: &'static dyn Format,
) -> Result<BTreeSet<GroupId>, ApiError> {
    let mut groups = BTreeSet::new();
    for collection in pods {
        let listed = client.list(collection, |object| {
            if let Ok(pod) = object.decode::<Pod>()
                && !phase_of(&pod).is_finished()
                && let Some(name) = mark_of(&pod.metadata, format)
            {
                groups.insert(GroupId::new(format, &pod.metadata.namespace, name));
            }
        });
        listed.await?;
    }
    Ok(groups)
}

fn finding(
    format: &'static dyn Format,
    group: ObjectMeta,
    object: &Value,
    is_in_use: bool,
) -> Finding {
    let resource = Resource::PodGroups(PodGroupWatcher { format });
    let when = if is_in_use {
        "once its pods have finished"
    } else {
        "since no pod needs it"
    };
    let detail = format!(
        "is in the format {}; {when}, run: kubectl delete {resource} -n {} {}",
        format.info().name,
        group.namespace,
        group.name
    );
    Finding {
        problem: Problem::LeftByOldFormat,
        workload: group
            .owner_references
            .first()
            .map(|owner| format!("{}/{}", owner.kind, owner.name)),
        namespace: group.namespace,
        name: group.name,
        pods: Vec::new(),
        detail,
        ours: false,
        controller_would: "leave it: it no longer serves this format".into(),
        group: to_raw_value(object).ok(),
        wasted_quota: None,
    }
}
