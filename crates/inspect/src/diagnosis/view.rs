//! One gang, with everything that the cluster snapshot says about it.

use crate::cluster::ClusterSnapshot;
use crate::describe::add_resources;
use crate::pod_summary::{InstancePods, PodDemands, PodSummary, total_requests};
use crate::scheduler_message::SchedulerMessage;
use crate::stored_group::{GroupId, StoredGroup};
use podgroup_formats::{Format, Instance, Level, Part};
use podgroup_plan::record::{FieldPath, FieldValue, Role};
use podgroup_plan::{
    DesiredGroup, EventNote, EventReason, GangState, Plan, Progress, Resources, RoleProgress, Step,
    Text, count_accelerators,
};
use std::collections::BTreeMap;

pub struct GangView<'a> {
    pub cluster: &'a ClusterSnapshot,
    /// This is `None` for pods that are not served.
    pub id: Option<&'a GroupId>,
    /// All of the group's pods.
    pub pods: &'a PodSummary,
    /// The pods that the user asked about. They may be only some of the group's.
    pub asked: &'a PodSummary,
    pub parts: &'a [Part],
    pub stored: Option<StoredGroup>,
    /// This is `None` for another writer's group.
    pub plan: Option<Plan>,
    pub progress: Progress,
}

impl<'a> GangView<'a> {
    /// Returns a view of every group that exists or is needed. Each is built only when its turn comes.
    pub fn all(cluster: &'a ClusterSnapshot) -> impl Iterator<Item = Self> {
        let groups = cluster.groups.iter();
        groups.map(|(id, group)| Self::new(cluster, Some(id), group.pods()))
    }

    pub fn new(
        cluster: &'a ClusterSnapshot,
        id: Option<&'a GroupId>,
        asked: &'a PodSummary,
    ) -> Self {
        let observed = id.and_then(|id| cluster.groups.get(id));
        let pods = observed.map_or(asked, |group| group.pods());
        let parts = observed.map_or(&[][..], |group| group.parts.all());
        let stored = id.and_then(|id| cluster.stored_group(id));
        let plan = id.and_then(|id| cluster.plan(id));
        let progress = match &plan {
            Some(plan) if plan.progress.counts.live > 0 => plan.progress.clone(),
            _ => {
                let size = id
                    .zip(stored.as_ref())
                    .and_then(|(id, stored)| id.format.size_of(&stored.spec));
                progress_by_stored_group(pods, size.unwrap_or(1), parts)
            }
        };
        Self {
            cluster,
            id,
            pods,
            asked,
            parts,
            stored,
            plan,
            progress,
        }
    }

    pub fn desired(&self) -> Option<&DesiredGroup> {
        self.plan.as_ref()?.desired.as_ref()
    }

    pub fn note(&self, reason: EventReason) -> Option<&EventNote> {
        self.plan
            .as_ref()?
            .notes
            .iter()
            .find(|note| note.reason == reason)
    }

    /// Returns the object by which a user knows the gang, such as `Job/train`.
    pub fn workload(&self) -> Option<String> {
        let id = self.id?;
        let stored = self.stored.as_ref();
        let named_gang = self
            .cluster
            .gang_name(id, stored)
            .map(|name| format!("Gang/{name}"));
        named_gang
            .or_else(|| self.cluster.workload_name(id))
            .or_else(|| stored?.owner())
            .or_else(|| self.cluster.groups.get(id)?.workload_of_pods.clone())
    }

    /// Returns the queue that the group is in, or would be created in.
    pub fn queue(&self) -> Option<&Text> {
        match &self.stored {
            Some(stored) => stored.spec.queue.as_ref(),
            None => self.desired()?.spec.queue.as_ref(),
        }
    }

    /// Returns the group's priority class, or else that of its pods.
    pub fn priority_class(&self) -> Option<&Text> {
        let stored = self.stored.as_ref().map(|stored| &stored.spec);
        let spec = stored.or(self.desired().map(|desired| &desired.spec));
        match spec.and_then(|spec| spec.fields.get(&FieldPath::top_level("priorityClassName"))) {
            Some(FieldValue::Text(class)) => Some(class),
            _ => self
                .pods
                .live_shapes()
                .find_map(|demand| demand.priority_class.as_ref()),
        }
    }

    pub fn state(&self) -> GangState {
        self.progress.state()
    }

    /// Returns when the gang entered its state, in Unix seconds. No object records that, so it is inferred from the pods.
    pub fn since(&self) -> i64 {
        let pods = self.pods;
        let mut scheduled = pods.scheduling_times.clone();
        scheduled.sort_unstable();
        let inferred = match self.state() {
            GangState::Waiting => pods.oldest_pending,
            // A gang becomes partial when its first pod is scheduled, or when one ends and is replaced.
            GangState::Partial => scheduled
                .first()
                .copied()
                .max(pods.oldest_pending)
                .max(pods.last_end),
            GangState::Running => scheduled
                .into_iter()
                .take(self.progress.size as usize)
                .next_back(),
            GangState::Idle => pods.last_end,
        };
        let created = self.stored.as_ref().map(|stored| stored.metadata.created());
        inferred.or(created).unwrap_or(self.cluster.read_at)
    }

    /// Returns what the scheduled pods hold.
    pub fn held(&self) -> Resources {
        total_requests(&self.pods.scheduled)
    }

    /// Returns the accelerators of all live pods, or those of the reservation if that has more.
    pub fn accelerators_wanted(&self) -> i64 {
        let of_pods = count_accelerators(&self.held())
            + count_accelerators(&total_requests(&self.pods.pending));
        let reserved = self
            .stored
            .as_ref()
            .map(|stored| count_accelerators(&stored.spec.min_resources));
        of_pods.max(reserved.unwrap_or_default()).rounded_up()
    }

    /// Returns the pending pods that have to be scheduled next.
    /// Each role's minimum comes first. Where there is a choice, the smallest pods are taken.
    pub fn pods_to_place(&self) -> PodDemands {
        let mut candidates: Vec<_> = self
            .pods
            .pending
            .iter()
            .map(|(demand, pods)| (demand, *pods))
            .collect();
        candidates.sort_by_key(|(demand, _)| {
            (
                count_accelerators(&demand.requests),
                demand.requests.get("cpu").copied(),
            )
        });
        let roles = self.progress.roles.iter();
        let mut lacking_by_role: BTreeMap<_, _> = roles
            .map(|role| {
                (
                    role.name.to_lowercase(),
                    role.minimum.saturating_sub(role.scheduled),
                )
            })
            .collect();
        let mut lacking = self
            .progress
            .size
            .saturating_sub(self.progress.counts.scheduled);
        if self.state() == GangState::Running {
            // The gang has its minimum, so its spare pods are scheduled one by one.
            lacking = 1;
        }
        let mut chosen = PodDemands::new();
        for (demand, available) in &mut candidates {
            let role = demand.role.as_deref().map(str::to_lowercase);
            let role = role.filter(|role| lacking_by_role.contains_key(role));
            if let Some(lacking_in_role) =
                lacking_by_role.get_mut(role.as_deref().unwrap_or(Role::REST))
            {
                let taken = (*available).min(*lacking_in_role);
                *lacking_in_role -= taken;
                *available -= taken;
                lacking = lacking.saturating_sub(taken);
                chosen.insert((*demand).clone(), taken);
            }
        }
        for (demand, available) in candidates {
            let taken = available.min(lacking);
            lacking -= taken;
            *chosen.entry(demand.clone()).or_default() += taken;
        }
        chosen.retain(|_, pods| *pods > 0);
        chosen
    }

    /// Returns what the gang holds once its next pods are scheduled.
    pub fn held_once_placed(&self) -> Resources {
        let mut total = self.held();
        add_resources(&mut total, &total_requests(&self.pods_to_place()), 1);
        total
    }

    /// Returns each instance of a part that has to stay in one domain.
    pub fn confined_instances(
        &self,
    ) -> impl Iterator<Item = (&'a Part, &'a Level, &'a Instance, &'a InstancePods)> {
        let parts = self.parts;
        self.pods
            .instances
            .iter()
            .filter_map(move |(instance, pods)| {
                let part = parts.get(instance.part)?;
                Some((part, part.required_level.as_ref()?, instance, pods))
            })
    }

    pub fn required_levels(&self) -> impl Iterator<Item = (&'static dyn Format, Level)> + use<'a> {
        let format = self.id.map(|id| id.format);
        self.parts
            .iter()
            .filter_map(move |part| format.zip(part.required_level.clone()))
    }

    /// Returns whether a live pod is unmarked, or its group is missing.
    pub fn has_stranded_pod(&self) -> bool {
        let is_group_missing = self.stored.is_none() && self.asked.counts.live > 0;
        self.id.is_some() && (is_group_missing || self.asked.has_unmarked_pod)
    }

    /// Returns how many pods exist and how many the stored group needs, if there are too few.
    pub fn too_few_members(&self) -> Option<(u32, u32)> {
        let format = self.id?.format;
        let size = format.size_of(&self.stored.as_ref()?.spec)?;
        let counted = format.pods_towards_size(self.pods.counts);
        (counted < size).then_some((counted, size))
    }

    /// Returns the scheduler's own reason for not scheduling the pods. A group's condition may be older than a pod's.
    pub fn scheduler_message(&self) -> Option<SchedulerMessage> {
        let on_group = self.stored.as_ref()?.status.unschedulable.as_ref();
        let on_group = || Some(SchedulerMessage::new(self.id?.format, on_group?, None));
        self.pods.scheduler_message.clone().or_else(on_group)
    }

    /// Returns whether the scheduler has yet to accept the group's reservation.
    pub fn awaits_admission(&self) -> bool {
        let group = self.id.zip(self.stored.as_ref());
        group.is_some_and(|(id, stored)| {
            id.format.admits_by_reservation() && !stored.status.admission.holds_quota()
        })
    }

    /// Returns whether the group is ours, reserves nothing, and only waits out `idleGroupTTL`.
    pub fn is_released(&self) -> bool {
        let group = self.id.zip(self.stored.as_ref());
        let reserves = group.is_some_and(|(id, stored)| {
            id.format.admits_by_reservation() && !stored.status.charged.is_empty()
        });
        !reserves
            && (self.plan.as_ref()).is_some_and(|plan| matches!(plan.step, Step::DeleteAfter(_)))
    }

    /// Returns whether the gang is being taken down: its workload wants no pods, and some are shutting down.
    pub fn is_stopping(&self) -> bool {
        self.pods.counts.terminating > 0 && self.id.is_some_and(|id| self.cluster.is_unwanted(id))
    }

    /// Returns the note that says why the gang can never start as it is.
    pub fn why_it_cannot_form(&self) -> Option<&EventNote> {
        // A flat group counts a pod whatever its role.
        let waits_for_roles =
            self.state().lacks_nodes() && self.parts.iter().any(|part| !part.name.is_empty());
        let without_role = self
            .note(EventReason::RoleUnknown)
            .filter(|_| waits_for_roles);
        without_role
            .or(self.note(EventReason::GangCannotForm))
            .or(self.note(EventReason::GroupTooLarge))
    }
}

/// Judges a gang whose workload the controller does not read. The group's sub-groups stand for its roles.
fn progress_by_stored_group(pods: &PodSummary, min_member: u32, parts: &[Part]) -> Progress {
    let mut roles: Vec<_> = parts
        .iter()
        .map(|part| RoleProgress {
            name: part.name.as_str().into(),
            minimum: part.size.saturating_mul(part.min_instances),
            live: 0,
            scheduled: 0,
        })
        .collect();
    for (instance, InstancePods { counts, .. }) in &pods.instances {
        let Some((role, part)) = roles.get_mut(instance.part).zip(parts.get(instance.part)) else {
            continue;
        };
        role.live += counts.live;
        role.scheduled += counts.scheduled.min(part.size);
        role.minimum = role.minimum.saturating_sub(counts.succeeded);
    }
    roles.retain(|role| role.minimum > 0);
    Progress {
        roles,
        ..Progress::of_stored_size(pods.counts, min_member)
    }
}
