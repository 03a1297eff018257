//! Says when a stored group follows its workload to another queue, and tells the workload when it does not.

use super::{Choice, Chooser};
use crate::event::{EventNote, EventReason};
use crate::gang::Gang;
use crate::keys;
use crate::policy::QueueSource;
use crate::reasons::QueueReason;
use crate::record::PodGroup;
use crate::snapshot::NamespaceQueue;
use crate::text::quoted;
use std::collections::BTreeSet;

impl Chooser<'_> {
    pub(super) fn has_to_stay(
        &self,
        stored: &PodGroup,
        gang: &Gang<'_>,
        choice: Choice<'_>,
    ) -> bool {
        let snapshot = self.context.snapshot;
        let stored_queue = stored.spec.queue.as_deref();
        // Only a patch can move running pods. They must have asked for it themselves, because it may cost them their quota.
        let may_move_running_pods = || {
            snapshot.format.notices_patched_queue()
                && choice.is_by_workload()
                && self.queues_of_live_pods() == BTreeSet::from([choice.queue])
        };
        // A group moves only out of a queue that we wrote, so a hand edit is kept.
        let may_move = self.have_written(stored, stored_queue)
            && snapshot.namespace_queue != NamespaceQueue::Unknown
            && (gang.counts.scheduled == 0 || may_move_running_pods());
        !may_move
            && !snapshot
                .format
                .info()
                .is_same_queue(stored_queue, choice.queue)
    }

    /// There is no note while the pods roll, or if someone has moved the group out of the chosen queue by hand.
    pub(super) fn note_on_staying(
        &self,
        stored: &PodGroup,
        choice: Choice<'_>,
    ) -> Option<EventNote> {
        let queue = choice.queue.filter(|_| choice.is_by_workload())?;
        if self.have_written(stored, choice.queue) || self.queues_of_live_pods().len() > 1 {
            return None;
        }
        let snapshot = self.context.snapshot;
        let api_group = snapshot.format.info().api_version.split('/').next()?;
        let namespace = &self.context.representative.namespace;
        let group = format!("podgroups.{api_group} {} -n {namespace}", snapshot.name);
        let command = if self.context.moves_queue_by_new_group() {
            format!("kubectl delete {group}")
        } else {
            // The name is a user's text, which has to stay text in a shell.
            let name = Some(queue).filter(|name| is_plain(name))?;
            format!(r#"kubectl patch {group} --type=merge -p '{{"spec":{{"queue":"{name}"}}}}'"#)
        };
        Some(EventReason::QueueIgnored.note(format!(
            "the workload names the queue {}, but its group stays in {}; \
             to move it and keep its pods, check that the new queue is open, and run: {command}",
            quoted(queue),
            quoted(stored.spec.queue.as_deref().or(self.queues.crd_default).unwrap_or_default()),
        )))
    }

    fn have_written(&self, stored: &PodGroup, queue: Option<&str>) -> bool {
        let format = self.context.snapshot.format.info();
        stored
            .annotation(keys::WRITTEN_QUEUE)
            .is_some_and(|written| {
                format.is_same_queue(Some(written).filter(|name| !name.is_empty()), queue)
            })
    }

    fn queues_of_live_pods(&self) -> BTreeSet<Option<&str>> {
        let pods = self.context.snapshot.live_members();
        pods.map(|(pod, _)| self.queue_named_by(&pod.requests.metadata))
            .collect()
    }
}

impl Choice<'_> {
    /// Returns whether the workload has named the queue. Otherwise an administrator has, for new groups.
    fn is_by_workload(self) -> bool {
        match self.reason {
            QueueReason::Annotation(source) => source != QueueSource::Namespace,
            QueueReason::Label(_) | QueueReason::RenamedLabel => true,
            _ => false,
        }
    }
}

fn is_plain(name: &str) -> bool {
    name.chars()
        .all(|character| character.is_ascii_alphanumeric() || "-.".contains(character))
}
