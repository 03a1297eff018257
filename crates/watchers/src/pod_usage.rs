//! Reads the resources that a pod uses from its spec and status.

use podgroup_plan::{Container, InvalidQuantity, Requirements, Resources, Usage};
use podgroup_wire::pod::{Amount, ContainerStatus, ResourceRequirements};
use podgroup_wire::{Pod, text};
use std::collections::{BTreeMap, BTreeSet};

pub fn usage_of(pod: &Pod) -> Result<Usage, InvalidQuantity> {
    let reader = Reader {
        has_too_many_resources: has_too_many_resources(pod),
        has_infeasible_resize: has_infeasible_resize(pod),
    };
    let statuses = pod
        .status
        .init_container_statuses
        .iter()
        .chain(&pod.status.container_statuses);
    let statuses: BTreeMap<_, _> = statuses.map(|status| (&status.name, status)).collect();
    let current_needs = |container: &podgroup_wire::pod::Container| {
        let status: Option<&ContainerStatus> = statuses.get(&container.name).copied();
        let actual = status
            .and_then(|status| Some((status.resources.as_ref()?, &*status.allocated_resources)));
        reader.current_needs(container.resources.as_ref(), actual)
    };

    let mut containers = Vec::new();
    for container in &pod.spec.init_containers {
        containers.push(if container.restart_policy.as_deref() == Some("Always") {
            Container::Sidecar(current_needs(container)?)
        } else {
            Container::Init(reader.requirements(container.resources.as_ref())?)
        });
    }
    for container in &pod.spec.containers {
        containers.push(Container::Regular(current_needs(container)?));
    }
    // The kubelet reports these for every pod, but they replace the containers' sum only where the spec has them.
    let actual = pod
        .status
        .resources
        .as_ref()
        .filter(|_| pod.spec.resources.is_some());
    let stated = reader.requirements(pod.spec.resources.as_ref())?;
    let mut pod_level = reader.current_needs(
        pod.spec.resources.as_ref(),
        actual.map(|actual| (actual, &*pod.status.allocated_resources)),
    )?;
    pod_level
        .requests
        .retain(|name, _| stated.requests.contains_key(name));
    pod_level
        .limits
        .retain(|name, _| stated.limits.contains_key(name));

    let overhead = reader.resources(&pod.spec.overhead)?;
    Ok(Usage {
        has_too_many_resources: reader.has_too_many_resources,
        ..Usage::of_pod(containers.into_iter(), pod_level, overhead)
    })
}

fn has_too_many_resources(pod: &Pod) -> bool {
    let containers = pod.spec.containers.iter().chain(&pod.spec.init_containers);
    let written = containers.filter_map(|container| container.resources.as_ref());
    let amounts = || {
        written
            .clone()
            .flat_map(|resources| resources.requests.iter().chain(&resources.limits))
    };
    let mut names = BTreeSet::new();
    // Counting the amounts first spares nearly every pod the set.
    amounts().count() > Usage::MAX_RESOURCES
        && amounts().any(|amount| names.insert(&amount.name) && names.len() > Usage::MAX_RESOURCES)
}

fn has_infeasible_resize(pod: &Pod) -> bool {
    let mut conditions = pod.status.conditions.iter();
    conditions
        .any(|condition| condition.r#type == "PodResizePending" && condition.reason == "Infeasible")
}

struct Reader {
    has_too_many_resources: bool,
    has_infeasible_resize: bool,
}

impl Reader {
    /// While a container or a pod is being resized in place, it counts as the most that it has or asks for.
    /// `actual` is what the status says that it has, and what has been allocated to it.
    fn current_needs(
        &self,
        written: Option<&ResourceRequirements>,
        actual: Option<(&ResourceRequirements, &[Amount])>,
    ) -> Result<Requirements, InvalidQuantity> {
        let requested = self.requirements(written)?;
        let Some((resources, allocated)) = actual else {
            return Ok(requested);
        };
        let mut needs = self.requirements(Some(resources))?;
        needs.raise_to(&Requirements {
            requests: self.resources(allocated)?,
            limits: Resources::new(),
        });
        if !self.has_infeasible_resize {
            needs.raise_to(&requested);
        }
        Ok(needs)
    }

    fn requirements(
        &self,
        written: Option<&ResourceRequirements>,
    ) -> Result<Requirements, InvalidQuantity> {
        let Some(written) = written else {
            return Ok(Requirements::default());
        };
        Ok(Requirements {
            requests: self.resources(&written.requests)?,
            limits: self.resources(&written.limits)?,
        })
    }

    fn resources(&self, amounts: &[Amount]) -> Result<Resources, InvalidQuantity> {
        let mut resources = Resources::new();
        for amount in amounts {
            let name = text(&amount.name);
            if !self.has_too_many_resources || Usage::is_always_counted(name) {
                resources.insert(name.into(), text(&amount.quantity.text).parse()?);
            }
        }
        Ok(resources)
    }
}
