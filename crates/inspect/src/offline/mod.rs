//! `plan -f`: shows the groups that manifests would get, without a cluster.
//!
//! `files.rs` reads the manifests, and `expand.rs` makes the objects that a cluster would make of them.
//! `planner.rs` puts those into the controller's own index, and plans each group. `mistake.rs` finds the field behind an error.

mod admission;
mod expand;
mod files;
mod identity;
mod mistake;
mod planner;
mod text;
mod wrappers;

use crate::output::show;
use crate::settings::ResolvedSettings;
use crate::{Conclusion, Flags, OutputFormat};
use planner::PlannedWorkload;
use podgroup_config::SettingsSource;
use serde::Serialize;
use std::path::PathBuf;

const UNKNOWN_OFFLINE: &str = "offline, group names are made from stand-in UIDs, and these are unknown: LimitRange defaults, \
    RuntimeClass overhead, the default priority class, which of several priority classes is the highest, what admission webhooks add, and a DaemonSet's nodes";

#[derive(Serialize)]
struct OfflinePlan {
    workloads: Vec<PlannedWorkload>,
    settings: String,
    notes: Vec<String>,
}

pub fn plan(flags: &Flags, paths: &[PathBuf], output: OutputFormat) -> anyhow::Result<Conclusion> {
    if let SettingsSource::ConfigMap(_) = flags.source {
        anyhow::bail!("plan needs no cluster; save the settings in a file, and pass --config");
    }
    let resolved = ResolvedSettings::without_cluster(flags)?;
    let mut manifests = Vec::new();
    for path in paths {
        files::read(path, &mut manifests)?;
    }
    let default_namespace = flags.namespaces.last().map_or("default", |name| name);

    let workloads = planner::plan_all(resolved.settings, &manifests, default_namespace)?;
    let note = if manifests.is_empty() {
        "the input has no manifest at all"
    } else {
        UNKNOWN_OFFLINE
    };
    let plan = OfflinePlan {
        workloads,
        settings: resolved.origin,
        notes: vec![note.into()],
    };
    show(&plan, output, text::write)?;
    Ok(Conclusion::well_if(
        plan.workloads
            .iter()
            .all(|workload| workload.warnings.is_empty()),
    ))
}
