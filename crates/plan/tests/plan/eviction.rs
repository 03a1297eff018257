//! The five kinds of evidence that an eviction needs.

use crate::given::*;
use crate::pods::*;
use SpareReason::*;
use podgroup_formats::{Coscheduling, Kai, Koordinator};
use podgroup_plan::record::*;
use podgroup_plan::*;
use std::time::Duration;

const TIMEOUT: Duration = Duration::from_secs(60);

fn at_revision(revision: &str) -> PodClass {
    PodClass {
        revision: Some(revision.into()),
        ..pod()
    }
}

fn owned_by(api_version: &str, kind: &str) -> PodClass {
    let workload = Reference {
        api_version: api_version.into(),
        kind: kind.into(),
        ..owner()
    };
    PodClass {
        workload: Some(workload),
        ..pod()
    }
}

impl Given {
    /// Replaces the pods, and lets the controller bring the group up to date.
    fn then(self, pods: &[(u32, PodClass)]) -> Self {
        let add = |given: Self, (count, pod): &(u32, PodClass)| given.pods(*count, pod.clone());
        let given = pods.iter().fold(self.without_pods(), add).with(|all| {
            all.policy.partial_gang_timeout = Some(TIMEOUT);
            all.evidence_held_for = 61;
        });
        given.settled()
    }

    /// Lets four such pods run, and then replaces one of them by a pod that finds no node.
    fn loses_one_of_four(self, member: PodClass) -> Self {
        self.then(&[(4, scheduled(member.clone()))])
            .then(&[(3, scheduled(member.clone())), (1, refused(member))])
    }

    fn wants(self, desired_pods: DesiredPods) -> Self {
        self.with(|all| all.info.desired_pods = desired_pods)
    }

    fn sized(self, size: &str) -> Self {
        self.with(|all| all.info.metadata.annotations = map(&[(keys::MIN_MEMBER, size)]))
    }

    fn record(&self) -> Option<String> {
        let spec = self.desired().spec;
        spec.metadata.annotation(keys::RAN_WHOLE).map(Into::into)
    }
}

fn four() -> Given {
    given(replicas(4), "4")
}

fn broken() -> Given {
    four().loses_one_of_four(pod())
}

fn of_rule(all_roles: impl Into<Vec<Role>>, size: Option<u32>) -> Given {
    given(roles(all_roles, size), "").with(|all| all.info.recreates_pods = Some(true))
}

/// A master and four workers, of which it needs two, loses its master.
fn elastic_without_master(format: &'static dyn PlanFormat) -> Given {
    let workers = (4, scheduled(in_role("worker")));
    of_rule(
        [
            needing(1, Role::new("master", 1)),
            needing(2, Role::new("worker", 4)),
        ],
        None,
    )
    .on(format)
    .then(&[(1, scheduled(in_role("master"))), workers.clone()])
    .then(&[(1, refused(in_role("master"))), workers])
}

fn of_job(change: impl FnOnce(&mut JobProgress), index_failures: u32) -> Given {
    let mut desired_pods = job(4, 8, 4);
    if let DesiredPods::Job(progress) = &mut desired_pods {
        change(progress);
    }
    let member = PodClass {
        index_failures,
        ..owned_by("batch/v1", "Job")
    };
    given(desired_pods, "4").loses_one_of_four(member)
}

/// An empty list of reasons means that the gang is evicted now.
#[track_caller]
fn check<const N: usize>(cases: [(&str, Given, &[SpareReason]); N]) {
    for (case, given, expected) in cases {
        match given.plan().eviction {
            Eviction::Spared(reasons) => assert_eq!(reasons, expected, "{case}"),
            other => assert!(other.is_due() && expected.is_empty(), "{case}: {other:?}"),
        }
    }
}

#[test]
fn it_needs_a_loss() {
    let running = || four().then(&[(4, scheduled(pod()))]);
    let three_and = |pending| [(3, scheduled(pod())), (pending, refused(pod()))];
    let two_roles = |a, b| roles([Role::new("a", a), Role::new("b", b)], None);
    let in_roles = |a, b| [(a, scheduled(in_role("a"))), (b, scheduled(in_role("b")))];
    let of_revision = |name| four().then(&[(4, scheduled(at_revision(name)))]);
    let rolled_but_one = |running| {
        [
            (3, scheduled(at_revision(running))),
            (1, refused(at_revision("new"))),
        ]
    };
    check([
        ("a lost pod", broken(), &[]),
        (
            "a pod that was lost before the first plan",
            four()
                .with(|all| all.recent_losses = [(scheduled(pod()).into(), 1)].into())
                .then(&three_and(1)),
            &[],
        ),
        (
            "a lost master among spare workers",
            elastic_without_master(&podgroup_formats::Volcano),
            &[],
        ),
        (
            "a partial start",
            four().then(&three_and(1)),
            &[NeverRanWhole],
        ),
        (
            "a partial second start",
            running().then(&[(4, pod())]).then(&three_and(1)),
            &[NeverRanWhole],
        ),
        (
            "the same loss again",
            broken().with(|all| all.was_evicted = true).settled(),
            &[NeverRanWhole],
        ),
        (
            "growth",
            running()
                .wants(replicas(6))
                .sized("6")
                .then(&[(5, scheduled(pod())), (1, refused(pod()))]),
            &[NoPodLost],
        ),
        (
            "a loss after growth",
            running().wants(replicas(6)).sized("6").then(&three_and(3)),
            &[],
        ),
        (
            "one role shrinks while another grows",
            of_rule([], None)
                .wants(two_roles(4, 1))
                .then(&in_roles(4, 1))
                .wants(two_roles(2, 3))
                .then(&in_roles(2, 1))
                .pods(2, refused(in_role("b"))),
            &[NoPodLost],
        ),
        (
            "a pod that was given up and is wanted back",
            running()
                .wants(replicas(3))
                .then(&three_and(1)[..1])
                .wants(replicas(4))
                .then(&three_and(1)),
            &[NeverRanWhole],
        ),
        (
            "a rollout's first step",
            of_revision("old").then(&rolled_but_one("old")),
            &[Rolling],
        ),
        (
            "a rollout's last step",
            of_revision("old").then(&rolled_but_one("new")),
            &[Rolling],
        ),
        (
            "a leader whose template is not its workers'",
            four()
                .then(&[
                    (1, scheduled(leading(at_revision("leader")))),
                    (3, scheduled(at_revision("worker"))),
                ])
                .then(&[
                    (1, refused(leading(at_revision("leader")))),
                    (3, scheduled(at_revision("worker"))),
                ]),
            &[],
        ),
        (
            "a loss after a rollout",
            of_revision("new").then(&rolled_but_one("new")),
            &[],
        ),
    ]);
}

#[test]
fn it_needs_the_schedulers_refusal() {
    let three = (3, scheduled(pod()));
    let with_spare_pods =
        given(replicas(4), "2").then(&[(2, scheduled(pod())), (2, refused(pod()))]);
    check([
        (
            "no replacement",
            broken().then(std::slice::from_ref(&three)),
            &[TooFewPods],
        ),
        (
            "no answer",
            broken().then(&[three, (1, pod())]),
            &[NotRefused],
        ),
        (
            "only old answers about spare pods",
            with_spare_pods.then(&[(1, scheduled(pod())), (1, pod()), (2, refused(pod()))]),
            &[NotRefused],
        ),
    ]);
}

#[test]
fn it_needs_a_group_that_starts_whole() {
    let leader = (1, scheduled(in_role("leader")));
    let leader_first = of_rule(
        [
            Role::new("leader", 1),
            later("worker", 2, Start::OnceOthersRun),
        ],
        None,
    )
    .then(&[leader.clone(), (2, scheduled(in_role("worker")))])
    .then(&[
        leader,
        (1, scheduled(in_role("worker"))),
        (1, refused(in_role("worker"))),
    ]);
    let with_spare_pods = |format| given(replicas(5), "4").on(format).loses_one_of_four(pod());
    check([
        ("a later role", leader_first, &[MayStartInPart]),
        (
            "roles that the format lacks",
            elastic_without_master(&Coscheduling),
            &[MayStartInPart],
        ),
        ("spare pods", with_spare_pods(&Coscheduling), &[]),
        (
            "spare pods on Koordinator",
            with_spare_pods(&Koordinator),
            &[MayStartInPart],
        ),
        (
            "none on Koordinator",
            four().on(&Koordinator).loses_one_of_four(pod()),
            &[],
        ),
        (
            "pods that come one by one",
            given(DesiredPods::OrderedReady { count: 4 }, "4").loses_one_of_four(pod()),
            &[MayStartInPart],
        ),
        (
            "a success",
            of_job(|job| job.has_successes = true, 0),
            &[Finishing],
        ),
        (
            "a success that the Job has not counted",
            of_job(|_| {}, 0)
                .pods(1, succeeded(owned_by("batch/v1", "Job")))
                .settled(),
            &[Finishing],
        ),
        (
            "a group that is out of date",
            broken()
                .sized("5")
                .wants(replicas(5))
                .pods(2, refused(pod())),
            &[GroupNotSettled],
        ),
    ]);
}

#[test]
fn it_needs_a_workload_that_survives() {
    let by_rule = |recreates_pods| {
        of_rule([Role::new("worker", 4)], None)
            .with(|all| all.info.recreates_pods = recreates_pods)
            .loses_one_of_four(in_role("worker"))
    };
    let budget = |pods, per_index| {
        move |job: &mut JobProgress| job.failure_budget = FailureBudget { pods, per_index }
    };
    check([
        (
            "an unknown owner",
            given(DesiredPods::Unknown, "4").loses_one_of_four(owned_by("example.com/v1", "Run")),
            &[PodsNotRecreated],
        ),
        (
            "a rule that does not say",
            by_rule(None),
            &[PodsNotRecreated],
        ),
        (
            "a rule that says no",
            by_rule(Some(false)),
            &[WorkloadWouldFail],
        ),
        ("a rule that says yes", by_rule(Some(true)), &[]),
        (
            "two failures left",
            of_job(budget(2, 9), 0),
            &[JobWouldFail],
        ),
        ("three failures left", of_job(budget(3, 9), 0), &[]),
        (
            "an index at its limit",
            of_job(budget(9, 2), 2),
            &[JobWouldFail],
        ),
        ("an index below its limit", of_job(budget(9, 2), 1), &[]),
    ]);
}

#[test]
fn it_needs_consent() {
    let keep = || map(&[(keys::MIN_MEMBER, "4"), (keys::KEEP_PARTIAL, "yes")]);
    let owner_above = WorkloadInfo {
        metadata: Metadata {
            annotations: keep(),
            ..Metadata::default()
        },
        ..WorkloadInfo::default()
    };
    check([
        (
            "on KAI",
            four().on(&Kai).loses_one_of_four(pod()),
            &[SchedulerEvicts],
        ),
        (
            "a paused group",
            broken().annotated(&[(keys::PAUSED, "true")]),
            &[Paused],
        ),
        (
            "no writes",
            broken().with(|all| all.policy.group_writes.clear()),
            &[Paused],
        ),
        (
            "the workload",
            broken().with(|all| all.info.metadata.annotations = keep()),
            &[OptedOut],
        ),
        (
            "an owner above",
            broken().with(|all| all.owners = vec![owner_above]),
            &[OptedOut],
        ),
    ]);
}

#[test]
fn it_waits_for_the_timeout_and_for_pods_that_stop_and_then_backs_off() {
    let evicted = |age, times_in_a_row| {
        let age = Duration::from_secs(age);
        broken().with(|all| {
            all.last_eviction = Some(LastEviction {
                age,
                times_in_a_row,
            })
        })
    };
    let stopping = PodClass {
        phase: Phase::Terminating,
        grace_seconds: 30,
        ..pod()
    };
    for (gang, seconds) in [
        (broken().with(|all| all.evidence_held_for = 20), 40),
        (broken().pods(1, stopping), 29),
        (evicted(100, 1), 20),
        (evicted(120, 1), 0),
        (evicted(100, 2), 140),
        (evicted(100, 99), 3500),
    ] {
        let expected = Eviction::Planned {
            delay: Duration::from_secs(seconds),
            owners: [owner()].into(),
        };
        assert_eq!(gang.plan().eviction, expected);
    }
}

/// Groups store this text, so every later release has to read it.
#[test]
fn only_a_gang_that_could_be_evicted_has_a_record() {
    let elastic = elastic_without_master(&podgroup_formats::Volcano);
    assert_eq!(
        elastic.record().unwrap(),
        "size=3,role/master=1,role/worker=2"
    );
    let stateful = four().then(&[(4, scheduled(at_revision("db-1")))]);
    assert_eq!(stateful.record().unwrap(), "size=4,templates=f3e5db8d");

    let switched_off = broken().with(|all| all.policy.partial_gang_timeout = None);
    assert_eq!(switched_off.plan().eviction, Eviction::NotNeeded);
    assert_eq!(switched_off.record(), None);
    assert_eq!(
        given(replicas(4), "")
            .then(&[(4, scheduled(pod()))])
            .record(),
        None
    );
    assert_eq!(
        four().on(&Kai).then(&[(4, scheduled(pod()))]).record(),
        None
    );
}

#[test]
fn a_role_needs_the_same_evidence_as_a_gang() {
    let master = || in_role("master");
    let workers = |count| (count, scheduled(in_role("worker")));
    let elastic = |count| {
        of_rule(
            [
                needing(1, Role::new("master", 1)),
                needing(2, Role::new("worker", count)),
                needing(0, Role::new("spare", 1)),
            ],
            None,
        )
    };
    let whole = || elastic(4).then(&[(1, scheduled(master())), workers(4)]);
    assert_eq!(
        whole().record().unwrap(),
        "size=3,role/master=1,role/worker=2"
    );

    let three = |a, b, c| {
        roles(
            [Role::new("a", a), Role::new("b", b), Role::new("c", c)],
            None,
        )
    };
    let running = |name, count| (count, scheduled(in_role(name)));
    let with_later_stage = of_rule(
        [Role::new("a", 2), later("b", 2, Start::AfterOthersFinish)],
        None,
    );
    let of_any_role = |count| {
        of_rule(
            [needing(3, Role::new("a", count)), Role::new("b", 4)],
            Some(6),
        )
    };
    check([
        (
            "a master that was not tried",
            whole().then(&[(1, master()), workers(4)]),
            &[NotRefused],
        ),
        (
            "such a master, among just enough workers",
            whole().then(&[(1, master()), workers(2)]),
            &[NotRefused],
        ),
        (
            "a master that was lost before the first plan",
            elastic(4)
                .with(|all| all.recent_losses = [(scheduled(master()).into(), 1)].into())
                .then(&[(1, refused(master())), workers(4)]),
            &[],
        ),
        (
            "a role that grows beside one with spare pods",
            whole()
                .wants(roles(
                    [Role::new("master", 2), needing(2, Role::new("worker", 4))],
                    None,
                ))
                .then(&[(1, scheduled(master())), (1, refused(master())), workers(4)]),
            &[NoPodLost],
        ),
        (
            "a role that is dropped while another grows",
            of_rule([], None)
                .wants(three(1, 1, 2))
                .then(&[running("a", 1), running("b", 1), running("c", 2)])
                .wants(three(1, 3, 0))
                .then(&[running("a", 1), running("b", 1), (2, refused(in_role("b")))]),
            &[NoPodLost],
        ),
        (
            "a lost pod for which any role would do",
            of_any_role(3)
                .then(&[running("a", 3), running("b", 3)])
                .then(&[running("a", 3), running("b", 2), (2, refused(in_role("b")))]),
            &[],
        ),
        (
            "a stage that has yet to come",
            with_later_stage
                .then(&[running("a", 2)])
                .then(&[running("a", 1), (1, refused(in_role("a")))]),
            &[],
        ),
    ]);
}

#[test]
fn a_gang_is_spared_while_its_owner_is_about_to_change_it() {
    let at_old = || four().loses_one_of_four(at_revision("old"));
    let newest =
        |revision: &str| at_old().with(|all| all.info.newest_revision = Some(revision.into()));
    let spare_later = Role {
        min: Some(0),
        ..later("b", 2, Start::OnceOthersRun)
    };
    let with_later_pod = of_rule([Role::new("a", 4), spare_later], None)
        .loses_one_of_four(in_role("a"))
        .pods(1, in_role("b"));
    check([
        ("the newest revision", newest("old"), &[]),
        ("an older one", newest("new"), &[Rolling]),
        (
            "a Deployment that rolls",
            broken().with(|all| all.rolling = Some(4)).settled(),
            &[Rolling],
        ),
        (
            "a suspended workload",
            broken().with(|all| all.info.wants_no_pods = true),
            &[PodsNotRecreated],
        ),
        (
            "a workload that has been scaled down",
            broken().wants(replicas(3)),
            &[PodsNotRecreated],
        ),
        (
            "a named gang whose new pod states another size",
            four().then(&[(4, scheduled(of_size("4", pod())))]).then(&[
                (3, scheduled(of_size("4", pod()))),
                (1, refused(of_size("3", pod()))),
            ]),
            &[Rolling],
        ),
        (
            "a pod that has left it",
            broken().pods(1, refused(orphan())),
            &[MayStartInPart],
        ),
        (
            "a later role that has pods",
            with_later_pod,
            &[MayStartInPart],
        ),
    ]);
    assert!(
        !broken()
            .with(|all| all.evidence_held_for = 59)
            .plan()
            .eviction
            .is_due()
    );
}

#[test]
fn an_eviction_is_forgotten_after_twice_its_delay() {
    let is_forgotten = |seconds| {
        LastEviction {
            age: Duration::from_secs(seconds),
            times_in_a_row: 1,
        }
        .is_forgotten(TIMEOUT)
    };
    assert_eq!([239, 240, 241].map(is_forgotten), [false, false, true]);
}

#[test]
fn a_replica_is_refused_if_any_of_its_pods_is() {
    let hosts = Role {
        min: Some(2),
        replica_size: 2,
        ..Role::new("tpu", 4)
    };
    let head = || (1, scheduled(in_role("head")));
    let gang = || {
        of_rule([Role::new("head", 1), hosts.clone()], None)
            .then(&[head(), (2, scheduled(in_replica("a")))])
    };
    let half_refused = |name| [(1, in_replica(name)), (1, refused(in_replica(name)))];
    check([
        (
            "both are",
            gang().then(&[&[head()][..], &half_refused("a"), &half_refused("b")].concat()),
            &[],
        ),
        (
            "one is not",
            gang().then(&[&[head(), (2, in_replica("b"))][..], &half_refused("a")].concat()),
            &[NotRefused],
        ),
    ]);
}
