//! The first few elements in some order.

use super::Result;
use crate::diagnostic::Diagnostic;
use crate::ir::{Emitter, Op, Value, Values};
use crate::ops::LibraryOp;
use crate::tensor::{Comparison, ElementType, Relation, Shape};

/// The `k` largest or smallest elements along the last dimension, and their positions. Equal ones keep their order.
pub(crate) fn top_k(emitter: &mut Emitter, input: Value, k: usize, largest: bool) -> Result<Values> {
    let (element, mut dims) = (emitter.element(input), emitter.dims(input));
    let last = dims.len().checked_sub(1).ok_or_else(|| Diagnostic::new("a scalar has no elements to choose from"))?;
    if largest {
        dims[last] = k;
        let shapes = [Shape::new(element, &dims)?, Shape::new(ElementType::I32, &dims)?];
        return Ok(emitter.push(Op::Library(LibraryOp::TopK), &[input], shapes, Vec::new()));
    }
    let positions = emitter.iota(ElementType::I32, &dims, last)?;
    sorted_prefix(emitter, &[input, positions], last, k, |emitter, pairs| {
        let less = Op::Compare(Comparison { relation: Relation::Less, total_order: true });
        emitter.retyped(less, &pairs[..2], ElementType::Bool)
    })
}

/// Sorts the operands together along `dimension`, stably, and keeps the first `len` of each. `comes_first` is given
/// two scalars of each operand.
pub(crate) fn sorted_prefix(
    emitter: &mut Emitter,
    operands: &[Value],
    dimension: usize,
    len: usize,
    comes_first: impl FnOnce(&mut Emitter, &[Value]) -> Value,
) -> Result<Values> {
    let shapes: Vec<Shape> = operands.iter().map(|&operand| emitter.shape(operand).clone()).collect();
    let scalars = shapes.iter().flat_map(|shape| [shape.element_type(); 2].map(Shape::scalar));
    let comparator = emitter.block(scalars, |emitter, pairs| Ok(vec![comes_first(emitter, pairs)]))?;
    let sorted = emitter.push(Op::Sort { dimension, stable: true }, operands, shapes, vec![comparator]);
    sorted.into_iter().map(|sorted| emitter.narrow(sorted, dimension, 0, len)).collect()
}
