use super::case::Case;
use super::evidence::{Evidence, QueueLookup, QuotaHolder};
use super::verdict::{Verdict, VerdictReason};
use crate::fixture::*;
use crate::stored_group::{GroupId, StoredGroup};
use podgroup_formats::{Format, Volcano};
use podgroup_plan::keys;
use podgroup_watchers::membership;
use podgroup_wire::{Object, Pod};
use serde_json::{Value, json};

/// Judges the gang of the objects' pods, or their group if they have no pod.
fn verdict(objects: &[Value], evidence: &Evidence) -> Verdict {
    let cluster = cluster_with(objects);
    let pods = objects.iter().filter(|object| object["kind"] == "Pod");
    let pods: Vec<Pod> = pods
        .map(|pod| Object::from(pod).decode().unwrap())
        .collect();
    let id = match pods.first() {
        Some(pod) => {
            let membership =
                membership(cluster.settings(), &pod.metadata, &pod.spec.scheduler_name);
            membership
                .ok()
                .map(|membership| GroupId::of_pod(&pod.metadata, &membership))
        }
        None => cluster.groups.keys().next().cloned(),
    };
    Verdict::of(&Case::new(&cluster, id, pods), evidence)
}

fn gang_of_one(pod_patch: Value) -> Vec<Value> {
    vec![replica_set(1, 1), group(1), with(pod("a"), pod_patch)]
}

fn with_queue(queue: Option<Value>) -> Evidence {
    let lookup = queue.map_or(QueueLookup::Missing, |queue| {
        QueueLookup::Found(Volcano.queue_status(&queue))
    });
    Evidence {
        queues: [((&Volcano as &dyn Format, "default".into()), lookup)].into(),
        ..Evidence::default()
    }
}

#[test]
fn the_verdict_is_the_first_obstacle() {
    use VerdictReason::*;
    let on_node = || json!({"spec": {"nodeName": "node"}});
    let other_scheduler = || json!({"spec": {"schedulerName": "batch"}});
    let skip = || annotated(keys::SKIP, "true");
    let unschedulable = json!({"type": "PodScheduled", "status": "False", "message": "no GPU"});
    let paused = with(group(1), annotated(keys::PAUSED, "true"));
    let cases = [
        (
            "another scheduler",
            gang_of_one(other_scheduler()),
            NotServed,
            false,
        ),
        (
            "another scheduler that has acted",
            gang_of_one(with(other_scheduler(), on_node())),
            NotServed,
            true,
        ),
        (
            "the skip annotation",
            vec![with(unmarked_pod("a"), skip())],
            OptedOut,
            false,
        ),
        (
            "the skip annotation on a member",
            gang_of_one(skip()),
            Grouped,
            true,
        ),
        (
            "a gate",
            gang_of_one(json!({"spec": {"schedulingGates": [{"name": "g"}]}})),
            SchedulingGate,
            false,
        ),
        (
            "a paused group",
            vec![replica_set(1, 1), paused, pod("a")],
            GroupPaused,
            false,
        ),
        (
            "no group",
            vec![replica_set(1, 1), pod("a")],
            GroupMissing,
            false,
        ),
        (
            "no mark",
            vec![replica_set(1, 1), group(1), unmarked_pod("a")],
            GroupMissing,
            false,
        ),
        (
            "too few replicas",
            vec![replica_set(1, 2), group(2), pod("a")],
            GangCannotForm,
            false,
        ),
        (
            "no pods",
            vec![replica_set(0, 1), group(1)],
            GroupWithoutPods,
            false,
        ),
        (
            "a finished pod",
            gang_of_one(json!({"status": {"phase": "Failed"}})),
            Finished,
            true,
        ),
        ("a scheduled pod", gang_of_one(on_node()), Placed, true),
        (
            "pods still to come",
            vec![replica_set(2, 2), group(2), pod("a")],
            WaitingForMembers,
            false,
        ),
        (
            "a condition",
            gang_of_one(json!({"status": {"conditions": [unschedulable]}})),
            SchedulerReason,
            false,
        ),
        ("nothing", gang_of_one(json!({})), Grouped, true),
    ];
    for (case, objects, reason, ok) in cases {
        let verdict = verdict(&objects, &Evidence::default());
        assert_eq!((verdict.reason, verdict.ok), (reason, ok), "{case}");
    }
}

#[test]
fn a_queue_matters_only_to_pending_pods() {
    let closed = || Some(json!({"status": {"state": "Closed"}}));
    let on_node = json!({"spec": {"nodeName": "node"}});
    let cases = [
        (json!({}), None, VerdictReason::QueueMissing),
        (json!({}), closed(), VerdictReason::QueueClosed),
        (on_node, closed(), VerdictReason::Placed),
    ];
    for (pod_patch, queue, expected) in cases {
        assert_eq!(
            verdict(&gang_of_one(pod_patch), &with_queue(queue)).reason,
            expected
        );
    }
}

#[test]
fn a_full_queue_names_its_largest_holder_first() {
    let holder = |name: &str, size| {
        let object = with(
            group(size),
            json!({"metadata": {"name": name, "uid": name}}),
        );
        QuotaHolder::new(StoredGroup::new(&Volcano, object).unwrap())
    };
    for (limit, expected) in [
        ("4", VerdictReason::WaitingForQuota),
        ("5", VerdictReason::Grouped),
    ] {
        let mut evidence = with_queue(Some(json!({"spec": {"capability": {"cpu": limit}}})));
        evidence.holders.insert(
            (&Volcano, "default".into()),
            vec![holder("small", 1), holder("large", 3)],
        );
        let verdict = verdict(&gang_of_one(json!({})), &evidence);
        assert_eq!(verdict.reason, expected);
        assert!(
            verdict.ok
                || verdict
                    .fix
                    .contains("held by team/large of ReplicaSet/web (cpu 3), team/small"),
            "{}",
            verdict.fix
        );
    }
}

#[test]
fn the_newest_refusal_of_this_group_is_shown() {
    let name = group(1)["metadata"]["name"].as_str().unwrap().to_owned();
    let refusals = vec![
        format!("{name}: old"),
        format!("{name}: new"),
        "another group".into(),
    ];
    let verdict = verdict(
        &[replica_set(1, 1), pod("a")],
        &Evidence {
            refusals,
            ..Evidence::default()
        },
    );
    assert_eq!(
        (verdict.reason, verdict.fix),
        (VerdictReason::GroupRefused, format!("{name}: new"))
    );
}
