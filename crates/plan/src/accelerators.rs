//! Tells GPUs and their like from other extended resources, such as network devices.

use crate::{Quantity, Resources};

/// Kubernetes has no such class of resources, so they are known by these words in their names.
const ACCELERATORS: [&str; 8] = [
    "gpu", "mig-", "tpu", "npu", "neuron", "gaudi", "ascend", "i915",
];
/// A resource with one of these words measures a share of a device.
const SHARES: [&str; 4] = ["mem", "cores", "-core", "ratio"];

/// Adds up the accelerators of all types.
pub fn count_accelerators(requests: &Resources) -> Quantity {
    let accelerators = requests.iter().filter(|(name, _)| is_accelerator(name));
    accelerators.fold(Quantity::default(), |sum, (_, amount)| sum + *amount)
}

fn is_accelerator(resource: &str) -> bool {
    // The keys for a ResourceQuota repeat the plain names.
    if !resource.contains('/') || resource.starts_with("requests.") {
        return false;
    }
    let name = resource.to_ascii_lowercase();
    let has_any = |words: &[&str]| words.iter().any(|word| name.contains(word));
    has_any(&ACCELERATORS) && !has_any(&SHARES)
}

#[cfg(test)]
mod tests {
    use super::is_accelerator;

    #[test]
    fn whole_devices_count_and_shares_do_not() {
        for (resource, counts) in [
            ("nvidia.com/gpu", true),
            ("nvidia.com/mig-1g.5gb", true),
            ("google.com/tpu", true),
            ("huawei.com/Ascend910", true),
            ("volcano.sh/vgpu-memory", false),
            ("koordinator.sh/gpu-core", false),
            ("requests.nvidia.com/gpu", false),
            ("rdma/hca", false),
            ("cpu", false),
        ] {
            assert_eq!(is_accelerator(resource), counts, "{resource}");
        }
    }
}
