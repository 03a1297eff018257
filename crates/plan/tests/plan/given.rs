//! Builds the snapshot of a ReplicaSet's group.

use crate::pods::*;
use podgroup_plan::record::*;
use podgroup_plan::*;
use std::sync::Arc;
use std::time::Duration;

pub const OWNER: &str = "00000000-0000-0000-0000-000000000001";

pub fn map(pairs: &[(&str, &str)]) -> TextMap {
    pairs
        .iter()
        .map(|(key, value)| (Text::from(*key), Text::from(*value)))
        .collect()
}

pub fn resources(pairs: &[(&str, &str)]) -> Resources {
    pairs
        .iter()
        .map(|(name, amount)| (Text::from(*name), amount.parse().unwrap()))
        .collect()
}

pub fn owner() -> Reference {
    Reference {
        api_version: "apps/v1".into(),
        kind: "ReplicaSet".into(),
        name: "web".into(),
        uid: Some(OWNER.into()),
    }
}

pub fn job_named(name: &str) -> Reference {
    Reference {
        api_version: "batch/v1".into(),
        kind: "Job".into(),
        name: name.into(),
        ..owner()
    }
}

pub fn replicas(count: u32) -> DesiredPods {
    DesiredPods::Replicas { count }
}

pub fn job(parallelism: u32, completions: u32, settled: u32) -> DesiredPods {
    DesiredPods::Job(JobProgress {
        parallelism,
        completions,
        settled,
        has_successes: false,
        failure_budget: FailureBudget {
            pods: 6,
            per_index: u32::MAX,
        },
    })
}

/// Returns the roles of a rule whose labels are `role`, `replica` and `app`.
pub fn roles(roles: impl Into<Vec<Role>>, size: Option<u32>) -> DesiredPods {
    DesiredPods::Roles(RoleSet {
        roles: roles.into(),
        size,
        max_size: None,
        labels: RoleLabels {
            role: Some("role".into()),
            replica: Some("replica".into()),
            shared: Some("app".into()),
            ..RoleLabels::NONE
        },
    })
}

#[derive(Clone)]
pub struct Given {
    pub format: &'static dyn PlanFormat,
    pub policy: Policy,
    pub members: Members,
    pub recent_losses: Members,
    pub info: WorkloadInfo,
    /// In place of the workload that `info` describes.
    pub lookup: Option<Lookup<'static>>,
    pub deleting: bool,
    pub stored: Option<PodGroup>,
    /// The replicas of a Deployment that is rolling.
    pub rolling: Option<u32>,
    /// How many replicas that Deployment's other ReplicaSets have given up.
    pub given_up: u32,
    /// The owners above the workload.
    pub owners: Vec<WorkloadInfo>,
    pub jobs: Vec<(Reference, DesiredPods)>,
    pub unsupported_fields: Vec<FieldPath>,
    pub pods_in_other_groups: u32,
    pub idle_for: u64,
    pub evidence_held_for: u64,
    pub broken_for: u64,
    pub was_evicted: bool,
    pub last_eviction: Option<LastEviction>,
    pub pod_scan: Option<PodScan>,
    pub needs_reread: bool,
    pub last_write: Option<(WriteRecord, Duration)>,
    pub namespace_queue: NamespaceQueue<'static>,
    pub other_namespaces: NameUse,
    pub was_lost: bool,
    pub is_confirmed: bool,
    /// In place of each of `owners`.
    pub lookup_of_owners: Option<Lookup<'static>>,
    /// The kind of the owner that rolls the workload.
    pub rolled_by: Option<&'static str>,
}

/// A workload that has no pods yet. `gang` is its size annotation, unless that is empty.
pub fn given(desired_pods: DesiredPods, gang: &str) -> Given {
    let mut metadata = Metadata::default();
    if !gang.is_empty() {
        metadata.annotations = map(&[(keys::MIN_MEMBER, gang)]);
    }
    let wants_no_pods = desired_pods == replicas(0);
    Given {
        format: &podgroup_formats::Volcano,
        policy: Policy::default(),
        members: Members::new(),
        recent_losses: Members::new(),
        info: WorkloadInfo {
            metadata,
            wants_no_pods,
            desired_pods,
            scheduler: Some("volcano".into()),
            ..WorkloadInfo::default()
        },
        lookup: None,
        deleting: false,
        stored: None,
        rolling: None,
        given_up: 0,
        owners: Vec::new(),
        jobs: Vec::new(),
        unsupported_fields: Vec::new(),
        pods_in_other_groups: 0,
        idle_for: 0,
        evidence_held_for: 0,
        broken_for: 0,
        was_evicted: false,
        last_eviction: None,
        pod_scan: None,
        needs_reread: false,
        last_write: None,
        namespace_queue: NamespaceQueue::None,
        other_namespaces: NameUse::default(),
        was_lost: false,
        is_confirmed: true,
        lookup_of_owners: None,
        rolled_by: None,
    }
}

impl Given {
    pub fn pods(mut self, count: u32, mut class: PodClass) -> Self {
        if matches!(self.info.desired_pods, DesiredPods::Job(_)) && class.workload == Some(owner())
        {
            class.workload = Some(job_named("web"));
        }
        self.members.insert(Arc::new(class), count);
        self
    }

    pub fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    /// A group for this many pods of one CPU, as Volcano's controller makes it.
    pub fn stored(self, size: u32) -> Self {
        let desired = given(DesiredPods::Unknown, &size.to_string())
            .pods(1, pod())
            .with(|all| all.format = self.format)
            .desired();
        let spec = Arc::new(GroupSpec {
            metadata: Metadata::default(),
            ..desired.spec
        });
        Self {
            stored: Some(PodGroup {
                uid: "group".into(),
                is_terminating: false,
                awaits_admission: false,
                writer: Writer::Ours,
                owner: Some(owner()),
                spec,
            }),
            ..self
        }
    }

    /// Stores the group that the plan wants now.
    pub fn settled(mut self) -> Self {
        let spec = Arc::new(self.desired().spec);
        self = self.stored(1);
        self.stored.as_mut().unwrap().spec = spec;
        self
    }

    pub fn without_pods(self) -> Self {
        self.with(|all| all.members.clear())
    }

    pub fn on(self, format: &'static dyn PlanFormat) -> Self {
        self.with(|all| all.format = format)
    }

    pub fn reasons(&self) -> Vec<EventReason> {
        self.plan().notes.iter().map(|note| note.reason).collect()
    }

    pub fn annotated(mut self, pairs: &[(&str, &str)]) -> Self {
        Arc::make_mut(&mut self.stored.as_mut().unwrap().spec)
            .metadata
            .annotations
            .extend(map(pairs));
        self
    }

    /// Changes the stored group.
    pub fn edited(mut self, edit: impl FnOnce(&mut GroupSpec)) -> Self {
        edit(Arc::make_mut(&mut self.stored.as_mut().unwrap().spec));
        self
    }

    /// Adds annotations to the workload.
    pub fn asking(self, annotations: &[(&str, &str)]) -> Self {
        self.with(|all| all.info.metadata.annotations.extend(map(annotations)))
    }

    pub fn size(&self) -> u32 {
        self.desired().spec.min_member
    }

    /// Checks that there is one note for each of these phrases, and no other.
    #[track_caller]
    pub fn check_notes(&self, phrases: &[&str]) {
        let notes = self.plan().notes;
        let says = |(note, phrase): (&EventNote, &&str)| note.message.contains(phrase);
        assert!(
            notes.len() == phrases.len() && notes.iter().zip(phrases).all(says),
            "{phrases:?}: {notes:?}"
        );
    }

    fn history(&self) -> History<'_> {
        History {
            pod_scan: self.pod_scan,
            needs_reread: self.needs_reread,
            last_write: self.last_write.as_ref().map(|(record, age)| (record, *age)),
            name_may_be_taken: false,
            unsupported_fields: &self.unsupported_fields,
            evidence_held_for: Duration::from_secs(self.evidence_held_for),
            broken_for: Duration::from_secs(self.broken_for),
            was_evicted: self.was_evicted,
            last_eviction: self.last_eviction,
        }
    }

    pub fn desired(&self) -> DesiredGroup {
        self.plan().desired.unwrap()
    }

    pub fn plan(&self) -> Plan {
        let workload = |info: WorkloadInfo| Workload {
            rule_input: None,
            uid: OWNER.into(),
            is_deleting: self.deleting,
            owner: None,
            is_rolled: false,
            info: Arc::new(info),
        };
        let roller = self.rolled_by.map(|kind| Reference {
            kind: kind.into(),
            ..owner()
        });
        let own = Workload {
            is_rolled: roller.is_some(),
            owner: roller.map(Arc::new),
            ..workload(self.info.clone())
        };
        let deployment = self.rolling.map(|count| {
            workload(WorkloadInfo {
                desired_pods: replicas(count),
                ..WorkloadInfo::default()
            })
        });
        let above = self.owners.iter().cloned().map(workload);
        let above: Vec<_> = deployment.into_iter().chain(above).collect();
        let job = |pods: &DesiredPods| {
            workload(WorkloadInfo {
                desired_pods: pods.clone(),
                ..WorkloadInfo::default()
            })
        };
        let jobs: Vec<_> = self
            .jobs
            .iter()
            .map(|(name, pods)| (name, job(pods)))
            .collect();
        let reference = owner();
        let found = |workload| Lookup::Found {
            workload,
            is_confirmed: self.is_confirmed,
        };
        let snapshot = Snapshot {
            format: self.format,
            name: pod().desired_group,
            members: &self.members,
            recent_losses: Some(&self.recent_losses),
            pods_in_other_groups: self.pods_in_other_groups,
            stored: self.stored.as_ref(),
            workload: self.lookup.unwrap_or(found(&own)),
            pods_of_parts: None,
            owners: above
                .iter()
                .map(|above| (&reference, self.lookup_of_owners.unwrap_or(found(above))))
                .collect(),
            sibling_replicas: self.rolling.map_or(0, |count| count - self.given_up),
            owners_of_members: jobs.iter().map(|(name, job)| (*name, found(job))).collect(),
            namespace_queue: self.namespace_queue,
            other_namespaces: self.other_namespaces,
            was_lost: self.was_lost,
            idle_for: Duration::from_secs(self.idle_for),
            had_members: !self.members.is_empty(),
            history: self.history(),
        };
        plan(&snapshot, &self.policy)
    }
}

/// Returns a role that waits for the first one, and whose template requests one CPU.
pub fn later(name: &str, count: u32, starts: Start) -> Role {
    Role {
        starts,
        after: vec![0],
        after_finished: Vec::from_iter((starts == Start::AfterOthersFinish).then_some(0)),
        template: Some(PodRequests::clone(&requests("1", &[]))),
        ..Role::new(name, count)
    }
}

pub fn two_stages() -> DesiredPods {
    roles(
        [
            Role::new("init", 2),
            later("train", 4, Start::AfterOthersFinish),
        ],
        None,
    )
}

pub fn needing(min: u32, role: Role) -> Role {
    Role {
        min: Some(min),
        ..role
    }
}
