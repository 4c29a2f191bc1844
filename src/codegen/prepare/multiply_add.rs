//! What every back end does about multiply-adds. None of them fuses a product on its own account.

use super::builder::NestBuilder;
use crate::ops::Signs;
use crate::plan::{Expr, Nest, Node};
use crate::tensor::BinaryOp;

/// The nest for a CPU that has no fused multiply-add: each is a product and then a sum.
pub(in crate::codegen) fn unfuse(nest: &Nest) -> Nest {
    NestBuilder::rewrite(nest, |out, Node { element, expr }| {
        let Expr::MultiplyAdd(signs, a, b, c) = expr else { return out.push(element, expr) };
        let product = out.binary(BinaryOp::Multiply, a, b);
        match signs {
            Signs::Add => out.binary(BinaryOp::Add, product, c),
            Signs::Subtract => out.binary(BinaryOp::Subtract, product, c),
            Signs::SubtractFrom => out.binary(BinaryOp::Subtract, c, product),
        }
    })
}

/// If a store is a sum of products: the two factors, which can go straight into the running total.
#[cfg(feature = "jit")]
pub(in crate::codegen) fn factors_of_term(nest: &Nest, store: &crate::plan::Store) -> Option<[crate::plan::NodeId; 2]> {
    use crate::plan::StoreMode::Reduce;
    use crate::tensor::ElementType::{F32, F64};

    match (&store.mode, &nest.nodes[store.value.index()]) {
        (
            Reduce { op: BinaryOp::Add, .. },
            &Node { element: F32 | F64, expr: Expr::Binary(BinaryOp::Multiply, a, b) },
        ) => Some([a, b]),
        _ => None,
    }
}
