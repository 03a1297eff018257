//! Tells a workload that it names a queue which its group will not get.

use super::{Choice, Chooser, annotated_queue};
use crate::event::{EventNote, EventReason};
use crate::keys;
use crate::policy::QueueSource;
use crate::reasons::QueueReason;
use crate::text::quoted;
use std::collections::BTreeSet;

impl Chooser<'_> {
    pub(super) fn note_on_ignored_queue(&self, choice: Choice<'_>) -> Option<EventNote> {
        let message = self
            .ignored_on_owner(choice)
            .or_else(|| self.ignored_in_label(choice));
        Some(EventReason::QueueIgnored.note(message?))
    }

    fn is_ignored(&self, requested: &str, choice: Choice<'_>) -> bool {
        let stored = self.context.snapshot.stored;
        let stored = stored.and_then(|stored| stored.spec.queue.as_deref());
        choice.queue != Some(requested) && stored != Some(requested)
    }

    fn ignored_on_owner(&self, choice: Choice<'_>) -> Option<String> {
        let is_ignored = |requested: &&str| self.is_ignored(requested, choice);
        let looks_at = |source| self.context.policy.queue_from.contains(&source);
        let owners = || self.context.owners.iter();

        let annotated = owners().find_map(|owner| annotated_queue(&owner.metadata));
        let in_spec = owners().find_map(|owner| owner.queue.as_deref());
        if let Some(requested) =
            in_spec.filter(|queue| is_ignored(queue) && Some(*queue) != annotated)
        {
            let fix = if looks_at(QueueSource::Owner) || looks_at(QueueSource::Operator) {
                "remove one of the two"
            } else {
                "remove it, or add \"operator\" to queueFrom"
            };
            return Some(format!(
                "the workload names the queue {}, but the queue comes from {}; {fix}",
                quoted(requested),
                choice.reason
            ));
        }
        let requested = annotated.filter(is_ignored)?;
        let is_by_label = matches!(
            choice.reason,
            QueueReason::Label(_) | QueueReason::RenamedLabel
        );
        (!looks_at(QueueSource::Owner) && in_spec != annotated && !is_by_label).then(|| {
            format!(
                "{} is {} on the workload, where queueFrom does not look; \
                 put it on the pod template, or add \"owner\" to queueFrom",
                keys::QUEUE,
                quoted(requested)
            )
        })
    }

    fn ignored_in_label(&self, choice: Choice<'_>) -> Option<String> {
        let key_in_use = self.label_key()?;
        if !self.context.policy.lets_workloads_choose_queue() {
            let has_named_queue = matches!(choice.reason, QueueReason::Annotation(_));
            let derived = self
                .hints
                .derived_queue
                .clone()
                .filter(|_| !has_named_queue);
            let (requested, source) = self.labelled_queue().or(derived)?;
            return self.is_ignored(&requested, choice).then(|| {
                format!(
                    "{source} names the queue {}, but queueFrom lets no workload choose, so the queue comes from {}; \
                     remove the label, or add \"pod\" to queueFrom",
                    quoted(&requested),
                    choice.reason
                )
            });
        }
        let mut other_keys = self.queues.labels.iter().filter(|key| **key != key_in_use);
        let (key, requested) =
            other_keys.find_map(|key| Some((key, self.sources.topmost_label(key)?)))?;
        self.is_ignored(requested, choice).then(|| {
            format!(
                "the {key} label names the queue {}, but only the {key_in_use} label is read; \
                 use that label, or set queueLabelKey: {key}",
                quoted(requested)
            )
        })
    }

    pub(super) fn note_on_disagreeing_pods(&self, choice: Choice<'_>) -> Option<EventNote> {
        let chosen = choice.queue?;
        let pods = self.sources.pod_metadata();
        let queues: BTreeSet<&str> = pods.filter_map(|pod| self.queue_named_by(pod)).collect();
        let other = queues.iter().find(|queue| **queue != chosen)?;
        (queues.len() > 1).then(|| {
            EventReason::MembersDisagree.note(format!(
                "some of the gang's pods name the queue {}, but a gang has one queue, which is {}; \
                 name the same queue on all of them",
                quoted(other),
                quoted(chosen)
            ))
        })
    }
}
