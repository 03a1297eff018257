//! Workload rules: which pods form a gang, and which object gives its size and how.

use crate::expression::Expression;
use crate::kind::{Kind, Reader, api_group};
use crate::values::{Key, List, Name};
use crate::yaml::{self, Invalid};
use podgroup_rules::record::{Demand, Role};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Arc;

const MAX_LABELS: usize = 8;
const MAX_ROLES: usize = 256;
const MAX_PODS: u32 = Role::UNBOUNDED;

const BUILT_IN: [BuiltIn; 6] = [
    BuiltIn {
        name: "jobset",
        rules: include_str!("builtin/jobset.yaml"),
    },
    BuiltIn {
        name: "leaderworkerset",
        rules: include_str!("builtin/leaderworkerset.yaml"),
    },
    BuiltIn {
        name: "kubeflow",
        rules: include_str!("builtin/kubeflow.yaml"),
    },
    BuiltIn {
        name: "mpi",
        rules: include_str!("builtin/mpi.yaml"),
    },
    BuiltIn {
        name: "ray",
        rules: include_str!("builtin/ray.yaml"),
    },
    BuiltIn {
        name: "spark",
        rules: include_str!("builtin/spark.yaml"),
    },
];

/// One entry of `workloads`.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(into = "&str")]
pub(crate) struct BuiltIn {
    pub name: &'static str,
    rules: &'static str,
}

impl From<BuiltIn> for &str {
    fn from(built_in: BuiltIn) -> Self {
        built_in.name
    }
}

impl FromStr for BuiltIn {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = BUILT_IN.into_iter().find(|each| each.name == text);
        found.ok_or_else(|| yaml::unknown("workload", text, &BUILT_IN.map(|each| each.name)))
    }
}

impl BuiltIn {
    pub fn load(self) -> Result<Vec<Rule>, Invalid> {
        Ok(yaml::document(self.rules.as_bytes(), 1)?.unwrap_or_default())
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(
    rename_all = "camelCase",
    deny_unknown_fields,
    expecting = "a rule, with a name and a kind"
)]
pub struct Rule {
    pub name: Name,
    pub api_version: Option<Key>,
    pub kind: Option<Key>,
    pub resource: Option<Name>,
    #[serde(default)]
    pub pods: PodSelector,
    pub roles: Option<Expression>,
    pub size: Option<Expression>,
    pub idle: Option<Expression>,
    #[serde(skip)]
    pub built_in: bool,
}

/// Which pods a rule covers, and what it reads of them.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct PodSelector {
    pub match_labels: BTreeMap<Key, String>,
    /// Holds the workload's name. Without it, the workload is the pod's controller owner.
    pub name_label: Option<Key>,
    /// Pods that differ in one of these are in different gangs.
    pub gang_labels: List<Key>,
    pub role_label: Option<Key>,
    /// Holds the size that the pod was created for. A derived size does not exceed it.
    pub max_size_annotation: Option<Key>,
}

/// What a rule made of one object.
#[derive(Debug, Default)]
pub struct Evaluation {
    pub demand: Demand,
    pub idle: bool,
    /// Each role's pod template, or null. Only `plan -f` needs them.
    pub templates: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RoleValue {
    name: String,
    count: u32,
    min: Option<u32>,
    #[serde(default)]
    template: Value,
}

impl Rule {
    /// Whether only the object's metadata is needed.
    pub fn reads_only_metadata(&self) -> bool {
        self.roles.is_none() && self.size.is_none() && self.idle.is_none()
    }

    pub fn is_for(&self, api_version: &str, kind: &str) -> bool {
        self.kind.as_deref() == Some(kind)
            && self.api_version.as_deref().map(api_group) == Some(api_group(api_version))
    }

    pub(crate) fn watched_kind(self: &Arc<Self>) -> Option<Arc<Kind>> {
        let (api_version, kind) = (self.api_version.clone()?.0, self.kind.clone()?.0);
        let resource = self
            .resource
            .clone()
            .map_or_else(|| plural(&kind).into(), |name| name.0);
        Some(Arc::new(Kind {
            api_version,
            kind,
            resource,
            reader: Reader::Rule(self.clone()),
        }))
    }

    /// What is wrong with this rule, alone or beside the others.
    pub(crate) fn problem_beside<'a>(
        &self,
        mut others: impl Iterator<Item = &'a Self>,
    ) -> Option<String> {
        let pods = &self.pods;
        let same_kind = |other: &Self| {
            self.kind.is_some()
                && (&other.api_version, &other.kind) == (&self.api_version, &self.kind)
        };
        if let Some(other) = others.find(|other| other.name == self.name || same_kind(other)) {
            return Some(format!(
                "the rule {} has the same name or kind; remove one, or switch it off",
                other.name.0
            ));
        }
        let is_api_version = |text: &str| {
            matches!(text.split('/').count(), 1 | 2)
                && text.split('/').all(|part| part.parse::<Name>().is_ok())
        };
        let problem = match (self.api_version.as_deref(), self.kind.as_deref()) {
            _ if pods.match_labels.len() + pods.gang_labels.0.len() > MAX_LABELS => {
                return Some(format!("pods may list at most {MAX_LABELS} labels"));
            }
            (Some(version), Some(_)) if !is_api_version(version) => {
                "write apiVersion as in example.com/v1"
            }
            (Some(_), Some(kind)) if !kind.chars().all(|c| c.is_ascii_alphanumeric()) => {
                "write kind as in Workflow"
            }
            (Some("v1"), Some("Pod" | "Secret")) => "this kind cannot be a workload",
            (Some(version), Some(kind))
                if Kind::built_in().any(|known| known.matches(version, kind)) =>
            {
                "this kind is always read, and takes no rule; use the podgroup-controller/gang annotation"
            }
            (Some(_), Some(_)) => return None,
            (None, None) if !self.reads_only_metadata() || pods.name_label.is_some() => {
                "roles, size, idle and nameLabel need an object: add apiVersion and kind"
            }
            (None, None) if pods.gang_labels.0.is_empty() => {
                "add apiVersion and kind, or pods.gangLabels"
            }
            (None, None) => return None,
            _ => "apiVersion and kind go together; add the other",
        };
        Some(problem.into())
    }

    /// A failure is [`Demand::Unreadable`], never a guess.
    pub fn evaluate(&self, object: &Value) -> Evaluation {
        self.try_evaluate(object).unwrap_or_else(|cause| {
            let cause: String = cause
                .chars()
                .take(300)
                .flat_map(char::escape_debug)
                .collect();
            let demand = Demand::Unreadable(format!("rule {}, {cause}", self.name.0).into());
            Evaluation {
                demand,
                ..Evaluation::default()
            }
        })
    }

    fn try_evaluate(&self, object: &Value) -> Result<Evaluation, String> {
        let idle = run("idle", self.idle.as_ref(), object)?.unwrap_or(false);
        let size = run::<u32>("size", self.size.as_ref(), object)?;
        let stated = run::<Vec<RoleValue>>("roles", self.roles.as_ref(), object)?;
        if size.is_some_and(|size| size > MAX_PODS)
            || stated.as_ref().is_some_and(|roles| roles.len() > MAX_ROLES)
        {
            return Err(format!(
                "gave more than {MAX_PODS} pods or {MAX_ROLES} roles"
            ));
        }
        let (roles, templates) = match (stated, size) {
            (Some(roles), _) => roles
                .into_iter()
                .map(
                    |RoleValue {
                         name,
                         count,
                         min,
                         template,
                     }| {
                        (
                            Role {
                                name: name.into(),
                                count,
                                min: min.unwrap_or(count).min(count),
                            },
                            template,
                        )
                    },
                )
                .unzip(),
            (None, Some(min)) => (
                vec![Role {
                    name: Role::REST.into(),
                    count: MAX_PODS,
                    min,
                }],
                vec![Value::Null],
            ),
            (None, None) => {
                return Ok(Evaluation {
                    idle,
                    ..Evaluation::default()
                });
            }
        };
        Ok(Evaluation {
            demand: Demand::Roles {
                roles,
                size: size.filter(|size| *size > 0),
            },
            idle,
            templates,
        })
    }
}

fn run<T: DeserializeOwned>(
    key: &str,
    expression: Option<&Expression>,
    object: &Value,
) -> Result<Option<T>, String> {
    let Some(expression) = expression else {
        return Ok(None);
    };
    let value = expression
        .evaluate(object)
        .map_err(|cause| format!("{key}: {cause}"))?;
    serde_json::from_value(value).map_err(|cause| format!("{key}: {cause}"))
}

fn plural(kind: &str) -> String {
    let singular = kind.to_lowercase();
    match singular.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
        _ if ["s", "x", "ch", "sh"]
            .iter()
            .any(|end| singular.ends_with(end)) =>
        {
            format!("{singular}es")
        }
        _ => format!("{singular}s"),
    }
}
