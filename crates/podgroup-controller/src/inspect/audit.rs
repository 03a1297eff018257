//! `audit`: everything that is wrong with a cluster's groups.

use super::output::{Page, Tone, amounts, count, is_queue_resource, show, some_of};
use super::survey::{GroupId, Survey, held_by};
use crate::cli::{Common, Output};
use podgroup_rules::{Hold, Plan, Reason, Resources, Step, Text};
use podgroup_watch::Api;
use serde::Serialize;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
enum Problem {
    StrandedPods,
    HoldsQuotaWithoutPods,
    WrongSize,
    GangCannotForm,
    Paused,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Finding {
    problem: Problem,
    namespace: String,
    name: String,
    workload: Option<String>,
    pods: Vec<String>,
    detail: String,
    /// Whether the controller may change the group.
    ours: bool,
    controller_would: String,
    group: Option<Box<RawValue>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Audit {
    scope: String,
    settings: String,
    findings: Vec<Finding>,
    /// By queue and resource.
    quota_held_without_pods: BTreeMap<String, BTreeMap<String, String>>,
    notes: Vec<String>,
}

pub async fn audit(common: &Common, all_namespaces: bool, output: Output) -> anyhow::Result<bool> {
    let api = Api::new(&common.connection()?, |_, _| {}).await?;
    let namespaces = match common.settings().namespaces {
        _ if all_namespaces => BTreeSet::new(),
        given if given.is_empty() => BTreeSet::from([api.client().default_namespace().into()]),
        given => given,
    };
    let chosen = super::settings::from_cluster(common, &api).await?;
    let listed = |names: &BTreeSet<Text>| names.iter().cloned().collect::<Vec<_>>().join(", ");
    let (served, excluded) = (
        &chosen.settings.namespaces,
        &chosen.settings.exclude_namespaces,
    );
    let scope = match (all_namespaces, served.is_empty(), excluded.is_empty()) {
        (false, ..) => format!("namespace {}", listed(&namespaces)),
        (true, true, true) => "all namespaces".into(),
        (true, true, false) => format!("all namespaces but {}", listed(excluded)),
        (true, false, _) => format!(
            "the namespaces that the controller serves: {}",
            listed(&(served - excluded))
        ),
    };
    let mut survey = Survey::take(&api, chosen, namespaces, |_, _| {}).await;
    let is_complete = survey.has_all_pods && !survey.listed_formats.is_empty();

    let (mut findings, mut held) = (Vec::new(), BTreeMap::new());
    for id in survey.groups.keys().cloned().collect::<Vec<_>>() {
        findings.extend(examine(&mut survey, &id, &mut held));
    }
    findings.sort_by_key(|finding| finding.problem);
    let spelled = |resources: Resources| {
        let counted = resources
            .into_iter()
            .filter(|(name, _)| is_queue_resource(name));
        counted
            .map(|(name, amount)| (name.to_string(), amount.spelled_for(&name)))
            .collect()
    };
    let quota_held_without_pods = held
        .into_iter()
        .map(|(queue, resources)| (queue, spelled(resources)))
        .collect();
    let audit = Audit {
        scope,
        settings: survey.settings_from,
        findings,
        quota_held_without_pods,
        notes: survey.notes,
    };
    anyhow::ensure!(
        is_complete || !audit.findings.is_empty(),
        "the audit is incomplete: {}",
        audit.notes.join("; ")
    );
    show(&audit, output, as_text)?;
    Ok(audit.findings.is_empty())
}

fn examine(
    survey: &mut Survey,
    id: &GroupId,
    held: &mut BTreeMap<String, Resources>,
) -> Vec<Finding> {
    let plan = survey.plan(id);
    let (seen, step) = (&survey.groups[id], plan.as_ref().map(|plan| &plan.step));
    let (group, ours) = (seen.object(), id.key().is_some() && !seen.used_by_others);
    let stored = group.as_ref().unwrap_or(&Value::Null);
    let notices = plan.as_ref().map_or(&[][..], |plan| &plan.notices);
    let mut problems = Vec::new();

    // The garbage collector is about to take pods whose owner has gone.
    let are_going = step == Some(&Step::Hold(Hold::WorkloadGone)) && notices.is_empty();
    if !seen.stranded.is_empty() && !are_going {
        let lack = if group.is_some() {
            "not in the group yet"
        } else {
            "without a group"
        };
        problems.push((
            Problem::StrandedPods,
            format!(
                "{} {lack}: {}",
                count(seen.stranded.len(), "pod"),
                some_of(&seen.stranded)
            ),
        ));
    }
    if group.is_some() && survey.has_all_pods && seen.tally.is_idle() && !seen.used_by_others {
        let holds_quota = match stored["status"]["phase"].as_str() {
            Some("Inqueue") => true,
            // Operators make their group first, and their pods only once it is admitted.
            Some("Pending" | "Completed" | "Finished") if !ours => false,
            _ => seen.tally.finished == 0,
        };
        if holds_quota {
            let (queue, resources) = (
                stored["spec"]["queue"].as_str().unwrap_or("(none)"),
                held_by(stored),
            );
            problems.push((
                Problem::HoldsQuotaWithoutPods,
                format!("reserves {} in queue {queue}", amounts(&resources)),
            ));
            let total = held.entry(queue.to_owned()).or_default();
            for (name, amount) in resources {
                let sum = total.entry(name).or_default();
                *sum = *sum + amount;
            }
        }
    }
    let size = stored["spec"]["minMember"].as_u64().unwrap_or(0);
    if let Some(desired) = plan
        .as_ref()
        .and_then(|plan| plan.desired.as_ref())
        .filter(|_| group.is_some())
    {
        let (wanted, reserved) = (
            &desired.content,
            podgroup_formats::object::read_resources(&stored["spec"]["minResources"]),
        );
        if size != u64::from(wanted.min_member) || reserved != wanted.min_resources {
            let (has, needs) = (amounts(&reserved), amounts(&wanted.min_resources));
            problems.push((
                Problem::WrongSize,
                format!(
                    "is {size} with {has}, and should be {} with {needs}",
                    wanted.min_member
                ),
            ));
        }
    }
    let unformable = notices
        .iter()
        .filter(|notice| notice.reason == Reason::GangCannotForm);
    problems.extend(unformable.map(|notice| (Problem::GangCannotForm, notice.message.clone())));
    let waits_for_more = seen.tally.live > 0
        && seen.tally.placed == 0
        && u64::from(seen.tally.live + seen.tally.finished) < size;
    if !ours && waits_for_more {
        problems.push((
            Problem::GangCannotForm,
            format!("needs {size} pods, and has {}", seen.tally.live),
        ));
    }
    if stored["metadata"]["annotations"][podgroup_rules::keys::PAUSED] == "true" {
        problems.push((
            Problem::Paused,
            "remove the annotation podgroup-controller/paused when it has served".into(),
        ));
    }

    let owner = &stored["metadata"]["ownerReferences"][0];
    let finding = |(problem, detail)| Finding {
        problem,
        namespace: id.namespace.to_string(),
        name: id.name.to_string(),
        workload: survey.workload_of(id).or_else(|| {
            Some(format!(
                "{}/{}",
                owner["kind"].as_str()?,
                owner["name"].as_str()?
            ))
        }),
        pods: if problem == Problem::StrandedPods {
            seen.stranded.clone()
        } else {
            Vec::new()
        },
        detail,
        ours,
        controller_would: match plan.as_ref().filter(|_| ours) {
            Some(_) if problem == Problem::GangCannotForm => {
                "keep its size, and reserve only for pods that can exist".into()
            }
            Some(plan) => intention(plan),
            None => "leave it: it is not ours to change".into(),
        },
        group: group.as_ref().and_then(|group| to_raw_value(group).ok()),
    };
    problems.into_iter().map(finding).collect()
}

/// Completes "the controller would ...".
pub fn intention(plan: &Plan) -> String {
    match &plan.step {
        Step::Create => "create the group".into(),
        Step::Update(_) => "update the group".into(),
        Step::Delete(release) => format!("delete it: {}", release.describe()),
        Step::Expire(_) | Step::Look => "delete it after idleGroupTTL".into(),
        Step::Rest | Step::Read(_) => "keep the group, and mark any pod that lacks it".into(),
        Step::Hold(Hold::Paused) => "leave it: it is paused".into(),
        Step::Hold(Hold::Forbidden(write)) => {
            format!("leave it: groupWrites lacks {}", serde_json::json!(write))
        }
        Step::Hold(Hold::Unsynced) => {
            "decide from the workload, which could not be read here".into()
        }
        Step::Hold(Hold::UsedByOthers) => "leave it: another scheduler's pods name it".into(),
        Step::Hold(_) => {
            format!(
                "wait: {}",
                plan.notices
                    .first()
                    .map_or("its workload is gone", |notice| &notice.message)
            )
        }
    }
}

fn as_text(audit: &Audit, page: &mut Page) {
    for findings in audit.findings.chunk_by(|a, b| a.problem == b.problem) {
        let heading = match findings[0].problem {
            Problem::StrandedPods => "Stranded pods",
            Problem::HoldsQuotaWithoutPods => "Groups that hold quota with no pods",
            Problem::WrongSize => "Groups of the wrong size",
            Problem::GangCannotForm => "Gangs that cannot form",
            Problem::Paused => "Paused groups",
        };
        page.toned(Tone::Heading, heading);
        for finding in findings {
            let workload = finding
                .workload
                .as_ref()
                .map(|name| format!(" ({name})"))
                .unwrap_or_default();
            page.line(format!(
                "  {}/{}{workload}",
                finding.namespace, finding.name
            ));
            page.line(format!("    {}", finding.detail));
            page.line(format!(
                "    the controller would {}",
                finding.controller_would
            ));
        }
        if findings[0].problem == Problem::HoldsQuotaWithoutPods {
            for (queue, resources) in &audit.quota_held_without_pods {
                let parts: Vec<_> = resources
                    .iter()
                    .map(|(name, amount)| format!("{name} {amount}"))
                    .collect();
                page.line(format!(
                    "  Total in queue {queue}: {}",
                    if parts.is_empty() {
                        "nothing".into()
                    } else {
                        parts.join(", ")
                    }
                ));
            }
        }
        page.line("");
    }
    match audit.findings.len() {
        0 => page.toned(Tone::Good, format!("No problems in {}.", audit.scope)),
        found => page.toned(
            Tone::Bad,
            format!("{} in {}.", count(found, "problem"), audit.scope),
        ),
    }
    page.footer(&audit.settings, &audit.notes);
}
