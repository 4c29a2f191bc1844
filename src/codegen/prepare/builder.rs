//! Writes the nodes of a nest that replaces another.

use crate::ops::Signs;
use crate::plan::{Expr, Nest, Node, NodeId, Store};
use crate::tensor::{BinaryOp, Comparison, ElementType, Relation, Scalar, UnaryOp};

pub(in crate::codegen) struct NestBuilder(Nest);

impl NestBuilder {
    /// An empty nest with the axes of `model`.
    pub(in crate::codegen) fn like(model: &Nest) -> Self {
        Self(Nest { extents: model.extents.clone(), ordered: model.ordered, ..Nest::default() })
    }

    /// Copies a nest. `write` is given each node with its operands renamed, and returns the node that stands for it.
    pub(in crate::codegen) fn rewrite(source: &Nest, mut write: impl FnMut(&mut Self, Node) -> NodeId) -> Nest {
        let (mut out, mut renamed) = (Self::like(source), Vec::<NodeId>::with_capacity(source.nodes.len()));
        for mut node in source.nodes.iter().cloned() {
            node.expr.map_operands(|operand| renamed[operand.index()]);
            renamed.push(write(&mut out, node));
        }
        for mut store in source.stores.iter().cloned() {
            store.map_operands(|operand| renamed[operand.index()]);
            out.store(store);
        }
        out.finish()
    }

    pub(in crate::codegen) fn finish(self) -> Nest {
        self.0
    }

    pub(in crate::codegen) fn element(&self, node: NodeId) -> ElementType {
        self.0.element_of(node)
    }

    pub(in crate::codegen) fn push(&mut self, element: ElementType, expr: Expr) -> NodeId {
        self.0.nodes.push(Node { element, expr });
        NodeId(self.0.nodes.len() as u32 - 1)
    }

    pub(in crate::codegen) fn store(&mut self, store: Store) {
        self.0.stores.push(store);
    }

    /// A constant of another node's type.
    pub(in crate::codegen) fn float_like(&mut self, model: NodeId, number: f64) -> NodeId {
        let element = self.element(model);
        self.push(element, Expr::Constant(Scalar::from_float(element, number)))
    }

    pub(in crate::codegen) fn unary(&mut self, op: UnaryOp, operand: NodeId) -> NodeId {
        let element = self.element(operand);
        self.push(op.result_type(element).unwrap_or(element), Expr::Unary(op, operand))
    }

    pub(in crate::codegen) fn binary(&mut self, op: BinaryOp, lhs: NodeId, rhs: NodeId) -> NodeId {
        let element = self.element(lhs);
        self.push(op.result_type(element).unwrap_or(element), Expr::Binary(op, lhs, rhs))
    }

    pub(in crate::codegen) fn multiply_add(&mut self, signs: Signs, a: NodeId, b: NodeId, c: NodeId) -> NodeId {
        self.push(self.element(a), Expr::MultiplyAdd(signs, a, b, c))
    }

    pub(in crate::codegen) fn compare(&mut self, relation: Relation, lhs: NodeId, rhs: NodeId) -> NodeId {
        self.push(ElementType::Bool, Expr::Compare(Comparison { relation, total_order: false }, lhs, rhs))
    }

    pub(in crate::codegen) fn select(&mut self, predicate: NodeId, on_true: NodeId, on_false: NodeId) -> NodeId {
        self.push(self.element(on_true), Expr::Select(predicate, on_true, on_false))
    }

    pub(in crate::codegen) fn convert(&mut self, operand: NodeId, element: ElementType) -> NodeId {
        if self.element(operand) == element { operand } else { self.push(element, Expr::Convert(operand)) }
    }
}
