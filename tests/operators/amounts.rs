//! Measures what the real pods of each workload in `tests/amounts` ask for.

use crate::jvm::{self, Running};
use crate::site::Site;
use podgroup_e2e::amounts::{Row, requested_by, reserved_by, rows};
use podgroup_e2e::objects::url;
use podgroup_e2e::{cluster, eventually};
use serde_json::{Value, json};

pub fn spark_by_its_operator_asks_for_what_is_reserved(site: &Site) {
    measure(site, "spark", |site, _, driver| {
        Some(jvm::run_spark_driver(site, driver))
    });
}

pub fn flink_by_its_operator_asks_for_what_is_reserved(site: &Site) {
    measure(site, "flink", |site, row, job_manager| {
        Some(jvm::run_job_manager(site, job_manager, row.slots?))
    });
}

pub fn ray_asks_for_what_is_reserved(site: &Site) {
    measure(site, "ray", |_, _, _| None);
}

/// `run_first_pod` runs the program of a pod that creates the others.
fn measure(site: &Site, program: &str, run_first_pod: fn(&Site, &Row, &Value) -> Option<Running>) {
    let mut differences = Vec::new();
    for row in rows(program) {
        let site = &Site::new(site.space.format);
        // No pod is scheduled, so none takes the node of another test.
        let queue = site.add_queue_with("", json!({"capability": {"cpu": "1m"}}));
        site.serve_config(json!({"workloads": [program], "defaultQueue": queue}));
        let workload = site.submit(row.manifest.clone());
        let group = eventually("a group exists", || {
            let error = cluster().get(&url(&workload))?["status"]["error"].take();
            assert!(error.is_null(), "{}: its operator says {error}", row.name);
            site.space.list(site.space.groups()).pop()
        });
        let _program = run_first_pod(site, &row, &site.space.live_pods()[0]);

        let expected: usize = group["spec"]["minResources"]["pods"]
            .as_str()
            .unwrap()
            .parse()
            .unwrap();
        site.scheduled_of("", expected);
        let (real, reserved) = (requested_by(&site.space.live_pods()), reserved_by(&group));
        if real != row.requests || real != reserved {
            differences.push(format!(
                "{}: the pods ask for {real:?}, and {reserved:?} was reserved",
                row.name
            ));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}
