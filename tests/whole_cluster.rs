#![cfg(test)]

use podgroup_e2e::objects::*;
use podgroup_e2e::{Install, Space, cluster, run};
use serde_json::json;

#[test]
fn the_default_install_serves_every_namespace_but_the_excluded_and_commands_find_its_settings() {
    let served = Space::volcano();
    let excluded = Space::volcano();
    let config = json!({"excludeNamespaces": [excluded.name], "queueFrom": ["namespace"], "defaultQueue": "shared"});
    let controller = Install::start(&served, json!({"namespaces": [], "config": config}));
    let ignored = excluded.create(excluded.pod("ignored", json!({})));
    assert_eq!(
        served.await_group(&served.submit(JOB, "train", 2, gang(2)), 2)["spec"]["queue"],
        "shared"
    );
    assert_eq!(
        (excluded.list(POD), excluded.list(excluded.groups())),
        (vec![ignored], vec![])
    );

    let kubeconfig = cluster().kubeconfig.to_str().unwrap();
    let explain = [
        "--kubeconfig",
        kubeconfig,
        "-n",
        &excluded.name,
        "explain",
        "pod/ignored",
        "-o",
        "json",
    ];
    let by_flag = run(&[&explain[..], &[&controller.config_flag()]].concat(), b"").json();
    assert_eq!(by_flag["verdict"]["reason"], "NotServed");
    podgroup_e2e::until("it is the only one installed, and is found", || {
        run(&explain, b"").json() == by_flag
    });
}
