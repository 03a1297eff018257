//! Kubernetes' label selectors, as sub-groups, topologies and node affinity use them.

use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;

/// Returns the value of an object's label.
pub type Labels<'a> = &'a dyn Fn(&str) -> Option<&'a str>;

/// An object matches if it meets every requirement.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Selector(pub Vec<Requirement>);

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(default)]
pub struct Requirement {
    pub key: String,
    pub operator: String,
    pub values: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LabelSelector {
    match_labels: BTreeMap<String, String>,
    match_expressions: Vec<Requirement>,
}

impl Selector {
    /// Reads a `LabelSelector`. Returns `None` if there is none, or it is malformed.
    pub fn from_json(selector: &Value) -> Option<Self> {
        let selector = LabelSelector::deserialize(selector).ok()?;
        let mut parsed = Self::of_labels(selector.match_labels);
        parsed.0.extend(selector.match_expressions);
        Some(parsed)
    }

    pub fn of_labels(labels: BTreeMap<String, String>) -> Self {
        let equals = |(key, value)| Requirement {
            key,
            operator: "In".into(),
            values: vec![value],
        };
        Self(labels.into_iter().map(equals).collect())
    }

    pub fn matches(&self, labels: Labels<'_>) -> bool {
        self.0
            .iter()
            .all(|requirement| requirement.is_met_by(labels(&requirement.key)))
    }
}

impl Requirement {
    fn is_met_by(&self, value: Option<&str>) -> bool {
        let is_listed =
            || value.is_some_and(|value| self.values.iter().any(|listed| listed == value));
        let comparison = || {
            let actual: i64 = value?.parse().ok()?;
            let bound: i64 = self.values.first()?.parse().ok()?;
            Some(actual.cmp(&bound))
        };
        match self.operator.as_str() {
            "In" => is_listed(),
            "NotIn" => !is_listed(),
            "Exists" => value.is_some(),
            "DoesNotExist" => value.is_none(),
            "Gt" => comparison().is_some_and(|order| order.is_gt()),
            "Lt" => comparison().is_some_and(|order| order.is_lt()),
            _ => false,
        }
    }
}
