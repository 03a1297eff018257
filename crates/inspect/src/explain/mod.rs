//! `explain`: shows the chain from a workload to its pods, their group and its queue, and says why they wait.
//!
//! It works in this order:
//! 1. `search.rs` finds the pods and groups of the object that the user named.
//! 2. `case.rs` collects what the cluster snapshot says about each of those gangs.
//! 3. `evidence.rs` reads the queues and events that the gangs need.
//! 4. `verdict.rs` judges each gang, without I/O.
//! 5. `report.rs` and `text.rs` print the result.

mod case;
mod evidence;
mod object_ref;
mod quota;
mod report;
mod search;
#[cfg(test)]
mod tests;
mod text;
mod verdict;

use crate::gather::gather;
use crate::output::show;
use crate::settings::ResolvedSettings;
use crate::{Conclusion, Flags, OutputFormat};
use case::Case;
use evidence::Evidence;
use object_ref::ObjectRef;
use podgroup_client::{Client, Connection};
use podgroup_plan::Text;
use report::{Explanation, GangReport};
use search::{OwnerGraph, Search};
use std::cell::RefCell;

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
        mut notes,
    } = ResolvedSettings::from_cluster(flags, &client).await?;

    let owners = RefCell::new(OwnerGraph::default());
    let cluster = gather(
        &client,
        settings,
        [namespace.clone()].into(),
        |watcher, object| {
            owners.borrow_mut().add(watcher, object);
        },
    )
    .await;
    notes.extend(cluster.notes.iter().cloned());
    let mut owners = owners.into_inner();
    if !cluster.settings().serves_namespace(&namespace) {
        owners
            .list_unserved(&client, cluster.settings(), &namespace, &mut notes)
            .await;
    }

    let search = Search {
        wanted: &wanted,
        namespace: &namespace,
        cluster: &cluster,
        owners: &owners,
    };
    let gangs = search.find_gangs(&client).await?;
    if gangs.is_empty() && !owners.knows(&wanted) {
        let unread: String = notes.iter().map(|note| format!("; {note}")).collect();
        anyhow::bail!(
            "found no {} named {:?}, and no pod of one, in the namespace {namespace}; check -n{unread}",
            wanted.kind,
            wanted.name
        );
    }

    let cases: Vec<_> = gangs
        .into_iter()
        .map(|(id, pods)| Case::new(&cluster, id, pods))
        .collect();
    let evidence = Evidence::gather(&client, &namespace, &cases, &mut notes).await;
    let gangs = cases
        .into_iter()
        .map(|case| GangReport::new(case, &evidence, &owners))
        .collect();
    let explanation = Explanation::new(namespace, gangs, origin, notes);
    show(&explanation, output, text::write)?;
    Ok(Conclusion::well_if(explanation.verdict.ok))
}
