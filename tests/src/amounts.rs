//! Reads the tables in `tests/amounts`, which say what the real pods of some workloads ask for.

use crate::objects::with;
use crate::read_yaml;
use podgroup_plan::Quantity;
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// Each amount is in its shortest spelling.
pub type Amounts = BTreeMap<String, String>;

pub struct Row {
    pub name: String,
    pub manifest: Value,
    pub requests: Amounts,
    pub slots: Option<u64>,
}

/// `program` is `spark`, `flink` or `ray`.
pub fn rows(program: &str) -> Vec<Row> {
    let common = match program {
        "spark" => {
            json!({"apiVersion": "sparkoperator.k8s.io/v1beta2", "kind": "SparkApplication", "spec": {
                "type": "Scala", "sparkVersion": "4.3.0", "image": "spark", "batchScheduler": "volcano",
                "mainApplicationFile": "local:///app.jar", "mainClass": "App",
            }})
        }
        "flink" => {
            json!({"apiVersion": "flink.apache.org/v1beta1", "kind": "FlinkDeployment", "spec": {
                "image": "flink", "flinkVersion": "v2_2", "serviceAccount": "default",
                "podTemplate": {"spec": {"schedulerName": "volcano"}},
            }})
        }
        _ => json!({"apiVersion": "ray.io/v1", "kind": "RayCluster"}),
    };
    let read = |document: Value| {
        let only_in_table =
            json!({"name": null, "requests": null, "slots": null, "metadata": {"name": "app"}});
        Row {
            name: document["name"].as_str().unwrap().into(),
            requests: spelled(quantities(&document["requests"])),
            slots: document["slots"].as_u64(),
            manifest: with(with(common.clone(), document), only_in_table),
        }
    };
    let rows: Vec<_> = read_yaml(&format!("tests/amounts/{program}.yaml"))
        .into_iter()
        .map(read)
        .collect();
    assert!(!rows.is_empty());
    rows
}

/// Returns the requests in a Volcano group's reservation.
pub fn reserved_by(group: &Value) -> Amounts {
    let all = quantities(&group["spec"]["minResources"]).into_iter();
    spelled(all.filter_map(|(name, amount)| Some((name.strip_prefix("requests.")?.into(), amount))))
}

/// Adds up what these pods ask of their nodes. None may have a sidecar among its init containers.
pub fn requested_by(pods: &[Value]) -> Amounts {
    let mut total = BTreeMap::<String, Quantity>::new();
    for pod in pods {
        let requests_in = |list: &str| {
            let containers = pod["spec"][list].as_array().into_iter().flatten();
            containers.flat_map(|container| quantities(&container["resources"]["requests"]))
        };
        let mut of_pod = BTreeMap::<String, Quantity>::new();
        for (name, amount) in requests_in("containers") {
            let sum = of_pod.entry(name).or_default();
            *sum = *sum + amount;
        }
        for (name, amount) in requests_in("initContainers") {
            let peak = of_pod.entry(name).or_default();
            *peak = amount.max(*peak);
        }
        for (name, amount) in of_pod {
            let sum = total.entry(name).or_default();
            *sum = *sum + amount;
        }
    }
    spelled(total)
}

fn quantities(amounts: &Value) -> Vec<(String, Quantity)> {
    let parse = |(name, amount): (&String, &Value)| {
        (
            name.clone(),
            amount.to_string().trim_matches('"').parse().unwrap(),
        )
    };
    amounts
        .as_object()
        .into_iter()
        .flatten()
        .map(parse)
        .collect()
}

fn spelled(amounts: impl IntoIterator<Item = (String, Quantity)>) -> Amounts {
    let spell = |(name, amount): (String, Quantity)| (name.clone(), amount.to_string_for(&name));
    amounts.into_iter().map(spell).collect()
}
