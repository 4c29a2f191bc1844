//! Gives the operands of an element-wise op the dimensions of its result, as the IR requires.

use super::Result;
use crate::ir::{Emitter, Value, Values, ensure};
use crate::tensor::Dims;

/// Gives the scalars among `values` the dimensions of the others.
pub(crate) fn scalars(emitter: &mut Emitter, values: &[Value]) -> Result<Values> {
    let dims = values.iter().map(|&value| emitter.dims(value)).max_by_key(Dims::len).unwrap_or_default();
    values.iter().map(|&value| emitter.spread(value, &dims)).collect()
}

/// Broadcasts as NumPy does: the operand's dimensions line up with the last of `dims`.
pub(crate) fn trailing(emitter: &mut Emitter, operand: Value, dims: &[usize]) -> Result<Value> {
    let rank = emitter.shape(operand).rank();
    ensure!(rank <= dims.len(), "an operand has more dimensions than the result");
    emitter.broadcast(operand, dims, &(dims.len() - rank..dims.len()).collect::<Dims>())
}
