//! Runs a workload rule's expressions on one object.

use crate::Rule;
use crate::condition::Condition;
use crate::expression::{Expression, Input};
use crate::template::{PodKeys, RoleTemplate};
use podgroup_plan::record::{DesiredPods, Role, RoleLabels, RoleSet, Start, TopologyGroup};
use podgroup_plan::{MAX_PODS, Text, TextMap, keys, quoted};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

const MAX_ROLES: usize = Role::MAX_PER_GANG;
const MAX_ERROR_CHARACTERS: usize = 300;

/// What a rule says about one object.
///
/// The templates and the reservation are still JSON, and are not in `desired_pods` yet. The workload watcher reads them.
#[derive(Debug, Default)]
pub struct Evaluation {
    pub desired_pods: DesiredPods,
    pub wants_no_pods: bool,
    /// The value of `pods.areRecreated`, if the rule has that key.
    pub recreates_pods: Option<bool>,
    /// This has one item for each role.
    pub templates: Vec<RoleTemplate>,
    /// The reservation that the object states, or null.
    pub min_resources: Value,
    /// The size, if the rule gives one without taking over how the pods are grouped.
    pub size: Option<u32>,
    /// The field that the `size` expression has read.
    pub size_field: Option<Text>,
    pub queue: Option<Text>,
    pub priority_class: Option<Text>,
    pub topology: TextMap,
    /// The pod template of the object's helper Job, or null.
    pub helper: Value,
}

/// One item of the list that the `roles` expression returns.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct RoleValue {
    name: String,
    count: u32,
    min: Option<u32>,
    finished: Option<u32>,
    reserve: Option<u32>,
    starts: Option<Start>,
    after: Option<Vec<String>>,
    after_finished: Option<Vec<String>>,
    replica_size: Option<u32>,
    followers: Option<u32>,
    divisible: Option<bool>,
    worker: Option<bool>,
    indexed: Option<bool>,
    first_index: Option<u32>,
    segment_size: Option<u32>,
    topology: Option<Annotations>,
    replica_topology: Option<Annotations>,
    topology_group: Option<TopologyGroupValue>,
    annotations: Option<Annotations>,
    #[serde(default)]
    template: Value,
    #[serde(default)]
    leader_template: Value,
    #[serde(default)]
    requests: Value,
    main_container: Option<String>,
    added_containers: Option<Vec<Value>>,
    added_init_containers: Option<Vec<Value>>,
    unreadable: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TopologyGroupValue {
    name: Text,
    topology: Option<Annotations>,
}

/// An expression may give all of an object's annotations, and null for one that it lacks.
type Annotations = BTreeMap<Text, Option<Text>>;

/// Keeps only the keys that a plan could read, so that the others take no memory.
fn readable_keys(annotations: Option<&Annotations>) -> TextMap {
    let is_read = |key: &str| {
        let mut formats = podgroup_formats::ALL.iter();
        keys::is_read_by_plan(key)
            || formats.any(|format| {
                format.info().pod_keys.contains(&key) || format.info().keys.size == Some(key)
            })
    };
    let kept = annotations
        .into_iter()
        .flatten()
        .filter(|(key, _)| is_read(key));
    kept.filter_map(|(key, value)| Some((key.clone(), value.clone()?)))
        .collect()
}

impl Rule {
    /// If an expression fails, the result is [`DesiredPods::Unreadable`].
    pub fn evaluate(&self, object: &Value) -> Evaluation {
        match Input::new(object).and_then(|input| self.try_evaluate(&input)) {
            Ok(evaluation) => Evaluation {
                size_field: self.size_field(object),
                ..evaluation
            },
            Err(cause) => self.failure(&cause),
        }
    }

    /// Returns the result for an object that the rule cannot read.
    pub fn failure(&self, cause: &str) -> Evaluation {
        // The cause may quote the object, which is a user's text.
        let cause: String = cause
            .chars()
            .take(MAX_ERROR_CHARACTERS)
            .flat_map(char::escape_debug)
            .collect();
        Evaluation {
            desired_pods: DesiredPods::Unreadable(format!("rule {}, {cause}", self.name.0).into()),
            ..Evaluation::default()
        }
    }

    fn size_field(&self, object: &Value) -> Option<Text> {
        self.size.as_ref()?.first_field_in(object).map(Text::from)
    }

    fn try_evaluate(&self, object: &Input) -> Result<Evaluation, String> {
        let name_from = |key, expression: &Option<Expression>| {
            let name = run::<Text>(key, expression.as_ref(), object)?;
            Ok::<_, String>(name.filter(|name| !name.is_empty()))
        };
        let mut evaluation = Evaluation {
            queue: name_from("queue", &self.queue)?,
            priority_class: name_from("priorityClass", &self.priority_class)?,
            topology: readable_keys(run("topology", self.topology.as_ref(), object)?.as_ref()),
            helper: run("helper", self.helper.as_ref(), object)?.unwrap_or_default(),
            wants_no_pods: run("idle", self.idle.as_ref(), object)?.unwrap_or(false),
            recreates_pods: self.recreates_pods(object)?,
            min_resources: run("minResources", self.min_resources.as_ref(), object)?
                .unwrap_or_default(),
            ..Evaluation::default()
        };
        let size = run::<u32>("size", self.size.as_ref(), object)?;
        let values = run::<Vec<RoleValue>>("roles", self.roles.as_ref(), object)?;
        if let Some(count) = run("replicas", self.replicas.as_ref(), object)? {
            evaluation.desired_pods = DesiredPods::Replicas { count };
        }
        let describes_own_pods = self.groups_pods() && self.replicas.is_none();
        if values.is_none() && (size.is_none() || !describes_own_pods) {
            evaluation.size = size.filter(|size| (1..=MAX_PODS).contains(size));
            return Ok(evaluation);
        }
        let values = values.unwrap_or_default();
        if size.is_some_and(|size| size > MAX_PODS) || values.len() > MAX_ROLES {
            return Err(format!(
                "gave more than {MAX_PODS} pods or {MAX_ROLES} roles"
            ));
        }

        let mut roles = Vec::new();
        for value in values {
            let role = value
                .to_role(&roles)
                .map_err(|cause| format!("roles: {cause}"))?;
            let (template, unreadable_request) = PodKeys {
                template: value.template,
                leader_template: value.leader_template,
                requests: value.requests,
                main_container: value.main_container,
                added_containers: value.added_containers.unwrap_or_default(),
                added_init_containers: value.added_init_containers.unwrap_or_default(),
            }
            .into_template();
            roles.push(Role {
                // Where each replica has a leader, the labels name those, and a role may be called anything.
                is_leader: *role.name == *Role::LEADER
                    && !self.pods.leader_labels.is_empty()
                    && template.leader.is_null(),
                unreadable_amount: (value.unreadable.or(unreadable_request))
                    .map(|cause| as_one_line(&cause).into()),
                ..role
            });
            evaluation.templates.push(template);
        }
        if roles.is_empty() {
            // A gang without roles has one role, which takes any number of pods.
            roles.push(Role {
                min: Some(size.unwrap_or(1)),
                ..Role::rest(None)
            });
            evaluation.templates.push(RoleTemplate::default());
        }
        evaluation.desired_pods = DesiredPods::Roles(RoleSet {
            roles,
            size: size.filter(|size| *size > 0),
            max_size: None,
            labels: self.role_labels(),
        });
        Ok(evaluation)
    }

    fn recreates_pods(&self, object: &Input) -> Result<Option<bool>, String> {
        Ok(match &self.pods.are_recreated {
            None => None,
            Some(Condition::Constant(value)) => Some(*value),
            Some(Condition::Expression(expression)) => {
                Some(run("pods.areRecreated", Some(expression), object)?.unwrap_or(false))
            }
        })
    }

    fn role_labels(&self) -> RoleLabels {
        let pods = &self.pods;
        let mut shared = (pods.name_label.iter())
            .chain(&pods.gang_labels.0)
            .chain(pods.match_labels.keys());
        RoleLabels {
            role: pods.role_label.clone().map(|key| key.0),
            replica: pods.replica_label.clone().map(|key| key.0),
            shared: shared.next().map(|key| key.0.clone()),
            index_of: pods.index().map(|(_, index_of)| index_of),
            ..RoleLabels::NONE
        }
    }
}

impl RoleValue {
    fn to_role(&self, earlier: &[Role]) -> Result<Role, String> {
        let position_of = |name: &String| {
            let position = earlier
                .iter()
                .position(|role| role.name.eq_ignore_ascii_case(name));
            position.ok_or_else(|| {
                format!(
                    "the role {} comes after {}, which is not earlier in the list",
                    quoted(&self.name),
                    quoted(name)
                )
            })
        };
        let starts = self.starts.unwrap_or_default();
        let positions_of = |names: &[String]| {
            names
                .iter()
                .map(position_of)
                .collect::<Result<BTreeSet<_>, _>>()
        };
        let mut after = match &self.after {
            _ if starts == Start::Now => BTreeSet::new(),
            Some(names) => positions_of(names)?,
            None => (0..earlier.len()).collect(),
        };
        let after_finished = match starts {
            Start::Now => BTreeSet::new(),
            Start::OnceOthersRun => {
                positions_of(self.after_finished.as_deref().unwrap_or_default())?
            }
            Start::AfterOthersFinish => after.clone(),
        };
        after.extend(&after_finished);

        let count = self.count.min(MAX_PODS);
        Ok(Role {
            min: self.min.map(|min| min.min(count)),
            finished: self.finished.unwrap_or(0).min(count),
            reserve: self.reserve.unwrap_or(0).min(MAX_PODS),
            starts,
            after: Vec::from_iter(after),
            after_finished: Vec::from_iter(after_finished),
            replica_size: self.replica_size.unwrap_or(1).clamp(1, MAX_PODS),
            followers: self.followers.unwrap_or(0).min(MAX_PODS),
            is_divisible: self.divisible.unwrap_or(false),
            is_worker: self.worker.unwrap_or(count > 1),
            is_indexed: self.indexed.unwrap_or(true),
            first_index: self.first_index.unwrap_or(0),
            segment_size: self.segment_size.filter(|size| *size > 0),
            topology: readable_keys(self.topology.as_ref()),
            replica_topology: readable_keys(self.replica_topology.as_ref()),
            topology_group: self.topology_group.as_ref().map(|group| TopologyGroup {
                name: group.name.clone(),
                topology: readable_keys(group.topology.as_ref()),
            }),
            annotations: readable_keys(self.annotations.as_ref()),
            // A rule gives the largest count for a role that may have any number of pods.
            count: Some(count).filter(|count| *count < MAX_PODS),
            ..Role::new(&self.name, count)
        })
    }
}

/// A rule may pass on a user's text, which has to be short and safe to print.
fn as_one_line(text: &str) -> String {
    let printable = text.chars().filter(|character| !character.is_control());
    printable.take(MAX_ERROR_CHARACTERS).collect()
}

/// Returns `None` if the rule has no such expression, or the expression gives null.
fn run<T: DeserializeOwned>(
    key: &str,
    expression: Option<&Expression>,
    object: &Input,
) -> Result<Option<T>, String> {
    let Some(expression) = expression else {
        return Ok(None);
    };
    let value = expression
        .evaluate(object)
        .map_err(|cause| format!("{key}: {cause}"))?;
    serde_json::from_value(value).map_err(|cause| format!("{key}: {cause}"))
}
