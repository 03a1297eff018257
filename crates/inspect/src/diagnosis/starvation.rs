//! Says how to reserve for a gang whose leader runs, and whose other pods get no node.

use super::GangView;
use crate::describe::{add_resources, is_queue_resource};
use crate::pod_summary::total_requests;
use podgroup_plan::keys;
use serde_json::{Map, Value};

/// Returns the fix for a starved gang, if its scheduler has reservations.
/// The amounts are those of the pods that exist, because the gang has not said how many it will create.
pub fn fix_for_starvation(view: &GangView<'_>) -> Option<String> {
    let id = view
        .id
        .filter(|id| view.progress.is_starved && id.format.admits_by_reservation())?;
    let mut total = view.held();
    add_resources(&mut total, &total_requests(&view.pods.pending), 1);
    let reserved = &view.stored.as_ref()?.spec.min_resources;
    total.retain(|name, _| is_queue_resource(name) && &**name != "pods");
    if total
        .iter()
        .all(|(name, amount)| reserved.get(name) >= Some(amount))
    {
        return None;
    }
    let amounts = total
        .iter()
        .map(|(name, amount)| (name.to_string(), amount.to_string_for(name).into()));
    let amounts = Value::from(Map::from_iter(amounts));
    let how = match view.cluster.groups.get(id)?.rule.as_deref() {
        Some("spark-submit") => format!(
            "with --conf 'spark.kubernetes.driver.annotation.{}={amounts}'",
            keys::MIN_RESOURCES
        ),
        _ => format!(
            "with the annotation {}: '{amounts}' on the pod that leads it",
            keys::MIN_RESOURCES
        ),
    };
    Some(format!(
        "stop it and start it again {how}, which reserves for the pods that it has now"
    ))
}
