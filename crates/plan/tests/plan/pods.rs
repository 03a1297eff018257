//! Builds the pods of a group.

use crate::given::*;
use podgroup_plan::record::*;
use podgroup_plan::*;
use std::sync::Arc;

pub fn requests(cpu: &str, annotations: &[(&str, &str)]) -> Arc<PodRequests> {
    let usage = Usage {
        has_too_many_resources: false,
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
    Arc::new(PodRequests {
        usage,
        scheduler: "volcano".into(),
        metadata,
        ..PodRequests::default()
    })
}

/// Returns a live, unscheduled member that requests one CPU.
pub fn pod() -> PodClass {
    let desired_group = GroupName::of_owner(&OWNER.into());
    PodClass {
        desired_group,
        mark: Mark::Ours(desired_group),
        foreign_group: None,
        subgroup: None,
        rejoined: None,
        phase: Phase::Live,
        is_replaced: false,
        is_scheduled: false,
        grouped_by: GroupedBy::Owner,
        is_leader: false,
        is_indexed: false,
        workload: Some(owner()),
        revision: None,
        template_generation: 0,
        namespace: "team".into(),
        requests: requests("1", &[]),
        is_refused: false,
        grace_seconds: 0,
        index_failures: 0,
    }
}

pub fn in_role(name: &str) -> PodClass {
    PodClass {
        grouped_by: GroupedBy::Rule {
            role: Some(name.into()),
            max_size: None,
            replica: None,
            job: None,
        },
        ..pod()
    }
}

pub fn succeeded(pod: PodClass) -> PodClass {
    PodClass {
        phase: Phase::Succeeded,
        ..pod
    }
}

pub fn scheduled(pod: PodClass) -> PodClass {
    PodClass {
        is_scheduled: true,
        ..pod
    }
}

pub fn in_phase(phase: Phase) -> PodClass {
    PodClass { phase, ..pod() }
}

pub fn orphan() -> PodClass {
    PodClass {
        desired_group: GroupName::derived(["its own"]),
        workload: None,
        ..pod()
    }
}

pub fn refused(pod: PodClass) -> PodClass {
    PodClass {
        is_refused: true,
        ..pod
    }
}

pub fn in_replica(name: &str) -> PodClass {
    let mut pod = in_role("tpu");
    if let GroupedBy::Rule { replica, .. } = &mut pod.grouped_by {
        *replica = Some(name.into());
    }
    pod
}

pub fn labelled(subgroup: &str, pod: PodClass) -> PodClass {
    PodClass {
        subgroup: Some(subgroup.into()),
        ..pod
    }
}

pub fn with_annotations(pod: PodClass, annotations: &[(&str, &str)]) -> PodClass {
    PodClass {
        requests: requests("1", annotations),
        ..pod
    }
}

pub fn in_named_gang(owner: Reference, pod: PodClass) -> PodClass {
    PodClass {
        workload: Some(owner),
        grouped_by: GroupedBy::GangName {
            created: 10,
            finished: pod.has_succeeded().then_some(20),
            pod: "pod".into(),
            gang: "gang".into(),
            size: Some("4".into()),
            role: None,
        },
        ..pod
    }
}

pub fn below_job(name: &str) -> PodClass {
    let mut pod = in_role("work");
    if let GroupedBy::Rule { job, .. } = &mut pod.grouped_by {
        *job = Some(Arc::new(job_named(name)));
    }
    pod
}

/// Returns a pod of a named gang of this size.
pub fn of_size(size: &str, pod: PodClass) -> PodClass {
    let mut pod = in_named_gang(owner(), pod);
    if let GroupedBy::GangName { size: stated, .. } = &mut pod.grouped_by {
        *stated = Some(size.into());
    }
    pod
}

pub fn leading(pod: PodClass) -> PodClass {
    PodClass {
        is_leader: true,
        ..pod
    }
}
