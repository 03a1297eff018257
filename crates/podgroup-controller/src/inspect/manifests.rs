//! Reads manifests, and makes the objects that the API server and the workload controllers would.

use crate::run::read_file;
use anyhow::Context;
use podgroup_config::{Rule, Settings, yaml};
use podgroup_rules::record::{Demand, Role};
use podgroup_rules::{Quantity, keys};
use serde_json::{Map, Value, json};
use std::path::{Path, PathBuf};

const MAX_MIB: usize = 16;
/// Only a named gang's plan depends on how many like pods there are.
const MAX_NAMED_PODS: u64 = 4096;

pub struct Manifest {
    /// The file and line.
    pub source: String,
    pub object: Value,
}

/// Folders are read to any depth, without following links to folders.
pub fn read(path: &Path, into: &mut Vec<Manifest>) -> anyhow::Result<()> {
    let name = if path == "-" {
        "standard input".into()
    } else {
        path.display().to_string()
    };
    if path.is_dir() {
        let entries = path.read_dir().and_then(|all| {
            all.map(|entry| Ok(entry?.path()))
                .collect::<Result<Vec<PathBuf>, _>>()
        });
        let mut paths = entries.with_context(|| format!("cannot read {name}"))?;
        paths.sort();
        paths.retain(|path| match path.is_dir() {
            _ if path
                .file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b".")) =>
            {
                false
            }
            true => !path.is_symlink(),
            false => path.extension().is_some_and(|ending| {
                ["yaml", "yml", "json"]
                    .iter()
                    .any(|each| ending.eq_ignore_ascii_case(each))
            }),
        });
        return paths.iter().try_for_each(|path| read(path, into));
    }
    let bytes = read_file(path, MAX_MIB).with_context(|| format!("cannot read {name}"))?;
    for (line, document) in yaml::documents(&bytes, MAX_MIB).context(name.clone())? {
        unpack(&format!("{name}:{line}"), document, into)?;
    }
    Ok(())
}

fn unpack(source: &str, mut object: Value, into: &mut Vec<Manifest>) -> anyhow::Result<()> {
    let kind = object["kind"]
        .as_str()
        .filter(|_| object["apiVersion"].is_string());
    let is_list = kind
        .with_context(|| {
            format!("{source}: this is no manifest, since it lacks apiVersion or kind")
        })?
        .ends_with("List");
    match object.get_mut("items").filter(|_| is_list).map(Value::take) {
        Some(Value::Array(items)) => items
            .into_iter()
            .try_for_each(|item| unpack(source, item, into))?,
        Some(_) => {}
        None => into.push(Manifest {
            source: source.into(),
            object,
        }),
    }
    Ok(())
}

/// What one manifest turns into.
#[derive(Default)]
pub struct Expansion {
    pub workloads: Vec<Value>,
    pub pods: Vec<Value>,
    pub note: Option<&'static str>,
}

/// An error is something that the API server would refuse.
pub fn expand(object: &Value, namespace: &str, settings: &Settings) -> Result<Expansion, String> {
    let (api_version, kind) = (
        object["apiVersion"].as_str().unwrap_or(""),
        object["kind"].as_str().unwrap_or(""),
    );
    let watched = settings
        .kinds
        .iter()
        .find(|each| *each.api_version == *api_version && *each.kind == *kind);
    if watched.is_none()
        && !matches!(
            (api_version, kind),
            ("v1", "Pod" | "Namespace" | "ReplicationController") | ("batch/v1", "CronJob")
        )
    {
        let is_operator_s = object["spec"].to_string().contains("\"schedulerName\"");
        let is_kubernetes_own = matches!(
            api_version.split('/').next(),
            Some("v1" | "apps" | "batch" | "extensions")
        );
        if is_operator_s && is_kubernetes_own {
            return Err(format!(
                "Kubernetes has no workload {kind} in {api_version}; check kind and apiVersion"
            ));
        }
        let note = is_operator_s.then_some(
            "no rule covers this kind, so its pods will be grouped by their direct owner",
        );
        return Ok(Expansion {
            note,
            ..Expansion::default()
        });
    }
    let top = as_stored(object, namespace)?;
    if let Some(rule) = watched.and_then(|kind| kind.rule()) {
        return by_rule(rule, top);
    }
    let (spec, mut workloads) = (&top["spec"], vec![top.clone()]);
    let child = |api_version: &str, kind: &str, from: &Value, spec: &Value| {
        let metadata = json!({"name": top["metadata"]["name"], "annotations": from["metadata"]["annotations"], "labels": from["metadata"]["labels"]});
        owned_by(
            &top,
            json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}),
        )
    };
    match kind {
        "Namespace" => {
            return Ok(Expansion {
                workloads,
                ..Expansion::default()
            });
        }
        "Pod" => {
            return Ok(Expansion {
                pods: vec![with_defaults(top)?],
                ..Expansion::default()
            });
        }
        "Deployment" => {
            let inherited = json!({"metadata": {"annotations": top["metadata"]["annotations"], "labels": spec["template"]["metadata"]["labels"]}});
            workloads.push(child("apps/v1", "ReplicaSet", &inherited, spec)?);
        }
        "CronJob" => workloads.push(child(
            "batch/v1",
            "Job",
            &spec["jobTemplate"],
            &spec["jobTemplate"]["spec"],
        )?),
        _ => {}
    }
    let owner = &workloads[workloads.len() - 1];
    let spec = &owner["spec"];
    let wanted = [&spec["replicas"], &spec["parallelism"]]
        .into_iter()
        .find_map(Value::as_u64)
        .unwrap_or(1);
    let count = if spec["suspend"] == true {
        0
    } else {
        wanted.min(spec["completions"].as_u64().unwrap_or(wanted))
    };
    let pods = pods_from(owner, &spec["template"], &Map::new(), "", count)?;
    let note = (count == 0).then_some("it wants no pods now, so it gets no group until it does");
    Ok(Expansion {
        workloads,
        pods,
        note,
    })
}

fn by_rule(rule: &Rule, top: Value) -> Result<Expansion, String> {
    let (result, selector) = (rule.evaluate(&top), &rule.pods);
    let roles = match result.demand {
        Demand::Unreadable(cause) => return Err(cause.to_string()),
        Demand::Roles { roles, .. } => roles,
        _ => Vec::new(),
    };
    let note = if result.idle {
        Some("it wants no pods now, so it gets no group until it does")
    } else if roles.is_empty() || result.templates.iter().any(Value::is_null) {
        Some("its rule gives no pod template, so its group cannot be known offline")
    } else {
        None
    };
    let mut pods = Vec::new();
    for (Role { name, count, .. }, template) in roles
        .iter()
        .zip(&result.templates)
        .filter(|_| note.is_none())
    {
        let mut labels: Map<_, _> = selector
            .match_labels
            .iter()
            .map(|(key, value)| (key.to_string(), json!(value)))
            .collect();
        labels.extend(
            selector
                .name_label
                .iter()
                .map(|key| (key.to_string(), top["metadata"]["name"].clone())),
        );
        labels.extend(
            selector
                .gang_labels
                .0
                .iter()
                .map(|key| (key.to_string(), json!("0"))),
        );
        labels.extend(
            selector
                .role_label
                .iter()
                .map(|key| (key.to_string(), json!(name))),
        );
        pods.extend(pods_from(&top, template, &labels, name, (*count).into())?);
    }
    let several = (!selector.gang_labels.0.is_empty())
        .then_some("each of its replicas gets a group like this one");
    Ok(Expansion {
        workloads: vec![top],
        pods,
        note: note.or(several),
    })
}

fn pods_from(
    owner: &Value,
    template: &Value,
    labels: &Map<String, Value>,
    role: &str,
    count: u64,
) -> Result<Vec<Value>, String> {
    let (meta, owner_name) = (
        &template["metadata"],
        owner["metadata"]["name"].as_str().unwrap_or(""),
    );
    let mut all_labels = meta["labels"].as_object().cloned().unwrap_or_default();
    all_labels.extend(labels.clone());
    let pod = |number: u64| {
        let name = format!(
            "{owner_name}-{}-{role}-{number}",
            owner["kind"].as_str().unwrap_or("")
        );
        let metadata =
            json!({"name": name, "labels": all_labels, "annotations": meta["annotations"]});
        with_defaults(owned_by(
            owner,
            json!({"kind": "Pod", "metadata": metadata, "spec": template["spec"]}),
        )?)
    };
    (0..count.min(if meta["annotations"][keys::GANG].is_null() {
        1
    } else {
        MAX_NAMED_PODS
    }))
        .map(pod)
        .collect()
}

fn owned_by(owner: &Value, child: Value) -> Result<Value, String> {
    let meta = &owner["metadata"];
    let mut child = as_stored(&child, meta["namespace"].as_str().unwrap_or(""))?;
    child["metadata"]["ownerReferences"] = json!([{
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": meta["name"], "uid": meta["uid"], "controller": true,
    }]);
    Ok(child)
}

/// With a namespace and a made-up UID, and without a status.
fn as_stored(object: &Value, default_namespace: &str) -> Result<Value, String> {
    let meta = &object["metadata"];
    for map in ["labels", "annotations"] {
        if let Some((key, value)) = meta[map]
            .as_object()
            .into_iter()
            .flatten()
            .find(|(_, value)| !value.is_string() && !value.is_null())
        {
            return Err(format!(
                "{key} is {value}, but {map} must be text; put it in quotes"
            ));
        }
    }
    let name = meta["name"]
        .as_str()
        .or(meta["generateName"].as_str())
        .ok_or("it has no metadata.name")?;
    let namespace = match meta["namespace"].as_str().filter(|name| !name.is_empty()) {
        _ if object["kind"] == "Namespace" => "",
        given => given.unwrap_or(default_namespace),
    };
    let uid = uuid::Uuid::new_v5(
        &uuid::Uuid::NAMESPACE_OID,
        format!("{}/{namespace}/{name}", object["kind"]).as_bytes(),
    );
    let metadata = json!({
        "name": name, "namespace": namespace, "uid": uid.to_string(), "labels": meta["labels"], "annotations": meta["annotations"],
        "ownerReferences": meta["ownerReferences"],
    });
    let spec = object.get("spec").cloned().unwrap_or_else(|| json!({}));
    Ok(
        json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": metadata, "spec": spec}),
    )
}

/// The API server copies a limit into a missing request: a container's always, a pod's if no container asks.
fn with_defaults(mut pod: Value) -> Result<Value, String> {
    let spec = pod["spec"]
        .as_object_mut()
        .filter(|spec| spec.contains_key("containers"))
        .ok_or("its pod has no spec.containers")?;
    let mut requested = Vec::new();
    let lists = spec
        .iter_mut()
        .filter(|(key, _)| matches!(key.as_str(), "containers" | "initContainers"));
    for container in lists.filter_map(|(_, list)| list.as_array_mut()).flatten() {
        requested.extend(default_requests(container.get_mut("resources"), &[])?);
    }
    default_requests(spec.get_mut("resources"), &requested)?;
    Ok(pod)
}

/// Returns the names that are requested afterwards.
fn default_requests(
    resources: Option<&mut Value>,
    except: &[String],
) -> Result<Vec<String>, String> {
    let Some(resources) = resources.and_then(Value::as_object_mut) else {
        return Ok(Vec::new());
    };
    let part = |name: &str| {
        resources
            .get(name)
            .and_then(Value::as_object)
            .cloned()
            .unwrap_or_default()
    };
    let (mut requests, limits) = (part("requests"), part("limits"));
    for (name, amount) in requests.iter().chain(&limits) {
        let text = amount
            .as_str()
            .map_or_else(|| amount.to_string(), |text| text.trim().into());
        text.parse::<Quantity>()
            .map_err(|cause| format!("{name}: {cause}"))?;
    }
    for (name, limit) in limits
        .into_iter()
        .filter(|(name, _)| !except.contains(name) || name.starts_with("hugepages-"))
    {
        requests.entry(name).or_insert(limit);
    }
    let names = requests.keys().cloned().collect();
    resources.insert("requests".into(), requests.into());
    Ok(names)
}
