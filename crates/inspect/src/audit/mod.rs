//! `audit`: reports everything that is wrong with a cluster's groups.

mod findings;
mod missing_rules;
mod old_formats;
mod placement;
mod problem;
#[cfg(test)]
mod tests;
mod text;

use crate::cluster::ClusterSnapshot;
use crate::describe::{self, is_queue_resource};
use crate::diagnosis::{Evidence, EvidenceReader, GangView};
use crate::gather::gather;
use crate::output::show;
use crate::settings::ResolvedSettings;
use crate::{Conclusion, Flags, OutputFormat};
use findings::Finding;
use podgroup_client::{Client, Connection};
use podgroup_plan::Resources;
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
    let namespaces = flags.namespaces_to_read(all_namespaces, &client);
    let ResolvedSettings {
        settings,
        origin,
        mut notes,
    } = ResolvedSettings::from_cluster(flags, &client).await?;
    let scope = describe::scope(&namespaces, &settings);
    let cluster = gather(&client, settings, namespaces).await;
    notes.extend(cluster.notes.iter().cloned());

    let evidence = read_evidence(EvidenceReader::new(&client, &mut notes), &cluster).await;
    let mut findings = findings::find_all(&cluster, &evidence);
    findings.extend(old_formats::find(&client, cluster.settings(), &mut notes).await);
    // "No problems" would be a false assurance if the pods or the groups could not be read.
    let is_complete = cluster.has_all_pods && !cluster.listed_formats.is_empty();
    anyhow::ensure!(
        is_complete || !findings.is_empty(),
        "the audit is incomplete: {}",
        notes.join("; ")
    );

    notes.extend(missing_rules::notes(&cluster));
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

/// Reads the queues only if a pod is pending, and the nodes only if a running gang requires a topology.
async fn read_evidence(mut reader: EvidenceReader<'_>, cluster: &ClusterSnapshot) -> Evidence {
    let mut queues = BTreeSet::new();
    let mut levels = BTreeSet::new();
    for view in GangView::all(cluster) {
        if view.pods.has_pending_pod() {
            queues.extend(view.queue_id());
        }
        if view.pods.counts.scheduled > 1 {
            levels.extend(view.required_levels());
        }
    }
    reader.read_queues(&queues).await;
    if !levels.is_empty() {
        reader.read_nodes("the topology is not checked").await;
        reader.read_topology(&levels).await;
    }
    reader.evidence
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
