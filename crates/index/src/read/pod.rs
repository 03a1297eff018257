//! A pod's record.

use super::{Reader, Unserved, assign, format_for};
use crate::Key;
use crate::store::{Record, Update};
use crate::wire::{self, Object, Pairs, Unreadable};
use podgroup_rules::record::{Membership, Phase, PodClass, Shape};
use podgroup_rules::{Format, GroupName, Text, Uid, keys};
use std::sync::Arc;

#[derive(Clone, PartialEq)]
pub(crate) struct Pod {
    pub class: Arc<PodClass>,
    pub format: &'static dyn Format,
    /// Kept only until the pod is marked.
    pub name: Option<Text>,
    pub created: i64,
}

impl Pod {
    pub fn key(&self, name: GroupName) -> Key {
        Key {
            name,
            format: self.format,
            namespace: self.class.namespace.clone(),
        }
    }
}

impl Record for Pod {
    fn hideable_uid(&self) -> Option<&Uid> {
        None
    }
}

impl Reader {
    pub fn pod(
        &mut self,
        scheduler: &Text,
        object: &Object,
    ) -> Result<Update<Uid, Pod>, Unreadable> {
        let (pod, is_whole) = match object.decode::<wire::Pod>() {
            Ok(pod) => (pod, true),
            Err(_) => (
                wire::Pod {
                    metadata: object.metadata()?,
                    ..wire::Pod::default()
                },
                false,
            ),
        };
        let key = Some(Uid::from(pod.metadata.uid.as_str()));
        Ok(Update {
            key,
            version: pod.metadata.version(),
            record: self.pod_record(scheduler, &pod, is_whole),
        })
    }

    fn pod_record(&mut self, scheduler: &Text, pod: &wire::Pod, is_whole: bool) -> Option<Pod> {
        let meta = &pod.metadata;
        let (format, opted_out) = match format_for(&self.settings, meta, scheduler) {
            Ok(format) => (format, false),
            Err(Unserved::OptedOut(format)) => (format, true),
            Err(_) => return None,
        };
        let usage = pod.usage().ok().filter(|_| is_whole);
        // A pod that cannot be read is like a terminating one: it keeps its group, and decides nothing about it.
        let phase = if usage.is_some() {
            pod.phase()
        } else {
            Phase::Terminating
        };
        let membership = match meta.mark(format).map(GroupName::parse) {
            Some(Some(name)) => Membership::Ours(name),
            _ if opted_out || phase != Phase::Live => return None,
            Some(None) => Membership::Foreign,
            None => Membership::Unmarked,
        };
        let shapes_a_group = phase == Phase::Live && membership != Membership::Foreign;
        let shape = usage
            .filter(|_| shapes_a_group)
            .map_or_else(Shape::default, |usage| Shape {
                usage,
                scheduler: scheduler.clone(),
                priority_class: Some(pod.spec.priority_class_name.as_str())
                    .filter(|name| !name.is_empty())
                    .map(Text::from),
                metadata: self.metadata(meta, |key| {
                    key == keys::QUEUE || format.contract().pod_keys.contains(&key)
                }),
            });
        let assignment = assign(&self.settings, meta);
        let mut class = PodClass {
            home: assignment.home,
            membership,
            phase,
            placed: phase == Phase::Live && pod.is_placed(),
            origin: assignment.origin,
            workload: assignment.workload,
            revision: meta
                .labels
                .value("controller-revision-hash")
                .map(Text::from),
            generation: meta
                .labels
                .value("pod-template-generation")
                .and_then(|text| text.parse().ok())
                .unwrap_or(0),
            namespace: self.texts.share(meta.namespace.as_str()),
            shape: self.shapes.share(shape),
        };
        if let Some(workload) = &mut class.workload {
            workload.api_version = self.texts.share(&*workload.api_version);
            workload.kind = self.texts.share(&*workload.kind);
        }
        let name = (membership == Membership::Unmarked).then(|| meta.name.as_str().into());
        Some(Pod {
            class: self.classes.share(class),
            format,
            name,
            created: meta.created(),
        })
    }
}
