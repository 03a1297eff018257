//! Chooses a group's queue, and says when a waiting group may move to another.

use crate::context::Context;
use crate::event::{EventNote, EventReason};
use crate::format::Queues;
use crate::gang::{Gang, GangKind};
use crate::hints::{HintSources, Hints};
use crate::keys;
use crate::policy::{Policy, QueueSource};
use crate::reasons::QueueReason;
use crate::record::{Metadata, PodGroup, WorkloadInfo};
use crate::snapshot::{NamespaceQueue, Snapshot};
use crate::text::{Text, quoted};
use std::collections::BTreeSet;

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
        snapshot: context.snapshot,
        policy: context.policy,
        owners: &context.owners,
        queues,
    };
    let (queue, reason) = chooser.choose_queue(sources, hints);
    chooser.warn_of_ignored_queue(queue.as_deref(), reason, notes);
    // The pods of one owner differ only while its template changes, which is no mistake.
    if gang.kind != GangKind::Owner {
        chooser.warn_of_disagreeing_pods(sources, queue.as_deref(), notes);
    }
    match context.snapshot.stored {
        Some(stored)
            if !chooser.is_same_queue(stored, queue.as_deref())
                && !chooser.may_move(stored, gang) =>
        {
            (stored.spec.queue.clone(), QueueReason::StoredGroup)
        }
        _ => (queue, reason),
    }
}

struct Chooser<'a> {
    snapshot: &'a Snapshot<'a>,
    policy: &'a Policy,
    owners: &'a [&'a WorkloadInfo],
    queues: &'a Queues,
}

impl Chooser<'_> {
    fn choose_queue(
        &self,
        sources: &HintSources<'_>,
        hints: &Hints,
    ) -> (Option<Text>, QueueReason) {
        let mut named = self
            .policy
            .queue_from
            .iter()
            .filter_map(|source| self.queue_in(*source, sources));
        let by_setting = self
            .policy
            .default_queue
            .clone()
            .map(|queue| (queue, QueueReason::DefaultQueueSetting));
        let found = (hints.queue.clone())
            .or_else(|| named.next())
            .or_else(|| hints.derived_queue.clone())
            .or(by_setting);
        match found {
            Some((queue, reason)) => (Some(queue), reason),
            None => {
                let fallback = self.queues.fallback;
                (fallback.map(Text::from), QueueReason::SchedulerDefault)
            }
        }
    }

    fn queue_in(
        &self,
        source: QueueSource,
        sources: &HintSources<'_>,
    ) -> Option<(Text, QueueReason)> {
        let annotated = |queue: &str| (queue.into(), QueueReason::Annotation(source));
        let in_spec = |owner: &WorkloadInfo| {
            Some((
                owner.queue.clone()?,
                QueueReason::Annotation(QueueSource::Operator),
            ))
        };
        let mut owners = self.owners.iter();
        match (source, self.snapshot.namespace_queue) {
            (QueueSource::Pod, _) => sources
                .pod_metadata()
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

    fn is_same_queue(&self, stored: &PodGroup, queue: Option<&str>) -> bool {
        self.snapshot
            .format
            .info()
            .is_same_queue(stored.spec.queue.as_deref(), queue)
    }

    /// A group moves only while it holds no node, and only out of a queue that we wrote. So a hand edit is kept.
    fn may_move(&self, stored: &PodGroup, gang: &Gang<'_>) -> bool {
        let Some(written) = stored.annotation(keys::WRITTEN_QUEUE) else {
            return false;
        };
        self.is_same_queue(stored, Some(written).filter(|queue| !queue.is_empty()))
            && gang.counts.scheduled == 0
            && self.snapshot.namespace_queue != NamespaceQueue::Unknown
    }

    fn warn_of_ignored_queue(
        &self,
        chosen: Option<&str>,
        reason: QueueReason,
        notes: &mut Vec<EventNote>,
    ) {
        let stored = self
            .snapshot
            .stored
            .and_then(|stored| stored.spec.queue.as_deref());
        let is_ignored = |requested: &&str| chosen != Some(requested) && stored != Some(requested);
        let looks_at = |source| self.policy.queue_from.contains(&source);
        let owners = || self.owners.iter();

        let annotated = owners().find_map(|owner| annotated_queue(&owner.metadata));
        let in_spec = owners().find_map(|owner| owner.queue.as_deref());
        let message = if let Some(requested) =
            in_spec.filter(|queue| is_ignored(queue) && Some(*queue) != annotated)
        {
            let fix = if looks_at(QueueSource::Owner) || looks_at(QueueSource::Operator) {
                "remove one of the two"
            } else {
                "remove it, or add \"operator\" to queueFrom"
            };
            format!(
                "the workload names the queue {}, but the queue comes from {reason}; {fix}",
                quoted(requested)
            )
        } else if let Some(requested) = annotated.filter(is_ignored)
            && !looks_at(QueueSource::Owner)
            && in_spec != annotated
            && !matches!(reason, QueueReason::Label(_))
        {
            format!(
                "{} is {} on the workload, where queueFrom does not look; \
                 put it on the pod template, or add \"owner\" to queueFrom",
                keys::QUEUE,
                quoted(requested)
            )
        } else {
            return;
        };
        notes.push(EventReason::QueueIgnored.note(message));
    }

    fn warn_of_disagreeing_pods(
        &self,
        sources: &HintSources<'_>,
        chosen: Option<&str>,
        notes: &mut Vec<EventNote>,
    ) {
        let label = self.queues.label;
        let queues: BTreeSet<&str> = sources
            .pod_metadata()
            .filter_map(|pod| {
                label
                    .and_then(|key| pod.label(key))
                    .or(annotated_queue(pod))
            })
            .collect();
        if let (Some(chosen), 2..) = (chosen, queues.len())
            && let Some(other) = queues.iter().find(|queue| **queue != chosen)
        {
            notes.push(EventReason::MembersDisagree.note(format!(
                "some of the gang's pods name the queue {}, but a gang has one queue, which is {}; \
                 name the same queue on all of them",
                quoted(other),
                quoted(chosen)
            )));
        }
    }
}

fn annotated_queue(metadata: &Metadata) -> Option<&str> {
    metadata
        .annotation(keys::QUEUE)
        .filter(|queue| !queue.is_empty())
}
