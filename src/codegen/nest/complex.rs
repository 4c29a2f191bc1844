//! Rewrites arithmetic on complex numbers as arithmetic on their parts, with the same bits.

use std::borrow::Cow;

use crate::plan::{Access, Expr, Nest, Node, NodeId, Store, StoreMode};
use crate::tensor::ElementType::{self, Bool, C64, F32, F64};
use crate::tensor::{BinaryOp, Comparison, Relation, Scalar, UnaryOp};

/// A nest with no complex type that does the same. `None` if it needs a complex function.
pub(in crate::codegen) fn without_complex(nest: &Nest) -> Option<Cow<'_, Nest>> {
    if !nest.nodes.iter().any(|node| node.element.is_complex()) {
        return Some(Cow::Borrowed(nest));
    }
    let real = Nest { extents: nest.extents.clone(), ordered: nest.ordered, ..Nest::default() };
    let mut rewriter = Rewriter { source: nest, real, parts: Vec::with_capacity(nest.nodes.len()) };
    for node in &nest.nodes {
        let parts = rewriter.node(node)?;
        rewriter.parts.push(parts);
    }
    for store in &nest.stores {
        rewriter.store(store)?;
    }
    Some(Cow::Owned(rewriter.real))
}

struct Rewriter<'a> {
    source: &'a Nest,
    real: Nest,
    /// The real and the imaginary part of each node. A node of any other type stands for both.
    parts: Vec<[NodeId; 2]>,
}

fn part_of(value: Scalar, part: usize) -> Scalar {
    let element = value.element_type().real();
    Scalar::from_bytes(element, &value.to_bytes()[part * element.size()..])
}

fn select_part(access: &mut Access, part: usize) {
    access.position.offset = 2 * access.position.offset + part as i64;
    access.position.strides.iter_mut().for_each(|stride| *stride = stride.wrapping_mul(2));
    access.indirect.iter_mut().for_each(|term| term.stride = term.stride.wrapping_mul(2));
}

impl Rewriter<'_> {
    fn push(&mut self, element: ElementType, expr: Expr) -> NodeId {
        self.real.nodes.push(Node { element, expr });
        NodeId(self.real.nodes.len() as u32 - 1)
    }

    fn is_complex(&self, node: NodeId) -> bool {
        self.source.element_of(node).is_complex()
    }

    /// The same expression on one part of every operand.
    fn on_part(&mut self, node: &Node, part: usize) -> NodeId {
        let mut expr = node.expr.clone();
        expr.map_operands(|operand| self.parts[operand.index()][part]);
        match &mut expr {
            Expr::Constant(value) if node.element.is_complex() => *value = part_of(*value, part),
            Expr::Load(access) if node.element.is_complex() => select_part(access, part),
            _ => {}
        }
        self.push(node.element.real(), expr)
    }

    fn node(&mut self, node: &Node) -> Option<[NodeId; 2]> {
        let element = node.element.real();
        let mut takes_complex = false;
        node.expr.for_each_operand(|operand| takes_complex |= self.is_complex(operand));
        Some(match node.expr {
            _ if !takes_complex && !node.element.is_complex() => [self.on_part(node, 0); 2],
            Expr::Convert(_) if !node.element.is_complex() => [self.on_part(node, 0); 2],
            Expr::Convert(_) if !takes_complex => {
                [self.on_part(node, 0), self.push(element, Expr::Constant(Scalar::zero(element)))]
            }
            Expr::Constant(_)
            | Expr::Load(_)
            | Expr::Convert(_)
            | Expr::Select(..)
            | Expr::Unary(UnaryOp::Negate, _)
            | Expr::Binary(BinaryOp::Add | BinaryOp::Subtract, ..) => [0, 1].map(|part| self.on_part(node, part)),
            Expr::Unary(op @ (UnaryOp::Real | UnaryOp::Imag), z) => {
                [self.parts[z.index()][usize::from(op == UnaryOp::Imag)]; 2]
            }
            Expr::Unary(UnaryOp::Abs, z) if self.source.element_of(z) == C64 => {
                [self.modulus(self.parts[z.index()]); 2]
            }
            Expr::Binary(BinaryOp::Complex, re, im) => [re, im].map(|part| self.parts[part.index()][0]),
            Expr::Binary(BinaryOp::Multiply, z, w) => {
                let ([a, b], [c, d]) = (self.parts[z.index()], self.parts[w.index()]);
                // Unfused, so that a number times its conjugate is real.
                let [ac, bd, ad, bc] = [[a, c], [b, d], [a, d], [b, c]]
                    .map(|[x, y]| self.push(element, Expr::Binary(BinaryOp::Multiply, x, y)));
                [Expr::Binary(BinaryOp::Subtract, ac, bd), Expr::Binary(BinaryOp::Add, ad, bc)]
                    .map(|expr| self.push(element, expr))
            }
            _ => return None,
        })
    }

    /// As the kernel computes it: in `f64`, where the squares are exact.
    fn modulus(&mut self, parts: [NodeId; 2]) -> NodeId {
        let infinity = self.push(F32, Expr::Constant(Scalar::from_float(F32, f64::INFINITY)));
        let [a, b] = parts.map(|part| {
            let wide = self.push(F64, Expr::Convert(part));
            self.push(F64, Expr::Binary(BinaryOp::Multiply, wide, wide))
        });
        let sum = self.push(F64, Expr::Binary(BinaryOp::Add, a, b));
        let root = self.push(F64, Expr::Unary(UnaryOp::Sqrt, sum));
        let size = self.push(F32, Expr::Convert(root));
        parts.into_iter().fold(size, |size, part| {
            let part = self.push(F32, Expr::Unary(UnaryOp::Abs, part));
            let equal = Comparison { relation: Relation::Equal, total_order: false };
            let infinite = self.push(Bool, Expr::Compare(equal, part, infinity));
            self.push(F32, Expr::Select(infinite, infinity, size))
        })
    }

    fn store(&mut self, store: &Store) -> Option<()> {
        let complex = self.is_complex(store.value);
        for part in 0..=usize::from(complex) {
            let mut store = store.clone();
            store.map_operands(|operand| self.parts[operand.index()][part]);
            if complex {
                select_part(&mut store.target, part);
                match &mut store.mode {
                    StoreMode::Reduce { op: BinaryOp::Add, initial } => *initial = part_of(*initial, part),
                    StoreMode::Assign | StoreMode::Scatter { combine: None | Some(BinaryOp::Add), .. } => {}
                    _ => return None,
                }
            }
            self.real.stores.push(store);
        }
        Some(())
    }
}
