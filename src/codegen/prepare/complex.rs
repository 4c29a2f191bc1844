//! Rewrites arithmetic on complex numbers as arithmetic on their parts, which runs in vectors and in native code.
//!
//! A function that has no such form, such as the tangent, keeps its complex node. Each value is therefore made whole
//! or in parts, as its users ask.

use super::builder::NestBuilder;
use super::complex_functions::{Parts, exponential, logarithm, modulus, product, quotient, root};
use crate::plan::{Access, Expr, Nest, Node, NodeId, Store, StoreMode};
use crate::tensor::{BinaryOp, Scalar, UnaryOp};

pub(super) fn split_into_parts(nest: &Nest) -> Nest {
    let mut splitter =
        Splitter { source: nest, out: NestBuilder::like(nest), forms: Vec::with_capacity(nest.nodes.len()) };
    for node in &nest.nodes {
        let forms = splitter.node(node);
        splitter.forms.push(forms);
    }
    for store in &nest.stores {
        splitter.store(store);
    }
    splitter.out.finish()
}

/// What stands for a node in the new nest. A real node is always whole. A complex load or constant starts as neither.
#[derive(Clone, Copy, Default)]
struct Forms {
    whole: Option<NodeId>,
    parts: Option<Parts>,
}

struct Splitter<'a> {
    source: &'a Nest,
    out: NestBuilder,
    forms: Vec<Forms>,
}

fn part_of(value: Scalar, part: usize) -> Scalar {
    let element = value.element_type().real();
    Scalar::from_bytes(element, &value.to_bytes()[part * element.size()..])
}

/// Makes an access to complex elements reach one part of each.
fn select_part(access: &mut Access, part: usize) {
    access.position.offset = 2 * access.position.offset + part as i64;
    access.position.strides.iter_mut().for_each(|stride| *stride = stride.wrapping_mul(2));
    access.indirect.iter_mut().for_each(|term| term.stride = term.stride.wrapping_mul(2));
}

fn is_leaf(node: &Node) -> bool {
    matches!(node.expr, Expr::Constant(_) | Expr::Load(_))
}

impl Splitter<'_> {
    fn is_complex(&self, node: NodeId) -> bool {
        self.source.element_of(node).is_complex()
    }

    fn whole(&mut self, id: NodeId) -> NodeId {
        let node = &self.source.nodes[id.index()];
        let whole = match self.forms[id.index()] {
            Forms { whole: Some(whole), .. } => whole,
            Forms { parts: Some([re, im]), .. } if !is_leaf(node) => self.out.binary(BinaryOp::Complex, re, im),
            _ => self.on_wholes(node),
        };
        *self.forms[id.index()].whole.insert(whole)
    }

    fn parts(&mut self, id: NodeId) -> Parts {
        let node = &self.source.nodes[id.index()];
        let parts = match self.forms[id.index()] {
            Forms { parts: Some(parts), .. } => parts,
            Forms { whole: Some(whole), .. } if !is_leaf(node) => {
                [UnaryOp::Real, UnaryOp::Imag].map(|part| self.out.unary(part, whole))
            }
            _ => [0, 1].map(|part| self.on_part(node, part)),
        };
        *self.forms[id.index()].parts.insert(parts)
    }

    /// One part of a complex node, or all of a real one.
    fn part(&mut self, id: NodeId, part: usize) -> NodeId {
        if self.is_complex(id) { self.parts(id)[part] } else { self.whole(id) }
    }

    /// The same expression on whole operands.
    fn on_wholes(&mut self, node: &Node) -> NodeId {
        let mut expr = node.expr.clone();
        expr.map_operands(|operand| self.whole(operand));
        self.out.push(node.element, expr)
    }

    /// The same expression on one part of every complex operand.
    fn on_part(&mut self, node: &Node, part: usize) -> NodeId {
        let mut expr = node.expr.clone();
        expr.map_operands(|operand| self.part(operand, part));
        match &mut expr {
            Expr::Constant(value) => *value = part_of(*value, part),
            Expr::Load(access) => select_part(access, part),
            _ => {}
        }
        self.out.push(node.element.real(), expr)
    }

    fn node(&mut self, node: &Node) -> Forms {
        let whole = |whole| Forms { whole: Some(whole), parts: None };
        let (mut takes_complex, gives_complex) = (false, node.element.is_complex());
        node.expr.for_each_operand(|operand| takes_complex |= self.is_complex(operand));
        let parts = match node.expr {
            _ if !takes_complex && !gives_complex => return whole(self.on_wholes(node)),
            Expr::Constant(_) | Expr::Load(_) => return Forms::default(),
            Expr::Convert(_) if !gives_complex => return whole(self.on_part(node, 0)),
            Expr::Unary(UnaryOp::Real, z) => return whole(self.part(z, 0)),
            Expr::Unary(UnaryOp::Imag, z) => return whole(self.part(z, 1)),
            Expr::Unary(UnaryOp::Abs, z) => {
                let z = self.parts(z);
                return whole(modulus(&mut self.out, z));
            }
            Expr::Convert(_) if !takes_complex => {
                let real = self.on_part(node, 0);
                [real, self.out.float_like(real, 0.0)]
            }
            Expr::Convert(_)
            | Expr::Select(..)
            | Expr::Unary(UnaryOp::Negate, _)
            | Expr::Binary(BinaryOp::Add | BinaryOp::Subtract, ..) => [0, 1].map(|part| self.on_part(node, part)),
            Expr::Binary(BinaryOp::Complex, re, im) => [re, im].map(|part| self.whole(part)),
            Expr::Binary(op @ (BinaryOp::Multiply | BinaryOp::Divide), z, w) => {
                let [z, w] = [z, w].map(|side| self.parts(side));
                if op == BinaryOp::Multiply { product(&mut self.out, z, w) } else { quotient(&mut self.out, z, w) }
            }
            Expr::Unary(op @ (UnaryOp::Exp | UnaryOp::Log | UnaryOp::Sqrt), z) => {
                let z = self.parts(z);
                match op {
                    UnaryOp::Exp => exponential(&mut self.out, z),
                    UnaryOp::Log => logarithm(&mut self.out, z),
                    _ => root(&mut self.out, z),
                }
            }
            _ => return whole(self.on_wholes(node)),
        };
        Forms { whole: None, parts: Some(parts) }
    }

    fn store(&mut self, store: &Store) {
        let acts_on_each_part = matches!(
            store.mode,
            StoreMode::Assign
                | StoreMode::Reduce { op: BinaryOp::Add, .. }
                | StoreMode::Scatter { combine: None | Some(BinaryOp::Add), .. }
        );
        if !acts_on_each_part || self.forms[store.value.index()].whole.is_some() {
            let mut store = store.clone();
            store.map_operands(|operand| self.whole(operand));
            return self.out.store(store);
        }
        for part in 0..2 {
            let mut store = store.clone();
            store.map_operands(|operand| self.part(operand, part));
            select_part(&mut store.target, part);
            if let StoreMode::Reduce { initial, .. } = &mut store.mode {
                *initial = part_of(*initial, part);
            }
            self.out.store(store);
        }
    }
}
