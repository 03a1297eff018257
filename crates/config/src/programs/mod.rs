//! The CEL functions that work out which pods Spark and Flink will create.
//!
//! Each follows its program's own arithmetic, which is too long for an expression.
//! The tables in `tests/amounts` hold both to the pods of the real programs.

mod flink;
mod flink_template;
mod settings;
mod sizes;
mod spark;

use crate::expression::{to_cel, to_json};
use cel::{Context, Value};
use serde::Serialize;
use serde_json::{Map, Value as Json};
use std::sync::Arc;

/// The pods of one role. A rule passes most of these fields on under the role keys of the same names.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Pods {
    template: Json,
    main_container: &'static str,
    requests: Map<String, Json>,
    /// How many pods the role needs in order to do its work.
    count: u32,
    /// The workload states all that `count` depends on, so no default in its operator's settings can change it.
    is_count_certain: bool,
    /// The first setting that could not be read, and its value.
    unreadable: Option<String>,
}

pub(crate) fn add_functions(context: &mut Context<'_, '_>) -> Result<(), String> {
    let added = [
        context.add_function("jvmMebibytes", sizes::jvm_mebibytes),
        context.add_function("sparkPods", |spec: Value, role: Arc<String>| {
            call(spark::pods, &spec, &role)
        }),
        context.add_function("flinkPods", |spec: Value, role: Arc<String>| {
            call(flink::pods, &spec, &role)
        }),
    ];
    added
        .into_iter()
        .try_for_each(|result| result.map_err(|error| error.to_string()))
}

/// The work grows only with the size of `spec`, which the expression's budget has been charged for.
fn call(
    pods: fn(&Json, &str) -> Pods,
    spec: &Value,
    role: &str,
) -> Result<Value, cel::ExecutionError> {
    Ok(to_cel(&serde_json::json!(pods(&to_json(spec), role))))
}
