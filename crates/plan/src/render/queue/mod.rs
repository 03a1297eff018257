//! Chooses a group's queue.

mod moves;
mod warnings;

use crate::context::Context;
use crate::event::EventNote;
use crate::format::Queues;
use crate::gang::{Gang, GangKind};
use crate::hints::{HintSources, Hints};
use crate::keys;
use crate::policy::QueueSource;
use crate::reasons::QueueReason;
use crate::record::{Metadata, WorkloadInfo};
use crate::snapshot::NamespaceQueue;
use crate::text::Text;

/// Returns the queue that the group should have. `None` leaves the choice to the CRD's default.
pub(super) fn choose(
    context: &Context<'_>,
    gang: &Gang<'_>,
    sources: &HintSources<'_>,
    hints: &Hints,
    notes: &mut Vec<EventNote>,
) -> (Option<Text>, QueueReason) {
    let Some(queues) = &context.snapshot.format.info().queues else {
        return (None, QueueReason::NoQueues);
    };
    let chooser = Chooser {
        context,
        sources,
        hints,
        queues,
    };
    let (queue, reason) = chooser.choose_queue();
    let choice = Choice {
        queue: queue.as_deref(),
        reason,
    };
    notes.extend(chooser.note_on_ignored_queue(choice));
    // The pods of one owner differ only while its template changes, which is no mistake.
    if gang.kind != GangKind::Owner {
        notes.extend(chooser.note_on_disagreeing_pods(choice));
    }
    match context.snapshot.stored {
        Some(stored) if chooser.has_to_stay(stored, gang, choice) => {
            notes.extend(chooser.note_on_staying(stored, choice));
            (stored.spec.queue.clone(), QueueReason::StoredGroup)
        }
        _ => (queue, reason),
    }
}

/// The queue that a new group would get.
#[derive(Clone, Copy)]
struct Choice<'a> {
    queue: Option<&'a str>,
    reason: QueueReason,
}

struct Chooser<'a> {
    context: &'a Context<'a>,
    sources: &'a HintSources<'a>,
    hints: &'a Hints,
    queues: &'a Queues,
}

impl Chooser<'_> {
    fn choose_queue(&self) -> (Option<Text>, QueueReason) {
        let policy = self.context.policy;
        let may_choose = policy.lets_workloads_choose_queue();
        let mut named = (policy.queue_from.iter()).filter_map(|source| self.queue_in(*source));
        let by_setting = policy
            .default_queue
            .clone()
            .map(|queue| (queue, QueueReason::DefaultQueueSetting));
        let found = (self.labelled_queue().filter(|_| may_choose))
            .or_else(|| named.next())
            .or_else(|| self.hints.derived_queue.clone().filter(|_| may_choose))
            .or(by_setting);
        match found {
            Some((queue, reason)) => (Some(queue), reason),
            None => {
                let fallback = self.queues.fallback;
                (fallback.map(Text::from), QueueReason::SchedulerDefault)
            }
        }
    }

    /// Returns the key of the label that names a queue, if the scheduler has one.
    fn label_key(&self) -> Option<&str> {
        let default = self.queues.labels.first()?;
        Some((self.context.policy.queue_label_key.as_deref()).unwrap_or(default))
    }

    fn labelled_queue(&self) -> Option<(Text, QueueReason)> {
        let key = self.label_key()?;
        let known_key = self.queues.labels.iter().find(|known| **known == key);
        let reason = known_key.map_or(QueueReason::RenamedLabel, |key| QueueReason::Label(key));
        Some((self.sources.topmost_label(key)?.into(), reason))
    }

    fn queue_in(&self, source: QueueSource) -> Option<(Text, QueueReason)> {
        let annotated = |queue: &str| (queue.into(), QueueReason::Annotation(source));
        let in_spec = |owner: &WorkloadInfo| {
            Some((
                owner.queue.clone()?,
                QueueReason::Annotation(QueueSource::Operator),
            ))
        };
        let mut owners = self.context.owners.iter();
        match (source, self.context.snapshot.namespace_queue) {
            (QueueSource::Pod, _) => (self.sources.pod_metadata())
                .find_map(annotated_queue)
                .map(annotated),
            (QueueSource::Owner, _) => owners.find_map(|owner| {
                annotated_queue(&owner.metadata)
                    .map(annotated)
                    .or_else(|| in_spec(owner))
            }),
            (QueueSource::Operator, _) => owners.find_map(|owner| in_spec(owner)),
            (QueueSource::Namespace, NamespaceQueue::Named(queue)) => Some(annotated(queue)),
            (QueueSource::Namespace, _) => None,
        }
    }

    fn queue_named_by<'p>(&self, pod: &'p Metadata) -> Option<&'p str> {
        let labelled = self.label_key().and_then(|key| pod.label(key));
        labelled.or(annotated_queue(pod))
    }
}

fn annotated_queue(metadata: &Metadata) -> Option<&str> {
    metadata
        .annotation(keys::QUEUE)
        .filter(|queue| !queue.is_empty())
}
