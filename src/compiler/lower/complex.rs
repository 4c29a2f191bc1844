//! Rewrites a nest's complex arithmetic in real numbers, which native code and the widest vectors can then run.

use crate::plan::{Access, Expr, Nest, Node, NodeId, Store, StoreMode};
use crate::tensor::{BinaryOp, ElementType, Scalar, UnaryOp};

/// A node's real and imaginary parts. A real node is both.
type Parts = [NodeId; 2];

/// `None` if the nest has no complex numbers, or does something to them that is not a few real operations.
pub(super) fn in_real_parts(nest: &Nest) -> Option<Nest> {
    // Whole elements are moved faster than their parts.
    nest.nodes.iter().find(|node| node.element.is_complex()).filter(|_| nest.nodes.len() > 1)?;
    let mut rewriter = Rewriter { old: nest, parts: Vec::new(), nodes: Vec::new() };
    for node in &nest.nodes {
        let parts = rewriter.node(node)?;
        rewriter.parts.push(parts);
    }
    let mut stores = Vec::new();
    for store in &nest.stores {
        let mut real = store.clone();
        real.map_operands(|operand| rewriter.parts[operand.index()][0]);
        if !nest.element_of(store.value).is_complex() {
            stores.push(real);
            continue;
        }
        for (part, value) in rewriter.parts[store.value.index()].into_iter().enumerate() {
            let mode = match real.mode {
                StoreMode::Reduce { op: op @ BinaryOp::Add, initial } => {
                    StoreMode::Reduce { op, initial: part_of(initial, part) }
                }
                StoreMode::Assign => StoreMode::Assign,
                _ => return None,
            };
            stores.push(Store { target: part_at(real.target.clone(), part), value, mode });
        }
    }
    Some(Nest { extents: nest.extents.clone(), ordered: nest.ordered, nodes: rewriter.nodes, stores })
}

fn part_of(complex: Scalar, part: usize) -> Scalar {
    let real = complex.element_type().real();
    Scalar::from_bytes(real, &complex.to_bytes()[part * real.size()..])
}

fn part_at(mut access: Access, part: usize) -> Access {
    access.position.offset = access.position.offset * 2 + part as i64;
    access.position.strides.iter_mut().for_each(|stride| *stride *= 2);
    access.indirect.iter_mut().for_each(|term| term.stride *= 2);
    access
}

struct Rewriter<'a> {
    old: &'a Nest,
    parts: Vec<Parts>,
    nodes: Vec<Node>,
}

impl Rewriter<'_> {
    fn push(&mut self, element: ElementType, expr: Expr) -> NodeId {
        self.nodes.push(Node { element, expr });
        NodeId(self.nodes.len() as u32 - 1)
    }

    /// The node's own expression, on one part of each operand.
    fn on_part(&mut self, node: &Node, part: usize) -> NodeId {
        let mut expr = node.expr.clone();
        expr.map_operands(|operand| self.parts[operand.index()][part]);
        let expr = match expr {
            Expr::Constant(scalar) if node.element.is_complex() => Expr::Constant(part_of(scalar, part)),
            Expr::Load(access) if node.element.is_complex() => Expr::Load(part_at(access, part)),
            expr => expr,
        };
        self.push(node.element.real(), expr)
    }

    fn node(&mut self, node: &Node) -> Option<Parts> {
        let (real, mut takes_complex) = (node.element.real(), false);
        node.expr.for_each_operand(|operand| takes_complex |= self.old.element_of(operand).is_complex());
        let parts = |operand: NodeId| self.parts[operand.index()];
        Some(match node.expr {
            _ if !takes_complex && !node.element.is_complex() => [self.on_part(node, 0); 2],
            Expr::Unary(UnaryOp::Real, z) => [parts(z)[0]; 2],
            Expr::Unary(UnaryOp::Imag, z) => [parts(z)[1]; 2],
            Expr::Binary(BinaryOp::Complex, re, im) => [parts(re)[0], parts(im)[0]],
            Expr::Convert(_) if !node.element.is_complex() => [self.on_part(node, 0); 2],
            Expr::Convert(_) if !takes_complex => {
                [self.on_part(node, 0), self.push(real, Expr::Constant(Scalar::zero(real)))]
            }
            Expr::Binary(BinaryOp::Multiply, z, w) => {
                let ([a, b], [c, d]) = (parts(z), parts(w));
                let [ac, bd, ad, bc] = [(a, c), (b, d), (a, d), (b, c)].map(|(x, y)| {
                    // Unfused, a number times its conjugate stays exactly real.
                    let product = self.push(real, Expr::Binary(BinaryOp::Multiply, x, y));
                    self.push(real, Expr::Convert(product))
                });
                [
                    self.push(real, Expr::Binary(BinaryOp::Subtract, ac, bd)),
                    self.push(real, Expr::Binary(BinaryOp::Add, ad, bc)),
                ]
            }
            Expr::Constant(_)
            | Expr::Load(_)
            | Expr::Convert(_)
            | Expr::Select(..)
            | Expr::Unary(UnaryOp::Negate, _)
            | Expr::Binary(BinaryOp::Add | BinaryOp::Subtract, ..) => [0, 1].map(|part| self.on_part(node, part)),
            _ => return None,
        })
    }
}
