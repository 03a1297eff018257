//! Decoding, the index and `plan` at 15,000 and 150,000 pods, without a server: `cargo bench -p podgroup-index`.

use podgroup_config::Settings;
use podgroup_formats::json::new_group;
use podgroup_index::{Index, SourceId};
use podgroup_wire::{DecodeError, Object, Pod, WatchEvent};
use prost::Message;
use serde_json::json;
use std::hint::black_box;
use std::time::{Duration, Instant};

const PODS_PER_OWNER: usize = 10;

fn source(index: &Index, resource: &str) -> SourceId {
    let found = index
        .sources()
        .find(|state| state.source.resource.to_string() == resource);
    found.expect("the default settings watch it").id
}

fn uid(kind: u8, number: usize) -> String {
    format!("{kind:08}-0000-0000-0000-{number:012}")
}

/// About 4 KB of JSON, most of which is not read. The protobuf has that part as one field that is skipped.
fn pod(number: usize) -> Result<[Object; 2], DecodeError> {
    let owner = number / PODS_PER_OWNER;
    let env: Vec<_> = (0..50)
        .map(|n| json!({"name": format!("SETTING_NUMBER_{n}"), "value": "some-configured-value"}))
        .collect();
    let json = Object::from(&json!({
        "metadata": {
            "name": format!("app-{number}"), "namespace": "team", "uid": uid(1, number), "resourceVersion": "1",
            "labels": {"app": "web", "pod-template-hash": "abcdef"},
            "annotations": {"scheduling.k8s.io/group-name": format!("podgroup-{}", uid(2, owner))},
            "ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": format!("app-{owner}"), "uid": uid(2, owner), "controller": true}],
        },
        "spec": {"schedulerName": "volcano", "containers": [{"env": env, "resources": {"requests": {"cpu": "500m", "memory": "1Gi"}}}]},
    }));
    let mut protobuf = json.decode::<Pod>()?.encode_to_vec();
    prost::encoding::bytes::encode(15, &vec![0; 2500], &mut protobuf);
    Ok([json, Object::Protobuf(protobuf.into())])
}

fn timed<T>(total: &mut Duration, work: impl FnOnce() -> T) -> T {
    let started = Instant::now();
    let result = black_box(work());
    *total += started.elapsed();
    result
}

fn measure(pods: usize) -> Result<[Duration; 5], DecodeError> {
    let mut index = Index::new(Settings::default().into());
    let [
        mut json,
        mut protobuf,
        mut indexing,
        mut unchanged,
        mut planning,
    ] = [Duration::ZERO; 5];
    for source in index.sources().map(|state| state.id).collect::<Vec<_>>() {
        index.observe(source, &WatchEvent::ListEnded(0))?;
    }
    for owner in 0..pods / PODS_PER_OWNER {
        let metadata =
            json!({"name": format!("app-{owner}"), "namespace": "team", "uid": uid(2, owner)});
        index.observe(
            source(&index, "replicasets.apps"),
            &WatchEvent::Applied(
                (&json!({"metadata": metadata, "spec": {"replicas": PODS_PER_OWNER}})).into(),
            ),
        )?;
    }
    let pod_source = source(&index, "pods");
    for number in 0..pods {
        let [as_json, as_protobuf] = pod(number)?;
        timed(&mut json, || as_json.decode::<Pod>())?;
        timed(&mut protobuf, || as_protobuf.decode::<Pod>())?;
        let event = WatchEvent::Applied(as_protobuf);
        timed(&mut indexing, || index.observe(pod_source, &event))?;
        timed(&mut unchanged, || index.observe(pod_source, &event))?;
    }
    let plan =
        |index: &Index, key| index.plan_from_lists(key, podgroup_plan::PodScan::Unreferenced);
    let keys: Vec<_> = index.entries().map(|(key, _)| key.clone()).collect();
    for key in &keys {
        if let Some(desired) = plan(&index, key).and_then(|plan| plan.desired) {
            index.observe(
                source(&index, "podgroups.scheduling.volcano.sh"),
                &WatchEvent::Applied(
                    (&new_group(key.format, &key.namespace, key.name, &desired)).into(),
                ),
            )?;
        }
    }
    let at_rest = timed(&mut planning, || {
        keys.iter()
            .filter_map(|key| plan(&index, key))
            .filter(|plan| plan.step == podgroup_plan::Step::UpToDate)
            .count()
    });
    assert_eq!(at_rest, pods / PODS_PER_OWNER);
    Ok([json, protobuf, indexing, unchanged, planning])
}

fn main() -> Result<(), DecodeError> {
    let steps = [
        "decode as JSON",
        "decode as protobuf",
        "decode and index",
        "the same again, unchanged",
        "plan every group",
    ];
    println!("{:28}{:>14}{:>14}", "ms", "15,000 pods", "150,000 pods");
    for ((step, small), large) in steps
        .into_iter()
        .zip(measure(15_000)?)
        .zip(measure(150_000)?)
    {
        println!("{step:28}{:14}{:14}", small.as_millis(), large.as_millis());
    }
    Ok(())
}
