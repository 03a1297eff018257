//! A gang's structure on a real API server: what is stored, and which labels the pods get.

use podgroup_e2e::objects::*;
use podgroup_e2e::operators::{all_rules, example, operate};
use podgroup_e2e::{Install, Space, cluster, stays, until};
use serde_json::{Value, json};

/// A master and three workers, of which the gang needs two pods.
fn start_elastic_job(space: &Space) -> Value {
    let elastic = json!({"spec": {"elasticPolicy": {"minReplicas": 2}}});
    let job = space.create(with(example(space, "pytorchjob"), elastic));
    operate(space, &job);
    job
}

fn await_labels(space: &Space, key: &str, expected: Value) {
    until(&format!("the pods' {key} labels are {expected}"), || {
        let pods = space.live_pods();
        let labels: Vec<_> = pods
            .iter()
            .map(|pod| &pod["metadata"]["labels"][key])
            .collect();
        json!(labels) == expected
    });
}

#[test]
fn on_kai_the_pods_labels_follow_the_groups_shape() {
    const LABEL: &str = "kai.scheduler/subgroup-name";
    let space = Space::new(&podgroup_formats::Kai);
    let _controller = Install::start(&space, all_rules());
    let job = start_elastic_job(&space);
    let leaves = json!([{"name": "master", "minMember": 1}, {"name": "worker", "minMember": 1}]);
    space.await_field(&group_of(&job), "/spec/subGroups", leaves);
    await_labels(
        &space,
        LABEL,
        json!(["master", "worker", "worker", "worker"]),
    );

    space.patch(&job, json!({"spec": {"elasticPolicy": null}}));
    space.await_field(&group_of(&job), "/spec/subGroups", Value::Null);
    await_labels(&space, LABEL, json!([null, null, null, null]));
}

#[test]
fn on_kai_a_pod_that_another_writer_takes_over_loses_only_a_label_that_would_hide_it() {
    const LABEL: &str = "kai.scheduler/subgroup-name";
    let space = Space::new(&podgroup_formats::Kai);
    let _controller = Install::start(&space, all_rules());
    start_elastic_job(&space);
    await_labels(
        &space,
        LABEL,
        json!(["master", "worker", "worker", "worker"]),
    );
    let leaves = json!({"spec": {"subGroups": [{"name": "master", "minMember": 1}]}});
    space.create(space.groups().named("structured", leaves));
    space.create(
        space
            .groups()
            .named("flat", json!({"spec": {"minMember": 1}})),
    );

    let pods = space.live_pods();
    space.set_phase(&pods[1], "Running");
    let users_label = json!({"metadata": {"labels": {LABEL: "mine"}}});
    space.patch(&pods[0], space.marked("structured"));
    space.patch(&pods[3], with(space.marked("flat"), users_label));
    for pod in &pods[1..3] {
        space.patch(pod, space.marked("flat"));
    }
    await_labels(&space, LABEL, json!(["master", null, null, "mine"]));
    let pods = space.live_pods();
    assert!(pods[1..].iter().all(|pod| space.mark(pod) == Some("flat")));
}

#[test]
fn on_kai_the_webhook_sets_the_label_at_birth() {
    let space = Space::new(&podgroup_formats::Kai);
    let install = Install::start(
        &space,
        with(all_rules(), json!({"webhook": {"enabled": true}})),
    );
    install.await_webhook(&space);
    let job = start_elastic_job(&space);
    space.await_group(&job, 4);
    let labels = json!({"metadata": {"labels": {"training.kubeflow.org/replica-type": "worker"}}});
    let pod = space.pod("late", with(owned_by(&job), labels));
    let dry_run = POD.collection(Some(&space.name)).path + "?dryRun=All";
    until("a pod is born with its label", || {
        let born = cluster().send(http::Method::POST, &dry_run, &pod).unwrap();
        born["metadata"]["labels"]["kai.scheduler/subgroup-name"] == "worker"
    });
}

#[test]
fn on_kai_the_webhook_labels_a_segment_of_a_workload_without_a_rule() {
    let space = Space::new(&podgroup_formats::Kai);
    let install = Install::start(&space, json!({"webhook": {"enabled": true}}));
    install.await_webhook(&space);
    let in_pairs = annotations(json!({podgroup_plan::keys::SEGMENT_SIZE: "2"}));
    let indexed = json!({"spec": {"completionMode": "Indexed"}});
    let job = space.submit(JOB, "train", 4, with(with(indexed, in_pairs), gang(4)));
    space.await_group(&job, 4);
    let leaf_of = |pod: &Value| pod["metadata"]["labels"]["kai.scheduler/subgroup-name"].clone();
    let leaf_of_partner = podgroup_e2e::eventually("pod 2 has its label", || {
        let pods = space.live_pods();
        let partner = pods.iter().find(|pod| name(pod).starts_with("train-2-"))?;
        Some(leaf_of(partner)).filter(Value::is_string)
    });

    let index = json!({"metadata": {"labels": {"batch.kubernetes.io/job-completion-index": "3"}}});
    let pod = space.pod("late", with(owned_by(&job), index));
    let dry_run = POD.collection(Some(&space.name)).path + "?dryRun=All";
    until("a pod is born in its segment", || {
        leaf_of(&cluster().send(http::Method::POST, &dry_run, &pod).unwrap()) == leaf_of_partner
    });
}

/// Refuses a namespace's groups as an older CRD would. The tests share one CRD, so they cannot change that itself.
struct OlderSchema {
    policy_url: String,
    binding: Value,
}

impl OlderSchema {
    /// Accepts only the groups for which `condition` holds. It does not hold for `refused_spec`.
    fn new(space: &Space, condition: &str, refused_spec: Value) -> Self {
        const API: &str = "admissionregistration.k8s.io/v1";
        let field = refused_spec.as_object().unwrap().keys().next().unwrap();
        let api_group = space.groups().0.split('/').next();
        let policy = Kind(API, "ValidatingAdmissionPolicy").named(&space.name, json!({"spec": {
            "matchConstraints": {
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": space.name}},
                "resourceRules": [{"apiGroups": [api_group], "apiVersions": ["*"], "resources": ["podgroups"], "operations": ["*"]}],
            },
            "validations": [{"expression": format!("object == null || {condition}"), "message": format!("spec.{field} is invalid")}],
        }}));
        let policies = format!("/apis/{API}/validatingadmissionpolicies");
        cluster()
            .send(http::Method::POST, &policies, &policy)
            .unwrap();
        let binding = json!({"spec": {"policyName": space.name, "validationActions": ["Deny"]}});
        let binding = Kind(API, "ValidatingAdmissionPolicyBinding").named(&space.name, binding);
        let schema = Self {
            policy_url: format!("{policies}/{}", space.name),
            binding: cluster().create(&binding),
        };
        let probe = space.groups().named("probe", json!({"spec": refused_spec}));
        let dry_run = space.groups().collection(Some(&space.name)).path + "?dryRun=All";
        until("the policy is in effect", || {
            cluster()
                .send(http::Method::POST, &dry_run, &probe)
                .is_err()
        });
        schema
    }
}

impl Drop for OlderSchema {
    fn drop(&mut self) {
        for url in [&url(&self.binding), &self.policy_url] {
            let _ = cluster().send(http::Method::DELETE, url, &json!({}));
        }
    }
}

#[test]
fn on_kai_a_running_gang_keeps_its_leaves_when_the_crd_refuses_another() {
    let space = Space::new(&podgroup_formats::Kai);
    let _schema = OlderSchema::new(
        &space,
        "object.spec.?subGroups.orValue([]).all(leaf, leaf.minMember > 0)",
        json!({"subGroups": [{"name": "a", "minMember": 0}]}),
    );
    let _controller = Install::start(&space, all_rules());
    let job = start_elastic_job(&space);
    let stored = space.await_group(&job, 4);
    for pod in space.live_pods() {
        space.set_phase(&pod, "Running");
    }

    // A pod without a role needs a leaf whose minimum is 0.
    space.create(space.pod("without-role", owned_by(&job)));
    space.await_warning("cannot store spec.subGroups");
    let group = space.await_group(&job, 5);
    assert_eq!(group["spec"]["subGroups"], stored["spec"]["subGroups"]);
    assert!(group["spec"]["subGroups"].is_array());
    stays("nothing more is written", || {
        space.list(space.groups()) == [group.clone()]
    });
}

#[test]
fn a_field_that_cannot_be_stored_is_replaced_once_and_warned_of_once() {
    let space = Space::volcano();
    let _schema = OlderSchema::new(
        &space,
        "!has(object.spec.subGroupPolicy)",
        json!({"subGroupPolicy": [{"name": "a"}]}),
    );
    let _controller = Install::start(&space, all_rules());
    let job = start_elastic_job(&space);
    await_labels(
        &space,
        "volcano.sh/task-spec",
        json!(["master", "worker", "worker", "worker"]),
    );
    let group = space.await_field(
        &group_of(&job),
        "/spec/minTaskMember",
        json!({"master": 1, "worker": 0}),
    );
    space.await_warning("cannot store spec.subGroupPolicy");
    stays("nothing more is written", || {
        space.list(space.groups()) == [group.clone()] && space.list(EVENT).len() == 1
    });
}
