//! CEL expressions over one object. Their length and nesting are limited when the settings are loaded.
//!
//! `budget.rs` limits the work that they do.

use crate::functions::LIBRARIES;
use crate::paths::{Path, children, paths_in};
use crate::{bind, budget, functions, programs, unknown_function};
use cel::common::ast::Expr;
use cel::objects::Key;
use cel::{Context, Env, IdedExpr, Value};
use serde_json::Value as Json;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

const MAX_BYTES: usize = 4096;
const MAX_DEPTH: u16 = 48;
const MAX_NESTED_LOOPS: u16 = 4;

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib().with_optional_support(true);
    // Adding an extension fails only if it was added before. The built-in rules' tests would notice a missing one.
    let _ = env.add_extension(cel::extensions::lists);
    let _ = env.add_extension(cel::extensions::math);
    let _ = env.add_extension(cel::extensions::strings);
    let _ = bind::add_macro(&mut env);
    let _ = functions::add_functions(&mut env);
    let _ = budget::add_functions(&mut env);
    Arc::new(env)
});

#[derive(Clone, Debug)]
pub struct Expression {
    source: String,
    tree: Arc<IdedExpr>,
    paths: Vec<Path>,
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

impl serde::Serialize for Expression {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.source)
    }
}

impl FromStr for Expression {
    type Err = String;

    fn from_str(source: &str) -> Result<Self, String> {
        if source.len() > MAX_BYTES {
            return Err(format!("the expression is longer than {MAX_BYTES} bytes"));
        }
        let parse = || {
            let mut tree = ENV
                .parser()
                .max_recursion_depth(MAX_DEPTH)
                .parse(source)
                .map_err(|errors| {
                    let first = errors
                        .errors
                        .first()
                        .map(|error| format!("{} (at character {})", error.msg, error.pos.1));
                    format!("this is not valid CEL: {}", first.unwrap_or_default())
                })?;
            check(&tree, &mut [&["object"], &LIBRARIES[..]].concat(), 0, 0)?;
            let paths = paths_in(&tree);
            budget::meter(&mut tree);
            Ok::<_, String>((tree, paths))
        };
        // The parser recurses more deeply than a normal stack allows, so it gets a thread with a large one.
        let (tree, paths) = std::thread::scope(|scope| {
            let parser = std::thread::Builder::new()
                .stack_size(64 << 20)
                .spawn_scoped(scope, parse);
            parser
                .map_err(|error| error.to_string())?
                .join()
                .map_err(|_| "this is not valid CEL".to_owned())?
        })?;
        Ok(Self {
            source: source.into(),
            paths,
            tree: Arc::new(tree),
        })
    }
}

/// Fails if the expression nests too deeply, or uses a name that is not in `bound`.
fn check<'a>(
    node: &'a IdedExpr,
    bound: &mut Vec<&'a str>,
    depth: u16,
    loops: u16,
) -> Result<(), String> {
    if depth > MAX_DEPTH || loops > MAX_NESTED_LOOPS {
        return Err(format!(
            "the expression nests deeper than {MAX_DEPTH} levels or {MAX_NESTED_LOOPS} loops"
        ));
    }
    let inner: Vec<&IdedExpr> = match &node.expr {
        Expr::Ident(name) if !bound.contains(&name.as_str()) => {
            return Err(format!(
                "the name {name} is not defined; start a path with object, as in object.spec.replicas"
            ));
        }
        Expr::Comprehension(each) => {
            let outer = bound.len();
            bound.extend(
                [&each.iter_var, &each.accu_var]
                    .into_iter()
                    .chain(&each.iter_var2)
                    .map(String::as_str),
            );
            for inner in [&each.loop_cond, &each.loop_step, &each.result] {
                check(
                    inner,
                    bound,
                    depth + 1,
                    loops + u16::from(!bind::is_binding(each)),
                )?;
            }
            bound.truncate(outer);
            vec![&each.iter_range, &each.accu_init]
        }
        _ => children(node),
    };
    inner
        .into_iter()
        .try_for_each(|child| check(child, bound, depth + 1, loops))
}

/// An object in the form that expressions read. All of a rule's expressions share it, and one budget.
pub(crate) struct Input(Context<'static, 'static>);

impl Input {
    pub fn new(object: &Json) -> Result<Self, String> {
        budget::reset();
        let mut context = Context::with_env(ENV.clone());
        context.add_variable_from_value("object", to_cel(object));
        programs::add_functions(&mut context)?;
        Ok(Self(context))
    }
}

impl Expression {
    pub(crate) fn paths(&self) -> &[Path] {
        &self.paths
    }

    /// Returns a function that the expression calls, and that does not exist.
    pub(crate) fn unknown_function(&self) -> Option<String> {
        unknown_function::first_in(&self.tree, &Input::new(&Json::Null).ok()?.0)
    }

    pub(crate) fn reads_only_metadata(&self) -> bool {
        let is_in_metadata = |path: &Path| path.first().is_some_and(|key| key == "metadata");
        self.paths.iter().all(is_in_metadata)
    }

    /// Returns the first field that the expression reads and the object has, such as `spec.replicas`.
    pub(crate) fn first_field_in(&self, object: &Json) -> Option<String> {
        let is_set = |path: &&Path| {
            let value = path.iter().fold(object, |parent, key| &parent[key]);
            value.is_number() || value.is_string()
        };
        self.paths.iter().find(is_set).map(|path| path.join("."))
    }

    pub(crate) fn evaluate(&self, object: &Input) -> Result<Json, String> {
        let run = || {
            object
                .0
                .resolve(&self.tree)
                .map(|value| to_json(&value))
                .map_err(|error| error.to_string())
        };
        // One workload's data must not be able to stop the controller through a fault in the interpreter.
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(run));
        budget::check()?;
        result.unwrap_or_else(|_| Err("the CEL interpreter failed".into()))
    }
}

/// Converts as Kubernetes' own CEL does: a whole number becomes an `int`, and a null field is left out.
pub(crate) fn to_cel(json: &Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(value) => Value::Bool(*value),
        Json::Number(number) => number.as_i64().map_or(
            Value::Float(number.as_f64().unwrap_or_default()),
            Value::Int,
        ),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => Value::List(Arc::new(items.iter().map(to_cel).collect())),
        Json::Object(fields) => {
            let present = fields
                .iter()
                .filter(|(key, value)| !value.is_null() && *key != "managedFields");
            let map = present
                .map(|(key, value)| (Key::from(key.clone()), to_cel(value)))
                .collect();
            Value::Map(cel::objects::Map { map: Arc::new(map) })
        }
    }
}

pub(crate) fn to_json(value: &Value) -> Json {
    match value {
        Value::Null => Json::Null,
        Value::Bool(value) => (*value).into(),
        Value::Int(number) => (*number).into(),
        Value::UInt(number) => (*number).into(),
        Value::Float(number) => (*number).into(),
        Value::String(text) => text.as_str().into(),
        Value::List(items) => items.iter().map(to_json).collect(),
        Value::Map(fields) => fields
            .map
            .iter()
            .map(|(key, value)| (key.to_string(), to_json(value)))
            .collect(),
        _ => "a value that JSON cannot hold, such as an optional without orValue()".into(),
    }
}
