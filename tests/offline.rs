//! The commands that need no cluster.

#![cfg(test)]

use podgroup_e2e::{Ran, binary, run};
use serde_json::{Value, json};

const JOB: &str = include_str!("../config/examples/job.yaml");

fn plan(input: impl AsRef<[u8]>) -> Ran {
    run(&["plan", "-f", "-", "-o", "json"], input.as_ref())
}

fn groups(ran: &Ran) -> Vec<Value> {
    let report = ran.json();
    report["workloads"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|each| each["groups"].as_array().unwrap())
        .map(|each| each["group"].clone())
        .collect()
}

#[test]
fn manifests_as_people_write_them_give_the_clean_result() {
    let expected = groups(&plan(JOB));
    assert_eq!(expected[0]["spec"]["minResources"]["nvidia.com/gpu"], "4");
    let as_json = &podgroup_e2e::parse_yaml(JOB.as_bytes())[0];
    let merged = JOB.replace(
        "  parallelism: 4\n  completions: 4\n",
        "  <<: {parallelism: &four 4}\n  completions: *four\n",
    );
    for variant in [
        format!("\u{feff}{}", JOB.replace('\n', "\r\n")),
        format!(
            "---\n# Source: empty.yaml\n---\napiVersion: v1\nkind: Service\nmetadata: {{name: a}}\n---\n{JOB}---\n"
        ),
        json!({"apiVersion": "v1", "kind": "List", "items": [as_json]}).to_string(),
        merged,
        JOB.replace("  annotations:", "  labels: {app: a, app: a, commit: 1e45678}\n  annotations:"),
        JOB.replace("parallelism: 4", "parallelism: 4.0"),
        format!("apiVersion: v1\nkind: Service\nmetadata: {{name: a}}\n---\n\u{feff}{JOB}"),
        format!("{}\n{as_json}", json!({"apiVersion": "v1", "kind": "Service"})),
        json!({"apiVersion": "batch/v1", "kind": "JobList", "items": [{"metadata": as_json["metadata"], "spec": as_json["spec"]}]}).to_string(),
    ] {
        let ran = plan(&variant);
        assert_eq!(
            (ran.status, groups(&ran)),
            (0, expected.clone()),
            "{variant}"
        );
    }
}

fn sizes(ran: &Ran) -> Vec<u64> {
    groups(ran)
        .iter()
        .map(|group| group["spec"]["minMember"].as_u64().unwrap())
        .collect()
}

#[test]
fn manifests_of_one_name_are_planned_apart() {
    for good in [
        JOB.to_owned(),
        JOB.replacen("  name: train", "  generateName: train-", 1),
    ] {
        let ran = plan(format!("{}---\n{good}", good.replace("\"4\"", "\"9\"")));
        assert_eq!((ran.status, sizes(&ran)), (1, vec![9, 4]), "{ran:?}");
    }
}

fn web(kind: &str, name: &str, owner: Option<(&str, &str)>, annotations: Value) -> Value {
    let owners = Vec::from_iter(owner.map(|(kind, name)| json!({"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": name, "controller": true})));
    let pod = json!({"schedulerName": "volcano", "containers": [{"name": "main", "resources": {"requests": {"cpu": 1, "memory": null}}}]});
    let metadata = json!({"name": name, "uid": name, "ownerReferences": owners});
    if kind == "Pod" {
        return json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": pod});
    }
    let spec = json!({"replicas": 5000, "template": {"metadata": {"annotations": annotations}, "spec": pod}});
    json!({"apiVersion": "apps/v1", "kind": kind, "metadata": metadata, "spec": spec})
}

#[test]
fn what_kubectl_get_all_prints_gives_one_group_for_a_deployment() {
    let items = [
        web("Pod", "web-1-a", Some(("ReplicaSet", "web-1")), json!({})),
        web("Deployment", "web", None, json!({})),
        web(
            "ReplicaSet",
            "web-1",
            Some(("Deployment", "web")),
            json!({}),
        ),
    ];
    let ran = plan(json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string());
    assert_eq!((ran.status, sizes(&ran)), (0, vec![1]), "{ran:?}");
    assert_eq!(ran.json()["workloads"][0]["workload"], "Deployment/web");
}

#[test]
fn a_named_gang_of_any_size_is_reserved_whole() {
    let annotations = json!({"podgroup-controller/gang": "all", "scheduling.volcano.sh/group-min-member": "5000"});
    let ran = plan(web("ReplicaSet", "web", None, annotations).to_string());
    assert_eq!(
        groups(&ran)[0]["spec"]["minResources"]["pods"],
        "5k",
        "{ran:?}"
    );
}

#[test]
fn warnings_exit_1_and_unreadable_files_2_with_their_line() {
    for (input, status, mention) in [
        (JOB.replace("\"4\"", "\"5\""), 1, "parallelism and completions"),
        (JOB.replace("\"4\"", "4"), 1, "put it in quotes"),
        (JOB.replace("kind: Job", "kind: JOB"), 1, "check kind and apiVersion"),
        (JOB.replace("8Gi", "8GB"), 1, "is not a quantity"),
        (
            JOB.replace(
                "  template:\n",
                "  template:\n    metadata: {annotations: {scheduling.volcano.sh/queue-name: A_B}}\n",
            ),
            1,
            "no queue",
        ),
        (JOB.replace("schedulerName: volcano", "schedulerName: other"), 0, "not in schedulerNames"),
        (
            "apiVersion: batch/v1\nkind: CronJob\nmetadata: {name: a}\nspec: {jobTemplate: 7}".into(),
            1,
            "spec.containers",
        ),
        ("apiVersion: apps/v1\nkind: Deployment\nmetadata: 7".into(), 1, "metadata.name"),
        (JOB.replace("\"4\"", "\"4\"#all"), 2, "comment"),
        (JOB.replace("  completions", "\tcompletions"), 2, "standard input: line 9"),
        (format!("{JOB}---\nreplicas: 2\n"), 2, "standard input:20"),
        (format!("a: {}{}", "[".repeat(99), "]".repeat(99)), 2, "deeper than 64"),
        ("#".repeat((16 << 20) + 1), 2, "16 MiB"),
    ] {
        let ran = plan(input);
        assert!(ran.status == status && (ran.out.contains(mention) || ran.err.contains(mention)), "{mention}: {ran:?}");
    }
}

#[test]
fn check_config_prints_the_settings_in_effect_or_the_mistake() {
    let good = run(
        &["check-config", "-", "--scheduler-name=koord-scheduler"],
        b"idleGroupTTL: 90s",
    );
    assert!(
        good.status == 0
            && good.out.contains("idleGroupTTL: 1m30s")
            && good.out.contains("koord-scheduler: koordinator"),
        "{good:?}"
    );
    let bad = run(&["check-config", "-"], b"\nidleGroupTtl: 90s");
    assert!(
        bad.status == 1 && bad.err.contains("line 2") && bad.err.contains("\"idleGroupTTL\""),
        "{bad:?}"
    );
    assert_eq!(run(&["check-config", "/dev/zero"], b"").status, 1);
    assert_eq!(run(&["check-config", "absent.yaml"], b"").status, 2);
}

#[test]
fn check_config_reports_an_unknown_function_in_settings_that_still_load() {
    let settings = "workloadRules:
- {name: mine, apiVersion: example.com/v1, kind: Mine, size: 'true ? 2 : object.spec.count.toNumber()'}";
    let checked = run(&["check-config", "-"], settings.as_bytes());
    assert!(
        checked.status == 1
            && checked
                .err
                .contains("rule mine calls the function toNumber")
            && checked.out.contains("kind: Mine"),
        "{checked:?}"
    );
}

#[test]
fn as_a_kubectl_plugin_it_starts_no_controller() {
    let folder = tempfile::tempdir().unwrap();
    let plugin = folder.path().join("kubectl-podgroup");
    std::os::unix::fs::symlink(binary(), &plugin).unwrap();
    let output = std::process::Command::new(&plugin)
        .env_clear()
        .output()
        .unwrap();
    assert!(
        output.status.code() == Some(2)
            && String::from_utf8_lossy(&output.stderr).contains("Usage: kubectl podgroup")
    );
    assert!(
        run(&["completion", "bash"], b"")
            .out
            .contains("--all-namespaces")
    );
}

#[test]
fn an_error_names_its_field_and_line() {
    for (example, right, wrong, expected) in [
        (
            "jobset",
            "parallelism: ",
            "parallelism: \"2\" #",
            "template.spec.parallelism is \"2\", but it must not be text",
        ),
        (
            "job",
            "parallelism: 4",
            "parallelism: four",
            "spec.parallelism is \"four\"; write a number",
        ),
        (
            "job",
            "\"4\"",
            "4",
            "group-min-member is 4, but it must be text",
        ),
        (
            "job",
            "cpu: 2",
            "cpu: lots",
            "containers[0].resources.requests.cpu: cpu: \"lots\" is not a quantity",
        ),
    ] {
        let text = std::fs::read_to_string(podgroup_e2e::in_repository(&format!(
            "config/examples/{example}.yaml"
        )))
        .unwrap();
        let text = format!("apiVersion: v1\nkind: Service\n---\n{text}");
        let line = text.lines().position(|line| line.contains(right)).unwrap() + 1;
        let ran = run(
            &["plan", "-f", "-", "--config", "config/workloads.yaml"],
            text.replace(right, wrong).as_bytes(),
        );
        assert!(
            ran.status == 1
                && ran.out.contains(&format!("line {line}: "))
                && ran.out.contains(expected),
            "{line}: {ran:?}"
        );
    }
}
