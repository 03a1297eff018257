//! Adds up the resources that pods use, in the way that Kubernetes does for a ResourceQuota.

use crate::{Quantity, Text};
use litemap::LiteMap;

/// Amounts by resource name. Each distinct pod and group has some, and a sorted list takes a third of a tree's memory.
pub type Resources = LiteMap<Text, Quantity>;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Requirements {
    pub requests: Resources,
    pub limits: Resources,
}

impl Requirements {
    /// Raises each amount to the other's, where that is larger.
    pub fn raise_to(&mut self, other: &Self) {
        self.combine(other, Ord::max);
    }

    fn add(&mut self, other: &Self) {
        self.combine(other, |ours, theirs| ours + theirs);
    }

    fn combine(&mut self, other: &Self, combined: impl Fn(Quantity, Quantity) -> Quantity) {
        for (ours, theirs) in [
            (&mut self.requests, &other.requests),
            (&mut self.limits, &other.limits),
        ] {
            for (name, amount) in theirs {
                let slot = ours.entry(name.clone()).or_default();
                *slot = combined(*slot, *amount);
            }
        }
    }
}

pub enum Container {
    Regular(Requirements),
    /// An init container that keeps running.
    Sidecar(Requirements),
    Init(Requirements),
}

/// The resources that a number of pods use in total.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Usage {
    pub pods: u32,
    pub total: Requirements,
    /// The pods ask for more than [`Usage::MAX_RESOURCES`], so `total` has only those that are always counted.
    pub has_too_many_resources: bool,
}

impl Usage {
    /// The most kinds of resource that are counted for one pod, for a gang, or for all of a workload's templates.
    pub const MAX_RESOURCES: usize = 64;

    pub fn is_always_counted(resource: &str) -> bool {
        is_standard(resource)
    }

    pub fn drop_extended_resources(&mut self) {
        self.has_too_many_resources = true;
        self.total.requests.retain(|name, _| is_standard(name));
        self.total.limits.retain(|name, _| is_standard(name));
    }

    /// Returns one pod's usage. `containers` must start with the init containers and sidecars, in the pod's order.
    pub fn of_pod(
        containers: impl Iterator<Item = Container>,
        pod_level: Requirements,
        overhead: Resources,
    ) -> Self {
        let mut total = Requirements::default();
        let mut init_peak = Requirements::default();
        for container in containers {
            match container {
                Container::Regular(needs) | Container::Sidecar(needs) => total.add(&needs),
                // An init container runs beside the sidecars that started before it.
                // Only its own resources can peak here, because the total of any other only grows.
                Container::Init(mut needs) => {
                    for (own, sidecars) in [
                        (&mut needs.requests, &total.requests),
                        (&mut needs.limits, &total.limits),
                    ] {
                        for (name, amount) in own {
                            *amount = *amount + sidecars.get(name).copied().unwrap_or_default();
                        }
                    }
                    init_peak.raise_to(&needs);
                }
            }
        }
        total.raise_to(&init_peak);

        // Pod-level resources replace the containers' sum, but only for these names.
        let replaces = |(name, _): &(Text, Quantity)| {
            matches!(&**name, "cpu" | "memory") || is_huge_pages(name)
        };
        total
            .requests
            .extend(pod_level.requests.into_iter().filter(replaces));
        total
            .limits
            .extend(pod_level.limits.into_iter().filter(replaces));

        // The runtime's overhead adds to a limit only where the pod has one.
        let mut limits = overhead.clone();
        limits.retain(|name, _| total.limits.get(name).is_some_and(|limit| !limit.is_zero()));
        total.add(&Requirements {
            requests: overhead,
            limits,
        });
        Self {
            pods: 1,
            total,
            has_too_many_resources: false,
        }
    }

    /// Returns what the first `count` pods use, given the usage of each kind of pod with its number.
    pub fn of_first<'a>(pods: impl IntoIterator<Item = (&'a Self, u32)>, count: u32) -> Self {
        let mut usage = Self::default();
        for (pod, available) in pods {
            let still_needed = count.saturating_sub(usage.pods);
            usage.add(pod, available.min(still_needed));
        }
        usage
    }

    /// Adds `times` copies of `other`.
    pub fn add(&mut self, other: &Self, times: u32) {
        if times > 0 {
            self.has_too_many_resources |= other.has_too_many_resources;
            self.pods = self.pods.saturating_add(other.pods.saturating_mul(times));
            self.total
                .combine(&other.total, |ours, theirs| ours + theirs * times);
            self.limit_resources();
        }
    }

    fn limit_resources(&mut self) {
        let Requirements { requests, limits } = &self.total;
        if self.has_too_many_resources || requests.len().max(limits.len()) > Self::MAX_RESOURCES {
            self.drop_extended_resources();
        }
    }

    /// Returns the requests for resources that nodes offer, under their plain names, such as `cpu`.
    pub fn node_resources(&self) -> Resources {
        let mut requests = self.total.requests.clone();
        requests.retain(|name, _| is_standard(name) || is_huge_pages(name) || is_extended(name));
        requests
    }

    /// Returns the usage under the plain names, and under every key that a ResourceQuota counts it by.
    pub fn quota_resources(&self) -> Resources {
        let mut keys = self.node_resources();
        for (name, amount) in &self.total.requests {
            if keys.contains_key(name) || name.starts_with("deviceclass.resource.kubernetes.io/") {
                keys.insert(format!("requests.{name}").into(), *amount);
            }
        }
        for (name, amount) in self
            .total
            .limits
            .iter()
            .filter(|(name, _)| is_standard(name))
        {
            keys.insert(format!("limits.{name}").into(), *amount);
        }
        if self.pods > 0 {
            keys.extend(
                ["pods", "count/pods"].map(|key| (key.into(), Quantity::whole(self.pods.into()))),
            );
        }
        keys
    }
}

fn is_standard(name: &str) -> bool {
    matches!(name, "cpu" | "memory" | "ephemeral-storage")
}

fn is_huge_pages(name: &str) -> bool {
    name.starts_with("hugepages-")
}

fn is_extended(name: &str) -> bool {
    name.contains('/') && !name.contains("kubernetes.io/") && !name.starts_with("requests.")
}
