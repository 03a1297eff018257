//! Names, and the small questions that the records answer for the other crates.

use crate::given::*;
use crate::pods::*;
use podgroup_plan::record::*;
use podgroup_plan::*;

#[test]
fn only_the_usual_spelling_of_a_uuid_is_a_group_of_ours() {
    let uuid = "0a000000-0000-0000-0000-00000000000b";
    let name = GroupName::of_owner(&uuid.into());
    assert_eq!(name.to_string(), format!("podgroup-{uuid}"));
    assert_eq!(Mark::of(Some(&name.to_string())), Mark::Ours(name));
    for other in [uuid.to_uppercase(), uuid.replace('-', "")] {
        assert_eq!(Mark::of(Some(&format!("podgroup-{other}"))), Mark::Foreign);
        assert_eq!(Uid::from(&*other).to_string(), other);
    }
}

#[test]
fn a_pod_is_a_member_of_the_group_that_it_names_or_would_name() {
    let marked = |mark| PodClass { mark, ..orphan() }.group();
    assert_eq!(marked(pod().mark), Some(pod().desired_group));
    assert_eq!(marked(Mark::Missing), Some(orphan().desired_group));
    assert_eq!(marked(Mark::Foreign), None);
}

#[test]
fn a_live_pod_is_missing_from_the_groups_that_count_it() {
    let missing_it = |pod: PodClass| pod.groups_missing_it().collect::<Vec<_>>();
    let gang = GroupName::derived(["gang"]);
    let in_gang = PodClass {
        desired_group: gang,
        mark: Mark::Ours(gang),
        ..of_size("2", pod())
    };
    assert_eq!(missing_it(pod()), []);
    assert_eq!(missing_it(orphan()), [orphan().desired_group]);
    assert_eq!(missing_it(succeeded(orphan())), []);
    assert_eq!(missing_it(in_gang), [pod().desired_group]);
}

#[test]
fn only_kubernetes_own_job_is_a_job() {
    let of_volcano = Reference {
        api_version: "batch.volcano.sh/v1alpha1".into(),
        ..job_named("a")
    };
    assert!(job_named("a").is_job() && !of_volcano.is_job());
}

#[test]
fn removing_a_pod_from_the_counts_undoes_adding_it() {
    let phases = [
        Phase::Live,
        Phase::Terminating,
        Phase::Succeeded,
        Phase::Failed,
    ];
    let mut counts = MemberCounts::default();
    for phase in phases {
        counts.add(phase, true, 3);
        counts.remove(phase, true);
    }
    assert_eq!(
        counts,
        MemberCounts {
            live: 2,
            scheduled: 2,
            terminating: 2,
            finished: 4,
            succeeded: 2
        }
    );
    assert_eq!(phases.map(Phase::is_finished), [false, false, true, true]);
}

#[test]
fn the_watchers_keep_only_the_keys_that_a_plan_reads() {
    assert!(keys::is_read_by_plan(keys::QUEUE));
    assert!(!keys::is_read_by_plan("example.com/team"));
}
