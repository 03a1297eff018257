//! What a group holds.

use super::{Desired, Gang, Known};
use crate::record::{Content, Group, Metadata, Origin, Shape};
use crate::{Notice, QueueSource, Reason, Sources, Text, TextMap, keys, quoted};

fn copy(from: &TextMap, into: &mut TextMap, wanted: impl Fn(&str) -> bool) {
    into.extend(
        from.iter()
            .filter(|(key, _)| wanted(key))
            .map(|(key, value)| (key.clone(), value.clone())),
    );
}

fn key_list(map: &TextMap) -> Option<Text> {
    (!map.is_empty()).then(|| {
        map.keys()
            .map(|key| &**key)
            .collect::<Vec<_>>()
            .join(",")
            .into()
    })
}

fn queue_in(metadata: &Metadata) -> Option<&str> {
    metadata
        .annotations
        .get(keys::QUEUE)
        .map(|queue| &**queue)
        .filter(|queue| !queue.is_empty())
}

impl Gang<'_> {
    pub(super) fn desired(&self, notices: &mut Vec<Notice>) -> Known<Desired> {
        let format = self.snapshot.format;
        let size = self.size(notices)?;
        let (sample, usage) = self.reserve(size.reserved);
        let (workload, nothing) = (self.snapshot.workload.found(), Metadata::default());
        let deployment = match workload.and_then(|workload| workload.deployment.as_deref()) {
            Some(reference) if format.contract().reads_deployment => Some((
                reference,
                self.deployment()?
                    .facts()
                    .map_or(&nothing, |facts| &facts.metadata),
            )),
            _ => None,
        };
        let owner = workload.map_or(&nothing, |workload| &workload.facts.metadata);
        let sources = Sources {
            pod: &sample.shape,
            owner,
            inherit: self.policy.inherit_owner_annotations,
            deployment,
        };
        let hints = format.hints(&sources, notices);
        let (queue, queue_from) = match hints.queue {
            Some((queue, from)) => (Some(queue), from),
            None if format.contract().queue_api_version.is_some() => {
                self.queue(&sample.shape, owner, notices)
            }
            None => (None, "this scheduler has no queues"),
        };
        let content = Content {
            min_member: size.min_member,
            min_resources: format.min_resources(&usage),
            queue,
            fields: hints.fields,
            metadata: self.metadata(&sources, hints.copied),
        };
        Ok(Desired {
            content,
            owner: self.owner(),
            size_from: size.from,
            queue_from,
            reserved_pods: usage.pods,
        })
    }

    /// The stored group, but for a size that would get its members evicted.
    pub(super) fn unchanged(&self, stored: &Group, notices: &mut Vec<Notice>) -> Desired {
        let size = self.kept_size(stored.content.min_member, notices);
        Desired {
            content: Content {
                min_member: size.min_member,
                ..Content::clone(&stored.content)
            },
            owner: stored.owner.clone(),
            size_from: size.from,
            queue_from: "the stored group",
            reserved_pods: size.reserved,
        }
    }

    fn queue(
        &self,
        pod: &Shape,
        owner: &Metadata,
        notices: &mut Vec<Notice>,
    ) -> (Option<Text>, &'static str) {
        let annotated = self
            .policy
            .queue_from
            .iter()
            .find_map(|source| match source {
                QueueSource::Pod => {
                    Some((queue_in(&pod.metadata)?, "the pod's queue-name annotation"))
                }
                QueueSource::Owner => {
                    Some((queue_in(owner)?, "the workload's queue-name annotation"))
                }
                QueueSource::Namespace => Some((
                    self.snapshot.namespace_queue?,
                    "the namespace's queue-name annotation",
                )),
            });
        let (queue, from) = match (annotated, self.policy.default_queue.as_deref()) {
            (Some((queue, from)), _) => (Some(queue), from),
            (None, Some(queue)) => (Some(queue), "defaultQueue"),
            (None, None) => (
                self.snapshot.format.contract().fallback_queue,
                "the scheduler's default",
            ),
        };
        let in_effect = self
            .snapshot
            .stored
            .map_or(queue, |stored| stored.content.queue.as_deref());
        if let Some(ignored) = queue_in(owner)
            && !self.policy.queue_from.contains(&QueueSource::Owner)
            && ![queue, in_effect].contains(&Some(ignored))
        {
            notices.push(Reason::QueueIgnored.because(format!(
                "{} is {} on the workload, where queueFrom does not look; \
                 put it on the pod template, or add \"owner\" to queueFrom",
                keys::QUEUE,
                quoted(ignored)
            )));
        }
        (queue.map(Text::from), from)
    }

    /// The copied keys, and our markers, which put them on record.
    fn metadata(&self, sources: &Sources<'_>, by_format: Metadata) -> Metadata {
        let Metadata {
            mut labels,
            mut annotations,
        } = by_format;
        for (from, with_annotations) in [
            (sources.owner, sources.inherit),
            (&sources.pod.metadata, true),
        ] {
            copy(&from.labels, &mut labels, |key| {
                self.policy.copies_label(key)
            });
            copy(&from.annotations, &mut annotations, |key| {
                with_annotations && self.policy.copies_annotation(key)
            });
        }
        let gang = match &self.speaker.origin {
            Origin::Named { gang, .. } => Some(gang.clone()),
            _ => None,
        };
        let markers = [
            (keys::COPIED_LABELS, key_list(&labels)),
            (keys::COPIED_ANNOTATIONS, key_list(&annotations)),
            (keys::SCHEDULER, Some(sources.pod.scheduler.clone())),
            (keys::GANG, gang),
        ];
        annotations.extend(
            markers
                .into_iter()
                .filter_map(|(key, value)| Some((key.into(), value?))),
        );
        Metadata {
            labels,
            annotations,
        }
    }
}
