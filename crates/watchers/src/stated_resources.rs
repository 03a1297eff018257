//! Reads a reservation that a user has stated.

use podgroup_plan::record::StatedResources;
use podgroup_plan::{Quantity, Resources, keys, quoted};
use podgroup_wire::ObjectMeta;
use serde_json::Value;

const MAX_RESOURCES: usize = 64;

/// Reads the `group-min-resources` annotation, which holds a JSON map.
pub(crate) fn from_annotation(metadata: &ObjectMeta) -> Option<StatedResources> {
    let text = metadata.annotation(keys::MIN_RESOURCES)?;
    let resources = serde_json::from_str(text)
        .map_err(|_| format!("{} is not JSON", quoted(text)))
        .and_then(|amounts| read(&amounts));
    let name_the_key = |cause| format!("{}: {cause}", keys::MIN_RESOURCES).into();
    Some(resources.map_err(name_the_key))
}

/// Reads what a rule's `minResources` expression gave. Operators leave an empty map where nothing was stated.
pub(crate) fn from_rule(amounts: &Value) -> Option<StatedResources> {
    if amounts.is_null() || amounts.as_object().is_some_and(|map| map.is_empty()) {
        return None;
    }
    let name_the_source = |cause| format!("the reservation in the workload's spec: {cause}").into();
    Some(read(amounts).map_err(name_the_source))
}

/// Reads a map of quantities. An error says what is wrong with it.
pub(crate) fn read(amounts: &Value) -> Result<Resources, String> {
    let amounts = amounts.as_object().ok_or("it is not a map")?;
    if amounts.len() > MAX_RESOURCES {
        return Err(format!("it has more than {MAX_RESOURCES} resources"));
    }
    let mut resources = Resources::new();
    for (name, amount) in amounts {
        let text = amount
            .as_str()
            .map_or_else(|| amount.to_string(), |text| text.trim().into());
        match text.parse::<Quantity>() {
            Ok(quantity) if quantity >= Quantity::default() => {
                resources.insert(name.as_str().into(), quantity)
            }
            _ => {
                return Err(format!(
                    "{} is {}, which is not a quantity of 0 or more",
                    quoted(name),
                    quoted(&text)
                ));
            }
        };
    }
    Ok(resources)
}
