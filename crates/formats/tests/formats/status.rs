//! What schedulers report about groups and queues.

use crate::resources;
use podgroup_formats::*;
use podgroup_plan::MemberCounts;
use serde_json::json;

#[test]
fn a_phase_says_whether_the_group_holds_quota() {
    use Admission::*;
    for (format, phase, admission, holds_quota) in [
        (&Volcano as &dyn Format, "Pending", Pending, false),
        (&Volcano, "Inqueue", Reserved, true),
        (&Volcano, "Running", Running, true),
        (&Volcano, "Unknown", Running, true),
        (&Volcano, "Completed", Finished, false),
        (&Volcano, "New", Unknown, false),
        (&Coscheduling, "Pending", Pending, false),
        (&Coscheduling, "Running", Running, true),
        (&Koordinator, "Finished", Finished, false),
    ] {
        let status = format.group_status(
            &json!({"spec": {"minResources": {"cpu": "2"}}, "status": {"phase": phase}}),
        );
        assert_eq!(status.phase.as_deref(), Some(phase));
        assert_eq!(
            (status.admission, status.admission.holds_quota()),
            (admission, holds_quota),
            "{format:?} {phase}"
        );
        assert_eq!(status.charged, resources(&[("cpu", "2")]));
    }
}

#[test]
fn kai_charges_only_for_scheduled_pods() {
    let running =
        Kai.group_status(&json!({"status": {"resourcesStatus": {"allocated": {"cpu": "3"}}}}));
    assert_eq!(
        (running.admission, running.charged),
        (Admission::Running, resources(&[("cpu", "3")]))
    );
    assert_eq!(Kai.group_status(&json!({})).admission, Admission::Unknown);
}

#[test]
fn the_latest_refusal_that_still_holds_is_quoted() {
    let conditions = json!([
        {"type": "Unschedulable", "status": "True", "message": "older"},
        {"type": "UnschedulableOnNodePool", "status": "True", "message": "no GPUs"},
        {"type": "Unschedulable", "status": "True", "message": ""},
        {"type": "Unschedulable", "status": "False", "message": "withdrawn"},
        {"type": "Scheduled", "status": "True", "message": "of another type"},
    ]);
    for (format, field) in [
        (&Volcano as &dyn Format, "conditions"),
        (&Kai, "schedulingConditions"),
    ] {
        let status = format.group_status(&json!({"status": {field: conditions}}));
        assert_eq!(status.unschedulable.as_deref(), Some("no GPUs"));
    }
}

#[test]
fn only_volcano_reserves_and_counts_successes() {
    let counts = MemberCounts {
        live: 3,
        finished: 4,
        succeeded: 2,
        ..MemberCounts::default()
    };
    assert_eq!(
        ALL.map(|format| (
            format.admits_by_reservation(),
            format.pods_towards_size(counts)
        )),
        [(true, 5), (false, 3), (false, 3), (false, 3)]
    );
}

#[test]
fn a_volcano_queue_admits_groups_only_while_it_is_open() {
    let queue = |state| {
        Volcano.queue_status(&json!({
            "metadata": {"name": "research"}, "spec": {"capability": {"cpu": "8"}}, "status": {"state": state},
        }))
    };
    assert!(queue("Open").closed.is_none());
    assert_eq!(queue("Open").limits, resources(&[("cpu", "8")]));
    assert_eq!(
        queue("Closing").closed.unwrap().command_to_open,
        "vcctl queue operate --action open --name research"
    );
}

#[test]
fn a_kai_queue_counts_in_its_own_units() {
    let queue = Kai.queue_status(&json!({"spec": {
        "parentQueue": "lab",
        "resources": {"gpu": {"limit": -1}, "cpu": {"limit": 1500}, "memory": {"limit": 2000}},
    }}));
    assert_eq!(queue.limits, resources(&[("cpu", "1.5"), ("memory", "2G")]));
    assert_eq!(queue.parent.as_deref(), Some("lab"));
}
