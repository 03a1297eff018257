//! Makes the workloads and pods that Kubernetes' controllers and the operators would make of a manifest.

use super::admission::admit;
use super::wrappers;
use crate::missing_rule;
use podgroup_config::{
    Origin, RoleTemplate, Rule, RulesThatAreOff, Schema, Settings, WorkloadKind,
};
use podgroup_plan::first_roles;
use podgroup_plan::record::{DesiredPods, Role};
use podgroup_watchers::{default_requests, index_label_of_kind, membership, scheduler_to_set};
use podgroup_wire::Pod;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use std::sync::Arc;

/// Pods are made for at most this many of a workload's replicas, because each takes time and memory.
const MAX_REPLICAS: u32 = 4096;
const WANTS_NO_PODS: &str = "it wants no pods now, so it gets no group until it does";

/// The objects that one manifest leads to.
#[derive(Default)]
pub struct Expansion {
    /// The objects other than pods that the controller would watch.
    pub workloads: Vec<Value>,
    pub pods: Vec<Pods>,
    pub note: Option<String>,
}

/// Some pods that are all like this one.
pub struct Pods {
    pub pod: Value,
    pub count: u32,
}

/// An error says why the API server would refuse the manifest, or why its rule fails on it.
pub fn expand(
    manifest: &Value,
    default_namespace: &str,
    settings: &Settings,
    rules_that_are_off: &RulesThatAreOff,
) -> Result<Expansion, String> {
    let api_version = manifest["apiVersion"].as_str().unwrap_or_default();
    let kind = manifest["kind"].as_str().unwrap_or_default();
    let is_unwatched_core_kind = matches!(
        (api_version, kind),
        ("v1", "Pod" | "Namespace" | "ReplicationController")
    );
    if is_unwatched_core_kind {
        return expand_admitted(admit(manifest, default_namespace)?, settings);
    }
    // A custom kind may be watched only as another rule's part, which says nothing about an object of its own.
    let is_understood =
        |watched: &&Arc<WorkloadKind>| watched.schema != Schema::Custom || watched.rule().is_some();
    if let Some(watched) = settings
        .kind_of_manifest(api_version, kind)
        .filter(is_understood)
    {
        let mut object = admit(manifest, default_namespace)?;
        object["apiVersion"] = json!(watched.api_version);
        return expand_admitted(object, settings);
    }
    // The controller never reads a schedule, but it does read the applications that come from one.
    if kind == "ScheduledSparkApplication"
        && settings
            .kind_of_manifest(api_version, "SparkApplication")
            .is_some()
    {
        return expand_admitted(admit(manifest, default_namespace)?, settings);
    }
    expand_unknown_kind(manifest, api_version, kind, rules_that_are_off)
}

fn expand_admitted(object: Value, settings: &Settings) -> Result<Expansion, String> {
    let is_its_kind = |watched: &&Arc<WorkloadKind>| {
        object["apiVersion"] == *watched.api_version && object["kind"] == *watched.kind
    };
    let watched = settings.kinds.iter().find(is_its_kind);
    let rule = watched.and_then(|watched| watched.rule());
    if rule.is_none_or(|rule| rule.roles.is_none())
        && let Some(children) =
            wrappers::children_of(&object).filter(|children| !children.is_empty())
    {
        return expand_wrapper(object, &children, settings);
    }
    if let Some(rule) = rule
        && (rule.roles.is_some() || watched.is_some_and(|watched| watched.schema == Schema::Custom))
    {
        return expand_by_rule(rule, object, settings);
    }
    match object["kind"].as_str().unwrap_or_default() {
        "Namespace" => Ok(Expansion {
            workloads: vec![object],
            ..Expansion::default()
        }),
        "Pod" => Ok(Expansion {
            pods: vec![Pods {
                pod: default_requests(object)?,
                count: 1,
            }],
            ..Expansion::default()
        }),
        _ => expand_pod_owner(object),
    }
}

fn expand_wrapper(
    wrapper: Value,
    children: &[Value],
    settings: &Settings,
) -> Result<Expansion, String> {
    let mut all = Expansion::default();
    for child in children {
        let expansion = expand_admitted(admit_child(&wrapper, child)?, settings)?;
        all.workloads.extend(expansion.workloads);
        all.pods.extend(expansion.pods);
        all.note = all.note.or(expansion.note);
    }
    all.workloads.insert(0, wrapper);
    Ok(all)
}

/// Most unknown kinds, such as a Service, make no pods. One that mentions a scheduler probably does.
fn expand_unknown_kind(
    manifest: &Value,
    api_version: &str,
    kind: &str,
    rules_that_are_off: &RulesThatAreOff,
) -> Result<Expansion, String> {
    if !manifest["spec"].to_string().contains("\"schedulerName\"") {
        return Ok(Expansion::default());
    }
    if matches!(
        api_version.split('/').next(),
        Some("v1" | "apps" | "batch" | "extensions")
    ) {
        return Err(format!(
            "Kubernetes has no workload {kind} in {api_version}; check kind and apiVersion"
        ));
    }
    let note = match rules_that_are_off.set_for_kind(api_version, kind) {
        Some(entry) => missing_rule::describe(kind, entry),
        None => {
            "no rule covers this kind, so its pods will be grouped by their direct owner".into()
        }
    };
    Ok(Expansion {
        note: Some(note),
        ..Expansion::default()
    })
}

/// Expands one of Kubernetes' own kinds that creates pods directly.
fn expand_pod_owner(owner: Value) -> Result<Expansion, String> {
    let spec = &owner["spec"];
    let mut count = spec["replicas"]
        .as_u64()
        .or(spec["parallelism"].as_u64())
        .unwrap_or(1);
    if let Some(completions) = spec["completions"].as_u64() {
        count = count.min(completions);
    }
    if spec["suspend"] == true {
        count = 0;
    }
    let text = |field: &str| owner[field].as_str().unwrap_or_default();
    let is_indexed = text("kind") != "Job" || spec["completionMode"] == "Indexed";
    let index_label = index_label_of_kind(text("apiVersion"), text("kind")).filter(|_| is_indexed);
    let pods = PodFactory {
        owner: &owner,
        template: &spec["template"],
        suffix: "-0".into(),
        labels: Map::from_iter(index_label.map(|key| (key.into(), json!("0")))),
    }
    .make(count)?;
    Ok(Expansion {
        workloads: vec![owner],
        pods: Vec::from_iter(pods),
        note: (count == 0).then(|| WANTS_NO_PODS.into()),
    })
}

fn expand_by_rule(rule: &Rule, workload: Value, settings: &Settings) -> Result<Expansion, String> {
    let evaluation = rule.evaluate(&workload);
    let roles = match evaluation.desired_pods {
        DesiredPods::Unreadable(cause) => return Err(cause.to_string()),
        DesiredPods::Roles(set) => set.roles,
        _ => Vec::new(),
    };
    let templates: Vec<_> = evaluation.templates.iter().map(pod_template).collect();
    // If a template of a user's own kind has the role label, that is where its pods get it from.
    let label_in_templates = (rule.pods.role_label.as_deref()).filter(|key| {
        rule.origin == Origin::User
            && templates
                .iter()
                .any(|template| template["metadata"]["labels"][*key].is_string())
    });
    let make_pods = |position: usize, replica: u32, count: u32, is_leader: bool| {
        let role = &roles[position];
        let mut labels = operator_labels(rule, &workload, role, replica);
        labels.retain(|key, _| Some(&**key) != label_in_templates);
        let mut template = &templates[position];
        if is_leader || role.is_leader {
            let leader_labels = rule.pods.leader_labels.iter();
            labels.extend(leader_labels.map(|(key, value)| (key.to_string(), json!(value))));
        }
        if is_leader {
            template = &evaluation.templates[position].leader;
        }
        let factory = PodFactory {
            owner: &workload,
            template,
            suffix: format!("{}-{replica}-{is_leader}", role.name),
            labels,
        };
        factory.make(count.into())
    };
    let stays_out = |position| {
        let pods = make_pods(position, 0, 1, false).ok().flatten();
        !templates[position].is_null()
            && pods.is_some_and(|pods| !joins_gang_of_rule(&pods.pod, settings))
    };
    let left_out: Vec<_> = (0..roles.len()).map(stays_out).collect();
    // The other roles have no pods when the group is created.
    let first_roles = first_roles(&roles, |position| left_out[position]);

    let mut pods = Vec::new();
    let note = if evaluation.wants_no_pods {
        Some(WANTS_NO_PODS)
    } else if first_roles.is_empty()
        || first_roles
            .iter()
            .any(|&position| templates[position].is_null())
    {
        wrappers::unknown_offline(&workload).or(Some(
            "its rule gives no pod template, so its group cannot be known offline",
        ))
    } else {
        let max_replicas = MAX_REPLICAS / first_roles.len() as u32;
        for position in first_roles {
            let role = &roles[position];
            let has_leaders = !evaluation.templates[position].leader.is_null();
            for (replica, count) in (0..max_replicas).zip(replicas_of(role)) {
                let leaders = if has_leaders {
                    count.div_ceil(role.replica_size)
                } else {
                    0
                };
                pods.extend(make_pods(position, replica, leaders, true)?);
                pods.extend(make_pods(position, replica, count - leaders, false)?);
            }
        }
        let has_several_gangs =
            !rule.pods.gang_labels.0.is_empty() && workload["spec"]["replicas"].as_u64() > Some(1);
        has_several_gangs.then_some("each of its replicas gets a group like this one")
    };
    Ok(Expansion {
        workloads: vec![workload],
        pods,
        note: note.map(Into::into),
    })
}

/// Returns the number of pods in each of a role's replicas. A role whose replicas are single pods counts as one.
fn replicas_of(role: &Role) -> impl Iterator<Item = u32> + use<> {
    let count = role
        .count
        .or(role.min)
        .unwrap_or(0)
        .max(u32::from(role.count.is_none()));
    let size = if role.replica_size > 1 {
        role.replica_size
    } else {
        count.max(1)
    };
    (0..count)
        .step_by(size as usize)
        .map(move |first| size.min(count - first))
}

fn joins_gang_of_rule(pod: &Value, settings: &Settings) -> bool {
    let Ok(pod) = Pod::deserialize(pod) else {
        return true;
    };
    let membership = membership(settings, &pod.metadata, scheduler_of(&pod, settings));
    membership.is_ok_and(|membership| {
        membership.gang.rule.is_some() && membership.our_group() == Some(membership.gang.group)
    })
}

/// Returns the scheduler that a pod has once it has been admitted.
pub fn scheduler_of<'a>(pod: &'a Pod, settings: &'a Settings) -> &'a str {
    let named = match pod.spec.scheduler_name.as_str() {
        "" => "default-scheduler",
        name => name,
    };
    scheduler_to_set(settings, &pod.metadata.namespace, &pod.metadata, named).unwrap_or(named)
}

/// Returns a role's pod template, with one container for the requests that its operator would fill in.
fn pod_template(template: &RoleTemplate) -> Value {
    if template.requests.is_null() {
        return template.pod.clone();
    }
    let mut spec = template.pod["spec"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    spec.insert(
        "containers".into(),
        json!([{"resources": {"requests": template.requests}}]),
    );
    json!({"metadata": template.pod["metadata"], "spec": spec})
}

/// Returns the labels by which the rule recognises a pod, which the workload's operator would add.
fn operator_labels(rule: &Rule, workload: &Value, role: &Role, replica: u32) -> Map<String, Value> {
    let selector = &rule.pods;
    let mut labels = Map::new();
    for (key, value) in &selector.match_labels {
        labels.insert(key.to_string(), json!(value));
    }
    if let Some(key) = &selector.name_label {
        labels.insert(key.to_string(), workload["metadata"]["name"].clone());
    }
    for key in &selector.gang_labels.0 {
        labels.insert(key.to_string(), json!("0"));
    }
    // A plan asks only whether a pod has an index. The label may also be the role's, which then wins.
    if let Some((key, _)) = selector.index().filter(|_| role.is_indexed) {
        labels.insert(key.to_string(), json!("1"));
    }
    if let Some(key) = selector
        .role_label
        .as_ref()
        .filter(|_| *role.name != *Role::REST)
    {
        labels.insert(key.to_string(), json!(role.name));
    }
    if let Some(key) = &selector.replica_label
        && role.replica_size > 1
    {
        labels.insert(key.to_string(), json!(replica.to_string()));
    }
    labels
}

struct PodFactory<'a> {
    owner: &'a Value,
    template: &'a Value,
    /// This tells the pods' name from those of the owner's other pods.
    suffix: String,
    /// These are added to the template's labels.
    labels: Map<String, Value>,
}

impl PodFactory<'_> {
    fn make(self, count: u64) -> Result<Option<Pods>, String> {
        if count == 0 {
            return Ok(None);
        }
        let template_metadata = &self.template["metadata"];
        let mut labels = template_metadata["labels"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        labels.extend(self.labels);
        let owner_name = self.owner["metadata"]["name"].as_str().unwrap_or_default();
        let owner_kind = self.owner["kind"].as_str().unwrap_or_default();
        let metadata = json!({
            "name": format!("{owner_name}-{owner_kind}-{}", self.suffix),
            "labels": labels,
            "annotations": template_metadata["annotations"],
        });
        let pod = json!({"kind": "Pod", "metadata": metadata, "spec": self.template["spec"]});
        Ok(Some(Pods {
            pod: default_requests(admit_child(self.owner, &pod)?)?,
            count: count.try_into().unwrap_or(u32::MAX),
        }))
    }
}

fn admit_child(owner: &Value, child: &Value) -> Result<Value, String> {
    let owner_metadata = &owner["metadata"];
    let mut child = admit(
        child,
        owner_metadata["namespace"].as_str().unwrap_or_default(),
    )?;
    child["metadata"]["ownerReferences"] = json!([{
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": owner_metadata["name"],
        "uid": owner_metadata["uid"],
        "controller": true,
    }]);
    Ok(child)
}
