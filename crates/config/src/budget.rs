//! Limits the work of a rule's expressions on one object.
//!
//! The interpreter has no budget of its own. So each expression is rewritten to pass its values through a function
//! that charges for their size. The cost depends only on the object, so all replicas reach the same result.

use crate::bind::bind;
use crate::functions::{DIG, LIBRARIES, call, items};
use crate::paths::children;
use cel::common::ast::{EntryExpr, Expr, ListExpr, LiteralValue, operators};
use cel::common::types::{CelList, CelMap, CelOptional, CelString, DYN_TYPE};
use cel::common::value::{CowVal, Val};
use cel::{Env, ExecutionError, IdedExpr};
use std::cell::Cell;

/// One unit is about the work of copying one value.
const BUDGET: u64 = 500_000;
/// Each step of an expression costs this much, whatever its value.
const COST_OF_STEP: u64 = 4;
const BYTES_PER_UNIT: u64 = 128;

// No user can call these, because a name in CEL cannot start with `@`.
const CHARGE: &str = "@charge";
const CHARGE_FOR_PAIRS: &str = "@chargeForPairs";
const CHARGE_FOR_PRODUCT: &str = "@chargeForProduct";
const OPERANDS: &str = "@operands";

/// These may compare or copy their arguments at each place in their target.
const PRODUCT_FUNCTIONS: [&str; 4] = ["indexOf", "lastIndexOf", "replace", "join"];

thread_local! {
    /// The interpreter takes plain functions, so they cannot carry this with them.
    static SPENT: Cell<u64> = const { Cell::new(0) };
}

pub(crate) fn add_functions(env: &mut Env) -> Result<(), cel::DeclarationError> {
    env.add_overload(CHARGE, CHARGE, vec![DYN_TYPE], charge)?;
    env.add_overload(
        CHARGE_FOR_PRODUCT,
        CHARGE_FOR_PRODUCT,
        vec![DYN_TYPE],
        charge_for_product,
    )?;
    env.add_overload(
        CHARGE_FOR_PAIRS,
        CHARGE_FOR_PAIRS,
        vec![DYN_TYPE],
        charge_for_pairs,
    )
}

/// Starts the budget for one object.
pub(crate) fn reset() {
    SPENT.set(0);
}

/// CEL's `||` and `exists` can swallow an error, so the caller has to ask this after every expression.
pub(crate) fn check() -> Result<(), String> {
    if SPENT.get() <= BUDGET {
        return Ok(());
    }
    Err("the object takes too much work to read; split it into smaller ones".into())
}

fn charge<'b, 'v>(arguments: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    spend(arguments, size_of)
}

/// Some functions compare each item of a list with each other one.
fn charge_for_pairs<'b, 'v>(
    arguments: Vec<CowVal<'b, 'v>>,
) -> Result<CowVal<'b, 'v>, ExecutionError> {
    spend(arguments, |value| {
        let items = value
            .downcast_ref::<CelList>()
            .map_or(1, |list| list.inner().len());
        size_of(value).saturating_mul(items as u64)
    })
}

/// Takes a list of a function's target and its arguments.
fn charge_for_product<'b, 'v>(
    arguments: Vec<CowVal<'b, 'v>>,
) -> Result<CowVal<'b, 'v>, ExecutionError> {
    spend(arguments, |operands| {
        let mut lengths = items(operands).iter().map(|operand| {
            let text = operand.downcast_ref::<CelString>();
            text.map_or(items(operand.as_ref()).len(), |text| text.inner().len()) as u64
        });
        let target = lengths.next().unwrap_or(0);
        target.saturating_mul(lengths.sum()) / BYTES_PER_UNIT
    })
}

fn spend<'b, 'v>(
    mut arguments: Vec<CowVal<'b, 'v>>,
    cost_of: fn(&dyn Val) -> u64,
) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let fail = |cause| ExecutionError::function_error(CHARGE, cause);
    check().map_err(fail)?;
    let value = arguments
        .pop()
        .ok_or_else(|| fail("there is no value".into()))?;
    SPENT.set(
        SPENT
            .get()
            .saturating_add(COST_OF_STEP)
            .saturating_add(cost_of(value.as_ref())),
    );
    check().map_err(fail)?;
    Ok(value)
}

fn size_of(value: &dyn Val) -> u64 {
    let inner = if let Some(text) = value.downcast_ref::<CelString>() {
        text.inner().len() as u64 / BYTES_PER_UNIT
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        map.inner()
            .iter()
            .map(|(key, value)| size_of(key.inner()) + size_of(value.as_ref()))
            .sum()
    } else if let Some(list) = value.downcast_ref::<CelList>() {
        list.inner().iter().map(|item| size_of(item.as_ref())).sum()
    } else {
        value
            .downcast_ref::<CelOptional>()
            .and_then(CelOptional::option)
            .map_or(0, size_of)
    };
    1 + inner
}

/// Rewrites an expression so that it charges for every value that it may copy or scan.
pub(crate) fn meter(node: &mut IdedExpr) {
    meter_inside(node);
    let is_free = match &node.expr {
        // The items of a list or a map have been charged for.
        Expr::Literal(_) | Expr::List(_) | Expr::Map(_) => true,
        // These names are no values, and the interpreter has to see them as they are.
        Expr::Ident(name) if LIBRARIES.contains(&name.as_str()) => true,
        // The interpreter builds a loop's result in place only if it recognises the loop's step.
        _ => uses_accumulator(node),
    };
    if !is_free {
        *node = call(CHARGE, vec![std::mem::take(node)]);
    }
}

/// Meters what is inside a node, but not the node's own value.
fn meter_inside(node: &mut IdedExpr) {
    merge_optional_lookups(node);
    match &mut node.expr {
        Expr::Select(select) => meter_unless_borrowed(&mut select.operand),
        Expr::Call(function) => {
            let name = function.func_name.as_str();
            let mut operands = function
                .target
                .as_deref_mut()
                .into_iter()
                .chain(&mut function.args);
            if let Some(first) = operands.next() {
                match name {
                    DIG | operators::INDEX | operators::OPT_INDEX | "size" => {
                        meter_unless_borrowed(first)
                    }
                    "distinct" => {
                        meter_inside(first);
                        *first = call(CHARGE_FOR_PAIRS, vec![std::mem::take(first)]);
                    }
                    _ => meter(first),
                }
            }
            operands.for_each(meter);
        }
        Expr::List(list) => list.elements.iter_mut().for_each(meter),
        Expr::Map(map) => {
            for entry in &mut map.entries {
                if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                    meter(&mut entry.key);
                    meter(&mut entry.value);
                }
            }
        }
        Expr::Comprehension(each) => {
            // The loop's step may be free, so each round is charged for here.
            meter_inside(&mut each.iter_range);
            each.iter_range = call(CHARGE, vec![std::mem::take(&mut each.iter_range)]);
            for part in [&mut each.accu_init, &mut each.loop_step, &mut each.result] {
                meter(part);
            }
        }
        _ => {}
    }
    charge_before_product(node);
}

/// The result of such a call can be too large for memory, so it has to be refused before it is made.
fn charge_before_product(node: &mut IdedExpr) {
    let Expr::Call(function) = &mut node.expr else {
        return;
    };
    if !PRODUCT_FUNCTIONS.contains(&function.func_name.as_str()) {
        return;
    }
    let of = |expr| IdedExpr { id: 0, expr };
    let target = function.target.as_deref_mut();
    let places = target.into_iter().chain(&mut function.args).zip(0_i64..);
    let operands = places.map(|(operand, position)| {
        let list = of(Expr::Ident(OPERANDS.into()));
        let position = of(Expr::Literal(LiteralValue::Int(position.into())));
        std::mem::replace(operand, call(operators::INDEX, vec![list, position]))
    });
    let operands = of(Expr::List(ListExpr::new(operands.collect())));
    let charged = call(CHARGE_FOR_PRODUCT, vec![operands]);
    *node = of(bind(OPERANDS, charged, std::mem::take(node)));
}

/// Looking into a variable, or into one of its fields, copies nothing.
fn meter_unless_borrowed(node: &mut IdedExpr) {
    if !is_plain_path(node) {
        meter(node);
    }
}

fn is_plain_path(node: &IdedExpr) -> bool {
    match &node.expr {
        Expr::Select(select) => is_plain_path(&select.operand),
        other => matches!(other, Expr::Ident(_)),
    }
}

/// The parser gives the variable that holds a loop's result a name that no user can write.
fn uses_accumulator(node: &IdedExpr) -> bool {
    match &node.expr {
        Expr::Ident(name) => name == "@result",
        Expr::Comprehension(_) => false,
        _ => children(node).into_iter().any(uses_accumulator),
    }
}

/// The interpreter copies all that each step of `a.?b.?c` finds. One call of `DIG` copies only the end of the chain.
fn merge_optional_lookups(node: &mut IdedExpr) {
    let mut keys = Vec::new();
    while let Expr::Call(lookup) = &mut node.expr
        && matches!(
            lookup.func_name.as_str(),
            operators::OPT_SELECT | operators::OPT_INDEX
        )
        && let [
            parent,
            key @ IdedExpr {
                expr: Expr::Literal(_),
                ..
            },
        ] = &mut lookup.args[..]
    {
        keys.push(std::mem::take(key));
        *node = std::mem::take(parent);
    }
    if !keys.is_empty() {
        keys.reverse();
        let keys = IdedExpr {
            id: 0,
            expr: Expr::List(ListExpr::new(keys)),
        };
        *node = call(DIG, vec![std::mem::take(node), keys]);
    }
}
