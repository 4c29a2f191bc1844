//! Computes in 32 bits the 64-bit integers that are known to fit, such as the counters of random numbers. One wide node
//! would halve the lanes of its whole nest.

use crate::codegen::bounds::Bounds;
use crate::codegen::prepare::builder::NestBuilder;
use crate::plan::{Expr, Nest, Node, NodeId};
use crate::tensor::ElementType::{self, I32};
use crate::tensor::{BinaryOp, Scalar};

fn is_wide(element: ElementType) -> bool {
    element.is_integer() && element.size() == 8
}

/// A value in the new nest as an `i32`, with its bounds.
type Narrow = (NodeId, Bounds);

/// `None` if the nest has no wide integer.
pub(super) fn narrowed(nest: &Nest) -> Option<Nest> {
    nest.nodes.iter().find(|node| is_wide(node.element))?;
    // By a node of the new nest. A wide one that has an entry is only a conversion of that, which is unused if all its users
    // take the narrow form.
    let mut known: Vec<Option<Narrow>> = Vec::new();
    Some(NestBuilder::rewrite(nest, |out, node| {
        let of = |id: NodeId| known.get(id.index()).copied().flatten();
        let narrow = in_32_bits(out, &node, &nest.extents, of);
        let id = match (narrow, node.expr) {
            (Some((narrow, _)), _) => out.convert(narrow, node.element),
            (None, Expr::Convert(a)) if let Some((a, _)) = of(a) => out.convert(a, node.element),
            (None, Expr::Compare(comparison, a, b)) if let (Some((a, _)), Some((b, _))) = (of(a), of(b)) => {
                out.push(node.element, Expr::Compare(comparison, a, b))
            }
            (None, Expr::Load(mut access)) => {
                access.indirect.iter_mut().for_each(|term| term.index = of(term.index).map_or(term.index, |one| one.0));
                out.push(node.element, Expr::Load(access))
            }
            (None, expr) => out.push(node.element, expr),
        };
        if narrow.is_some() {
            known.resize(known.len().max(id.index() + 1), None);
            known[id.index()] = narrow;
        }
        id
    }))
}

/// Writes an index or a wide integer as an `i32`, if it fits.
fn in_32_bits(
    out: &mut NestBuilder,
    &Node { element, ref expr }: &Node,
    extents: &[usize],
    of: impl Fn(NodeId) -> Option<Narrow>,
) -> Option<Narrow> {
    let (expr, bounds) = match *expr {
        Expr::Index(ref position) => {
            let (low, high) = position.bounds(extents);
            (expr.clone(), Bounds { low: low.into(), high: high.into() })
        }
        _ if !is_wide(element) => return None,
        Expr::Constant(value) => (expr.clone(), Bounds::exactly(value.integer()?)),
        Expr::Convert(a) if let Some((a, bounds)) = of(a) => (Expr::Convert(a), bounds),
        Expr::Convert(a) if !out.element(a).is_float() => (expr.clone(), Bounds::of_type(out.element(a))),
        Expr::Binary(op, a, b) => {
            let ((a, of_a), (b, of_b)) = (of(a)?, of(b)?);
            // Shifting zeros into a negative number depends on its width.
            if op == BinaryOp::ShiftRightLogical && of_a.low < 0 {
                return None;
            }
            (Expr::Binary(op, a, b), Bounds::of_binary(op, element, of_a, of_b)?)
        }
        Expr::Select(predicate, a, b) => (Expr::Select(predicate, of(a)?.0, of(b)?.0), of(a)?.1.join(of(b)?.1)),
        _ => return None,
    };
    let bounds = bounds.within(element)?.within(I32)?;
    let expr = bounds.single_value().map_or(expr, |value| Expr::Constant(Scalar::from_integer(I32, value)));
    Some((out.push(I32, expr), bounds))
}
