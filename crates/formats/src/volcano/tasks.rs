//! Renders `minTaskMember`, which gives a minimum to the pods that name a task.

use crate::subgroup_name;
use podgroup_plan::record::{FieldPath, FieldValue, Fields, PodClass, PodGroup};
use podgroup_plan::{MarkKey, Text, sum};
use std::collections::BTreeMap;

pub const TASKS_FIELD: FieldPath = FieldPath::top_level("minTaskMember");

pub const TASK_KEY: &str = "volcano.sh/task-spec";
/// A pod names its task in these. Volcano prefers the annotation, and before v1.10 it reads nothing else.
pub const TASK_KEYS: [MarkKey; 2] = [MarkKey::Annotation(TASK_KEY), MarkKey::Label(TASK_KEY)];

/// The pods that belong in one task. They are given its name once the group has an entry for it.
pub struct Task<'a> {
    name: Text,
    members: &'a [(&'a PodClass, u32)],
    minimum: u32,
}

impl<'a> Task<'a> {
    /// Returns `None` if a user has put one of the pods in another task.
    pub fn new(role: &str, members: &'a [(&'a PodClass, u32)], minimum: u32) -> Option<Self> {
        let name = Text::from(subgroup_name::of_role(role));
        let mut live = members.iter().filter(|(pod, _)| pod.is_live());
        let are_all_ours =
            live.all(|(pod, _)| is_free(pod) || pod.subgroup.as_ref() == Some(&name));
        are_all_ours.then_some(Self {
            name,
            members,
            minimum,
        })
    }

    /// Returns whether the pods that name the task and have nodes meet its minimum.
    pub fn is_met(&self) -> bool {
        self.count_named(|pod| pod.is_scheduled) >= self.minimum
    }

    /// Returns whether a running pod has yet to be given the task's name.
    /// A minimum would then make the scheduler take the running gang for a broken one.
    pub fn awaits_labels(&self) -> bool {
        let mut pods = self.members.iter();
        pods.any(|(pod, _)| pod.is_scheduled && is_free(pod))
    }

    fn count_named(&self, test: impl Fn(&PodClass) -> bool) -> u32 {
        let named = self
            .members
            .iter()
            .filter(|(pod, _)| pod.subgroup.as_ref() == Some(&self.name));
        sum(named.filter(|(pod, _)| test(pod)).map(|(_, count)| *count))
    }
}

/// Returns whether a pod may be given a task. It has none, or it names a segment, which only we make it do.
pub fn is_free(pod: &PodClass) -> bool {
    pod.subgroup
        .as_deref()
        .is_none_or(|task| subgroup_name::segment_number(task).is_some())
}

/// The entries of `minTaskMember`.
pub struct Tasks(BTreeMap<Text, FieldValue>);

impl Tasks {
    /// Up to v1.13.0 the scheduler remembers a key that was removed, so each stored key stays with a count of 0.
    pub fn after(stored: Option<&PodGroup>) -> Self {
        let stored = stored.and_then(|stored| entries_in(&stored.spec.fields));
        let names = stored.into_iter().flat_map(BTreeMap::keys);
        Self(
            names
                .map(|name| (name.clone(), FieldValue::Number(0)))
                .collect(),
        )
    }

    /// A task that is not enforced gets a count of 0, which only has its pods labelled.
    pub fn add(&mut self, task: &Task<'_>, is_enforced: bool) {
        let count = match task.minimum {
            // Volcano counts a task's Succeeded pods too.
            1.. if is_enforced => sum([task.minimum, task.count_named(PodClass::has_succeeded)]),
            _ => 0,
        };
        self.0
            .insert(task.name.clone(), FieldValue::Number(count.into()));
    }

    pub fn into_field(self) -> Option<(FieldPath, FieldValue)> {
        (!self.0.is_empty()).then_some((TASKS_FIELD, FieldValue::Map(self.0)))
    }
}

fn entries_in(fields: &Fields) -> Option<&BTreeMap<Text, FieldValue>> {
    match fields.get(&TASKS_FIELD)? {
        FieldValue::Map(tasks) => Some(tasks),
        _ => None,
    }
}

/// Returns the role's entry in `minTaskMember`, if the group has one.
pub fn task_of(role: &str, fields: &Fields) -> Option<Text> {
    let (task, _) = entries_in(fields)?.get_key_value(&*subgroup_name::of_role(role))?;
    Some(task.clone())
}
