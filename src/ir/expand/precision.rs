//! Computes in a wider or a narrower type than that of the operands.

use super::Result;
use crate::ir::{Emitter, Op, Value, Values};
use crate::tensor::ElementType::{C64, C128, F32, F64};
use crate::tensor::{ElementType, Shape};

/// Whether a type is a float of 16 bits or fewer.
pub(crate) fn is_narrow_float(element: ElementType) -> bool {
    element.is_float() && element.size() < 4
}

/// Converts a float of 16 bits or fewer to `f32`, and leaves any other type as it is.
pub(crate) fn widen_half(emitter: &mut Emitter, value: Value) -> Value {
    if is_narrow_float(emitter.element(value)) { emitter.convert(value, F32) } else { value }
}

/// The type of the same kind with double precision. Integers and predicates stay as they are.
pub(crate) fn widest(element: ElementType) -> ElementType {
    match element {
        _ if element.is_float() => F64,
        C64 => C128,
        other => other,
    }
}

/// Gives `compute` the operands and the result's shape in their widest types, and rounds its result to `shape`.
pub(crate) fn in_double_precision(
    emitter: &mut Emitter,
    operands: &[Value],
    shape: &Shape,
    compute: impl FnOnce(&mut Emitter, Values, Shape) -> Result<Value>,
) -> Result<Value> {
    let wide_shape = Shape::new(widest(shape.element_type()), shape.dims())?;
    let operands = operands.iter().map(|&operand| emitter.convert(operand, widest(emitter.element(operand)))).collect();
    let result = compute(emitter, operands, wide_shape)?;
    Ok(emitter.convert(result, shape.element_type()))
}

/// Rounds to the values that `narrow` can hold, and keeps the operand's own type.
pub(crate) fn round_to(emitter: &mut Emitter, operand: Value, narrow: ElementType) -> Value {
    let narrowed = emitter.convert(operand, narrow);
    emitter.convert(narrowed, emitter.element(operand))
}

/// Rounds to the values of TensorFloat-32, and keeps the operand's own type.
pub(crate) fn round_to_tf32(emitter: &mut Emitter, operand: Value) -> Value {
    let rounding = Op::ReducePrecision { exponent_bits: 8, mantissa_bits: 10 };
    emitter.retyped(rounding, &[operand], emitter.element(operand))
}
