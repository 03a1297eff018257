//! The events that wait to be sent. Namespaces take turns, so a flood in one delays no other's events.

use super::event::PendingEvent;
use podgroup_plan::Text;
use podgroup_queue::{Backoff, Lane, Outcome, Queue, QueueKey, Throttle};
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};
use uuid::Uuid;

pub const MAX_PER_NAMESPACE: usize = 256;
const EVENTS_PER_SECOND: f64 = 20.0;
const BURST: u32 = 50;
/// Each namespace has at most one event in flight, so this many can hang before another has to wait.
const MAX_IN_FLIGHT: usize = 16;
const RETRY: Backoff = Backoff {
    first: Duration::from_secs(1),
    longest: Duration::from_secs(30),
};
/// The same event is not queued twice within this time.
const REMEMBERED_FOR: Duration = Duration::from_secs(600);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    namespace: Text,
    id: Uuid,
}

impl QueueKey for Key {
    type Tenant = Text;

    fn tenant(&self) -> &Text {
        &self.namespace
    }
}

#[derive(Debug, PartialEq)]
pub enum Added {
    New,
    Duplicate,
    /// The namespace has too many events waiting. The event does not count as sent.
    NoRoom,
}

#[derive(Default)]
struct NamespaceEvents {
    pending: HashMap<Uuid, Arc<PendingEvent>>,
    is_sending: bool,
}

pub struct Outbox {
    queue: Queue<Key>,
    throttle: Throttle,
    by_namespace: BTreeMap<Text, NamespaceEvents>,
    in_flight: usize,
    /// When each recent event was added.
    recent: HashMap<Uuid, Instant>,
}

impl Outbox {
    pub fn new() -> Self {
        Self {
            queue: Queue::new(RETRY),
            throttle: Throttle::new(EVENTS_PER_SECOND, BURST),
            by_namespace: BTreeMap::new(),
            in_flight: 0,
            recent: HashMap::new(),
        }
    }

    /// Counts an event as sent without queueing it, as a dry run needs.
    pub fn remember(&mut self, event: &PendingEvent, now: Instant) -> Added {
        if self.recent.contains_key(&event.id) {
            return Added::Duplicate;
        }
        self.recent.insert(event.id, now);
        Added::New
    }

    pub fn add(&mut self, event: Arc<PendingEvent>, now: Instant) -> Added {
        if self.recent.contains_key(&event.id) {
            return Added::Duplicate;
        }
        let namespace = self
            .by_namespace
            .entry(event.namespace.clone())
            .or_default();
        if namespace.pending.len() >= MAX_PER_NAMESPACE {
            return Added::NoRoom;
        }
        self.recent.insert(event.id, now);
        self.queue.add(key_of(&event), Lane::Live, now);
        namespace.pending.insert(event.id, event);
        Added::New
    }

    pub fn has_events_of(&self, namespace: &Text) -> bool {
        self.by_namespace.contains_key(namespace)
    }

    /// Returns the next event to send now. The caller must call [`Outbox::finish`] or [`Outbox::retry`] for it.
    pub fn next(&mut self, now: Instant) -> Option<Arc<PendingEvent>> {
        if self.in_flight >= MAX_IN_FLIGHT || self.throttle.available(now) == 0 {
            return None;
        }
        let (key, _) = self
            .queue
            .pop(now, |namespace| has_room(&self.by_namespace, namespace))?;
        let namespace = self.by_namespace.get_mut(&key.namespace)?;
        namespace.is_sending = true;
        self.in_flight += 1;
        self.throttle.take(1, now);
        namespace.pending.get(&key.id).cloned()
    }

    /// Returns when to call [`Outbox::next`] again, if no event is added or finished first.
    pub fn next_wake(&self, now: Instant) -> Option<Instant> {
        if self.in_flight >= MAX_IN_FLIGHT {
            return None;
        }
        let has_ready_event = self
            .queue
            .has_ready(|namespace| has_room(&self.by_namespace, namespace));
        let due = if has_ready_event {
            now
        } else {
            self.queue.next_timer()?
        };
        Some(due.max(self.throttle.next_token(now)))
    }

    pub fn finish(&mut self, event: &PendingEvent, now: Instant) {
        self.end_attempt(event, Outcome::Done, now);
    }

    /// Queues the event again after a backoff. Returns `false` if it is too old for that, and has been dropped.
    pub fn retry(&mut self, event: &PendingEvent, now: Instant) -> bool {
        let is_recent = self.recent.contains_key(&event.id);
        self.end_attempt(
            event,
            if is_recent {
                Outcome::Failed
            } else {
                Outcome::Done
            },
            now,
        );
        is_recent
    }

    fn end_attempt(&mut self, event: &PendingEvent, outcome: Outcome, now: Instant) {
        self.in_flight -= 1;
        self.queue.finish(key_of(event), outcome, now);
        let Some(namespace) = self.by_namespace.get_mut(&event.namespace) else {
            return;
        };
        namespace.is_sending = false;
        if outcome == Outcome::Done {
            namespace.pending.remove(&event.id);
        }
        if namespace.pending.is_empty() {
            self.by_namespace.remove(&event.namespace);
        }
    }

    pub fn forget_old_events(&mut self, now: Instant) {
        self.recent.retain(|_, added| now < *added + REMEMBERED_FOR);
    }
}

fn key_of(event: &PendingEvent) -> Key {
    Key {
        namespace: event.namespace.clone(),
        id: event.id,
    }
}

fn has_room(by_namespace: &BTreeMap<Text, NamespaceEvents>, namespace: &Text) -> bool {
    by_namespace
        .get(namespace)
        .is_some_and(|events| !events.is_sending)
}

#[cfg(test)]
mod tests {
    use super::*;
    use podgroup_plan::EventReason;
    use podgroup_plan::record::Reference;

    fn event(namespace: &str, number: usize) -> Arc<PendingEvent> {
        let regarding = Reference {
            api_version: "v1".into(),
            kind: "Pod".into(),
            name: format!("pod-{number}").into(),
            uid: None,
        };
        Arc::new(PendingEvent::new(
            namespace.into(),
            regarding,
            EventReason::WriteRefused.note("refused"),
        ))
    }

    #[test]
    fn a_flood_delays_no_other_namespace_and_what_finds_no_room_can_come_again() {
        let now = Instant::now();
        let mut outbox = Outbox::new();
        for number in 0..MAX_PER_NAMESPACE {
            assert_eq!(outbox.add(event("flood", number), now), Added::New);
        }
        let late = event("flood", MAX_PER_NAMESPACE);
        assert_eq!(outbox.add(late.clone(), now), Added::NoRoom);
        assert_eq!(outbox.add(event("quiet", 0), now), Added::New);

        let sending: Vec<_> = std::iter::from_fn(|| outbox.next(now)).collect();
        assert_eq!(
            sending
                .iter()
                .map(|event| &*event.namespace)
                .collect::<Vec<_>>(),
            ["flood", "quiet"]
        );
        outbox.finish(&sending[0], now);
        assert_eq!(outbox.add(sending[0].clone(), now), Added::Duplicate);
        assert_eq!(outbox.add(late, now), Added::New);
    }

    #[test]
    fn a_failed_event_is_retried_until_it_is_old() {
        let now = Instant::now();
        let mut outbox = Outbox::new();
        outbox.add(event("team", 0), now);
        let first = outbox.next(now).unwrap();
        assert!(outbox.retry(&first, now));
        assert_eq!(outbox.next_wake(now), Some(now + RETRY.first));

        let later = now + REMEMBERED_FOR;
        outbox.forget_old_events(later);
        let second = outbox.next(later).unwrap();
        assert!(!outbox.retry(&second, later) && !outbox.has_events_of(&"team".into()));
    }
}
