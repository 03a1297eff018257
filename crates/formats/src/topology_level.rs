//! One entry of the `topologyLevels` setting, which gives a level's name in each scheduler's own terms.

use podgroup_plan::LevelTerms;
use podgroup_plan::Text;
use podgroup_plan::record::FieldValue;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The fields are named after the formats.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a level, such as {volcano: {tier: 1}}"
)]
pub struct TopologyLevel {
    #[serde(skip_serializing_if = "Option::is_none")]
    volcano: Option<VolcanoLevel>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kai: Option<KaiLevel>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct VolcanoLevel {
    #[serde(skip_serializing_if = "Option::is_none")]
    tier: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tier_name: Option<Text>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct KaiLevel {
    topology: Text,
    level: Text,
}

impl TopologyLevel {
    /// Returns the terms by format. An error says what is wrong with the level, and the fix.
    pub fn terms(&self) -> Result<BTreeMap<Text, LevelTerms>, &'static str> {
        let text = |text: &Text| FieldValue::Text(text.clone());
        let mut by_format = BTreeMap::new();
        if let Some(volcano) = &self.volcano {
            let term = match (volcano.tier, &volcano.tier_name) {
                (Some(tier), None) => ("tier".into(), FieldValue::Number(tier.into())),
                (None, Some(name)) if !name.is_empty() => ("tierName".into(), text(name)),
                _ => return Err("give volcano either a tier or a tierName"),
            };
            by_format.insert("volcano".into(), LevelTerms::from([term]));
        }
        if let Some(KaiLevel { topology, level }) = &self.kai {
            if topology.is_empty() || level.is_empty() {
                return Err("give kai both a topology and a level");
            }
            let terms = [
                ("topology".into(), text(topology)),
                ("level".into(), text(level)),
            ];
            by_format.insert("kai".into(), terms.into());
        }
        if by_format.is_empty() {
            return Err("give it an entry for volcano or kai");
        }
        Ok(by_format)
    }

    /// Is the inverse of [`TopologyLevel::terms`].
    pub fn from_terms(terms: &BTreeMap<Text, LevelTerms>) -> Option<Self> {
        serde_json::from_value(serde_json::json!(terms)).ok()
    }
}
