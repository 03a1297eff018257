//! Protobuf has numbers in place of field names, so only a real API server can show that ours are right.

use podgroup_config::Settings;
use podgroup_e2e::objects::*;
use podgroup_e2e::{Space, block_on, cluster};
use podgroup_plan::record::DesiredPods;
use podgroup_watchers::{Context, Watcher, WorkloadWatcher};
use podgroup_wire::Object;
use serde_json::json;
use std::sync::Arc;

#[test]
fn a_workload_reads_the_same_from_protobuf_as_from_json() {
    let space = Space::volcano();
    let settings = Arc::new(Settings::default());
    let mut context = Context::new(settings.clone());
    for (kind, count) in [(REPLICA_SET, 2), (DEPLOYMENT, 3), (DEPLOYMENT, 0)] {
        let name = format!("web-{count}");
        let as_json = space.submit(kind, &name, count.into(), json!({}));
        let watched = settings.kinds.iter().find(|known| known.kind == kind.1);
        let watcher = WorkloadWatcher {
            kind: watched.unwrap().clone(),
        };
        let (url, encoding) = watcher.request_for(&space.name, &name);
        let as_protobuf = block_on(cluster().api.get(&url, encoding)).unwrap();
        assert!(matches!(as_protobuf, Object::Protobuf(_)));

        let mut read = |object| watcher.read(&object, &mut context).unwrap().record.unwrap();
        let workload = read(as_protobuf);
        assert_eq!(workload.info.desired_pods, DesiredPods::Replicas { count });
        assert_eq!(workload.info.scheduler.as_deref(), Some("volcano"));
        assert_eq!(workload, read(Object::from(&as_json)));
    }
}
