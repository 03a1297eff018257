//! `audit`: reports everything that is wrong with a cluster's groups.

mod blockers;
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
use crate::gather::{PodDetail, gather};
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
        ..
    } = ResolvedSettings::from_cluster(flags, &client).await?;
    let scope = describe::scope(&namespaces, &settings);
    let cluster = gather(
        &client,
        settings,
        namespaces,
        PodDetail::WithNodeConstraints,
    )
    .await;
    notes.extend(cluster.notes.iter().cloned());

    let evidence = read_evidence(EvidenceReader::new(&client, &mut notes), &cluster).await;
    let mut findings = findings::find_all(&cluster, &evidence);
    findings.extend(old_formats::find(&client, cluster.settings(), &mut notes).await);
    let skipped = note_on_skipped_groups(&cluster);
    // "No problems" would be a false assurance if the pods, the groups or their workloads could not be read.
    let is_complete =
        cluster.has_all_pods && !cluster.listed_formats.is_empty() && skipped.is_none();
    notes.extend(skipped);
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

fn note_on_skipped_groups(cluster: &ClusterSnapshot) -> Option<String> {
    let skipped = cluster
        .groups
        .keys()
        .filter(|id| cluster.has_unread_workload(id));
    let skipped: Vec<_> = skipped
        .map(|id| {
            format!(
                "{}/{}",
                id.namespace,
                cluster.workload_name(id).as_deref().unwrap_or(&id.name)
            )
        })
        .collect();
    (!skipped.is_empty()).then(|| {
        format!(
            "skipped the groups of {}, which could not be read",
            describe::some_of(&skipped)
        )
    })
}

/// Reads the queues only if a pod is pending, and the nodes only for a required topology or an admitted gang that waits.
async fn read_evidence(mut reader: EvidenceReader<'_>, cluster: &ClusterSnapshot) -> Evidence {
    let mut queues = BTreeSet::new();
    let mut levels = BTreeSet::new();
    let mut needs_nodes = false;
    for view in GangView::all(cluster) {
        let may_block = blockers::is_admitted_and_waiting(&view);
        needs_nodes |= may_block;
        if view.pods.has_pending_pod() {
            queues.extend(view.queue_id());
        }
        if view.pods.counts.scheduled > 1 || may_block {
            levels.extend(view.required_levels());
        }
    }
    reader.read_queues(&queues).await;
    if needs_nodes || !levels.is_empty() {
        reader
            .read_nodes("it is not checked where gangs run or would fit")
            .await;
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
