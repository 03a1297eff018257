//! The CEL functions that look values up without a loop.

use cel::common::ast::{CallExpr, Expr};
use cel::common::types::{CelList, CelMap, CelMapKey, CelOptional, DYN_TYPE, LIST_TYPE};
use cel::common::value::{CowVal, Val};
use cel::{Env, ExecutionError, IdedExpr};
use std::collections::HashMap;

/// Apart from the object, an expression may name these: CEL's own types and libraries.
pub(crate) const LIBRARIES: [&str; 11] = [
    "math", "lists", "strings", "optional", "int", "uint", "double", "string", "bool", "list",
    "map",
];

/// `@dig(value, [a, b])` means `value[?a][?b]`. Only rewritten expressions call it.
pub(crate) const DIG: &str = "@dig";
/// `mapOf([[key, value], ...])` makes a map, so that one list can be matched with another in linear time.
const MAP_OF: &str = "mapOf";

pub(crate) fn add_functions(env: &mut Env) -> Result<(), cel::DeclarationError> {
    env.add_overload(DIG, DIG, vec![DYN_TYPE, LIST_TYPE], dig)?;
    env.add_overload(MAP_OF, MAP_OF, vec![LIST_TYPE], map_of)
}

pub(crate) fn call(function: &str, args: Vec<IdedExpr>) -> IdedExpr {
    let call = CallExpr {
        func_name: function.into(),
        target: None,
        args,
    };
    IdedExpr {
        id: 0,
        expr: Expr::Call(call),
    }
}

pub(crate) fn items<'b, 'v>(list: &'b (dyn Val + 'v)) -> &'b [Box<dyn Val + 'v>] {
    list.downcast_ref::<CelList>().map_or(&[], CelList::inner)
}

fn dig<'b, 'v>(arguments: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let found = match &arguments[..] {
        [root, keys] => copy_at(root.as_ref(), items(keys.as_ref())),
        _ => None,
    };
    Ok(CowVal::owned(
        found.map_or_else(CelOptional::none, CelOptional::of),
    ))
}

fn copy_at<'v>(value: &(dyn Val + 'v), keys: &[Box<dyn Val + 'v>]) -> Option<Box<dyn Val + 'v>> {
    let Some((key, further_keys)) = keys.split_first() else {
        return Some(value.clone_as_boxed());
    };
    let container = match value.downcast_ref::<CelOptional>() {
        Some(optional) => optional.option()?,
        None => value,
    };
    let found: CowVal<'_, 'v> = container.as_indexer()?.get(key.as_ref()).ok()?;
    copy_at(found.as_ref(), further_keys)
}

fn map_of<'b, 'v>(arguments: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let mut entries = HashMap::new();
    for pair in arguments.iter().flat_map(|pairs| items(pairs.as_ref())) {
        let [key, value] = items(pair.as_ref()) else {
            return Err(ExecutionError::function_error(
                MAP_OF,
                "each item must be [key, value]",
            ));
        };
        let key: Box<dyn Val + 'v> = key.clone_as_boxed();
        entries.insert(CelMapKey::try_from(key)?, value.clone_as_boxed());
    }
    Ok(CowVal::owned(CelMap::from(entries)))
}
