//! Assembles the desired group from its size, resources, queue, hints and metadata.

use super::gang::{Gang, Missing};
use crate::record::{GroupSpec, GroupedBy, Metadata, PodGroup};
use crate::{
    DesiredGroup, EventNote, EventReason, HintSources, NamespaceQueue, QueueReason, QueueSource,
    Text, TextMap, keys, quoted,
};
use std::collections::BTreeMap;

impl Gang<'_> {
    pub fn desired_group(&self, notes: &mut Vec<EventNote>) -> Result<DesiredGroup, Missing> {
        let format = self.snapshot.format;
        let mut size = self.size(notes)?;
        let min_member = self.min_member(&mut size);
        let reservation = self.reservation(size.pods_to_reserve());
        let mut requests_of_roles = Vec::new();
        if let Some(roles) = &self.roles {
            roles.warn(notes);
            requests_of_roles = roles.requests();
        }

        let no_metadata = Metadata::default();
        let mut sources = HintSources {
            pod: &reservation.sample.requests,
            roles: &requests_of_roles,
            workload: self
                .snapshot
                .workload
                .info()
                .map_or(&no_metadata, |info| &info.metadata),
            inherit_annotations: self.policy.inherit_owner_annotations,
            deployment: None,
        };
        if format.info().reads_deployment && self.snapshot.workload.deployment().is_some() {
            sources.deployment = Some(
                self.deployment()?
                    .map_or(&no_metadata, |info| &info.metadata),
            );
        }
        let mut hints = format.hints(&sources, notes);
        if size.is_gang() && !self.may_have_spare_pods(&size) {
            self.add_gang_annotations(&mut hints.copied.annotations);
        }

        let (queue, queue_reason) = match hints.queue {
            Some((queue, reason)) => (Some(queue), reason),
            None if format.info().has_queues => {
                let (queue, reason) = self.queue(&sources);
                self.warn_of_ignored_queue(sources.workload, queue, notes);
                (queue.map(Text::from), reason)
            }
            None => (None, QueueReason::NoQueues),
        };
        let mut spec = GroupSpec {
            min_member,
            min_resources: self.min_resources(&reservation.usage, &size, min_member, notes),
            queue,
            fields: hints.fields,
            metadata: self.metadata(&sources, hints.copied),
        };
        self.add_structure(&size, &mut spec, notes);
        self.hold_until_pods_rejoin(&mut spec);
        Ok(DesiredGroup {
            spec,
            owner: self.owner(),
            size_reasons: size.reasons,
            queue_reason,
            reserved_pods: reservation.usage.pods,
        })
    }

    /// Returns the desired group when no workload describes it any more.
    /// It equals the stored group, unless the stored size would get the remaining pods evicted.
    pub fn kept_group(&self, stored: &PodGroup, notes: &mut Vec<EventNote>) -> DesiredGroup {
        let size = self.kept_size(stored.spec.min_member, notes);
        let mut spec = GroupSpec {
            min_member: size.needed,
            ..GroupSpec::clone(&stored.spec)
        };
        if self.could_be_evicted() && !self.snapshot.has_hand_set_structure() {
            let mut live_by_subgroup = BTreeMap::new();
            for (pod, count) in self.snapshot.live_members() {
                if let Some(subgroup) = pod.subgroup.as_deref() {
                    *live_by_subgroup.entry(subgroup).or_default() += count;
                }
            }
            self.snapshot
                .format
                .lower_subgroups(&mut spec.fields, &live_by_subgroup);
        }
        DesiredGroup {
            spec,
            reserved_pods: size.pods_to_reserve(),
            owner: stored.owner.clone(),
            size_reasons: size.reasons,
            queue_reason: QueueReason::StoredGroup,
        }
    }

    /// Adds the annotations that the scheduler needs on a gang, except for those that someone has set by hand.
    fn add_gang_annotations(&self, annotations: &mut TextMap) {
        for &(key, value) in self.snapshot.format.info().gang_annotations {
            let is_hand_set = self.snapshot.stored.is_some_and(|stored| {
                let metadata = &stored.spec.metadata;
                metadata.annotation(key).is_some() && !metadata.lists(keys::COPIED_ANNOTATIONS, key)
            });
            if !is_hand_set {
                annotations.insert(key.into(), value.into());
            }
        }
    }

    fn queue<'a>(&'a self, sources: &HintSources<'a>) -> (Option<&'a str>, QueueReason) {
        for source in &self.policy.queue_from {
            let queue = match (source, self.snapshot.namespace_queue) {
                (QueueSource::Pod, _) => sources.pod_metadata().find_map(annotated_queue),
                (QueueSource::Owner, _) => annotated_queue(sources.workload),
                (QueueSource::Namespace, NamespaceQueue::Named(queue)) => Some(queue),
                (QueueSource::Namespace, _) => None,
            };
            if queue.is_some() {
                return (queue, QueueReason::Annotation(*source));
            }
        }
        match self.policy.default_queue.as_deref() {
            Some(queue) => (Some(queue), QueueReason::DefaultQueueSetting),
            None => (
                self.snapshot.format.info().fallback_queue,
                QueueReason::SchedulerDefault,
            ),
        }
    }

    fn warn_of_ignored_queue(
        &self,
        workload: &Metadata,
        chosen: Option<&str>,
        notes: &mut Vec<EventNote>,
    ) {
        let Some(requested) = annotated_queue(workload) else {
            return;
        };
        let stored = self
            .snapshot
            .stored
            .and_then(|stored| stored.spec.queue.as_deref());
        let is_in_effect = chosen == Some(requested) || stored == Some(requested);
        if !is_in_effect && !self.policy.queue_from.contains(&QueueSource::Owner) {
            notes.push(EventReason::QueueIgnored.note(format!(
                "{} is {} on the workload, where queueFrom does not look; \
                 put it on the pod template, or add \"owner\" to queueFrom",
                keys::QUEUE,
                quoted(requested)
            )));
        }
    }

    /// Returns the copied labels and annotations, together with our bookkeeping annotations.
    fn metadata(&self, sources: &HintSources<'_>, copied_by_format: Metadata) -> Metadata {
        let Metadata {
            mut labels,
            mut annotations,
        } = copied_by_format;
        let is_copied_label = |key: &str| self.policy.copies_label(key);
        let is_copied_annotation = |key: &str| self.policy.copies_annotation(key);
        copy(&sources.workload.labels, &mut labels, is_copied_label);
        if sources.inherit_annotations {
            copy(
                &sources.workload.annotations,
                &mut annotations,
                is_copied_annotation,
            );
        }
        // The pod's values are copied last, so that they win.
        copy(&sources.pod.metadata.labels, &mut labels, is_copied_label);
        copy(
            &sources.pod.metadata.annotations,
            &mut annotations,
            is_copied_annotation,
        );

        if !annotations.is_empty() {
            annotations.insert(keys::COPIED_ANNOTATIONS.into(), key_list(&annotations));
        }
        if !labels.is_empty() {
            annotations.insert(keys::COPIED_LABELS.into(), key_list(&labels));
        }
        annotations.insert(keys::SCHEDULER.into(), sources.pod.scheduler.clone());
        if let GroupedBy::GangName { gang, .. } = &self.representative.grouped_by {
            annotations.insert(keys::GANG.into(), gang.clone());
        }
        Metadata {
            labels,
            annotations,
        }
    }
}

fn copy(from: &TextMap, into: &mut TextMap, is_copied: impl Fn(&str) -> bool) {
    for (key, value) in from {
        if is_copied(key) {
            into.insert(key.clone(), value.clone());
        }
    }
}

fn key_list(map: &TextMap) -> Text {
    let keys: Vec<_> = map.keys().map(|key| &**key).collect();
    keys.join(",").into()
}

fn annotated_queue(metadata: &Metadata) -> Option<&str> {
    metadata
        .annotation(keys::QUEUE)
        .filter(|queue| !queue.is_empty())
}
