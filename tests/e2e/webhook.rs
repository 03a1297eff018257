//! The webhook on its own. `every_format` has it behind the API server.

use podgroup_e2e::admission::{Webhook, admit, review};
use podgroup_e2e::objects::*;
use podgroup_e2e::{Install, Process, Space, cluster, eventually, operators, until};
use podgroup_plan::keys;
use serde_json::{Value, json};
use std::net::TcpStream;

fn serving(install: &Install, webhook: &Webhook) -> Process {
    install
        .spawn(
            &webhook
                .flags()
                .iter()
                .map(String::as_str)
                .collect::<Vec<_>>(),
        )
        .ready()
}

fn owner() -> Value {
    REPLICA_SET.named(
        "web",
        json!({"metadata": {"uid": "00000000-0000-0000-0000-000000000001"}}),
    )
}

#[test]
fn it_marks_only_pods_whose_group_is_settled_and_denies_none() {
    let space = Space::volcano();
    let webhook = Webhook::default();
    let client = webhook.client(&webhook.renew(2100));
    let install = Install::prepare(&space, operators::all_rules());
    let _controller = serving(&install, &webhook);
    let owned = |rest: Value| space.pod("pod", with(owned_by(&owner()), rest));
    let marked = admit(
        &client,
        &space.name,
        owned(annotations(json!({"kept": "yes"}))),
    );
    assert_eq!(
        (
            space.mark(&marked),
            &marked["metadata"]["annotations"]["kept"]
        ),
        (Some(&*group_of(&owner())), &json!("yes"))
    );
    for (namespace, pod) in [
        ("out-of-scope", owned(json!({}))),
        (&space.name, space.pod("bare", json!({}))),
        (
            &space.name,
            owned(json!({"spec": {"schedulerName": "other"}})),
        ),
        (&space.name, owned(annotations(json!({keys::SKIP: "true"})))),
        (&space.name, owned(space.marked("hand-made"))),
        (
            &space.name,
            owned(
                json!({"metadata": {"labels": {"leaderworkerset.sigs.k8s.io/name": "its index comes later"}}}),
            ),
        ),
        (&space.name, owned(json!({"kind": "Job"}))),
        (&space.name, json!({"metadata": 7})),
    ] {
        assert_eq!(admit(&client, namespace, pod.clone()), pod);
    }
}

#[test]
fn bad_bodies_and_idle_clients_harm_no_other_request() {
    let space = Space::volcano();
    let webhook = Webhook::default();
    let client = webhook.client(&webhook.renew(2100));
    let install = Install::prepare(&space, json!({}));
    let _controller = serving(&install, &webhook);
    let refusal = |body: &Value| {
        client
            .send(http::Method::POST, "/mutate-pods", body)
            .unwrap_err()
            .status()
            .map(|status| status.as_u16())
    };
    assert_eq!(refusal(&json!(["no review"])), Some(400));
    // The server may hang up before the client has finished sending.
    assert!(matches!(
        refusal(&review(&space.name, &json!("x".repeat(5 << 20)))),
        Some(413) | None
    ));
    let _idle: Vec<_> = (0..600)
        .map(|_| TcpStream::connect(&webhook.address).unwrap())
        .collect();
    let large = with(
        owned_by(&owner()),
        annotations(json!({"large": "x".repeat(1 << 20)})),
    );
    let newcomer = webhook.client(&webhook.certificate());
    assert!(
        space
            .mark(&admit(&newcomer, &space.name, space.pod("pod", large)))
            .is_some()
    );
}

#[test]
fn a_renewed_certificate_is_served_without_a_restart() {
    let space = Space::volcano();
    let webhook = Webhook::default();
    webhook.renew(2100);
    let install = Install::prepare(&space, json!({}));
    let controller = serving(&install, &webhook);
    assert_eq!(
        controller.metric("webhook_certificate_expiry_timestamp_seconds"),
        4_102_444_800.0
    );
    let client = webhook.client(&webhook.renew(2101));
    until("it has the new one", || {
        controller.metric("webhook_certificate_expiry_timestamp_seconds") == 4_133_980_800.0
    });
    assert!(
        space
            .mark(&admit(
                &client,
                &space.name,
                space.pod("pod", owned_by(&owner()))
            ))
            .is_some()
    );
}

#[test]
fn its_own_certificate_is_kept_and_replaced_when_it_is_lost() {
    let space = Space::volcano();
    let install = Install::prepare(&space, json!({"webhook": {"enabled": true}}));
    let certificate = || {
        install
            .home
            .get(Kind("v1", "Secret"), "podgroup-controller")
            .unwrap()["data"]["tls.crt"]
            .clone()
    };
    let hooks = Kind(
        "admissionregistration.k8s.io/v1",
        "MutatingWebhookConfiguration",
    )
    .collection(None);
    let bundle = || {
        cluster()
            .get(&hooks.object_url(&format!("zz-podgroup-controller.{}", install.home.name)))
            .unwrap()["webhooks"][0]["clientConfig"]["caBundle"]
            .clone()
    };
    drop(install.spawn(&[]).ready());
    let first = certificate();
    let _second_run = install.spawn(&[]).ready();
    assert!(first.is_string() && (certificate(), bundle()) == (first.clone(), first.clone()));

    install.home.patch(
        &install
            .home
            .get(Kind("v1", "Secret"), "podgroup-controller")
            .unwrap(),
        json!({"data": null}),
    );
    let both = eventually("a new one is trusted", || {
        Some(bundle()).filter(|bundle| *bundle != first)
    });
    let decoded = |text: &Value| {
        base64::Engine::decode(
            &base64::engine::general_purpose::STANDARD,
            text.as_str().unwrap(),
        )
        .unwrap()
    };
    assert_eq!(
        decoded(&both),
        [decoded(&certificate()), decoded(&first)].concat()
    );
}
