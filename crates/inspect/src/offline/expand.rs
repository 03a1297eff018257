//! Makes the workloads and pods that Kubernetes' controllers and the operators would make of a manifest.

use super::admission::admit;
use podgroup_config::{Rule, Settings};
use podgroup_plan::keys;
use podgroup_plan::record::{DesiredPods, Role, Start};
use podgroup_watchers::default_requests;
use serde_json::{Map, Value, json};

/// A named gang's plan depends on how many pods it has, so up to this many are made. Other gangs need only one.
const MAX_NAMED_GANG_PODS: u64 = 4096;

const WANTS_NO_PODS: &str = "it wants no pods now, so it gets no group until it does";

/// The objects that one manifest leads to.
#[derive(Default)]
pub struct Expansion {
    /// The objects other than pods that the controller would watch.
    pub workloads: Vec<Value>,
    pub pods: Vec<Value>,
    pub note: Option<&'static str>,
}

/// An error says why the API server would refuse the manifest, or why its rule fails on it.
pub fn expand(
    manifest: &Value,
    default_namespace: &str,
    settings: &Settings,
) -> Result<Expansion, String> {
    let api_version = manifest["apiVersion"].as_str().unwrap_or_default();
    let kind = manifest["kind"].as_str().unwrap_or_default();
    let watched = settings
        .kinds
        .iter()
        .find(|watched| *watched.api_version == *api_version && *watched.kind == *kind);
    let is_understood = watched.is_some()
        || matches!(
            (api_version, kind),
            ("v1", "Pod" | "Namespace" | "ReplicationController") | ("batch/v1", "CronJob")
        );
    if !is_understood {
        return expand_unknown_kind(manifest, api_version, kind);
    }
    let object = admit(manifest, default_namespace)?;
    if let Some(rule) = watched.and_then(|watched| watched.rule()) {
        return expand_by_rule(rule, object);
    }
    match kind {
        "Namespace" => Ok(Expansion {
            workloads: vec![object],
            ..Expansion::default()
        }),
        "Pod" => Ok(Expansion {
            pods: vec![default_requests(object)?],
            ..Expansion::default()
        }),
        "Deployment" => expand_through_child(replica_set_of(&object)?, object),
        "CronJob" => expand_through_child(job_of(&object)?, object),
        _ => expand_pod_owner(object),
    }
}

/// Most unknown kinds, such as a Service, make no pods. One that mentions a scheduler probably does.
fn expand_unknown_kind(
    manifest: &Value,
    api_version: &str,
    kind: &str,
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
    let note = Some("no rule covers this kind, so its pods will be grouped by their direct owner");
    Ok(Expansion {
        note,
        ..Expansion::default()
    })
}

fn replica_set_of(deployment: &Value) -> Result<Value, String> {
    let metadata = json!({
        "name": deployment["metadata"]["name"],
        "annotations": deployment["metadata"]["annotations"],
        "labels": deployment["spec"]["template"]["metadata"]["labels"],
    });
    admit_child(
        deployment,
        &json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": deployment["spec"]}),
    )
}

fn job_of(cron_job: &Value) -> Result<Value, String> {
    let template = &cron_job["spec"]["jobTemplate"];
    let metadata = json!({
        "name": cron_job["metadata"]["name"],
        "annotations": template["metadata"]["annotations"],
        "labels": template["metadata"]["labels"],
    });
    admit_child(
        cron_job,
        &json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": template["spec"]}),
    )
}

fn expand_through_child(child: Value, parent: Value) -> Result<Expansion, String> {
    let mut expansion = expand_pod_owner(child)?;
    expansion.workloads.insert(0, parent);
    Ok(expansion)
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
    let pods = PodFactory {
        owner: &owner,
        template: &spec["template"],
        role: "",
        labels: Map::new(),
    }
    .make(count)?;
    Ok(Expansion {
        workloads: vec![owner],
        pods,
        note: (count == 0).then_some(WANTS_NO_PODS),
    })
}

fn expand_by_rule(rule: &Rule, workload: Value) -> Result<Expansion, String> {
    let evaluation = rule.evaluate(&workload);
    let roles = match evaluation.desired_pods {
        DesiredPods::Unreadable(cause) => return Err(cause.to_string()),
        DesiredPods::Roles(set) => set.roles,
        _ => Vec::new(),
    };
    // The other roles have no pods when the group is created.
    let is_first = |role: &Role| role.starts == Start::Now || role.after.is_empty();
    let templates = evaluation.templates.iter().map(|template| &template.pod);
    let first_roles: Vec<_> = roles
        .iter()
        .zip(templates)
        .filter(|(role, _)| is_first(role))
        .collect();
    let mut pods = Vec::new();
    let note = if evaluation.wants_no_pods {
        Some(WANTS_NO_PODS)
    } else if first_roles.is_empty() || first_roles.iter().any(|(_, template)| template.is_null()) {
        Some("its rule gives no pod template, so its group cannot be known offline")
    } else {
        for (role, template) in first_roles {
            let labels = operator_labels(rule, &workload, role);
            pods.extend(
                PodFactory {
                    owner: &workload,
                    template,
                    role: &role.name,
                    labels,
                }
                .make(role.count.into())?,
            );
        }
        let has_several_gangs = !rule.pods.gang_labels.0.is_empty();
        has_several_gangs.then_some("each of its replicas gets a group like this one")
    };
    Ok(Expansion {
        workloads: vec![workload],
        pods,
        note,
    })
}

/// Returns the labels by which the rule recognises a pod, which the workload's operator would add.
fn operator_labels(rule: &Rule, workload: &Value, role: &Role) -> Map<String, Value> {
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
    if let Some(key) = &selector.role_label {
        labels.insert(key.to_string(), json!(role.name));
    }
    if let Some(key) = &selector.replica_label
        && role.replica_size > 1
    {
        labels.insert(key.to_string(), json!("0"));
    }
    labels
}

struct PodFactory<'a> {
    owner: &'a Value,
    template: &'a Value,
    role: &'a str,
    /// These are added to the template's labels.
    labels: Map<String, Value>,
}

impl PodFactory<'_> {
    /// Makes enough pods to stand for `count` of them.
    fn make(self, count: u64) -> Result<Vec<Value>, String> {
        let template_metadata = &self.template["metadata"];
        let mut labels = template_metadata["labels"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        labels.extend(self.labels);
        let is_named_gang = !template_metadata["annotations"][keys::GANG].is_null();
        let limit = if is_named_gang {
            MAX_NAMED_GANG_PODS
        } else {
            1
        };
        let owner_name = self.owner["metadata"]["name"].as_str().unwrap_or_default();
        let owner_kind = self.owner["kind"].as_str().unwrap_or_default();

        let mut pods = Vec::new();
        for number in 0..count.min(limit) {
            let metadata = json!({
                "name": format!("{owner_name}-{owner_kind}-{}-{number}", self.role),
                "labels": labels,
                "annotations": template_metadata["annotations"],
            });
            let pod = json!({"kind": "Pod", "metadata": metadata, "spec": self.template["spec"]});
            pods.push(default_requests(admit_child(self.owner, &pod)?)?);
        }
        Ok(pods)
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
