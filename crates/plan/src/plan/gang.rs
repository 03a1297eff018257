//! Decides whether a group with live members has to be created, updated or replaced.

use super::owners::Owners;
use super::roles::Roles;
use super::size::Size;
use crate::record::{DesiredPods, GroupedBy, PodClass, PodGroup, Reference, WorkloadInfo};
use crate::{
    Blocker, Change, CreateReason, DeleteReason, DesiredGroup, EventNote, EventReason, Lookup,
    MemberCounts, Policy, Snapshot, Step, quoted,
};

/// A group that has at least one member.
pub(super) struct Gang<'a> {
    pub snapshot: &'a Snapshot<'a>,
    pub policy: &'a Policy,
    /// The member whose workload stands for the whole group.
    pub representative: &'a PodClass,
    pub counts: MemberCounts,
    /// The roles of the rule that covers the members, if there is one.
    pub roles: Option<Roles<'a>>,
    pub owners: Owners<'a>,
}

/// Something that has to be known before the group can be planned. Nothing is guessed in its place.
pub(super) enum Missing {
    CacheSync,
    Workload(Reference),
}

impl Missing {
    /// Returns the step that will supply what is missing.
    pub fn into_step(self) -> Step {
        match self {
            Self::CacheSync => Step::Blocked(Blocker::CacheNotSynced),
            Self::Workload(reference) => Step::GetWorkload(reference),
        }
    }
}

/// Fails unless it is certain whether the referenced workload exists.
pub(super) fn require_known(
    lookup: Lookup<'_>,
    reference: Option<&Reference>,
) -> Result<(), Missing> {
    match (lookup, reference) {
        (Lookup::NotSynced, _) => Err(Missing::CacheSync),
        (Lookup::NotCached, Some(reference)) => Err(Missing::Workload(reference.clone())),
        _ => Ok(()),
    }
}

impl<'a> Gang<'a> {
    pub fn new(
        snapshot: &'a Snapshot<'a>,
        policy: &'a Policy,
        representative: &'a PodClass,
    ) -> Self {
        let mut gang = Self {
            snapshot,
            policy,
            representative,
            counts: MemberCounts::of(snapshot.members),
            roles: None,
            owners: Owners::new(snapshot, &representative.grouped_by),
        };
        if let DesiredPods::Roles(set) = gang.desired_pods() {
            gang.roles = Some(Roles::new(snapshot, set, representative));
        }
        gang
    }

    /// Returns the step that makes the group right, and the desired group if that is known.
    pub fn ensure_group(
        &self,
        notes: &mut Vec<EventNote>,
    ) -> Result<(Step, Option<DesiredGroup>), Missing> {
        if let Some(blocker) = self.find_blocker(notes)? {
            return Ok((Step::Blocked(blocker), None));
        }
        let Some(stored) = self.snapshot.stored else {
            self.require_confirmed_workload()?;
            let reason = if self.snapshot.was_lost {
                CreateReason::Repair
            } else {
                CreateReason::NewGang
            };
            let desired = self.made_safe_to_write(self.desired_group(notes)?);
            return Ok((Step::Create(reason), Some(desired)));
        };
        if self.must_give_up_name() {
            return Ok((Step::Delete(DeleteReason::NameNeededElsewhere), None));
        }
        if self.belongs_to_earlier_workload(stored) {
            self.require_confirmed_workload()?;
            return Ok((Step::Delete(DeleteReason::Superseded), None));
        }
        let desired = self.made_safe_to_write(if self.keeps_stored_group() {
            self.kept_group(stored, notes)
        } else {
            self.desired_group(notes)?
        });
        let change = Change::between(self.snapshot.format.info(), &stored.spec, &desired.spec);
        let step = change.map_or(Step::UpToDate, Step::Update);
        Ok((step, Some(desired)))
    }

    /// Returns whether no workload describes the stored group any more.
    pub fn keeps_stored_group(&self) -> bool {
        let has_lost_workload = self.snapshot.workload.is_gone_or_deleting() && !self.is_named();
        self.snapshot.stored.is_some() && (has_lost_workload || self.all_members_belong_elsewhere())
    }

    /// Returns the gang's size, if a workload describes the gang and could be read.
    pub fn size_from_workload(&self) -> Option<Size> {
        if self.keeps_stored_group() {
            return None;
        }
        self.size(&mut Vec::new()).ok()
    }

    fn find_blocker(&self, notes: &mut Vec<EventNote>) -> Result<Option<Blocker>, Missing> {
        if self
            .snapshot
            .stored
            .is_some_and(|stored| stored.is_terminating)
        {
            notes.push(EventReason::GroupTerminating.note(format!(
                "PodGroup {} is being deleted, and will be created again once it is gone; \
                 if it stays, check its finalizers",
                self.snapshot.name
            )));
            return Ok(Some(Blocker::Terminating));
        }
        require_known(
            self.snapshot.workload,
            self.representative.workload.as_ref(),
        )?;
        if let Some(DesiredPods::Unreadable(cause)) =
            self.snapshot.workload.info().map(|info| &info.desired_pods)
        {
            notes.push(EventReason::WorkloadUnreadable.note(format!(
                "the gang's size cannot be read, so its PodGroup is neither created nor resized: {cause}; \
                 fix the object, or its rule in workloadRules"
            )));
            return Ok(Some(Blocker::WorkloadUnreadable));
        }
        if self.snapshot.stored.is_some() {
            return Ok(None);
        }
        Ok(self.find_blocker_of_create(notes))
    }

    fn find_blocker_of_create(&self, notes: &mut Vec<EventNote>) -> Option<Blocker> {
        let workload = self.representative.workload.as_ref();
        let has_one_workload = self
            .snapshot
            .live_members()
            .all(|(pod, _)| pod.workload.as_ref() == workload);
        if has_one_workload && self.snapshot.workload.is_gone_or_deleting() {
            // The garbage collector removes the pods of a deleted owner.
            // It does not follow labels, so pods that name a missing workload by label need a Warning.
            if let Some(Reference {
                kind,
                name,
                uid: None,
                ..
            }) = workload
                && matches!(self.snapshot.workload, Lookup::Gone)
            {
                notes.push(EventReason::WorkloadMissing.note(format!(
                    "pods' labels name the {kind} {}, which does not exist, so they get no PodGroup; \
                     create it, or remove the labels",
                    quoted(name)
                )));
            }
            return Some(Blocker::WorkloadGone);
        }
        let is_name_taken =
            self.snapshot.other_namespaces.has_group || self.snapshot.history.name_may_be_taken;
        if is_name_taken || self.must_give_up_name() {
            notes.push(EventReason::GroupNameTaken.note(format!(
                "the name {} is in use in another namespace, and the scheduler would mix the two PodGroups; \
                 re-create the copied pods without their {} key",
                self.snapshot.name,
                self.snapshot.format.info().mark_key.key()
            )));
            return Some(Blocker::NameTaken);
        }
        None
    }

    /// Returns whether these pods only carry a copy of a mark whose real workload needs the name.
    fn must_give_up_name(&self) -> bool {
        self.snapshot.other_namespaces.has_rightful_pods && self.all_members_belong_elsewhere()
    }

    /// Fails until a workload that pods name only by label has been read from the API server.
    /// The cache may still hold an earlier workload of that name, which must not become the group's owner.
    fn require_confirmed_workload(&self) -> Result<(), Missing> {
        match (&self.representative.workload, self.snapshot.workload) {
            (
                Some(reference),
                Lookup::Found {
                    is_confirmed: false,
                    ..
                },
            ) if reference.uid.is_none() => Err(Missing::Workload(reference.clone())),
            _ => Ok(()),
        }
    }

    /// A rule may derive the group's name from the workload's name, so a re-created workload finds the old group.
    fn belongs_to_earlier_workload(&self, stored: &PodGroup) -> bool {
        if !matches!(self.representative.grouped_by, GroupedBy::Rule { .. }) {
            return false;
        }
        let (Some(earlier), Some(current)) = (&stored.owner, self.owner()) else {
            return false;
        };
        earlier.kind == current.kind && earlier.name == current.name && earlier.uid != current.uid
    }

    /// Returns the owner for a new group.
    /// There is none if some member could outlive the workload, because the garbage collector would take its group.
    pub fn owner(&self) -> Option<Reference> {
        let some_belong_elsewhere = self
            .snapshot
            .live_members()
            .any(|(pod, _)| pod.desired_group != self.snapshot.name);
        if some_belong_elsewhere || self.is_named() || self.snapshot.workload.is_gone_or_deleting()
        {
            return None;
        }
        let mut reference = self.representative.workload.clone()?;
        if reference.uid.is_none() {
            reference.uid = Some(self.snapshot.workload.found()?.uid.clone());
        }
        Some(reference)
    }

    /// Returns the workload's Deployment, if it has one that still exists.
    pub fn deployment(&self) -> Result<Option<&'a WorkloadInfo>, Missing> {
        require_known(
            self.snapshot.deployment,
            self.snapshot.workload.deployment(),
        )?;
        Ok(self.snapshot.deployment.info())
    }

    /// Returns the pods that the workload wants in this group.
    pub fn desired_pods(&self) -> &'a DesiredPods {
        let Some(info) = self.snapshot.workload.info() else {
            return &DesiredPods::Unknown;
        };
        match (&self.representative.grouped_by, &info.desired_pods) {
            // A named gang spans owners, so no single owner can say how large it is.
            (GroupedBy::GangName { .. }, _) => &DesiredPods::Unknown,
            (GroupedBy::Alone, _) => &DesiredPods::Unknown,
            // A rule's roles do not describe those of the workload's pods that the rule does not cover.
            (GroupedBy::Owner, DesiredPods::Roles(_)) => &DesiredPods::Unknown,
            (_, desired_pods) => desired_pods,
        }
    }

    /// Returns whether every live member would join another group if it were created now.
    /// That happens when pods are orphaned or adopted, or the workload rules change.
    pub fn all_members_belong_elsewhere(&self) -> bool {
        self.representative.desired_group != self.snapshot.name
    }

    pub fn is_named(&self) -> bool {
        matches!(self.representative.grouped_by, GroupedBy::GangName { .. })
    }

    pub fn count_members(&self, is_counted: impl Fn(&PodClass) -> bool) -> u32 {
        let counted = self
            .snapshot
            .members
            .iter()
            .filter(|(pod, _)| is_counted(pod));
        counted.map(|(_, count)| count).sum()
    }

    pub fn has_pending_pod(&self) -> bool {
        self.counts.scheduled < self.counts.live
    }

    pub fn wants_no_pods(&self) -> bool {
        let workload = self.snapshot.workload.info();
        workload.is_some_and(|info| info.wants_no_pods)
    }

    pub fn stored_size(&self) -> Option<u32> {
        self.snapshot.stored.map(|stored| stored.spec.min_member)
    }
}
