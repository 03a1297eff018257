//! What must hold for the pods that the model scheduler schedules: no gang starts in part, and none that fits waits.

use crate::cluster::{Cluster, GROUPS, PODS, Revision};
use crate::controllers::is_owned_by;
use crate::pipeline::{FIRST_STAGE, OUTRAN_CONTROLLER, Pipeline, SECOND_STAGE};
use crate::placement::{gpus, gpus_of};
use crate::{Checked, Workload, ensure};
use std::rc::Rc;

/// Judges the pods that have just been scheduled. `earlier` is the cluster's log from before that.
pub fn check_scheduled(
    cluster: &Cluster,
    pods: &[Rc<Revision>],
    earlier: &[Rc<Revision>],
) -> Checked {
    let Some(first) = pods.first() else {
        return Ok(());
    };
    let Some(pipeline) = cluster.get_workload(first.workload()).map(Pipeline) else {
        return Ok(());
    };
    if pods
        .iter()
        .any(|pod| pod.label(OUTRAN_CONTROLLER).is_some())
    {
        return Ok(());
    }
    let count = |key: &str, value: &str| {
        pods.iter()
            .filter(|pod| pod.label(key) == Some(value))
            .count() as u64
    };

    let stage = stage_of(first);
    if !stage
        .iter()
        .any(|role| has_started(&pipeline, earlier, "role", role))
    {
        let size: u64 = stage.iter().map(|role| pipeline.minimum(role)).sum();
        ensure!(
            pods.len() as u64 >= size,
            "a gang of {size} started in part, with {} pods",
            pods.len()
        );
        for role in stage.iter().filter(|_| cluster.scheduler.has_role_minimums) {
            ensure!(
                count("role", role) >= pipeline.minimum(role),
                "a gang started in part, short of {role} pods"
            );
        }
    }
    // A replica that has lost a pod for good can never be whole again, so from then on replicas are not kept whole.
    let has_successes = earlier
        .iter()
        .any(|pod| pod.has_succeeded() && is_owned_by(pod, &pipeline.0));
    if cluster.scheduler.has_sub_group_policy && !has_successes {
        for replica in pods.iter().filter_map(|pod| pod.label("replica")) {
            ensure!(
                count("replica", replica) == pipeline.hosts()
                    || has_started(&pipeline, earlier, "replica", replica),
                "the replica {replica} started in part"
            );
        }
    }
    Ok(())
}

/// Judges a Pipeline once the controller and the scheduler have nothing more to do.
pub fn check_nothing_waits_in_vain(cluster: &Cluster, workload: Workload) -> Checked {
    let Some(pipeline) = cluster.get_workload(workload).map(Pipeline) else {
        return Ok(());
    };
    let mut pending = cluster.pods_of(workload);
    pending.retain(|pod| pod.is_live() && !pod.is_scheduled());
    let Some(first) = pending.first() else {
        let group = cluster.get(
            GROUPS,
            workload.namespace,
            &format!("podgroup-{}", pipeline.0.uid()),
        );
        ensure!(
            !group.is_some_and(|group| cluster.would_evict(workload, &group)),
            "a gang whose pods all run is left to be evicted"
        );
        return Ok(());
    };
    let stage = stage_of(first);
    let needed_gpus = if stage
        .iter()
        .any(|role| has_started(&pipeline, &cluster.log, "role", role))
    {
        gpus(&pending)
    } else {
        stage
            .iter()
            .map(|role| pipeline.minimum(role) * gpus_of(role))
            .sum()
    };
    let free_gpus = cluster.free_gpus(workload);
    ensure!(
        needed_gpus > free_gpus,
        "a gang waits for ever, though it needs {needed_gpus} of {free_gpus} free GPUs"
    );
    Ok(())
}

fn stage_of(pod: &Revision) -> &'static [&'static str] {
    if pod.label("role") == Some("train") {
        &SECOND_STAGE
    } else {
        &FIRST_STAGE
    }
}

/// Returns whether any pod of the Pipeline with this label has ever been scheduled.
fn has_started(pipeline: &Pipeline, log: &[Rc<Revision>], key: &str, value: &str) -> bool {
    let mut scheduled = log
        .iter()
        .filter(|pod| pod.resource == PODS && pod.is_scheduled());
    scheduled.any(|pod| is_owned_by(pod, &pipeline.0) && pod.label(key) == Some(value))
}
