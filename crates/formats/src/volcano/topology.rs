//! Gives a gang or a sub-group its `networkTopology`.

use crate::invalid_hint;
use podgroup_plan::record::{FieldPath, FieldValue, Fields, PodGroup};
use podgroup_plan::{EventNote, LevelTerms, TextMap, TopologyFormat};

pub const MODE: &str = "volcano.sh/network-topology-mode";
pub const TIER: &str = "volcano.sh/network-topology-highest-tier";
pub const TIER_NAME: &str = "volcano.sh/network-topology-highest-tier-name";

pub const MODE_FIELD: FieldPath = FieldPath::nested("networkTopology", "mode");
pub const TIER_FIELD: FieldPath = FieldPath::nested("networkTopology", "highestTierAllowed");
pub const TIER_NAME_FIELD: FieldPath = FieldPath::nested("networkTopology", "highestTierName");

pub struct NetworkTopology;

impl TopologyFormat for NetworkTopology {
    /// Volcano takes one level. A required one wins, and loses little, because Volcano tries the lower tiers first.
    fn of_levels(&self, required: Option<&LevelTerms>, preferred: Option<&LevelTerms>) -> Fields {
        let mode = if required.is_some() { "hard" } else { "soft" };
        let mut fields = Fields::from([(MODE_FIELD, FieldValue::Text(mode.into()))]);
        for (term, field) in [("tier", TIER_FIELD), ("tierName", TIER_NAME_FIELD)] {
            if let Some(value) = required.or(preferred).and_then(|terms| terms.get(term)) {
                fields.insert(field, value.clone());
            }
        }
        fields
    }

    fn of_own_keys(&self, annotations: &TextMap, notes: &mut Vec<EventNote>) -> Fields {
        let mut fields = Fields::new();
        if ![MODE, TIER, TIER_NAME]
            .iter()
            .any(|key| annotations.contains_key(*key))
        {
            return fields;
        }
        let mode = match annotations.get(MODE) {
            Some(text) if text.eq_ignore_ascii_case("soft") => "soft",
            Some(text) if !text.eq_ignore_ascii_case("hard") => {
                notes.push(invalid_hint(
                    MODE,
                    text,
                    "soft, or to hard, which applies now",
                ));
                "hard"
            }
            _ => "hard",
        };
        fields.insert(MODE_FIELD, FieldValue::Text(mode.into()));
        if let Some(text) = annotations.get(TIER) {
            if let Ok(tier @ 0..) = text.parse::<i32>() {
                fields.insert(TIER_FIELD, FieldValue::Number(tier.into()));
            } else {
                notes.push(invalid_hint(TIER, text, "a whole number, 0 or more"));
            }
        }
        match annotations.get(TIER_NAME) {
            Some(name)
                if fields.contains_key(&TIER_FIELD) || name.is_empty() || name.len() > 253 =>
            {
                notes.push(invalid_hint(
                    TIER_NAME,
                    name,
                    "a tier's name, and give no tier number beside it",
                ));
            }
            Some(name) => {
                fields.insert(TIER_NAME_FIELD, FieldValue::Text(name.clone()));
            }
            None => {}
        }
        fields
    }

    /// Volcano's own controller reads these keys from the pods.
    fn choose(&self, on_pods: Option<Fields>, on_workload: Option<Fields>) -> Option<Fields> {
        on_pods.or(on_workload)
    }
}

/// A tier's name and a tier's number cannot hold together. So we write nothing beside a name that someone else has set.
pub fn give_way_to_hand_set_tier(stored: Option<&PodGroup>, fields: &mut Fields) {
    let is_hand_set = stored.is_some_and(|stored| {
        stored.spec.fields.contains_key(&TIER_NAME_FIELD)
            && !stored.spec.records_as_ours(TIER_NAME_FIELD)
    });
    if is_hand_set {
        fields.retain(|path, _| path.parent != TIER_NAME_FIELD.parent);
    }
}
