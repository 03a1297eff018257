//! The result of `explain`. These structs are its JSON output, so their fields must not be renamed.

use super::case::Case;
use super::evidence::Evidence;
use super::search::{Owner, OwnerGraph};
use super::verdict::Verdict;
use crate::describe::{self, count};
use podgroup_formats::json::new_group;
use podgroup_plan::record::GroupSpec;
use podgroup_plan::{EventNote, MemberCounts, Text};
use podgroup_watchers::membership;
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
        settings: String,
        notes: Vec<String>,
    ) -> Self {
        let decisive = gangs.iter().find(|gang| !gang.verdict.ok).or(gangs.first());
        let verdict = decisive.map_or_else(Verdict::no_pods, |gang| gang.verdict.clone());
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
    pub warnings: Vec<EventNote>,
    pub verdict: Verdict,

    // The text output uses these in place of the two JSON objects.
    #[serde(skip)]
    pub stored_spec: Option<GroupSpec>,
    #[serde(skip)]
    pub planned_spec: Option<GroupSpec>,
    #[serde(skip)]
    pub phase: Option<String>,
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
    pub fn new(case: Case<'_>, evidence: &Evidence, owners: &OwnerGraph) -> Self {
        Self {
            workload: owner_chain(&case, owners),
            grouped_by: grouped_by(&case),
            pods: case
                .pods
                .iter()
                .map(|pod| pod.metadata.name.clone())
                .collect(),
            members: case.members,
            planned: planned_object(&case),
            sources: value_sources(&case).unwrap_or_default(),
            queue_state: evidence
                .queue_of(&case)
                .and_then(|queue| queue.state.clone()),
            verdict: Verdict::of(&case, evidence),
            stored_spec: case.stored.as_ref().map(|stored| stored.spec.clone()),
            planned_spec: case.desired().map(|desired| desired.spec.clone()),
            phase: case
                .stored
                .as_ref()
                .and_then(|stored| stored.status.phase.clone()),
            group_name: case.id.map(|id| id.name),
            group: case.stored.map(|stored| stored.object),
            warnings: case.plan.map(|plan| plan.notes).unwrap_or_default(),
        }
    }
}

fn owner_chain(case: &Case<'_>, owners: &OwnerGraph) -> Vec<String> {
    let Some(workload) = case
        .pods
        .first()
        .and_then(|pod| Owner::workload_of(case.cluster.settings(), pod))
    else {
        return Vec::from_iter(
            case.id
                .as_ref()
                .and_then(|id| case.cluster.workload_name(id)),
        );
    };
    let mut chain: Vec<_> = owners
        .chain(Some(workload))
        .map(|owner| format!("{}/{}", owner.kind, owner.name))
        .collect();
    chain.reverse();
    chain
}

fn grouped_by(case: &Case<'_>) -> Option<String> {
    let pod = case.pods.first()?;
    let membership = membership(
        case.cluster.settings(),
        &pod.metadata,
        &pod.spec.scheduler_name,
    )
    .ok()?;
    if membership.our_group() == Some(membership.gang.group) {
        Some(describe::grouped_by(&membership.gang))
    } else {
        Some("the name on the pod".into())
    }
}

fn planned_object(case: &Case<'_>) -> Option<Value> {
    let key = case.id.as_ref()?.key()?;
    Some(new_group(
        key.format,
        &key.namespace,
        key.name,
        case.desired()?,
    ))
}

fn value_sources(case: &Case<'_>) -> Option<ValueSources> {
    let desired = case.desired()?;
    Some(ValueSources {
        min_member: Some(desired.describe_size()),
        min_resources: Some(format!(
            "the requests of {}",
            count(desired.reserved_pods as usize, "pod")
        )),
        queue: Some(desired.queue_reason.to_string()),
    })
}
