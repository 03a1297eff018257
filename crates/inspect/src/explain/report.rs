//! The result of `explain`. These structs are its JSON output, so their fields must not be renamed.

use super::directory::{Directory, FoundPod};
use crate::describe::{self, count};
use crate::diagnosis::{Evidence, GangView, Verdict};
use podgroup_formats::Part;
use podgroup_formats::json::new_group;
use podgroup_plan::record::GroupSpec;
use podgroup_plan::{EventNote, GangState, MemberCounts, RoleProgress, Text, quoted};
use serde::Serialize;
use serde_json::Value;

#[derive(Serialize)]
pub struct Explanation {
    pub namespace: Text,
    pub gangs: Vec<GangReport>,
    /// The verdict on the first gang that has a problem, or else on the first gang.
    pub verdict: Verdict,
    pub settings: String,
    pub notes: Vec<String>,
}

impl Explanation {
    pub fn new(
        namespace: Text,
        gangs: Vec<GangReport>,
        verdict_without_gangs: Verdict,
        settings: String,
        notes: Vec<String>,
    ) -> Self {
        let decisive = gangs.iter().find(|gang| !gang.verdict.ok).or(gangs.first());
        let verdict = decisive.map_or(verdict_without_gangs, |gang| gang.verdict.clone());
        Self {
            namespace,
            gangs,
            verdict,
            settings,
            notes,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GangReport {
    /// The chain of owners, from the topmost down.
    pub workload: Vec<String>,
    pub grouped_by: Option<String>,
    pub pods: Vec<String>,
    pub members: MemberCounts,
    pub group_name: Option<Text>,
    pub group: Option<Value>,
    /// The group that the controller would create.
    pub planned: Option<Value>,
    pub sources: ValueSources,
    pub queue_state: Option<String>,
    pub state: GangState,
    /// When the gang entered its state, in RFC 3339.
    pub since: String,
    pub roles: Vec<RoleProgress>,
    pub priority_class: Option<Text>,
    pub topology: Vec<String>,
    pub scheduler_message: Option<String>,
    pub warnings: Vec<EventNote>,
    /// What else the user should know, although the controller sends no event about it.
    pub notices: Vec<String>,
    pub verdict: Verdict,

    // The text output uses these in place of the two JSON objects.
    #[serde(skip)]
    pub stored_spec: Option<GroupSpec>,
    #[serde(skip)]
    pub planned_spec: Option<GroupSpec>,
    #[serde(skip)]
    pub phase: Option<String>,
    #[serde(skip)]
    pub seconds_in_state: i64,
}

/// Says where each of the group's values came from.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ValueSources {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_member: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_resources: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue: Option<String>,
}

impl GangReport {
    pub fn new(
        view: GangView<'_>,
        pods: &[&FoundPod],
        evidence: &Evidence,
        directory: &Directory,
    ) -> Self {
        Self {
            workload: owner_chain(&view, pods, directory),
            grouped_by: pods.first().and_then(|pod| pod.grouped_by.clone()),
            pods: pods.iter().map(|pod| pod.facts.name.clone()).collect(),
            members: view.id.map(|_| view.pods.counts).unwrap_or_default(),
            state: view.state(),
            since: describe::timestamp(view.since()),
            seconds_in_state: view.cluster.read_at - view.since(),
            roles: view.progress.roles.clone(),
            priority_class: view.priority_class().cloned(),
            topology: view.parts.iter().flat_map(describe_topology).collect(),
            scheduler_message: view
                .scheduler_message()
                .filter(|_| view.pods.has_pending_pod())
                .map(|message| message.text),
            notices: notices(&view, pods, evidence),
            planned: planned_object(&view),
            sources: value_sources(&view).unwrap_or_default(),
            queue_state: evidence
                .queue_of(&view)
                .and_then(|queue| queue.state.clone()),
            verdict: Verdict::of(&view, evidence),
            stored_spec: view.stored.as_ref().map(|stored| stored.spec.clone()),
            planned_spec: view.desired().map(|desired| desired.spec.clone()),
            phase: view
                .stored
                .as_ref()
                .and_then(|stored| stored.status.phase.clone()),
            group_name: view.id.map(|id| id.name.clone()),
            group: view.stored.map(|stored| stored.object),
            warnings: view.plan.map(|plan| plan.notes).unwrap_or_default(),
        }
    }
}

fn owner_chain(view: &GangView<'_>, pods: &[&FoundPod], directory: &Directory) -> Vec<String> {
    let Some(workload) = pods.first().and_then(|pod| pod.workload.clone()) else {
        return Vec::from_iter(view.workload());
    };
    let mut chain: Vec<_> = directory
        .chain(Some(workload))
        .map(|owner| format!("{}/{}", owner.kind, owner.name))
        .collect();
    chain.reverse();
    chain
}

fn describe_topology(part: &Part) -> impl Iterator<Item = String> {
    let subject = if part.name.is_empty() {
        "the gang"
    } else {
        &part.name
    };
    let levels = [
        ("requires", &part.required_level),
        ("prefers", &part.preferred_level),
    ];
    levels
        .into_iter()
        .filter_map(move |(verb, level)| Some(format!("{subject} {verb} one {}", level.as_ref()?)))
}

fn notices(view: &GangView<'_>, pods: &[&FoundPod], evidence: &Evidence) -> Vec<String> {
    let mut notices = Vec::new();
    if let Some(class) = view
        .priority_class()
        .filter(|class| evidence.missing_priority_classes.contains(*class))
    {
        notices.push(format!(
            "the priority class {} does not exist, so the gang has the default priority; create it, or correct its name",
            quoted(class)
        ));
    }
    // An operator's own group needs no rule of ours.
    let Some(plan) = &view.plan else {
        return notices;
    };
    notices.extend(
        pods.iter()
            .find_map(|pod| Some(pod.missing_rule.as_ref()?.describe())),
    );
    if view.state() == GangState::Partial {
        notices.push(format!("the controller would {}", describe::eviction(plan)));
    }
    notices
}

fn planned_object(view: &GangView<'_>) -> Option<Value> {
    let key = view.id?.key()?;
    Some(new_group(
        key.format,
        &key.namespace,
        key.name,
        view.desired()?,
    ))
}

fn value_sources(view: &GangView<'_>) -> Option<ValueSources> {
    let desired = view.desired()?;
    Some(ValueSources {
        min_member: Some(desired.describe_size()),
        min_resources: Some(format!(
            "the requests of {}",
            count(desired.reserved_pods as usize, "pod")
        )),
        queue: Some(desired.queue_reason.to_string()),
    })
}
