//! Which object owns a group, and what has to be known about it first.

use crate::given::*;
use crate::pods::*;
use podgroup_formats::Kai;
use podgroup_plan::record::*;
use podgroup_plan::*;

fn one_pod() -> Given {
    given(replicas(1), "").pods(1, pod())
}

/// A workload that its pods name only by label.
fn by_label() -> Given {
    let workload = Some(Reference {
        uid: None,
        ..owner()
    });
    given(roles([Role::new("a", 1)], None), "").pods(
        1,
        PodClass {
            workload,
            ..in_role("a")
        },
    )
}

#[test]
fn a_group_has_an_owner_only_if_no_member_can_outlive_it() {
    assert_eq!(one_pod().desired().owner, Some(owner()));
    assert_eq!(by_label().desired().owner, Some(owner()));
    assert_eq!(one_pod().pods(1, orphan()).desired().owner, None);
    assert_eq!(
        given(replicas(4), "")
            .pods(1, of_size("4", pod()))
            .desired()
            .owner,
        None
    );
}

#[test]
fn events_go_to_the_pods_workload_or_else_to_the_groups_owner() {
    let gang = given(job(1, 1, 0), "").pods(1, pod()).stored(1);
    let (name, stored) = (pod().desired_group, gang.stored.as_ref());
    assert_eq!(
        workload_of(name, &gang.members, stored),
        Some(&job_named("web"))
    );
    assert_eq!(workload_of(name, &Members::new(), stored), Some(&owner()));
}

#[test]
fn nothing_is_planned_and_no_pod_joins_until_every_owner_is_known() {
    let above = |lookup| {
        one_pod().stored(1).with(|all| {
            (all.owners, all.lookup_of_owners) = (vec![WorkloadInfo::default()], Some(lookup))
        })
    };
    for (given, step) in [
        (
            above(Lookup::NotSynced),
            Step::Blocked(Blocker::CacheNotSynced),
        ),
        (above(Lookup::NotCached), Step::GetWorkload(owner())),
    ] {
        let plan = given.plan();
        assert_eq!((plan.step, plan.may_mark_pods), (step, false));
    }
}

#[test]
fn a_workload_that_is_named_by_label_is_read_before_it_owns_a_group() {
    let cached = |given: Given| given.with(|all| all.is_confirmed = false).plan().step;
    assert!(matches!(cached(by_label()), Step::GetWorkload(_)));
    assert!(matches!(cached(one_pod()), Step::Create(_)));
}

#[test]
fn the_group_of_an_earlier_workload_of_the_same_name_is_replaced() {
    let of_earlier = |given: Given| {
        let earlier = Reference {
            uid: Some("earlier".into()),
            ..owner()
        };
        given
            .settled()
            .with(|all| all.stored.as_mut().unwrap().owner = Some(earlier))
            .plan()
    };
    let plan = of_earlier(by_label());
    assert_eq!(
        (plan.step, plan.may_mark_pods),
        (Step::Delete(DeleteReason::Superseded), false)
    );
    assert_eq!(of_earlier(one_pod()).step, Step::UpToDate);
}

#[test]
fn a_cluster_wide_name_goes_to_the_namespace_that_it_was_made_for() {
    let copies = || {
        given(replicas(1), "")
            .on(&Kai)
            .pods(1, orphan())
            .with(|all| all.other_namespaces.has_rightful_pods = true)
    };
    let taken = one_pod()
        .on(&Kai)
        .with(|all| all.other_namespaces.has_group = true);
    assert_eq!(taken.plan().step, Step::Blocked(Blocker::NameTaken));
    assert_eq!(copies().plan().step, Step::Blocked(Blocker::NameTaken));
    assert_eq!(
        copies().stored(1).plan().step,
        Step::Delete(DeleteReason::NameNeededElsewhere)
    );
}

#[test]
fn the_setting_can_forbid_creating_a_group() {
    let step = one_pod()
        .with(|all| all.policy.group_writes.clear())
        .plan()
        .step;
    assert_eq!(step, Step::Blocked(Blocker::Forbidden(GroupWrite::Create)));
}
