//! The one decision: from a group's current state to the next step.

mod change;
mod content;
mod release;
mod reserve;
mod size;
mod snapshot;

pub use change::Change;
pub use snapshot::{Look, Lookup, Members, Snapshot, Tally, subject};

use crate::record::{Content, Demand, Group, Origin, PodClass, Reference};
use crate::{GroupWrite, Notice, Policy, Reason, quoted};
use std::time::Duration;

#[derive(Debug, PartialEq)]
pub struct Plan {
    pub step: Step,
    /// Whether unmarked members may be marked now.
    pub admit: bool,
    /// What the group should hold, when its members and workload say.
    pub desired: Option<Desired>,
    pub notices: Vec<Notice>,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    /// All is as it should be.
    Rest,
    /// It is idle, and goes after this long.
    Expire(Duration),
    /// Something else must change first.
    Hold(Hold),
    /// Read this workload from the server.
    Read(Reference),
    /// Ask the server whether any pod of the namespace names the group.
    Look,
    /// Create [`Plan::desired`].
    Create,
    Update(Change),
    Delete(Release),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    Paused,
    /// `groupWrites` lacks this write.
    Forbidden(GroupWrite),
    Unsynced,
    WorkloadGone,
    WorkloadUnreadable,
    Terminating,
    NameTaken,
    /// A pod of a scheduler that we do not serve names it.
    UsedByOthers,
}

/// Why a group is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    Unwanted,
    Expired,
    Superseded,
}

impl Release {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Unwanted => "it has no pods and its workload wants none",
            Self::Expired => "it was idle for idleGroupTTL",
            Self::Superseded => "it belongs to an earlier workload of the same name",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Desired {
    pub content: Content,
    pub owner: Option<Reference>,
    /// Where `minMember` came from, and what changed it, in order.
    pub size_from: Vec<&'static str>,
    pub queue_from: &'static str,
    /// How many pods `minResources` covers.
    pub reserved_pods: u32,
}

/// Says what to do next about one group. Doing it and planning again leads to [`Step::Rest`] or a wait.
pub fn plan(snapshot: &Snapshot<'_>, policy: &Policy) -> Plan {
    let mut plan = Plan {
        step: Step::Rest,
        admit: false,
        desired: None,
        notices: Vec::new(),
    };
    let tally = Tally::of(snapshot.members);
    let wanted = match (
        snapshot::speaker(snapshot.name, snapshot.members),
        snapshot.stored,
    ) {
        (Some(speaker), _) if tally.live > 0 => {
            let gang = Gang {
                snapshot,
                policy,
                speaker,
                tally,
            };
            gang.provide(&mut plan).unwrap_or_else(|step| step)
        }
        (_, Some(stored)) if tally.is_idle() && !stored.terminating => {
            release::step(snapshot, stored, policy)
        }
        _ => Step::Rest,
    };
    let paused = snapshot.stored.is_some_and(Group::is_paused);
    let write = match wanted {
        Step::Create => Some(GroupWrite::Create),
        Step::Update(_) => Some(GroupWrite::Update),
        Step::Delete(_) | Step::Look | Step::Expire(_) => Some(GroupWrite::Delete),
        _ => None,
    };
    plan.step = match write {
        Some(_) if paused => Step::Hold(Hold::Paused),
        Some(write) if !policy.allows(write) => Step::Hold(Hold::Forbidden(write)),
        _ => wanted,
    };
    // A pod that joined a group smaller than its gang would be placed alone, so growing comes first.
    plan.admit = snapshot.stored.is_some_and(|stored| {
        let is_too_small = |change: &Change| {
            change
                .min_member
                .is_some_and(|size| size > stored.content.min_member)
        };
        !stored.terminating
            && match &plan.step {
                Step::Read(_) | Step::Hold(Hold::Unsynced) => paused,
                Step::Delete(_) => false,
                Step::Update(change) => !is_too_small(change),
                _ => true,
            }
    });
    plan
}

/// A group with live members.
struct Gang<'a> {
    snapshot: &'a Snapshot<'a>,
    policy: &'a Policy,
    speaker: &'a PodClass,
    tally: Tally,
}

/// An error is the step that must come before the answer can be known.
type Known<T> = Result<T, Step>;

fn require<'a>(lookup: Lookup<'a>, reference: Option<&Reference>) -> Known<Lookup<'a>> {
    match (lookup, reference) {
        (Lookup::Unsynced, _) => Err(Step::Hold(Hold::Unsynced)),
        (Lookup::Unread, Some(reference)) => Err(Step::Read(reference.clone())),
        _ => Ok(lookup),
    }
}

impl<'a> Gang<'a> {
    fn provide(&self, plan: &mut Plan) -> Known<Step> {
        let notices = &mut plan.notices;
        if self
            .snapshot
            .stored
            .is_some_and(|stored| stored.terminating)
        {
            notices.push(Reason::GroupTerminating.because(format!(
                "PodGroup {} is being deleted, and is made again once it is gone; if it stays, check its finalizers",
                self.snapshot.name
            )));
            return Ok(Step::Hold(Hold::Terminating));
        }
        let workload = require(self.snapshot.workload, self.speaker.workload.as_ref())?;
        if let Some(Demand::Unreadable(cause)) = workload.facts().map(|facts| &facts.demand) {
            notices.push(Reason::WorkloadUnreadable.because(format!(
                "the gang's size cannot be read, so its PodGroup is neither made nor resized: {cause}; \
                 fix the object, or its rule in workloadRules"
            )));
            return Ok(Step::Hold(Hold::WorkloadUnreadable));
        }
        let Some(stored) = self.snapshot.stored else {
            return self.create(plan);
        };
        if self.supersedes(stored) {
            self.confirm_identity()?;
            return Ok(Step::Delete(Release::Superseded));
        }
        let desired = if self.has_only_guests() || (workload.is_doomed() && !self.is_named()) {
            self.unchanged(stored, notices)
        } else {
            self.desired(notices)?
        };
        let change = Change::between(&stored.content, &desired.content);
        plan.desired = Some(desired);
        Ok(change.map_or(Step::Rest, Step::Update))
    }

    fn create(&self, plan: &mut Plan) -> Known<Step> {
        let subject = self.speaker.workload.as_ref();
        if self.snapshot.workload.is_doomed()
            && self
                .snapshot
                .live()
                .all(|(pod, _)| pod.workload.as_ref() == subject)
        {
            if let (
                Lookup::Gone,
                Some(Reference {
                    kind,
                    name,
                    uid: None,
                    ..
                }),
            ) = (self.snapshot.workload, subject)
            {
                plan.notices.push(Reason::WorkloadMissing.because(format!(
                    "pods' labels name the {kind} {}, which does not exist, so they get no PodGroup; \
                     create it, or remove the labels",
                    quoted(name)
                )));
            }
            return Ok(Step::Hold(Hold::WorkloadGone));
        }
        if self.snapshot.name_taken {
            plan.notices.push(Reason::GroupNameTaken.because(format!(
                "PodGroup {} exists in another namespace, and the scheduler would mix the two; \
                 re-create these pods without the copied {} key",
                self.snapshot.name,
                self.snapshot.format.contract().mark.place().1
            )));
            return Ok(Step::Hold(Hold::NameTaken));
        }
        self.confirm_identity()?;
        plan.desired = Some(self.desired(&mut plan.notices)?);
        Ok(Step::Create)
    }

    /// A workload known only by name may be an earlier one that the cache still holds.
    fn confirm_identity(&self) -> Known<()> {
        match (&self.speaker.workload, self.snapshot.workload) {
            (
                Some(by_name @ Reference { uid: None, .. }),
                Lookup::Found {
                    confirmed: false, ..
                },
            ) => Err(Step::Read(by_name.clone())),
            _ => Ok(()),
        }
    }

    fn supersedes(&self, stored: &Group) -> bool {
        match (&stored.owner, self.owner()) {
            (Some(earlier), Some(current))
                if matches!(self.speaker.origin, Origin::Rule { .. }) =>
            {
                (&earlier.kind, &earlier.name) == (&current.kind, &current.name)
                    && earlier.uid != current.uid
            }
            _ => false,
        }
    }

    /// `None` where the garbage collector could remove the group under some of its pods.
    fn owner(&self) -> Option<Reference> {
        let has_guests = self
            .snapshot
            .live()
            .any(|(pod, _)| pod.home != self.snapshot.name);
        if has_guests || self.is_named() || self.snapshot.workload.is_doomed() {
            return None;
        }
        let reference = self.speaker.workload.clone()?;
        let uid = reference
            .uid
            .clone()
            .or_else(|| Some(self.snapshot.workload.found()?.uid.clone()))?;
        Some(Reference {
            uid: Some(uid),
            ..reference
        })
    }

    fn deployment(&self) -> Known<Lookup<'a>> {
        let reference = self
            .snapshot
            .workload
            .found()
            .and_then(|workload| workload.deployment.as_deref());
        require(self.snapshot.deployment, reference)
    }

    /// Every live member was orphaned or adopted since it joined, or joined under other rules.
    fn has_only_guests(&self) -> bool {
        self.speaker.home != self.snapshot.name
    }

    fn is_named(&self) -> bool {
        matches!(self.speaker.origin, Origin::Named { .. })
    }
}
