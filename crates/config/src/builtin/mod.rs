//! The built-in workload rules. Each YAML file here is one entry of the `workloads` setting.

use crate::Rule;
use crate::yaml::{self, InvalidFile};
use serde::Serialize;
use std::str::FromStr;

const RULE_SETS: [RuleSet; 6] = [
    RuleSet {
        name: "jobset",
        yaml: include_str!("jobset.yaml"),
    },
    RuleSet {
        name: "leaderworkerset",
        yaml: include_str!("leaderworkerset.yaml"),
    },
    RuleSet {
        name: "kubeflow",
        yaml: include_str!("kubeflow.yaml"),
    },
    RuleSet {
        name: "mpi",
        yaml: include_str!("mpi.yaml"),
    },
    RuleSet {
        name: "ray",
        yaml: include_str!("ray.yaml"),
    },
    RuleSet {
        name: "spark",
        yaml: include_str!("spark.yaml"),
    },
];

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(into = "&str")]
pub(crate) struct RuleSet {
    pub name: &'static str,
    yaml: &'static str,
}

impl RuleSet {
    pub fn load(self) -> Result<Vec<Rule>, InvalidFile> {
        let mut rules: Vec<Rule> = yaml::document(self.yaml.as_bytes(), 1)?.unwrap_or_default();
        for rule in &mut rules {
            rule.is_built_in = true;
        }
        Ok(rules)
    }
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
