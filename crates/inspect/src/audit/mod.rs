//! `audit`: reports everything that is wrong with a cluster's groups.

mod findings;
#[cfg(test)]
mod tests;
mod text;

use crate::describe::is_queue_resource;
use crate::gather::gather;
use crate::output::show;
use crate::settings::ResolvedSettings;
use crate::{Conclusion, Flags, OutputFormat};
use findings::Finding;
use podgroup_client::{Client, Connection};
use podgroup_config::Settings;
use podgroup_plan::{Resources, Text};
use serde::{Serialize, Serializer};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Audit {
    scope: String,
    settings: String,
    findings: Vec<Finding>,
    /// The total for each queue.
    #[serde(serialize_with = "serialize_totals")]
    quota_held_without_pods: BTreeMap<String, Resources>,
    notes: Vec<String>,
}

pub async fn audit(
    connection: &Connection,
    flags: &Flags,
    all_namespaces: bool,
    output: OutputFormat,
) -> anyhow::Result<Conclusion> {
    let client = Client::new(connection).await?;
    let namespaces: BTreeSet<Text> = if all_namespaces {
        BTreeSet::new()
    } else if flags.namespaces.is_empty() {
        BTreeSet::from([client.default_namespace().into()])
    } else {
        flags.namespaces.iter().cloned().collect()
    };
    let ResolvedSettings {
        settings,
        origin,
        mut notes,
    } = ResolvedSettings::from_cluster(flags, &client).await?;
    let scope = describe_scope(&namespaces, &settings);
    let cluster = gather(&client, settings, namespaces, |_, _| {}).await;
    notes.extend(cluster.notes.iter().cloned());

    let findings = findings::find_all(&cluster);
    // "No problems" would be a false assurance if the pods or the groups could not be read.
    let is_complete = cluster.has_all_pods && !cluster.listed_formats.is_empty();
    anyhow::ensure!(
        is_complete || !findings.is_empty(),
        "the audit is incomplete: {}",
        notes.join("; ")
    );

    let quota_held_without_pods = findings::wasted_quota_by_queue(&findings);
    let audit = Audit {
        scope,
        settings: origin,
        findings,
        quota_held_without_pods,
        notes,
    };
    show(&audit, output, text::write)?;
    Ok(Conclusion::well_if(audit.findings.is_empty()))
}

/// Returns the end of the sentence "No problems in ...". An empty set of namespaces stands for `-A`.
fn describe_scope(namespaces: &BTreeSet<Text>, settings: &Settings) -> String {
    let list = |names: &BTreeSet<Text>| Vec::from_iter(names.iter().cloned()).join(", ");
    if !namespaces.is_empty() {
        format!("namespace {}", list(namespaces))
    } else if !settings.namespaces.is_empty() {
        let served = &settings.namespaces - &settings.exclude_namespaces;
        format!(
            "the namespaces that the controller serves: {}",
            list(&served)
        )
    } else if !settings.exclude_namespaces.is_empty() {
        format!("all namespaces but {}", list(&settings.exclude_namespaces))
    } else {
        "all namespaces".into()
    }
}

fn serialize_totals<S: Serializer>(
    totals: &BTreeMap<String, Resources>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(totals.iter().map(|(queue, resources)| {
        let counted = resources.iter().filter(|(name, _)| is_queue_resource(name));
        let as_text: BTreeMap<_, _> = counted
            .map(|(name, amount)| (name, amount.to_string_for(name)))
            .collect();
        (queue, as_text)
    }))
}
