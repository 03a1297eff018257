//! `explain`: the chain from a workload to its pods, their group and its queue.

use super::output::{Page, Tone, amounts, count, show, some_of};
use super::survey::{GroupId, Survey};
use super::verdict::{self, Case, Verdict};
use crate::cli::{Common, Output};
use anyhow::Context;
use podgroup_config::Settings;
use podgroup_formats::object::{new_group, read_resources};
use podgroup_index::read::assign;
use podgroup_index::wire::{Meta, Object, Pod};
use podgroup_index::{Encoding, Resource, Source};
use podgroup_rules::{Notice, Tally};
use podgroup_watch::{Api, Target};
use serde::Serialize;
use serde_json::Value;
use std::cell::RefCell;
use std::collections::BTreeMap;

const SHORT_NAMES: [(&str, &str); 9] = [
    ("po", "pod"),
    ("pg", "podgroup"),
    ("deploy", "deployment"),
    ("rs", "replicaset"),
    ("sts", "statefulset"),
    ("ds", "daemonset"),
    ("cj", "cronjob"),
    ("rc", "replicationcontroller"),
    ("lws", "leaderworkerset"),
];

/// A kind and a name.
type Link = (String, String);

/// The object that was asked about.
struct Wanted {
    kind: String,
    name: String,
}

impl Wanted {
    fn parse(object: &str, name: Option<String>) -> anyhow::Result<Self> {
        let (kind, name) = match (object.split_once('/'), name) {
            (Some((kind, name)), None) if !name.is_empty() => (kind, name.to_owned()),
            (None, Some(name)) => (object, name),
            _ => anyhow::bail!("name one object as KIND/NAME, such as pod/web-0 or job/train"),
        };
        let kind = kind.split('.').next().unwrap_or(kind).to_lowercase();
        let long = SHORT_NAMES
            .iter()
            .find(|(short, _)| *short == kind)
            .map(|(_, long)| (*long).to_owned());
        Ok(Self {
            kind: long.unwrap_or(kind),
            name,
        })
    }

    fn is_kind(&self, kind: &str) -> bool {
        self.kind
            .strip_prefix(&kind.to_lowercase())
            .is_some_and(|rest| matches!(rest, "" | "s" | "es"))
    }

    fn is(&self, (kind, name): &Link) -> bool {
        self.is_kind(kind) && self.name == *name
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Gang {
    /// From the top owner down.
    workload: Vec<String>,
    grouped_by: Option<String>,
    pods: Vec<String>,
    members: Tally,
    group_name: Option<String>,
    group: Option<Value>,
    /// What the controller would create.
    planned: Option<Value>,
    /// By field.
    sources: BTreeMap<&'static str, String>,
    queue_state: Option<String>,
    warnings: Vec<Notice>,
    verdict: Verdict,
}

#[derive(Serialize)]
struct Explanation {
    namespace: String,
    gangs: Vec<Gang>,
    verdict: Verdict,
    settings: String,
    notes: Vec<String>,
}

fn controller(meta: &Meta) -> Option<Link> {
    meta.controller()
        .map(|owner| (owner.kind.clone(), owner.name.clone()))
}

/// An object and its owners, upwards. The limit ends a cycle.
fn chain(from: Option<Link>, parents: &BTreeMap<Link, Option<Link>>) -> Vec<Link> {
    std::iter::successors(from, |link| parents.get(link)?.clone())
        .take(8)
        .collect()
}

fn group_of(settings: &Settings, pod: &Pod) -> Option<GroupId> {
    let format = settings.format_of(&pod.spec.scheduler_name)?;
    let name = pod.metadata.mark(format).map_or_else(
        || assign(settings, &pod.metadata).home.to_string(),
        Into::into,
    );
    Some(GroupId {
        namespace: pod.metadata.namespace.as_str().into(),
        name: name.into(),
        format,
    })
}

fn workload_of(settings: &Settings, pod: &Pod) -> Option<Link> {
    assign(settings, &pod.metadata)
        .workload
        .map(|workload| (workload.kind.to_string(), workload.name.to_string()))
}

pub async fn explain(
    common: &Common,
    object: &str,
    name: Option<String>,
    output: Output,
) -> anyhow::Result<bool> {
    let wanted = Wanted::parse(object, name)?;
    let api = Api::new(&common.connection()?, |_, _| {}).await?;
    let namespace = common
        .namespace
        .last()
        .map_or(api.client().default_namespace(), |name| &name.0)
        .to_owned();
    let chosen = super::settings::from_cluster(common, &api).await?;
    let parents = RefCell::new(BTreeMap::new());
    let note_parent = |source: &Source, object: &Object| {
        if let (Some(kind), Ok(meta)) = (source.resource.kind(), object.metadata()) {
            parents.borrow_mut().insert(
                (kind.kind.to_string(), meta.name.clone()),
                controller(&meta),
            );
        }
    };
    let mut survey = Survey::take(
        &api,
        chosen,
        [namespace.as_str().into()].into(),
        &note_parent,
    )
    .await;
    // The survey reads nothing that is out of scope, but a Deployment's pods are found through its ReplicaSets.
    if !survey.settings().covers(&namespace) {
        for resource in survey
            .settings()
            .kinds
            .clone()
            .into_iter()
            .map(Resource::Workloads)
        {
            let source = Source {
                resource,
                namespace: Some(namespace.as_str().into()),
            };
            let target = Target::of(&source, survey.settings());
            if let Err(failure) = api
                .list(&target, |object| note_parent(&source, &object))
                .await
            {
                survey
                    .notes
                    .push(format!("cannot list {}: {failure}", source.resource));
            }
        }
    }
    let parents = parents.into_inner();

    let mut by_group = find_pods(&api, &namespace, &wanted, survey.settings(), &parents).await?;
    for (id, seen) in &survey.groups {
        let Some(meta) = seen
            .object()
            .and_then(|mut group| serde_json::from_value::<Meta>(group["metadata"].take()).ok())
        else {
            continue;
        };
        let is_left_over = seen.tally == Tally::default()
            && chain(controller(&meta), &parents)
                .iter()
                .any(|link| wanted.is(link));
        if is_left_over || wanted.is(&("PodGroup".into(), meta.name)) {
            by_group.entry(Some(id.clone())).or_default();
        }
    }
    if by_group.is_empty()
        && !parents.iter().any(|(link, parent)| {
            wanted.is(link) || parent.as_ref().is_some_and(|link| wanted.is(link))
        })
    {
        let lacking: String = survey
            .notes
            .iter()
            .map(|note| format!("; {note}"))
            .collect();
        anyhow::bail!(
            "found no {} named {:?}, and no pod of one, in the namespace {namespace}; check -n{lacking}",
            wanted.kind,
            wanted.name
        );
    }

    let mut gangs = Vec::new();
    for (id, pods) in by_group {
        gangs.push(describe(&api, &mut survey, id, &pods, &parents).await);
    }
    let worst = gangs
        .iter()
        .map(|gang| &gang.verdict)
        .min_by_key(|verdict| verdict.ok);
    let verdict = worst.cloned().unwrap_or_else(verdict::no_pods);
    let explanation = Explanation {
        namespace,
        gangs,
        verdict,
        settings: survey.settings_from,
        notes: survey.notes,
    };
    show(&explanation, output, as_text)?;
    Ok(explanation.verdict.ok)
}

/// Pods of every scheduler, by their group.
async fn find_pods(
    api: &Api,
    namespace: &str,
    wanted: &Wanted,
    settings: &Settings,
    parents: &BTreeMap<Link, Option<Link>>,
) -> anyhow::Result<BTreeMap<Option<GroupId>, Vec<Pod>>> {
    let pods = Target::new("v1", "pods", Some(namespace)).encoded_as(Encoding::Protobuf);
    if wanted.is_kind("Pod") {
        let found = api.get(&pods.object(&wanted.name), Encoding::Json).await;
        let pod: Pod = found
            .with_context(|| format!("cannot get the pod in the namespace {namespace}"))?
            .decode()?;
        return Ok([(group_of(settings, &pod), vec![pod])].into());
    }
    let mut by_group = BTreeMap::<_, Vec<_>>::new();
    let listed = api.list(&pods, |object| {
        let Ok(pod) = object.decode::<Pod>() else {
            return;
        };
        let id = group_of(settings, &pod);
        let mut links = [
            chain(controller(&pod.metadata), parents),
            chain(workload_of(settings, &pod), parents),
        ]
        .concat();
        links.extend(
            id.as_ref()
                .map(|id| ("PodGroup".into(), id.name.to_string())),
        );
        if links.iter().any(|link| wanted.is(link)) {
            by_group.entry(id).or_default().push(pod);
        }
    });
    match listed.await {
        // The survey has a note about it, and a group can still be shown.
        Err(failure) if failure.code == 403 && wanted.is_kind("PodGroup") => {}
        other => drop(other.context("cannot list the namespace's pods")?),
    }
    Ok(by_group)
}

async fn describe(
    api: &Api,
    survey: &mut Survey,
    id: Option<GroupId>,
    pods: &[Pod],
    parents: &BTreeMap<Link, Option<Link>>,
) -> Gang {
    let plan = id.as_ref().and_then(|id| survey.plan(id));
    let seen = id.as_ref().and_then(|id| survey.groups.get(id));
    let (group, members) = (
        seen.and_then(|seen| seen.object()),
        seen.map(|seen| seen.tally).unwrap_or_default(),
    );
    let desired = plan.as_ref().and_then(|plan| plan.desired.as_ref());
    let planned = id
        .as_ref()
        .and_then(GroupId::key)
        .zip(desired)
        .map(|(key, desired)| new_group(key.format, &key.namespace, key.name, desired));

    let mut sources = BTreeMap::new();
    if let Some(desired) = desired {
        let stored_queue = group
            .as_ref()
            .and_then(|group| group["spec"]["queue"].as_str());
        let has_moved = desired
            .content
            .queue
            .as_deref()
            .zip(stored_queue)
            .is_some_and(|(planned, stored)| planned != stored)
            || (desired.content.queue.is_none()
                && stored_queue.is_some_and(|queue| queue != "default"));
        sources.insert("minMember", desired.size_from.join("; "));
        sources.insert(
            "minResources",
            format!(
                "the requests of {}",
                count(desired.reserved_pods as usize, "pod")
            ),
        );
        sources.insert(
            "queue",
            if has_moved {
                "the stored group; a queue is set at creation only"
            } else {
                desired.queue_from
            }
            .into(),
        );
    }
    let settings = survey.settings();
    let grouped_by =
        pods.first()
            .filter(|_| id.is_some())
            .map(|pod| match assign(settings, &pod.metadata) {
                assignment
                    if id
                        .as_ref()
                        .and_then(GroupId::key)
                        .is_none_or(|key| key.name != assignment.home) =>
                {
                    "the name on the pod".into()
                }
                assignment => super::offline::grouped_by(&assignment),
            });
    let owners = chain(
        pods.first().and_then(|pod| workload_of(settings, pod)),
        parents,
    );
    let mut workload: Vec<_> = owners
        .iter()
        .rev()
        .map(|(kind, name)| format!("{kind}/{name}"))
        .collect();
    if workload.is_empty() {
        workload.extend(id.as_ref().and_then(|id| survey.workload_of(id)));
    }

    let mut case = Case {
        api,
        survey,
        id: id.as_ref(),
        pods,
        group: group.as_ref(),
        planned: planned.as_ref(),
        plan: plan.as_ref(),
        members,
        queue: None,
    };
    let verdict = case.judge().await;
    Gang {
        queue_state: case
            .queue
            .and_then(|queue| queue["status"]["state"].as_str().map(Into::into)),
        pods: pods.iter().map(|pod| pod.metadata.name.clone()).collect(),
        group_name: id.map(|id| id.name.to_string()),
        warnings: plan.map(|plan| plan.notices).unwrap_or_default(),
        workload,
        grouped_by,
        members,
        group,
        planned,
        sources,
        verdict,
    }
}

fn as_text(explanation: &Explanation, page: &mut Page) {
    for gang in &explanation.gangs {
        page.toned(
            Tone::Heading,
            format!("{} in {}", gang.workload.join(" > "), explanation.namespace),
        );
        page.field(
            "Pods",
            if gang.pods.is_empty() {
                "none".into()
            } else {
                some_of(&gang.pods)
            },
        );
        if let Some(name) = &gang.group_name {
            let phase = gang
                .group
                .as_ref()
                .map_or(Some("missing"), |group| group["status"]["phase"].as_str());
            page.field(
                "Group",
                format!(
                    "{name}{}",
                    phase.map(|phase| format!(" ({phase})")).unwrap_or_default()
                ),
            );
            gang.grouped_by
                .iter()
                .for_each(|by| page.field("Grouped by", by));
            let Tally {
                live,
                placed,
                terminating,
                finished,
                ..
            } = gang.members;
            page.field(
                "Members",
                format!(
                    "{live} live ({placed} placed), {terminating} terminating, {finished} finished"
                ),
            );
        }
        let shown = |field: &str, object: &Value| match &object["spec"][field] {
            Value::Null => None,
            Value::String(text) => Some(text.clone()),
            resources @ Value::Object(_) => Some(amounts(&read_resources(resources))),
            number => Some(number.to_string()),
        };
        for field in ["minMember", "minResources", "queue"] {
            let [stored, planned] =
                [&gang.group, &gang.planned].map(|object| shown(field, object.as_ref()?));
            let value = match (stored, planned) {
                (Some(stored), Some(planned)) if stored != planned && field != "queue" => {
                    format!("{stored}; should be {planned}")
                }
                (Some(value), _) | (None, Some(value)) => value,
                (None, None) => continue,
            };
            let state = gang
                .queue_state
                .as_ref()
                .filter(|_| field == "queue")
                .map(|state| format!(" ({state})"));
            let source = gang
                .sources
                .get(field)
                .map(|source| format!(", from {source}"));
            page.field(
                field,
                format!(
                    "{value}{}{}",
                    state.unwrap_or_default(),
                    source.unwrap_or_default()
                ),
            );
        }
        let others = gang
            .warnings
            .iter()
            .filter(|notice| notice.message != gang.verdict.fix);
        others.for_each(|notice| page.field("Notice", &notice.message));
        if explanation.gangs.len() > 1 {
            page.field("State", &gang.verdict.message);
        }
        page.line("");
    }
    page.footer(&explanation.settings, &explanation.notes);
    let verdict = &explanation.verdict;
    page.toned(
        if verdict.ok { Tone::Good } else { Tone::Bad },
        format!("Verdict: {}", verdict.message),
    );
    if !verdict.fix.is_empty() {
        page.line(format!("Fix: {}", verdict.fix));
    }
}
