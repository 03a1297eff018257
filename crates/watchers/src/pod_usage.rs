//! Reads the resources that a pod uses from its spec and status.

use podgroup_plan::{Container, InvalidQuantity, Requirements, Resources, Usage};
use podgroup_wire::pod::{self, Amount, ContainerStatus, ResourceRequirements};
use podgroup_wire::{Pod, text};

pub fn usage_of(pod: &Pod) -> Result<Usage, InvalidQuantity> {
    let mut containers = Vec::new();
    for container in &pod.spec.init_containers {
        containers.push(if container.restart_policy.as_deref() == Some("Always") {
            Container::Sidecar(current_needs(
                pod,
                container,
                &pod.status.init_container_statuses,
            )?)
        } else {
            Container::Init(requirements(container.resources.as_ref())?)
        });
    }
    for container in &pod.spec.containers {
        containers.push(Container::Regular(current_needs(
            pod,
            container,
            &pod.status.container_statuses,
        )?));
    }
    let pod_level = requirements(pod.spec.resources.as_ref())?;
    let overhead = resources(&pod.spec.overhead)?;
    Ok(Usage::of_pod(containers.into_iter(), pod_level, overhead))
}

/// While a container is being resized in place, it counts as the most that it has or asks for.
fn current_needs(
    pod: &Pod,
    container: &pod::Container,
    statuses: &[ContainerStatus],
) -> Result<Requirements, InvalidQuantity> {
    let requested = requirements(container.resources.as_ref())?;
    let Some(status) = statuses
        .iter()
        .find(|status| status.name == container.name && status.resources.is_some())
    else {
        return Ok(requested);
    };
    let mut needs = requirements(status.resources.as_ref())?;
    needs.raise_to(&Requirements {
        requests: resources(&status.allocated_resources)?,
        limits: Resources::new(),
    });
    if !has_infeasible_resize(pod) {
        needs.raise_to(&requested);
    }
    Ok(needs)
}

fn has_infeasible_resize(pod: &Pod) -> bool {
    let mut conditions = pod.status.conditions.iter();
    conditions
        .any(|condition| condition.r#type == "PodResizePending" && condition.reason == "Infeasible")
}

fn requirements(written: Option<&ResourceRequirements>) -> Result<Requirements, InvalidQuantity> {
    let Some(written) = written else {
        return Ok(Requirements::default());
    };
    Ok(Requirements {
        requests: resources(&written.requests)?,
        limits: resources(&written.limits)?,
    })
}

fn resources(amounts: &[Amount]) -> Result<Resources, InvalidQuantity> {
    let mut resources = Resources::new();
    for amount in amounts {
        resources.insert(
            text(&amount.name).into(),
            text(&amount.quantity.text).parse()?,
        );
    }
    Ok(resources)
}
