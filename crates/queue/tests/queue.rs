#![cfg(test)]

use podgroup_queue::{Backoff, Lane, Outcome, Queue, QueueKey, RESYNC_SHARE};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Item(u8, u16);

impl QueueKey for Item {
    type Tenant = u8;

    fn tenant(&self) -> &u8 {
        &self.0
    }
}

const BACKOFF: Backoff = Backoff {
    first: ms(10),
    longest: ms(80),
};

const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

fn at(millis: u64) -> Instant {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    *START + ms(millis)
}

fn pop(queue: &mut Queue<Item>, now: u64) -> Option<Item> {
    queue.pop(at(now), |_| true).map(|(key, _)| key)
}

#[test]
fn a_burst_costs_one_run_and_no_delay() {
    let mut queue = Queue::new(BACKOFF);
    (0..1000).for_each(|_| queue.add(Item(0, 0), Lane::Live, at(5)));
    assert_eq!(queue.pop(at(5), |_| true), Some((Item(0, 0), ms(0))));
    queue.finish(Item(0, 0), Outcome::Done, at(5));
    assert!(queue.is_empty());
}

#[test]
fn backoff_doubles_to_its_limit_and_success_resets_it() {
    let mut queue = Queue::new(BACKOFF);
    let mut now = 0;
    queue.add(Item(0, 0), Lane::Live, at(0));
    let failed = Outcome::Failed;
    let rounds = [
        (failed, 10),
        (failed, 20),
        (failed, 40),
        (failed, 80),
        (failed, 80),
    ];
    for (outcome, delay) in rounds
        .into_iter()
        .chain([(Outcome::DoneUntil(at(300)), 70), (failed, 10)])
    {
        let key = pop(&mut queue, now).unwrap();
        queue.finish(key, outcome, at(now));
        now += delay;
        assert_eq!(queue.next_timer(), Some(at(now)));
    }
}

#[test]
fn an_add_ends_a_stale_wait_but_not_the_backoff_after_a_failure() {
    for (outcome, expected) in [(Outcome::Stale, Some(Item(0, 0))), (Outcome::Failed, None)] {
        let mut queue = Queue::new(BACKOFF);
        queue.add(Item(0, 0), Lane::Live, at(0));
        pop(&mut queue, 0);
        queue.finish(Item(0, 0), outcome, at(0));
        queue.add(Item(0, 0), Lane::Live, at(1));
        assert_eq!(pop(&mut queue, 1), expected);
    }
}

#[test]
fn an_add_brings_a_late_retry_forward_to_the_end_of_its_backoff() {
    let mut queue = Queue::new(BACKOFF);
    queue.add(Item(0, 0), Lane::Live, at(0));
    pop(&mut queue, 0);
    queue.finish_with_late_retry(Item(0, 0), Outcome::Failed, at(5000), at(0));
    assert_eq!(queue.next_timer(), Some(at(5000)));
    queue.add(Item(0, 0), Lane::Live, at(1));
    assert_eq!(
        [pop(&mut queue, 9), pop(&mut queue, 10)],
        [None, Some(Item(0, 0))]
    );
}

#[test]
fn live_keys_overtake_a_resync_without_starving_it() {
    let mut queue = Queue::new(BACKOFF);
    (0..200).for_each(|n| queue.add(Item(0, n), Lane::Resync, at(0)));
    (100..200).for_each(|n| queue.add(Item(0, n), Lane::Live, at(0)));
    let order: Vec<_> = (0..RESYNC_SHARE * 2)
        .map(|_| pop(&mut queue, 0).unwrap().1)
        .collect();
    assert_eq!(
        order,
        [
            100, 101, 102, 103, 104, 105, 106, 0, 107, 108, 109, 110, 111, 112, 113, 1
        ]
    );
}

#[test]
fn a_flooding_tenant_delays_another_by_one_turn() {
    let mut queue = Queue::new(BACKOFF);
    (0..10_000).for_each(|n| queue.add(Item(0, n), Lane::Live, at(0)));
    queue.add(Item(1, 0), Lane::Live, at(0));
    assert_eq!(
        [pop(&mut queue, 0), pop(&mut queue, 0)],
        [Some(Item(0, 0)), Some(Item(1, 0))]
    );
    assert_eq!(queue.pop(at(0), |tenant| *tenant != 0), None);
}

#[derive(Clone, Debug)]
enum Step {
    Add(Item, Lane),
    Pop,
    Finish(usize, Outcome),
    Wait(u64),
}

fn step() -> impl Strategy<Value = Step> {
    let outcomes = vec![
        Outcome::Done,
        Outcome::DoneUntil(at(500)),
        Outcome::Again,
        Outcome::Stale,
        Outcome::Failed,
    ];
    prop_oneof![
        (
            0..3u8,
            0..3u16,
            prop::sample::select(vec![Lane::Live, Lane::Resync])
        )
            .prop_map(|(tenant, n, lane)| Step::Add(Item(tenant, n), lane)),
        Just(Step::Pop),
        (0..9usize, prop::sample::select(outcomes))
            .prop_map(|(which, outcome)| Step::Finish(which, outcome)),
        (0..30u64).prop_map(Step::Wait),
    ]
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 500, failure_persistence: None, ..Config::default() })]

    #[test]
    fn keys_run_alone_only_when_owed_and_never_get_lost(steps in prop::collection::vec(step(), 0..200)) {
        let mut queue = Queue::new(BACKOFF);
        let mut now = 0;
        let mut owed = BTreeSet::new();
        let mut running = Vec::new();
        let mut held = BTreeMap::new();
        for step in steps {
            match step {
                Step::Add(key, lane) => {
                    owed.insert(key);
                    queue.add(key, lane, at(now));
                }
                Step::Pop => if let Some(key) = pop(&mut queue, now) {
                    prop_assert!(owed.remove(&key) && !running.contains(&key));
                    prop_assert!(held.remove(&key).is_none_or(|until| until <= now));
                    running.push(key);
                },
                Step::Finish(which, outcome) => if !running.is_empty() {
                    let key = running.remove(which % running.len());
                    if outcome != Outcome::Done {
                        owed.insert(key);
                    }
                    if outcome == Outcome::Failed {
                        held.insert(key, now + 10);
                    }
                    queue.finish(key, outcome, at(now));
                },
                Step::Wait(time) => now += time,
            }
        }
        running.into_iter().for_each(|key| queue.finish(key, Outcome::Done, at(now)));
        while let Some(key) = pop(&mut queue, now + 1000) {
            prop_assert!(owed.remove(&key));
            queue.finish(key, Outcome::Done, at(now + 1000));
        }
        prop_assert!(owed.is_empty() && queue.is_empty());
    }
}
