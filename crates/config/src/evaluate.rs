//! Runs a workload rule's expressions on one object.

use crate::Rule;
use crate::expression::Expression;
use podgroup_plan::record::{DesiredPods, Role};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

const MAX_ROLES: usize = 256;
const MAX_PODS: u32 = Role::UNBOUNDED;
const MAX_ERROR_CHARACTERS: usize = 300;

/// What a rule says about one object.
#[derive(Debug, Default)]
pub struct Evaluation {
    pub desired_pods: DesiredPods,
    pub wants_no_pods: bool,
    /// Each role's pod template, or null if the rule gives none. Only `plan -f` needs them.
    pub templates: Vec<Value>,
}

/// One item of the list that the `roles` expression returns.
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
    /// If an expression fails, the result is [`DesiredPods::Unreadable`].
    pub fn evaluate(&self, object: &Value) -> Evaluation {
        self.try_evaluate(object).unwrap_or_else(|cause| {
            // The cause may quote the object, which is a user's text.
            let cause: String = cause
                .chars()
                .take(MAX_ERROR_CHARACTERS)
                .flat_map(char::escape_debug)
                .collect();
            let desired_pods =
                DesiredPods::Unreadable(format!("rule {}, {cause}", self.name.0).into());
            Evaluation {
                desired_pods,
                ..Evaluation::default()
            }
        })
    }

    fn try_evaluate(&self, object: &Value) -> Result<Evaluation, String> {
        let wants_no_pods = run("idle", self.idle.as_ref(), object)?.unwrap_or(false);
        let size = run::<u32>("size", self.size.as_ref(), object)?;
        let values = match (
            run::<Vec<RoleValue>>("roles", self.roles.as_ref(), object)?,
            size,
        ) {
            (Some(values), _) => values,
            // A rule with only a size has one role, which takes any number of pods.
            (None, Some(_)) => vec![RoleValue {
                name: Role::REST.into(),
                count: MAX_PODS,
                min: size,
                template: Value::Null,
            }],
            (None, None) => {
                return Ok(Evaluation {
                    wants_no_pods,
                    ..Evaluation::default()
                });
            }
        };
        if size.is_some_and(|size| size > MAX_PODS) || values.len() > MAX_ROLES {
            return Err(format!(
                "gave more than {MAX_PODS} pods or {MAX_ROLES} roles"
            ));
        }
        let mut roles = Vec::new();
        let mut templates = Vec::new();
        for RoleValue {
            name,
            count,
            min,
            template,
        } in values
        {
            let min = min.unwrap_or(count).min(count);
            roles.push(Role {
                name: name.into(),
                count,
                min,
            });
            templates.push(template);
        }
        let desired_pods = DesiredPods::Roles {
            roles,
            size: size.filter(|size| *size > 0),
        };
        Ok(Evaluation {
            desired_pods,
            wants_no_pods,
            templates,
        })
    }
}

/// Returns `None` if the rule has no such expression, or the expression gives null.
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
