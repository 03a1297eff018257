//! Spark and Flink on a cluster, as `docs/tasks/spark.md` and `docs/tasks/flink.md` describe them.

use crate::jvm;
use crate::site::Site;
use podgroup_e2e::amounts::{requested_by, reserved_by, rows};
use podgroup_e2e::objects::*;
use podgroup_e2e::until;
use podgroup_plan::keys;
use serde_json::{Value, json};

pub fn spark_without_its_operator_is_told_how_to_reserve(site: &Site) {
    site.serve(&["spark"]);
    site.add_nodes(1, 0);
    let queue = site.add_queue_with("", json!({"capability": {"cpu": "4"}}));
    let submit = |app: &str, more: &[String]| {
        let settings = [
            format!("spark.app.name={app}"),
            "spark.kubernetes.scheduler.name=volcano".into(),
            format!("spark.kubernetes.driver.annotation.{}={queue}", keys::QUEUE),
            "spark.driver.cores=2".into(),
            "spark.executor.instances=2".into(),
        ];
        jvm::submit_to_spark(site, &[&settings, more].concat());
    };
    submit("first", &[]);
    submit("second", &[]);
    site.await_running("driver", 2);
    let driver = jvm::run_spark_driver(site, &site.running("first")[0]);
    assert_eq!(site.scheduled_of("exec", 2), 0);

    until("the metrics count the starved application", || {
        site.metric("gangs", &[("queue", &queue), ("state", "Partial")]) == 1.0
    });
    let finding = &site.ask(&["audit", "-o", "json"]).json()["findings"][0];
    assert_eq!(
        [&finding["problem"], &finding["workload"]],
        ["PartlyPlaced", "Gang/first"]
    );
    let verdict = &site.ask(&["explain", "gang/first", "-o", "json"]).json()["verdict"];
    let fix = verdict["fix"].as_str().unwrap();
    let line = fix
        .split('\'')
        .nth(1)
        .unwrap_or_else(|| panic!("{verdict}"));
    assert!(
        finding["detail"].as_str().unwrap().contains(line),
        "{finding}"
    );

    drop(driver);
    site.space
        .list(POD)
        .iter()
        .for_each(|pod| site.space.delete(pod));
    submit("first", &[line.into()]);
    site.await_running("first", 1);
    submit("second", &[line.into()]);
    let _driver = jvm::run_spark_driver(site, &site.running("first")[0]);
    site.await_running("exec", 2);
    assert!(site.running("second").is_empty());
    let group = site.space.await_group_of_pod(&site.running("exec")[0]);
    assert_eq!(
        group["spec"]["minResources"]["cpu"],
        requested_by(&site.running(""))["cpu"]
    );
}

pub fn flink_without_its_operator_is_one_gang(site: &Site) {
    site.serve(&["flink"]);
    site.add_nodes(1, 0);
    let template = tempfile::NamedTempFile::new().unwrap();
    let pod = json!({"spec": {"schedulerName": "volcano", "containers": [{"name": "flink-main-container"}]}});
    std::fs::write(&template, POD.named("template", pod).to_string()).unwrap();
    let settings = [
        "kubernetes.cluster-id=stream".into(),
        format!(
            "kubernetes.pod-template-file.default={}",
            template.path().display()
        ),
        "jobmanager.memory.process.size=1g".into(),
        "taskmanager.memory.process.size=2g".into(),
    ];
    jvm::start_flink_session(site, &settings);
    site.await_running("stream", 1);
    let _job_manager = jvm::run_job_manager(site, &site.running("stream")[0], 2);
    site.await_running("taskmanager", 2);
    assert_eq!(
        site.only_group()["spec"]["minTaskMember"],
        json!({"leader": 1})
    );
    assert_eq!(site.metric("watches_failing", &[]), 0.0);
}

pub fn standalone_flink_by_its_operator_starts_whole(site: &Site) {
    site.serve(&["flink"]);
    site.add_nodes(1, 1);
    let session: Value = rows("flink").pop().unwrap().manifest;
    let on_own_nodes = json!({"spec": {"nodeSelector": site.template(0)["spec"]["nodeSelector"]}});
    let with_gpu = json!({"spec": {"containers": [{"name": "flink-main-container", "resources": {"limits": {"nvidia.com/gpu": "1"}}}]}});
    site.submit(with(session, json!({"spec": {"podTemplate": on_own_nodes, "taskManager": {"replicas": 2, "podTemplate": with_gpu}}})));
    site.starts_whole_with_one_more_gpu("app", 3);
    assert_eq!(
        reserved_by(&site.only_group()),
        requested_by(&site.running("app"))
    );
}
