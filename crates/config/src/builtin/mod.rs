//! The built-in workload rules, and the entries of the `workloads` setting that switch them on.

use crate::yaml::{self, InvalidFile};
use crate::{Origin, Rule};
use serde::{Deserialize, Deserializer, Serialize};
use std::str::FromStr;

const JOBSET: &str = include_str!("jobset.yaml");
const KUBEFLOW: &str = include_str!("kubeflow.yaml");
/// The rules for kinds that own workloads and no pods. They are read only for their values.
const OWNERS: &str = include_str!("owners.yaml");

pub(crate) const RULE_SETS: [RuleSet; 18] = [
    RuleSet::new("jobset", JOBSET),
    RuleSet::new("trainjob", JOBSET).with_owners(&["trainjob"]),
    RuleSet::new("disaggregatedset", include_str!("disaggregatedset.yaml")),
    RuleSet::new("leaderworkerset", include_str!("leaderworkerset.yaml")),
    RuleSet::new("grove", include_str!("grove.yaml")).with_owners(&["podcliqueset"]),
    RuleSet::new("kubeflow", KUBEFLOW).with_optional_kinds(),
    RuleSet::kubeflow_kind("pytorchjob"),
    RuleSet::kubeflow_kind("tfjob"),
    RuleSet::kubeflow_kind("xgboostjob"),
    RuleSet::kubeflow_kind("jaxjob"),
    RuleSet::kubeflow_kind("paddlejob"),
    RuleSet::kubeflow_kind("mpijob-v1"),
    RuleSet::new("mpi", include_str!("mpi.yaml")),
    RuleSet::new("ray", include_str!("ray.yaml")).with_owners(&["rayjob", "rayservice"]),
    RuleSet::new("spark", include_str!("spark.yaml")).with_optional_kinds(),
    RuleSet::new("flink", include_str!("flink.yaml")).with_optional_kinds(),
    RuleSet::new("argo", include_str!("argo.yaml")),
    RuleSet::new("argo-rollouts", "").with_owners(&["rollout"]),
];

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(into = "&str")]
pub(crate) struct RuleSet {
    pub name: &'static str,
    pub yaml: &'static str,
    pub origin: Origin,
    /// Of the file's rules, the set has only the one of its own name.
    pub is_one_rule: bool,
    /// The names of the set's rules in `owners.yaml`.
    pub owners: &'static [&'static str],
}

impl RuleSet {
    const fn new(name: &'static str, yaml: &'static str) -> Self {
        Self {
            name,
            yaml,
            origin: Origin::BuiltIn,
            is_one_rule: false,
            owners: &[],
        }
    }

    const fn kubeflow_kind(name: &'static str) -> Self {
        Self {
            is_one_rule: true,
            ..Self::new(name, KUBEFLOW)
        }
    }

    const fn with_optional_kinds(self) -> Self {
        Self {
            origin: Origin::Optional,
            ..self
        }
    }

    const fn with_owners(self, owners: &'static [&'static str]) -> Self {
        Self { owners, ..self }
    }

    pub fn load(self) -> Result<Vec<Rule>, InvalidFile> {
        let mut rules = parse(self.yaml, self.origin)?;
        rules.retain(|rule| !self.is_one_rule || *rule.name.0 == *self.name);
        if !self.owners.is_empty() {
            let owners = parse(OWNERS, Origin::OwnerOnly)?.into_iter();
            rules.extend(owners.filter(|rule| self.owners.contains(&&*rule.name.0)));
        }
        Ok(rules)
    }
}

fn parse(text: &str, origin: Origin) -> Result<Vec<Rule>, InvalidFile> {
    let mut rules: Vec<Rule> = yaml::document(text.as_bytes(), 1)?.unwrap_or_default();
    for rule in &mut rules {
        rule.origin = origin;
    }
    Ok(rules)
}

impl From<RuleSet> for &str {
    fn from(set: RuleSet) -> Self {
        set.name
    }
}

impl FromStr for RuleSet {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = RULE_SETS.into_iter().find(|set| set.name == name);
        found
            .ok_or_else(|| yaml::describe_unknown("workload", name, &RULE_SETS.map(|set| set.name)))
    }
}

impl<'de> Deserialize<'de> for RuleSet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        crate::values::parsed(deserializer)
    }
}
