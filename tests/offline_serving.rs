//! What `plan -f` makes of services and segments.

#![cfg(test)]

use podgroup_e2e::objects::{annotations, with};
use podgroup_e2e::{Ran, in_repository, read_yaml, run};
use serde_json::{Value, json};

fn plan(manifest: &Value, settings: &str) -> Ran {
    let settings = in_repository(settings);
    let command = [
        "plan",
        "-f",
        "-",
        "-o",
        "json",
        "--config",
        settings.to_str().unwrap(),
    ];
    run(&command, manifest.to_string().as_bytes())
}

fn spec_of(ran: &Ran) -> Value {
    ran.json()["workloads"][0]["groups"][0]["group"]["spec"].take()
}

fn template() -> Value {
    let container = json!({"name": "main", "resources": {"requests": {"cpu": 1}}});
    json!({"spec": {"schedulerName": "volcano", "containers": [container]}})
}

#[test]
fn segments_that_cannot_be_made_fail_the_plan() {
    let job = |size: &str, spec: Value| {
        let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "train"},
            "spec": {"parallelism": 8, "completions": 8, "completionMode": "Indexed", "template": template()}});
        let asks = annotations(json!({
            "scheduling.volcano.sh/group-min-member": "8",
            "podgroup-controller/segment-size": size,
            "podgroup-controller/segment-required-topology": "rack",
        }));
        with(with(job, asks), json!({"spec": spec}))
    };
    let on_coscheduling =
        json!({"template": {"spec": {"schedulerName": "scheduler-plugins-scheduler"}}});
    let settings = tempfile::NamedTempFile::new().unwrap();
    let text = "{schedulerNames: [volcano, scheduler-plugins-scheduler], topologyLevels: {rack: {volcano: {tier: 1}}}}";
    std::fs::write(&settings, text).unwrap();
    let settings = settings.path().to_str().unwrap();

    assert_eq!(plan(&job("4", json!({})), settings).status, 0);
    for (manifest, phrase) in [
        (job("3", json!({})), "does not divide the 8 pods"),
        (job("four", json!({})), "a whole number above 0"),
        (
            job("4", json!({"completionMode": "NonIndexed"})),
            "have no index",
        ),
        (job("4", on_coscheduling), "segment"),
    ] {
        let ran = plan(&manifest, settings);
        assert!(
            ran.status == 1 && ran.out.contains("TopologyIgnored") && ran.out.contains(phrase),
            "{phrase}: {ran:?}"
        );
    }
}

#[test]
fn a_service_whose_rule_is_off_is_told_the_rule() {
    let ran = plan(
        &read_yaml("config/examples/disaggregatedset.yaml")[0],
        "config/config.yaml",
    );
    assert!(ran.out.contains("disaggregatedset"), "{ran:?}");
}

#[test]
fn the_example_rules_need_one_replica_of_each_role() {
    let instances = |name| json!({"name": name, "replicas": 3, "leaderWorkerPattern": {"size": 2, "template": template()}});
    let pod_groups =
        |name| json!({"name": name, "replicas": 3, "podGroupSize": 2, "template": template()});
    for (file, api_version, kind, roles) in [
        (
            "rolebasedgroup",
            "workloads.x-k8s.io/v1alpha2",
            "RoleBasedGroup",
            ["prefill", "decode"].map(instances),
        ),
        (
            "stormservice",
            "orchestration.aibrix.ai/v1alpha1",
            "RoleSet",
            ["prefill", "decode"].map(pod_groups),
        ),
    ] {
        let service = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "llm"}, "spec": {"roles": roles}});
        let ran = plan(&service, &format!("config/rules/{file}.yaml"));
        let spec = spec_of(&ran);
        assert_eq!((ran.status, &spec["minMember"]), (0, &json!(4)), "{ran:?}");
        assert_eq!(
            spec["subGroupPolicy"].as_array().map(Vec::len),
            Some(2),
            "{ran:?}"
        );
    }
    let kserve = in_repository("config/rules/kserve.yaml");
    assert_eq!(
        run(&["check-config", kserve.to_str().unwrap()], b"").status,
        0
    );
}

#[test]
fn a_template_without_its_rules_role_is_named() {
    let mut simulation = read_yaml("config/examples/simulation.yaml").remove(0);
    let with_role = |role| json!({"metadata": {"labels": {"example.com/role": role}}});
    simulation = with(
        simulation,
        json!({"spec": {"coordinator": with_role("coordinator")}}),
    );
    for (solver, phrase) in [
        (
            json!({"metadata": {"labels": null}}),
            "lack the label example.com/role",
        ),
        (with_role("solve"), "none of its roles"),
    ] {
        let ran = plan(
            &with(simulation.clone(), json!({"spec": {"solver": solver}})),
            "config/workloads.yaml",
        );
        assert!(ran.status == 1 && ran.out.contains(phrase), "{ran:?}");
    }
}
