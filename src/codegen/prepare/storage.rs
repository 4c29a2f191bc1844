//! Turns arithmetic on the types that only store numbers, such as `f16`, into arithmetic on `f32`.
//!
//! Each operation becomes a conversion, the operation on `f32`, and a conversion back. So a back end needs only to load,
//! store, select and convert such a type. The few operations that depend on its bits, such as `next_after`, stay as they
//! are, and take an element at a time.

use super::builder::NestBuilder;
use crate::plan::{Expr, Nest, Node};
use crate::tensor::ElementType::{F32, U8};
use crate::tensor::{Scalar, is_storage_type};

/// A plan does nothing but move the small types, so to a back end they are bytes.
pub(super) fn move_as_bytes(nest: &Nest) -> Nest {
    let mut nest = nest.clone();
    for node in nest.nodes.iter_mut().filter(|node| node.element.is_small()) {
        node.element = U8;
        if let Expr::Constant(value) = &mut node.expr {
            *value = Scalar::from_bits(U8, value.bits());
        }
    }
    nest
}

pub(super) fn compute_in_f32(nest: &Nest) -> Nest {
    NestBuilder::rewrite(nest, |out, Node { element, mut expr }| {
        let widens = match expr {
            Expr::Convert(operand) => {
                let from = out.element(operand);
                // A wider number would be rounded twice on its way through `f32`.
                let is_exact = is_storage_type(from) || (is_storage_type(element) && from.size() <= 2);
                let operand = if is_exact && from != element { out.convert(operand, F32) } else { operand };
                return out.convert(operand, element);
            }
            Expr::Unary(op, operand) => !op.depends_on_width() && is_storage_type(out.element(operand)),
            Expr::Binary(op, operand, _) => !op.depends_on_width() && is_storage_type(out.element(operand)),
            // Converting quietens a NaN, which moves it in the total order.
            Expr::Compare(comparison, operand, _) => !comparison.total_order && is_storage_type(out.element(operand)),
            Expr::Constant(_)
            | Expr::Index(_)
            | Expr::Load(_)
            | Expr::Select(..)
            | Expr::Fma(..)
            | Expr::MultiplyAdd(..)
            | Expr::Bitcast(_)
            | Expr::ReducePrecision { .. } => false,
        };
        if !widens {
            return out.push(element, expr);
        }
        expr.map_operands(|operand| out.convert(operand, F32));
        let wide = out.push(if is_storage_type(element) { F32 } else { element }, expr);
        out.convert(wide, element)
    })
}
