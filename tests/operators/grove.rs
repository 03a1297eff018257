//! Grove's own operator on KAI, without KAI's grouper.

use crate::site::Site;
use crate::workloads::pod_clique_set;
use podgroup_e2e::objects::with;
use serde_json::json;

pub fn grove_starts_each_cliques_minimum_together(site: &Site) {
    site.serve(&["grove"]);
    site.add_nodes(3, 1);
    site.submit(pod_clique_set(site, 4));
    assert_eq!(site.scheduled_of("llm", 8), 0);
    site.add_nodes(1, 1);
    site.await_running("prefill", 2);
    site.await_running("decode", 2);
}

pub fn grove_keeps_each_replica_of_a_scaling_group_in_one_rack(site: &Site) {
    site.serve(&["grove"]);
    site.add_rack("a", 3);
    site.add_rack("b", 3);
    let in_rack = json!({"topologyName": "grove", "pack": {"required": "rack"}});
    let group = json!({"name": "pair", "cliqueNames": ["prefill", "decode"], "replicas": 2, "minAvailable": 1, "topologyConstraint": in_rack});
    site.submit(with(
        pod_clique_set(site, 2),
        json!({"spec": {"template": {"podCliqueScalingGroups": [group]}}}),
    ));
    assert_eq!(site.scheduled_of("pair-0", 4), 0);
    site.add_rack("c", 4);
    site.await_running("pair-0", 4);
    assert_eq!(site.scheduled_of("pair-1", 4), 0);
    site.add_rack("d", 4);
    site.await_running("pair-1", 4);
    assert_eq!(
        [site.racks_of("pair-0"), site.racks_of("pair-1")],
        [["c"], ["d"]]
    );
}
