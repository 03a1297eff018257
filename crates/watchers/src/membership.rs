//! The one function that says which group a pod belongs to.
//!
//! It reads nothing but the pod and the settings. So the webhook can answer without a cache,
//! and the answer cannot depend on the order of events.

use crate::Grouping;
use podgroup_config::Settings;
use podgroup_formats::Format;
use podgroup_plan::record::{GroupedBy, Mark};
use podgroup_plan::{GroupName, MarkKey, keys};
use podgroup_wire::ObjectMeta;

/// The group that a served pod is in, or is about to join.
pub struct Membership<'a> {
    pub format: &'static dyn Format,
    /// The name of the group that the pod names now, whoever made that group.
    pub marked_group: Option<&'a str>,
    /// The gang that the pod would join if it were created now.
    pub gang: Grouping<'a>,
    /// The pod has the skip annotation. It is a member all the same, because it names a group already.
    pub has_opted_out: bool,
}

/// The reason why a pod has no group and gets none from us.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NotServed {
    /// Its scheduler is not in `schedulerNames`.
    Scheduler,
    /// Its namespace is excluded, or not among those of `--namespace`.
    Namespace,
    /// It has the skip annotation, and names no group.
    OptedOut,
    /// It declares a gang in this annotation or label of its scheduler, and names no group.
    OwnGang(&'static str),
}

/// Says which group a pod belongs to. A pod stays in the group that it names, because its scheduler keeps it there.
pub fn membership<'a>(
    settings: &'a Settings,
    pod: &'a ObjectMeta,
    scheduler: &str,
) -> Result<Membership<'a>, NotServed> {
    let format = settings.format_of(scheduler).ok_or(NotServed::Scheduler)?;
    if !settings.serves_namespace(&pod.namespace) {
        return Err(NotServed::Namespace);
    }
    let marked_group = mark_of(pod, format);
    let has_opted_out = pod.annotation(keys::SKIP) == Some("true");
    if has_opted_out && marked_group.is_none() {
        return Err(NotServed::OptedOut);
    }
    let mut own_gang_keys = format.info().own_gang_keys.iter();
    if let Some(key) = own_gang_keys.find(|key| value_of(pod, **key).is_some())
        && marked_group.is_none()
    {
        return Err(NotServed::OwnGang(key.key()));
    }
    Ok(Membership {
        format,
        marked_group,
        gang: Grouping::of(settings, pod, format.info()),
        has_opted_out,
    })
}

impl Membership<'_> {
    pub fn mark(&self) -> Mark {
        Mark::of(self.marked_group)
    }

    /// Returns the pod's group, or `None` if that is another writer's.
    pub fn our_group(&self) -> Option<GroupName> {
        match self.mark() {
            Mark::Missing => Some(self.gang.group),
            Mark::Ours(name) => Some(name),
            Mark::Foreign => None,
        }
    }

    /// Returns the name of the pod's group, whoever made it.
    pub fn group_name(&self) -> String {
        self.marked_group
            .map_or_else(|| self.gang.group.to_string(), Into::into)
    }

    /// Returns whether a new pod may belong in a sub-group: only a rule gives it a role, and only an index a segment.
    ///
    /// The webhook asks the controller's caches for the sub-group of such a pod, and answers for all others at once.
    pub fn may_be_born_in_subgroup(&self, pod: &ObjectMeta) -> bool {
        let has_role_or_index = matches!(self.gang.grouped_by, GroupedBy::Rule { .. })
            || self.gang.is_leader_pod(pod)
            || self.gang.index_of(pod).is_some();
        has_role_or_index && !self.format.info().subgroup_keys.is_empty()
    }
}

/// Returns the name of the group that a pod names in this format's label or annotation.
pub fn mark_of<'a>(pod: &'a ObjectMeta, format: &dyn Format) -> Option<&'a str> {
    value_of(pod, format.info().keys.mark)
}

/// Returns the name of the sub-group that a pod names.
pub fn subgroup_of<'a>(pod: &'a ObjectMeta, format: &dyn Format) -> Option<&'a str> {
    let mut keys = format.info().subgroup_keys.iter();
    keys.find_map(|key| value_of(pod, *key))
}

fn value_of(pod: &ObjectMeta, key: MarkKey) -> Option<&str> {
    match key {
        MarkKey::Annotation(key) => pod.annotation(key),
        MarkKey::Label(key) => pod.label(key),
    }
}

/// Returns the scheduler that the `setSchedulerName` setting gives to a new pod, which names `scheduler` now.
pub fn scheduler_to_set<'a>(
    settings: &'a Settings,
    namespace: &str,
    pod: &ObjectMeta,
    scheduler: &str,
) -> Option<&'a str> {
    // A DaemonSet's pods have to run on their nodes whatever the queues say.
    let is_exempt = pod.annotation(keys::SKIP) == Some("true")
        || pod
            .controller()
            .is_some_and(|owner| owner.kind == "DaemonSet");
    let is_default = matches!(scheduler, "" | "default-scheduler");
    let chosen = settings.schedulers_to_set.get(namespace)?;
    (is_default && !is_exempt && settings.serves_namespace(namespace)).then_some(chosen)
}
