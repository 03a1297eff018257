//! Builds the snapshot of a ReplicaSet's group.

use podgroup_rules::record::*;
use podgroup_rules::*;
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

pub fn shape(cpu: &str, annotations: &[(&str, &str)]) -> Arc<Shape> {
    let usage = Usage {
        pods: 1,
        total: Requirements {
            requests: resources(&[("cpu", cpu)]),
            ..Default::default()
        },
    };
    let metadata = Metadata {
        annotations: map(annotations),
        ..Metadata::default()
    };
    Arc::new(Shape {
        usage,
        scheduler: "volcano".into(),
        priority_class: None,
        metadata,
    })
}

/// A live, unplaced member of one CPU.
pub fn pod() -> PodClass {
    let home = GroupName::of_owner(&OWNER.into());
    PodClass {
        home,
        membership: Membership::Ours(home),
        phase: Phase::Live,
        placed: false,
        origin: Origin::Owner,
        workload: Some(owner()),
        revision: None,
        generation: 0,
        namespace: "team".into(),
        shape: shape("1", &[]),
    }
}

pub fn replicas(count: u32) -> Demand {
    Demand::Replicas {
        count,
        field: "spec.replicas",
    }
}

#[derive(Clone)]
pub struct Given {
    pub format: &'static dyn Format,
    pub policy: Policy,
    pub members: Members,
    pub facts: Facts,
    /// In place of the workload that `facts` describes.
    pub lookup: Option<Lookup<'static>>,
    pub deleting: bool,
    pub stored: Option<Group>,
    /// The replicas of a Deployment that is rolling.
    pub rolling: Option<u32>,
    pub elsewhere: u32,
    pub idle_for: u64,
    pub look: Option<Look>,
}

/// A workload that has no pods yet.
pub fn given(demand: Demand, gang: &str) -> Given {
    let metadata = Metadata {
        annotations: map(&[(keys::MIN_MEMBER, gang)]),
        ..Metadata::default()
    };
    let idle = demand == replicas(0);
    Given {
        format: &podgroup_formats::Volcano,
        policy: Policy::default(),
        members: Members::new(),
        facts: Facts {
            metadata,
            idle,
            demand,
            scheduler: Some("volcano".into()),
            ..Facts::default()
        },
        lookup: None,
        deleting: false,
        stored: None,
        rolling: None,
        elsewhere: 0,
        idle_for: 0,
        look: None,
    }
}

impl Given {
    pub fn pods(mut self, count: u32, class: PodClass) -> Self {
        self.members.insert(Arc::new(class), count);
        self
    }

    pub fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    /// A group for this many pods of one CPU, as Volcano's controller makes it.
    pub fn stored(self, size: u32) -> Self {
        let desired = given(Demand::Unknown, &size.to_string())
            .pods(1, pod())
            .with(|all| all.format = self.format)
            .desired();
        let content = Arc::new(Content {
            metadata: Metadata::default(),
            ..desired.content
        });
        Self {
            stored: Some(Group {
                uid: "group".into(),
                terminating: false,
                owner: Some(owner()),
                content,
            }),
            ..self
        }
    }

    pub fn annotated(mut self, pairs: &[(&str, &str)]) -> Self {
        Arc::make_mut(&mut self.stored.as_mut().unwrap().content)
            .metadata
            .annotations
            .extend(map(pairs));
        self
    }

    pub fn desired(&self) -> Desired {
        self.plan().desired.unwrap()
    }

    pub fn plan(&self) -> Plan {
        let workload = |facts: Facts| Workload {
            uid: OWNER.into(),
            deleting: self.deleting,
            deployment: None,
            facts: Arc::new(facts),
        };
        let (own, deployment) = (
            workload(self.facts.clone()),
            self.rolling.map(|count| {
                workload(Facts {
                    demand: replicas(count),
                    ..Facts::default()
                })
            }),
        );
        let found = |workload| Lookup::Found {
            workload,
            confirmed: true,
        };
        let snapshot = Snapshot {
            format: self.format,
            name: pod().home,
            members: &self.members,
            elsewhere: self.elsewhere,
            stored: self.stored.as_ref(),
            workload: self.lookup.unwrap_or(found(&own)),
            deployment: deployment.as_ref().map_or(Lookup::Unwatched, found),
            rolling: self.rolling.is_some(),
            namespace_queue: None,
            name_taken: false,
            idle_for: Duration::from_secs(self.idle_for),
            had_members: !self.members.is_empty(),
            look: self.look,
        };
        plan(&snapshot, &self.policy)
    }
}
