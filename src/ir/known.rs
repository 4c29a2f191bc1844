//! The values of small integer tensors that can be worked out while a function is being emitted.

use super::{Emitter, Op, Value};
use crate::diagnostic::limits::MOST_RANK;
use crate::tensor::{BinaryOp, Scalar, Shape, Strides, Tensor};

/// The elements of an integer constant, which has `shape` or is a scalar that fills it.
pub(crate) fn constant_integers(shape: &Shape, data: &Tensor) -> Option<Strides> {
    let step = usize::from(data.shape().rank() != 0);
    (0..shape.len()).map(|position| i64::try_from(data.scalar_at(position * step).integer()?).ok()).collect()
}

/// The elements of a value, if it comes of a short chain of integer arithmetic on constants. Exporters build shapes so.
pub(crate) fn known_integers(emitter: &Emitter, value: Value) -> Option<Strides> {
    evaluate(emitter, value, 0)
}

fn evaluate(emitter: &Emitter, value: Value, depth: usize) -> Option<Strides> {
    const MAX_STEPS: usize = 6;
    let shape = emitter.shape(value);
    if shape.len() > 2 * MOST_RANK || depth >= MAX_STEPS {
        return None;
    }
    let instruction = emitter.definition(value).filter(|found| found.operands.len() <= shape.len().max(2))?;
    // Nothing has been verified yet, so operands may be far more than their result has room for.
    let given = instruction.operands.iter().map(|&operand| emitter.shape(operand).len());
    if given.fold(0, usize::saturating_add) > 2 * shape.len() {
        return None;
    }
    let operands = instruction.operands.iter().map(|&operand| evaluate(emitter, operand, depth + 1));
    let wrapped = |value: i64| Some(Scalar::from_integer(shape.element_type(), value.into()).integer()? as i64);
    match &instruction.op {
        Op::Constant(data) => constant_integers(shape, data),
        Op::Reshape | Op::Convert | Op::Concatenate { dimension: 0 } => {
            operands.collect::<Option<Vec<_>>>()?.into_iter().flatten().map(wrapped).collect()
        }
        Op::Binary(
            op @ (BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Multiply | BinaryOp::Minimum | BinaryOp::Maximum),
        ) => {
            let apply = match op {
                BinaryOp::Add => i64::wrapping_add,
                BinaryOp::Subtract => i64::wrapping_sub,
                BinaryOp::Minimum => i64::min,
                BinaryOp::Maximum => i64::max,
                _ => i64::wrapping_mul,
            };
            let [lhs, rhs]: [Strides; 2] = operands.collect::<Option<Vec<_>>>()?.try_into().ok()?;
            lhs.into_iter().zip(rhs).map(|(lhs, rhs)| wrapped(apply(lhs, rhs))).collect()
        }
        _ => None,
    }
}
