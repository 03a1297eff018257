//! Assembles the desired group from its size, resources, queue, hints and metadata.

use super::gang::{Gang, Missing};
use crate::record::{
    FieldPath, Fields, GroupSpec, GroupedBy, Metadata, PodClass, PodGroup, PodRequests,
};
use crate::{
    DesiredGroup, EventNote, GroupInUse, HintSources, MemberCounts, Need, QueueReason, Text,
    TextMap, keys,
};
use std::cmp::Reverse;
use std::collections::BTreeMap;

impl<'a> Gang<'a> {
    pub fn desired_group(&self, notes: &mut Vec<EventNote>) -> Result<DesiredGroup, Missing> {
        let mut size = self.size(notes)?;
        let min_member = self.min_member(&mut size);
        let reservation = self.reservation(size.pods_to_reserve());
        let pods = self.requests_of_pods(reservation.sample);
        let owners: Vec<_> = self
            .owners
            .all
            .iter()
            .map(|owner| &owner.metadata)
            .collect();
        let sources = HintSources {
            pod: &reservation.sample.requests,
            pods: &pods,
            owners: &owners,
            inherit_annotations: self.policy.inherit_owner_annotations,
            is_of_deployment: self
                .snapshot
                .workload
                .deployment()
                .is_some_and(|owner| &*owner.kind == "Deployment"),
            stated_priority_class: self
                .owners
                .all
                .iter()
                .find_map(|owner| owner.priority_class.as_ref()),
            highest_priority_class: highest_priority_class(&pods),
        };
        self.warn_of_size_on_pods(&sources, &size, notes);
        if let Some(roles) = &self.roles {
            roles.warn(notes);
        }

        let mut hints = self.snapshot.format.hints(&sources, notes);
        hints.fields.extend(self.topology(&sources, notes));
        if size.is_gang() && !self.may_have_spare_pods(&size) {
            self.add_gang_annotations(&mut hints.copied.annotations);
        }
        let (queue, queue_reason) = self.queue(&sources, &hints, notes);
        let mut spec = GroupSpec {
            min_member,
            min_resources: self.min_resources(&reservation.usage, &size, min_member, notes),
            queue,
            fields: self.without_hand_set_conflicts(hints.fields),
            metadata: self.metadata(&sources, hints.copied),
        };
        let unmet_needs = self.add_structure(&size, &mut spec, notes);
        self.record_whole_run(&size, &mut spec);
        self.hold_until_pods_rejoin(&mut spec);
        self.record_queue(&mut spec, queue_reason);
        Ok(DesiredGroup {
            spec,
            owner: self.owner(),
            size_reasons: size.reasons,
            queue_reason,
            reserved_pods: reservation.usage.pods,
            may_start_in_part: unmet_needs.contains(&Need::RoleMinimums)
                || unmet_needs.contains(&Need::WholeReplicas),
        })
    }

    /// Returns what the gang's pods ask for, in the order in which a value is looked for.
    fn requests_of_pods(&self, sample: &'a PodClass) -> Vec<&'a PodRequests> {
        let mut pods = self
            .roles
            .as_ref()
            .map(|roles| roles.requests())
            .unwrap_or_default();
        pods.push(&sample.requests);
        // The pods of one owner differ only while its template changes, and then the sample has the newest.
        if self.roles.is_some() || self.is_named() {
            let mut members: Vec<_> = self.snapshot.live_members().map(|(pod, _)| pod).collect();
            members.sort_by_key(|pod| (&pod.grouped_by, &pod.requests));
            pods.extend(members.into_iter().map(|pod| &*pod.requests));
        }
        pods.dedup();
        pods
    }

    fn without_hand_set_conflicts(&self, mut fields: Fields) -> Fields {
        if let Some(exclusive) = self.snapshot.format.info().exclusive_field
            && let Some(stored) = self.snapshot.stored
            && stored.spec.fields.contains_key(&exclusive)
            && !stored.spec.records_as_ours(exclusive)
        {
            fields.retain(|path, _| path.parent != exclusive.parent);
        }
        fields
    }

    /// Lets the format check the group against its pods. Nothing may change the group's spec after this.
    pub fn made_safe_to_write(&self, mut desired: DesiredGroup) -> DesiredGroup {
        let mut pods: BTreeMap<Option<&str>, MemberCounts> = BTreeMap::new();
        for (pod, count) in self.snapshot.live_members() {
            let counts = pods.entry(pod.subgroup.as_deref()).or_default();
            counts.add(pod.phase, pod.is_scheduled, count);
        }
        let group = GroupInUse {
            stored: self.snapshot.stored.map(|stored| &*stored.spec),
            pods,
            has_roles: self.roles.is_some(),
            has_hand_set_structure: self.snapshot.has_hand_set_structure(),
            is_structure_refused: !self.unsupported_fields().is_empty(),
        };
        self.snapshot.format.protect_pods(&mut desired.spec, &group);
        self.record_owned_fields(&mut desired.spec);
        desired
    }

    /// Lists the fields that we write among those that a user may also set, so that later plans can tell the two apart.
    fn record_owned_fields(&self, spec: &mut GroupSpec) {
        let format = self.snapshot.format.info();
        // A group that no workload describes is a copy of the stored one, hand-set fields included.
        let kept = self.snapshot.stored.filter(|_| self.keeps_stored_group());
        let is_ours = |path: &&FieldPath| {
            let is_hand_set = kept.is_some_and(|kept| {
                kept.spec.fields.contains_key(path) && !kept.spec.records_as_ours(**path)
            });
            format.may_be_hand_set(path) && !is_hand_set
        };
        let ours = spec.fields.keys().filter(is_ours);
        let names: Vec<_> = ours.map(|path| path.name).collect();
        if !names.is_empty() {
            let annotations = &mut spec.metadata.annotations;
            annotations.insert(keys::OWNED_FIELDS.into(), names.join(",").into());
        }
    }

    /// Records the queue that we chose, so that later plans can tell it from a hand edit.
    fn record_queue(&self, spec: &mut GroupSpec, queue_reason: QueueReason) {
        if self.snapshot.format.info().has_queues && queue_reason != QueueReason::StoredGroup {
            let queue = spec.queue.clone().unwrap_or_default();
            let annotations = &mut spec.metadata.annotations;
            annotations.insert(keys::WRITTEN_QUEUE.into(), queue);
        }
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
            may_start_in_part: true,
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

    /// Returns the copied labels and annotations, together with our bookkeeping annotations.
    fn metadata(&self, sources: &HintSources<'_>, copied_by_format: Metadata) -> Metadata {
        let Metadata {
            mut labels,
            mut annotations,
        } = copied_by_format;
        let is_copied_label = |key: &str| self.policy.copies_label(key);
        let is_copied_annotation = |key: &str| self.policy.copies_annotation(key);
        // The nearer an object is to the pod, the later its values are copied, so that they win.
        for owner in sources.owners.iter().rev() {
            copy(&owner.labels, &mut labels, is_copied_label);
            if sources.inherit_annotations {
                copy(&owner.annotations, &mut annotations, is_copied_annotation);
            }
        }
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

/// A template's class has no value yet, and a class is rarely negative. So it ranks just above having none.
fn highest_priority_class<'a>(pods: &[&'a PodRequests]) -> Option<&'a Text> {
    let rank = |pod: &PodRequests| (pod.priority.unwrap_or(0), pod.priority_class.is_some());
    let highest = pods.iter().min_by_key(|pod| Reverse(rank(pod)))?;
    highest.priority_class.as_ref()
}
