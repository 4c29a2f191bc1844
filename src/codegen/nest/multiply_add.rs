//! What every back end does about multiply-adds. None of them fuses a product on its own account.

use std::borrow::Cow;

use crate::ops::Signs;
use crate::plan::{Expr, Nest, Node, NodeId};
use crate::tensor::BinaryOp;

/// The nest for a CPU that has a fused multiply-add or lacks one. Without it, each is a product and then a sum.
pub(in crate::codegen) fn for_cpu(nest: Cow<'_, Nest>, has_fma: bool) -> Cow<'_, Nest> {
    if has_fma || !nest.nodes.iter().any(|node| matches!(node.expr, Expr::MultiplyAdd(..))) {
        return nest;
    }
    let mut nest = nest.into_owned();
    let mut renamed: Vec<NodeId> = Vec::with_capacity(nest.nodes.len());
    for Node { element, mut expr } in std::mem::take(&mut nest.nodes) {
        expr.map_operands(|operand| renamed[operand.index()]);
        if let Expr::MultiplyAdd(signs, a, b, c) = expr {
            let product = NodeId(nest.nodes.len() as u32);
            nest.nodes.push(Node { element, expr: Expr::Binary(BinaryOp::Multiply, a, b) });
            expr = match signs {
                Signs::Add => Expr::Binary(BinaryOp::Add, product, c),
                Signs::Subtract => Expr::Binary(BinaryOp::Subtract, product, c),
                Signs::SubtractFrom => Expr::Binary(BinaryOp::Subtract, c, product),
            };
        }
        renamed.push(NodeId(nest.nodes.len() as u32));
        nest.nodes.push(Node { element, expr });
    }
    for store in &mut nest.stores {
        store.map_operands(|operand| renamed[operand.index()]);
    }
    Cow::Owned(nest)
}

/// If a store is a sum of products: the two factors, which can go straight into the running total.
#[cfg(feature = "jit")]
pub(in crate::codegen) fn factors_of_term(nest: &Nest, store: &crate::plan::Store) -> Option<[NodeId; 2]> {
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
