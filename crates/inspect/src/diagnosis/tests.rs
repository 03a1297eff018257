use super::evidence::{Leadership, QuotaHolder, ResourceQuota};
use super::{Evidence, GangView, Verdict, VerdictReason};
use crate::fixture::*;
use crate::pod_summary::PodSummary;
use crate::stored_group::{GroupId, StoredGroup};
use podgroup_formats::json::read_resources;
use podgroup_formats::{Format, Kai, Volcano};
use podgroup_plan::{Resources, keys};
use podgroup_wire::Object;
use serde_json::{Value, json};

/// Judges the gang of the objects' pods, or their group if they have no pod.
fn verdict(objects: &[Value], evidence: &Evidence) -> Verdict {
    let cluster = cluster_with(objects);
    let mut asked = PodSummary::default();
    let mut id = cluster.groups.keys().next().cloned();
    for pod in objects.iter().filter(|object| object["kind"] == "Pod") {
        let object = Object::from(pod);
        let facts = cluster_with(&[]).add_pod(&object.decode().unwrap(), &object);
        asked.add(&facts);
        id = facts.group.ok();
    }
    Verdict::of(&GangView::new(&cluster, id.as_ref(), &asked), evidence)
}

fn gang_of_one(pod_patch: Value) -> Vec<Value> {
    vec![replica_set(1, 1), group(1), with(pod("a"), pod_patch)]
}

fn with_queue(queue: Option<Value>) -> Evidence {
    let id = (&Volcano as &dyn Format, "default".into());
    let mut evidence = Evidence::default();
    if let Some(queue) = queue {
        evidence.add_queue(id, Volcano.queue_status(&queue));
    } else {
        evidence.missing_queues.insert(id);
    }
    evidence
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
        (
            "one of two pods scheduled",
            vec![
                replica_set(2, 2),
                group(2),
                with(pod("a"), on_node()),
                pod("b"),
            ],
            PartlyPlaced,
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
    let add_holder = |evidence: &mut Evidence, name: &str, size| {
        let group = StoredGroup::new(
            &Volcano,
            with(group(size), json!({"status": {"phase": "Inqueue"}})),
        )
        .unwrap();
        let id = GroupId::new(&Volcano, "team", name);
        evidence.names_holders = true;
        evidence.add_holder(
            QuotaHolder::new(&id, &group, Resources::new(), group.owner()),
            &group,
        );
    };
    for (limit, expected) in [
        ("4", VerdictReason::WaitingForQuota),
        ("5", VerdictReason::Grouped),
    ] {
        let mut evidence = with_queue(Some(json!({"spec": {"capability": {"cpu": limit}}})));
        add_holder(&mut evidence, "small", 1);
        add_holder(&mut evidence, "large", 3);
        let verdict = verdict(&gang_of_one(json!({})), &evidence);
        assert_eq!(verdict.reason, expected);
        assert!(
            verdict.ok
                || verdict
                    .fix
                    .contains("held by team/large of ReplicaSet/web (cpu 3, with no pod on a node), team/small"),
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

#[test]
fn a_queue_above_the_gangs_own_can_be_full_and_can_run_no_pods_itself() {
    let queue = |parent: Option<&str>, millicores: i64| {
        Kai.queue_status(
            &json!({"spec": {"parentQueue": parent, "resources": {"cpu": {"limit": millicores}}}}),
        )
    };
    let id = |name: &str| (&Volcano as &dyn Format, name.into());
    let mut evidence = Evidence::default();
    evidence.add_queue(id("default"), queue(Some("department"), -1));
    evidence.add_queue(id("department"), queue(None, 500));
    let message = verdict(&gang_of_one(json!({})), &evidence).message;
    assert!(
        message.ends_with("the queue department, which allows cpu 500m"),
        "{message}"
    );

    evidence.add_queue(id("child"), queue(Some("default"), -1));
    assert_eq!(
        verdict(&gang_of_one(json!({})), &evidence).reason,
        VerdictReason::QueueNotLeaf
    );
}

#[test]
fn a_resource_quota_is_named_only_if_it_is_full_and_the_fix_names_the_size() {
    for (hard, is_named) in [("1500m", true), ("2", false)] {
        let quota = ResourceQuota {
            name: "small".into(),
            hard: read_resources(&json!({"requests.cpu": hard})),
            used: read_resources(&json!({"requests.cpu": "1"})),
        };
        let evidence = Evidence {
            resource_quotas: vec![quota],
            ..Evidence::default()
        };
        let verdict = verdict(&[replica_set(2, 2), group(2), pod("a")], &evidence);
        assert_eq!(
            verdict.message.contains("ResourceQuota small"),
            is_named,
            "{}",
            verdict.message
        );
        assert_eq!(
            verdict.fix.contains("group-min-member"),
            is_named,
            "{}",
            verdict.fix
        );
    }
}

#[test]
fn the_controller_is_to_be_started_only_if_nobody_leads() {
    for (leadership, says_start) in [
        (Leadership::Held("ops/replica".into()), false),
        (Leadership::Unknown, false),
        (Leadership::Vacant("ops/lease".into()), true),
    ] {
        let evidence = Evidence {
            leadership,
            ..Evidence::default()
        };
        let fix = verdict(&[replica_set(1, 1), pod("a")], &evidence).fix;
        assert_eq!(fix.contains("start"), says_start, "{fix}");
    }
}

fn refused_without_cause() -> Vec<Value> {
    let message = "pod group is not ready, 1 Pending, 1 minAvailable; Pending: 1 Unschedulable";
    gang_of_one(
        json!({"status": {"conditions": [{"type": "PodScheduled", "status": "False", "message": message}]}}),
    )
}

#[test]
fn a_cause_that_nothing_shows_is_called_unknown() {
    let verdict = verdict(&refused_without_cause(), &Evidence::default());
    assert!(
        verdict.message.contains("the cause is not known"),
        "{}",
        verdict.message
    );
    assert_eq!(verdict.summary, "not admitted to its queue");
}

#[test]
fn volcanos_queue_tree_explains_only_a_gang_that_it_has_refused() {
    let mut evidence = with_queue(Some(json!({"spec": {"parent": "division"}})));
    let division = json!({"spec": {"capability": {"cpu": "500m"}}});
    evidence.add_queue(
        (&Volcano, "division".into()),
        Volcano.queue_status(&division),
    );
    assert_eq!(
        verdict(&gang_of_one(json!({})), &evidence).reason,
        VerdictReason::Grouped
    );
    let fix = verdict(&refused_without_cause(), &evidence).fix;
    assert!(
        fix.ends_with("raise the limit of the queue division"),
        "a size of 1 cannot be lowered: {fix}"
    );
}

#[test]
fn a_pod_that_has_a_condition_without_a_time_has_not_run_since_1970() {
    let condition = json!({"type": "PodScheduled", "status": "True", "lastTransitionTime": "1970-01-01T00:00:00Z"});
    let cluster = cluster_with(&gang_of_one(json!({
        "metadata": {"creationTimestamp": "2026-01-01T00:59:00Z"}, "spec": {"nodeName": "node"}, "status": {"conditions": [condition]},
    })));
    assert_eq!(
        cluster.read_at - GangView::all(&cluster).next().unwrap().since(),
        60
    );
}

#[test]
fn a_gang_that_is_being_taken_down_is_no_problem() {
    let on_node = |name| with(pod(name), json!({"spec": {"nodeName": "node"}}));
    let stopping = with(
        on_node("b"),
        json!({"metadata": {"deletionTimestamp": "2026-01-01T00:59:00Z"}}),
    );
    let objects = [replica_set(2, 2), group(2), on_node("a"), stopping];
    assert!(!verdict(&objects, &Evidence::default()).ok);
    assert!(verdict(&objects[1..], &Evidence::default()).ok);
}
