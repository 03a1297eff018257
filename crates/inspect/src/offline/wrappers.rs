//! Makes the workloads that a wrapper's controller would make of it, such as a RayJob's RayCluster.

use serde_json::{Value, json};

/// Returns the children without their owner references, or `None` if the object is not a wrapper that we know.
pub fn children_of(wrapper: &Value) -> Option<Vec<Value>> {
    let spec = &wrapper["spec"];
    let metadata = &wrapper["metadata"];
    let child = |api_version: &str,
                 kind: &str,
                 labels_from: &Value,
                 annotations_from: &Value,
                 spec: &Value| {
        let metadata = json!({
            "name": metadata["name"],
            "labels": labels_from["labels"],
            "annotations": annotations_from["annotations"],
        });
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
    };
    let ray_cluster = |cluster: &Value| {
        cluster
            .is_object()
            .then(|| child("ray.io/v1", "RayCluster", metadata, metadata, cluster))
    };

    Some(match wrapper["kind"].as_str()? {
        "Deployment" | "Rollout" if spec["template"].is_object() => {
            vec![child(
                "apps/v1",
                "ReplicaSet",
                &spec["template"]["metadata"],
                metadata,
                spec,
            )]
        }
        "CronJob" => {
            let template = &spec["jobTemplate"];
            vec![child(
                "batch/v1",
                "Job",
                &template["metadata"],
                &template["metadata"],
                &template["spec"],
            )]
        }
        "ScheduledSparkApplication" => {
            let api_version = wrapper["apiVersion"].as_str()?;
            vec![child(
                api_version,
                "SparkApplication",
                metadata,
                &Value::Null,
                &spec["template"],
            )]
        }
        "RayService" => Vec::from_iter(ray_cluster(&spec["rayClusterConfig"])),
        "RayJob" => {
            let has_submitter = spec["submissionMode"]
                .as_str()
                .is_none_or(|mode| mode == "K8sJobMode");
            let template = spec.get("submitterPodTemplate").filter(|_| has_submitter);
            let submitter = template.map(|template| {
                child(
                    "batch/v1",
                    "Job",
                    &Value::Null,
                    &Value::Null,
                    &json!({"template": template}),
                )
            });
            ray_cluster(&cluster_of_ray_job(spec))
                .into_iter()
                .chain(submitter)
                .collect()
        }
        _ => return None,
    })
}

/// In `SidecarMode`, KubeRay adds its default submitter to the head.
fn cluster_of_ray_job(spec: &Value) -> Value {
    let mut cluster = spec["rayClusterSpec"].clone();
    let containers = cluster.pointer_mut("/headGroupSpec/template/spec/containers");
    if let Some(Value::Array(containers)) = containers
        && spec["submissionMode"] == "SidecarMode"
    {
        containers.push(json!({"name": "ray-job-submitter", "resources": {
            "requests": {"cpu": "500m", "memory": "200Mi"},
            "limits": {"cpu": "1", "memory": "1Gi"},
        }}));
    }
    cluster
}

/// Says what cannot be known offline about a kind whose pods are described elsewhere.
pub fn unknown_offline(object: &Value) -> Option<&'static str> {
    Some(match object["kind"].as_str()? {
        "TrainJob" => {
            "its JobSet comes from a runtime in the cluster, so its group cannot be known offline"
        }
        "PodCliqueSet" => "Grove divides it into PodGangs, so its groups cannot be known offline",
        "Workflow" => "each pod of its steps gets a group of one, which cannot be known offline",
        "Rollout" => "its pod template is in another object, so its group cannot be known offline",
        "RayJob" | "RayService" => {
            "it uses a RayCluster that exists already, whose group stays as it is"
        }
        _ => return None,
    })
}
