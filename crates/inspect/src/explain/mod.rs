//! `explain`: shows the chain from a workload to its pods, their group and its queue, and says why they wait.
//!
//! It works in this order:
//! 1. `directory.rs` reads the namespace's pods, and learns who owns what.
//! 2. `search.rs` picks the pods and groups of the object that the user named.
//! 3. The `diagnosis` module reads what else those gangs need, and judges each.
//! 4. `report.rs` and `text.rs` print the result.

mod directory;
mod object_ref;
mod report;
mod search;
mod text;

use crate::diagnosis::{Evidence, EvidenceReader, GangView, Verdict};
use crate::gather::gather_without_pods;
use crate::output::show;
use crate::settings::{ResolvedSettings, USUAL_NAME};
use crate::{Conclusion, Flags, OutputFormat};
use directory::Directory;
use object_ref::ObjectRef;
use podgroup_client::{Client, Connection};
use podgroup_config::Settings;
use podgroup_plan::record::Reference;
use podgroup_plan::{Eviction, GangState, SpareReason, Text};
use podgroup_watchers::{OwnerCheck, WorkloadWatcher};
use report::{Explanation, GangReport};
use search::Search;
use std::cell::RefCell;
use std::collections::BTreeSet;

/// `object` is `KIND/NAME`, or only the kind if `name` is given.
pub async fn explain(
    connection: &Connection,
    flags: &Flags,
    object: &str,
    name: Option<&str>,
    output: OutputFormat,
) -> anyhow::Result<Conclusion> {
    let wanted = ObjectRef::parse(object, name)?;
    let client = Client::new(connection).await?;
    let namespace: Text = flags
        .namespaces
        .last()
        .cloned()
        .unwrap_or_else(|| client.default_namespace().into());
    let ResolvedSettings {
        settings,
        origin,
        config_map,
        mut notes,
    } = ResolvedSettings::from_cluster(flags, &client).await?;

    let directory = RefCell::new(Directory::default());
    let namespaces = [namespace.clone()].into();
    let mut cluster = gather_without_pods(&client, settings, namespaces, |watcher, object| {
        directory.borrow_mut().add_workload(watcher, object);
    })
    .await;
    let mut directory = directory.into_inner();
    directory
        .read_pods(&client, &mut cluster, &namespace, &wanted)
        .await?;
    notes.extend(cluster.notes.iter().cloned());

    let search = Search {
        wanted: &wanted,
        cluster: &cluster,
        directory: &directory,
    };
    let found = search.find_gangs();
    let mut cases: Vec<_> = found
        .iter()
        .map(|(id, gang)| GangView::new(&cluster, *id, &gang.summary))
        .collect();
    for plan in cases.iter_mut().filter_map(|view| view.plan.as_mut()) {
        if let Eviction::Planned { owners, .. } = &plan.eviction
            && let Err(reason) = check_owners(&client, cluster.settings(), &namespace, owners).await
        {
            plan.eviction = Eviction::Spared(vec![reason]);
        }
    }
    let mut reader = EvidenceReader::new(&client, &mut notes);
    if cases.iter().any(GangView::has_stranded_pod) {
        match &config_map {
            Some((namespace, name)) => reader.read_lease(Some(namespace), name).await,
            None => reader.read_lease(None, USUAL_NAME).await,
        }
    }
    let mut evidence = read_evidence(reader, &namespace, &cases, &directory).await;
    evidence
        .failed_creates
        .retain(|(workload, _)| search.has_to_create_pods(&namespace, workload));
    let is_known = directory.knows(&wanted) && wanted.variant.is_none();
    if cases.is_empty() && !is_known && evidence.failed_creates.is_empty() {
        let unread: String = notes.iter().map(|note| format!("; {note}")).collect();
        anyhow::bail!(
            "found no {} named {:?}, and no pod of one, in the namespace {namespace}; check -n{unread}",
            wanted.kind,
            wanted.whole_name()
        );
    }

    let gangs = cases
        .into_iter()
        .zip(found.values())
        .map(|(view, gang)| GangReport::new(view, &gang.pods, &evidence, &directory))
        .collect();
    let explanation = Explanation::new(
        namespace,
        gangs,
        Verdict::without_pods(&evidence),
        origin,
        notes,
    );
    show(&explanation, output, text::write)?;
    Ok(Conclusion::well_if(explanation.verdict.ok))
}

/// Reads a gang's owners as the controller would just before it evicts the gang.
async fn check_owners(
    client: &Client,
    settings: &Settings,
    namespace: &str,
    nearest_owners: &BTreeSet<Reference>,
) -> Result<(), SpareReason> {
    let mut check = OwnerCheck::new(nearest_owners.clone());
    while let Some((kind, owner)) = check.next_owners(settings, 1)?.pop() {
        let (url, encoding) = WorkloadWatcher { kind }.request_for(namespace, &owner.name);
        check.take_answer(&owner, client.get(&url, encoding).await.as_ref())?;
    }
    Ok(())
}

/// Reads only what some gang needs, so that a healthy workload costs no cluster-wide list of pods.
async fn read_evidence(
    mut reader: EvidenceReader<'_>,
    namespace: &str,
    cases: &[GangView<'_>],
    directory: &Directory,
) -> Evidence {
    reader
        .read_queues(&cases.iter().filter_map(GangView::queue_id).collect())
        .await;
    let lacks_pods = |view: &GangView<'_>| {
        view.state() == GangState::Idle
            || view.progress.counts.live < view.progress.size
            || view.too_few_members().is_some()
    };
    if cases.is_empty()
        || cases
            .iter()
            .any(|view| view.has_stranded_pod() || lacks_pods(view))
    {
        reader.read_warnings(namespace).await;
    }
    if cases
        .iter()
        .any(|view| view.state().lacks_nodes() && lacks_pods(view))
    {
        reader.read_resource_quotas(namespace).await;
    }
    let waiting: Vec<_> = cases
        .iter()
        .filter(|view| view.stored.is_some() && view.pods.has_pending_pod())
        .collect();
    if let Some(id) = waiting
        .iter()
        .find_map(|view| view.id.filter(|_| view.awaits_admission()))
    {
        reader.read_group_events(namespace, id.format).await;
    }
    if let Some(view) = waiting.first() {
        reader.evidence.names_holders = true;
        reader.evidence.add_holdings_in(view.cluster);
        reader
            .read_other_namespaces(view.cluster, namespace, directory.node_usage())
            .await;
        reader
            .read_nodes("there is no estimate of whether the gang fits")
            .await;
        reader
            .read_topology(
                &waiting
                    .iter()
                    .flat_map(|view| view.required_levels())
                    .collect(),
            )
            .await;
        reader
            .read_priority_classes(
                &waiting
                    .iter()
                    .filter_map(|view| view.priority_class().cloned())
                    .collect(),
            )
            .await;
    }
    reader.evidence
}
