//! What `explain` and `audit` say when the controller itself is held up, or they may not read a workload.

use crate::inspect::ask;
use podgroup_e2e::objects::*;
use podgroup_e2e::{Install, Space, cluster, eventually, free_address, run, until};
use serde_json::{Value, json};

/// Registers a webhook for the namespace's groups. Nothing listens at its address.
fn register_broken_webhook(space: &Space) -> Value {
    let hook = json!({
        "name": "policy.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"url": format!("https://{}/", free_address())},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": space.name}},
        "rules": [{"operations": ["CREATE"], "apiGroups": ["*"], "apiVersions": ["*"], "resources": ["podgroups"]}],
    });
    let kind = Kind(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
    );
    let registration = cluster().create(&kind.named(&space.name, json!({"webhooks": [hook]})));
    let dry_run = space.groups().collection(Some(&space.name)).path + "?dryRun=All";
    let probe = space
        .groups()
        .named("probe", json!({"spec": {"minMember": 1}}));
    until("the webhook is called", || {
        cluster()
            .send(http::Method::POST, &dry_run, &probe)
            .is_err()
    });
    registration
}

#[test]
fn a_webhook_that_fails_our_write_is_named_and_a_running_controller_is_not_to_be_started() {
    let space = Space::volcano();
    cluster().define(crate::inspect::QUEUE, "Cluster", &[]);
    let _ = cluster().try_create(&crate::inspect::QUEUE.named("default", json!({})));
    let registration = register_broken_webhook(&space);
    let install = Install::prepare(&space, json!({}));
    let mut controller = install.spawn(&[]).ready();
    space.create(space.pod("train", json!({})));
    space.await_warning("policy.example.com");
    let fix = || {
        let kubeconfig = cluster().kubeconfig.to_str().unwrap();
        let words = [
            "explain",
            "pod/train",
            "-o",
            "json",
            "-n",
            &space.name,
            "--kubeconfig",
            kubeconfig,
            &install.config_flag(),
        ];
        run(&words, b"").json()["verdict"]["fix"].to_string()
    };
    assert!(fix().contains("policy.example.com"), "{}", fix());

    // Kubernetes forgets an event after an hour.
    space
        .list(EVENT)
        .iter()
        .for_each(|event| space.delete(event));
    assert!(fix().contains("which leads"), "{}", fix());
    controller.terminate();
    assert!(fix().contains("start podgroup-controller"), "{}", fix());
    cluster().delete(&registration, json!({}));
}

#[test]
fn audit_does_not_vouch_for_groups_whose_workloads_it_may_not_read() {
    let space = Space::volcano();
    let _controller = Install::start(&space, json!({}));
    space.await_group(&space.submit(JOB, "train", 1, json!({})), 1);
    const RBAC: &str = "rbac.authorization.k8s.io/v1";
    let may_list = |resources: &[&str]| json!({"rules": [{"apiGroups": ["*"], "resources": resources, "verbs": ["list"]}]});
    let role = space.create(Kind(RBAC, "Role").named("reader", may_list(&["pods", "podgroups"])));
    let binding = json!({"roleRef": {"kind": "Role", "name": "reader"}, "subjects": [{"kind": "ServiceAccount", "name": "default"}]});
    space.create(Kind(RBAC, "RoleBinding").named("reader", binding));
    let reader = cluster().as_service_account(&space.name, "default");
    let audit = || ask(&reader, &space, &["audit"]);
    let skipped = eventually("it says what it skipped", || {
        Some(audit()).filter(|ran| ran.err.contains("Job/train"))
    });
    assert_eq!(skipped.status, 2);

    space.patch(&role, may_list(&["pods", "podgroups", "jobs"]));
    let complete = eventually("it finds no problem", || {
        Some(audit()).filter(|ran| ran.status == 0)
    });
    assert!(
        complete.out.contains("cannot list"),
        "other missing rights are a note: {complete:?}"
    );
}
