//! Finds the fields of the object that an expression reads.

use cel::IdedExpr;
use cel::common::ast::{EntryExpr, Expr, LiteralValue, operators};

/// The keys that lead from the object to one of its fields. The empty path is the whole object.
pub(crate) type Path = Vec<String>;

/// Returns the paths in the order in which the expression names them.
/// Each is as long as its keys are constants, so the expression may read anything below it.
pub(crate) fn paths_in(node: &IdedExpr) -> Vec<Path> {
    match path_of(node) {
        Some(path) => vec![path],
        None => children(node).into_iter().flat_map(paths_in).collect(),
    }
}

fn path_of(node: &IdedExpr) -> Option<Path> {
    let (parent, key): (&IdedExpr, &str) = match &node.expr {
        Expr::Ident(name) => return (name == "object").then(Path::new),
        Expr::Select(select) => (&select.operand, &select.field),
        Expr::Call(call) => {
            let is_lookup = [
                operators::OPT_SELECT,
                operators::INDEX,
                operators::OPT_INDEX,
            ]
            .contains(&call.func_name.as_str());
            match &call.args[..] {
                [
                    parent,
                    IdedExpr {
                        expr: Expr::Literal(LiteralValue::String(key)),
                        ..
                    },
                ] if is_lookup => (parent, key.inner()),
                _ => return None,
            }
        }
        _ => return None,
    };
    let mut path = path_of(parent)?;
    path.push(key.into());
    Some(path)
}

/// Returns the expressions directly inside this one.
pub(crate) fn children(node: &IdedExpr) -> Vec<&IdedExpr> {
    match &node.expr {
        Expr::Call(call) => call
            .target
            .as_deref()
            .into_iter()
            .chain(&call.args)
            .collect(),
        Expr::List(list) => list.elements.iter().collect(),
        Expr::Select(select) => vec![&select.operand],
        Expr::Map(map) => {
            let pairs = map.entries.iter().map(|entry| match &entry.expr {
                EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
                EntryExpr::StructField(_) => Vec::new(),
            });
            pairs.flatten().collect()
        }
        Expr::Comprehension(each) => vec![
            &each.iter_range,
            &each.accu_init,
            &each.loop_cond,
            &each.loop_step,
            &each.result,
        ],
        _ => Vec::new(),
    }
}
