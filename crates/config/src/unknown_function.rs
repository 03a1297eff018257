//! Finds a call of a function that does not exist, which CEL itself notices only when it gets there.

use crate::functions::LIBRARIES;
use crate::paths::children;
use cel::common::ast::{CallExpr, Expr, LiteralValue};
use cel::{Context, ExecutionError, IdedExpr};

/// Returns the name of the first such function.
pub(crate) fn first_in(node: &IdedExpr, context: &Context<'_, '_>) -> Option<String> {
    let mut inner = children(node).into_iter();
    let found = inner.find_map(|child| first_in(child, context));
    match &node.expr {
        Expr::Call(call) if found.is_none() => name_if_unknown(call, context),
        _ => found,
    }
}

/// The interpreter does not list its functions. So this makes the call with nulls, and looks at the error.
fn name_if_unknown(call: &CallExpr, context: &Context<'_, '_>) -> Option<String> {
    let is_operator = !call.func_name.starts_with(char::is_alphabetic);
    if is_operator {
        return None;
    }
    let library = match call.target.as_deref().map(|target| &target.expr) {
        Some(Expr::Ident(name)) if LIBRARIES.contains(&name.as_str()) => Some(name),
        _ => None,
    };
    let node = |expr| IdedExpr { id: 0, expr };
    let null = || node(Expr::Literal(LiteralValue::Null));
    let target = library.map_or_else(null, |name| node(Expr::Ident(name.clone())));
    let probe = node(Expr::Call(CallExpr {
        func_name: call.func_name.clone(),
        target: call.target.as_ref().map(|_| Box::new(target)),
        args: call.args.iter().map(|_| null()).collect(),
    }));
    let result = context.resolve(&probe);
    matches!(result, Err(ExecutionError::UndeclaredReference(_))).then(|| match library {
        Some(library) => format!("{library}.{}", call.func_name),
        None => call.func_name.clone(),
    })
}
