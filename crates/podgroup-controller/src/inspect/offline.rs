//! `plan -f`: the groups that manifests would get.

use super::manifests::{self, Expansion, Manifest};
use super::output::{Page, Tone, amounts, count, show};
use super::survey::settled_plan;
use crate::cli::{Common, Output};
use podgroup_config::Name;
use podgroup_formats::object::{new_group, read_resources};
use podgroup_index::read::{Assignment, Unserved, assign, format_for};
use podgroup_index::wire::{Object, Pod};
use podgroup_index::{Event, Index, Key, Resource};
use podgroup_rules::record::Origin;
use podgroup_rules::{GroupName, Look, Notice, Reason, quoted};
use serde::Serialize;
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

const UNKNOWABLE: &str = "offline, group names are made from stand-in UIDs, and these are unknown: LimitRange defaults, \
    RuntimeClass overhead, the default priority class, what admission webhooks add, and a DaemonSet's nodes";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Planned {
    workload: String,
    namespace: String,
    source: String,
    groups: Vec<PlannedGroup>,
    warnings: Vec<Notice>,
    notes: Vec<String>,
    #[serde(skip)]
    keys: Vec<(Key, String)>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PlannedGroup {
    group: Value,
    grouped_by: String,
    min_member_from: String,
    queue_from: &'static str,
}

#[derive(Serialize)]
struct Report {
    workloads: Vec<Planned>,
    settings: String,
    notes: Vec<String>,
}

pub fn grouped_by(assignment: &Assignment<'_>) -> String {
    match (assignment.rule, &assignment.origin) {
        (Some(rule), _) => format!("the rule {}", rule.name.0),
        (None, Origin::Named { gang, .. }) => format!("the gang annotation, {}", quoted(gang)),
        (None, _) => "its owner".into(),
    }
}

pub fn plan(common: &Common, paths: &[PathBuf], output: Output) -> anyhow::Result<bool> {
    anyhow::ensure!(
        common.config_map.is_none(),
        "plan needs no cluster; save the settings in a file, and pass --config"
    );
    let chosen = super::settings::without_cluster(common)?;
    let mut all = Vec::new();
    paths
        .iter()
        .try_for_each(|path| manifests::read(path, &mut all))?;
    let mut index = Index::new(Arc::new(chosen.settings));
    let namespace = common.namespace.last().map_or("default", |name| &name.0);
    let mut workloads: Vec<_> = all
        .iter()
        .map(|manifest| take_in(&mut index, manifest, namespace))
        .collect();
    // Nothing else exists, and every object was given as a change, so the lists that this ends are complete.
    for source in 0..index.sources().count() {
        index.observe(source, &Event::ListEnded(0))?;
    }
    let mut shown_with = BTreeMap::new();
    for workload in &mut workloads {
        for (key, grouped_by) in std::mem::take(&mut workload.keys) {
            if let Some(first) = shown_with.get(&key) {
                workload
                    .notes
                    .push(format!("its pods join the group of {first}"));
            } else {
                add_group(&mut index, workload, &key, grouped_by);
                shown_with.insert(key, workload.workload.clone());
            }
        }
    }
    workloads.retain(|each| {
        !(each.groups.is_empty() && each.warnings.is_empty() && each.notes.is_empty())
    });
    let note = if all.is_empty() {
        "the input has no manifest at all"
    } else {
        UNKNOWABLE
    };
    let report = Report {
        workloads,
        settings: chosen.from,
        notes: vec![note.into()],
    };
    show(&report, output, as_text)?;
    Ok(report
        .workloads
        .iter()
        .all(|workload| workload.warnings.is_empty()))
}

fn take_in(index: &mut Index, Manifest { source, object }: &Manifest, namespace: &str) -> Planned {
    let word = |value: &Value| value.as_str().map(str::to_owned);
    let name =
        word(&object["metadata"]["name"]).or_else(|| word(&object["metadata"]["generateName"]));
    let mut planned = Planned {
        workload: format!(
            "{}/{}",
            word(&object["kind"]).unwrap_or_default(),
            name.unwrap_or_default()
        ),
        namespace: word(&object["metadata"]["namespace"]).unwrap_or_else(|| namespace.into()),
        source: source.clone(),
        groups: Vec::new(),
        warnings: Vec::new(),
        notes: Vec::new(),
        keys: Vec::new(),
    };
    let expansion = manifests::expand(object, namespace, index.settings());
    if let Err(cause) = expansion.and_then(|expansion| add_objects(index, &expansion, &mut planned))
    {
        planned
            .warnings
            .push(Reason::WorkloadUnreadable.because(cause));
    }
    planned
}

fn add_objects(
    index: &mut Index,
    expansion: &Expansion,
    planned: &mut Planned,
) -> Result<(), String> {
    let settings = index.settings().clone();
    let mut add = |object: Object, is_its_source: &dyn Fn(&Resource) -> bool| {
        let source = index
            .sources()
            .position(|(source, _)| is_its_source(&source.resource));
        source
            .map_or(Ok(None), |source| {
                index.observe(source, &Event::Changed(object))
            })
            .map_err(|cause| cause.0)
    };
    planned.notes.extend(expansion.note.map(Into::into));
    for workload in &expansion.workloads {
        add(workload.into(), &|resource| match resource.kind() {
            Some(kind) => {
                workload["kind"] == *kind.kind && workload["apiVersion"] == *kind.api_version
            }
            None => *resource == Resource::Namespaces && workload["kind"] == "Namespace",
        })?;
    }
    for object in expansion.pods.iter().map(Object::from) {
        let Pod {
            metadata: pod,
            spec,
            ..
        } = object
            .decode()
            .map_err(|cause| format!("its pod cannot be read: {cause}"))?;
        let scheduler = Some(spec.scheduler_name.as_str())
            .filter(|name| !name.is_empty())
            .unwrap_or("default-scheduler");
        let note = match format_for(&settings, &pod, scheduler)
            .map(|format| (format, pod.mark(format)))
        {
            Err(Unserved::Scheduler) => {
                format!("no group: its scheduler, {scheduler}, is not in schedulerNames")
            }
            Err(Unserved::Namespace) => "no group: its namespace is in excludeNamespaces".into(),
            Err(Unserved::OptedOut(_)) => "no group: it has opted out".into(),
            Ok((_, Some(own))) if GroupName::parse(own).is_none() => {
                format!("it names its own group, {}", quoted(own))
            }
            Ok((format, named)) => {
                let assignment = assign(&settings, &pod);
                let name = named.and_then(GroupName::parse).unwrap_or(assignment.home);
                let key = Key {
                    name,
                    format,
                    namespace: pod.namespace.as_str().into(),
                };
                if planned.keys.iter().all(|(earlier, _)| *earlier != key) {
                    planned.keys.push((key, grouped_by(&assignment)));
                }
                add(object, &|resource| {
                    *resource == Resource::Pods(scheduler.into())
                })?;
                continue;
            }
        };
        if !planned.notes.contains(&note) {
            planned.notes.push(note);
        }
    }
    Ok(())
}

fn add_group(index: &mut Index, workload: &mut Planned, key: &Key, grouped_by: String) {
    let Some(plan) = settled_plan(index, key, Look::Unnamed) else {
        return;
    };
    workload.warnings.extend(plan.notices);
    let Some(desired) = plan.desired else {
        return workload
            .notes
            .push("its group depends on an owner that is not in these files".into());
    };
    if let Some(Err(cause)) = desired
        .content
        .queue
        .as_ref()
        .map(|queue| queue.parse::<Name>())
    {
        workload
            .warnings
            .push(Reason::WriteRefused.because(format!("no queue can have this name: {cause}")));
    }
    if desired.owner.is_none() && desired.reserved_pods < desired.content.min_member {
        workload.notes.push(format!(
            "these files have only {} of its {} pods",
            desired.reserved_pods, desired.content.min_member
        ));
    }
    let group = new_group(key.format, &key.namespace, key.name, &desired);
    workload.groups.push(PlannedGroup {
        group,
        grouped_by,
        min_member_from: desired.size_from.join("; "),
        queue_from: desired.queue_from,
    });
}

fn as_text(report: &Report, page: &mut Page) {
    for workload in &report.workloads {
        page.toned(
            Tone::Heading,
            format!(
                "{} in {} ({})",
                workload.workload, workload.namespace, workload.source
            ),
        );
        for PlannedGroup {
            group,
            grouped_by,
            min_member_from,
            queue_from,
        } in &workload.groups
        {
            page.field(
                "Group",
                format!(
                    "{}, by {grouped_by}",
                    group["apiVersion"].as_str().unwrap_or_default()
                ),
            );
            for (field, value) in group["spec"].as_object().into_iter().flatten() {
                let plain = value.as_str().map_or_else(|| value.to_string(), Into::into);
                match field.as_str() {
                    "minMember" => page.field(field, format!("{plain}, from {min_member_from}")),
                    "minResources" => page.field(field, amounts(&read_resources(value))),
                    "queue" => page.field(field, format!("{plain}, from {queue_from}")),
                    _ => page.field("Also", format!("{field}: {plain}")),
                }
            }
        }
        workload
            .warnings
            .iter()
            .for_each(|notice| page.field("Warning", &notice.message));
        workload
            .notes
            .iter()
            .for_each(|note| page.field("Note", note));
        page.line("");
    }
    let total = |each: fn(&Planned) -> usize| report.workloads.iter().map(each).sum();
    let (groups, warnings) = (
        total(|workload| workload.groups.len()),
        total(|workload| workload.warnings.len()),
    );
    page.toned(
        if warnings == 0 { Tone::Good } else { Tone::Bad },
        format!(
            "{}, {}.",
            count(groups, "group"),
            count(warnings, "warning")
        ),
    );
    page.footer(&report.settings, &report.notes);
}
