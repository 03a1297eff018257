//! `cel.bind(name, value, result)` gives a name to a value, as CEL's bindings extension does.

use cel::common::ast::{ComprehensionExpr, Expr, ListExpr, LiteralValue};
use cel::parser::Macro;
use cel::{Env, IdedExpr};

/// No user can write this name, so it tells a binding from a real loop.
const NO_ITEM: &str = "#unused";

pub(crate) fn add_macro(env: &mut Env) -> Result<(), cel::DeclarationError> {
    env.add_macro(Macro::receiver("bind", 3, |helper, target, arguments| {
        let is_cel = |target: &IdedExpr| matches!(&target.expr, Expr::Ident(name) if name == "cel");
        let ([name, value, result], true) = (&mut arguments[..], target.iter().any(is_cel)) else {
            return Ok(None);
        };
        let Expr::Ident(variable) = &name.expr else {
            return Err(helper.new_error(name.id, "the first argument of cel.bind must be a name"));
        };
        let binding = bind(variable, std::mem::take(value), std::mem::take(result));
        Ok(Some(helper.next_expr(binding)))
    }))
}

/// Returns a loop over no items, whose accumulator is the variable. The interpreter has no other way to make one.
pub(crate) fn bind(name: &str, value: IdedExpr, result: IdedExpr) -> Expr {
    let node = |expr| IdedExpr { id: 0, expr };
    let never = || node(Expr::Literal(LiteralValue::Boolean(false.into())));
    Expr::Comprehension(Box::new(ComprehensionExpr {
        iter_range: node(Expr::List(ListExpr::new(Vec::new()))),
        iter_var: NO_ITEM.into(),
        iter_var2: None,
        accu_var: name.into(),
        accu_init: value,
        loop_cond: never(),
        loop_step: never(),
        result,
    }))
}

pub(crate) fn is_binding(comprehension: &ComprehensionExpr) -> bool {
    comprehension.iter_var == NO_ITEM
}
