//! Sorting several tensors by one permutation.

use crate::diagnostic::{Diagnostic, ensure};
use crate::tensor::Shape;

/// The shape rule. The results are like the operands.
pub(crate) fn check(operands: &[&Shape], dimension: usize) -> Result<(), Diagnostic> {
    let dims = operands.first().map_or(&[][..], |first| first.dims());
    ensure!(dimension < dims.len(), "it needs operands with a dimension {dimension}");
    ensure!(operands.iter().all(|operand| operand.dims() == dims), "the operands must have equal dimensions");
    Ok(())
}

/// About how long it takes on one thread to sort operands of this size.
pub(crate) fn nanoseconds(bytes: u64) -> u64 {
    bytes.saturating_mul(4)
}
