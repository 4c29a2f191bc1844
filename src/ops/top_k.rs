//! The largest elements of each row.

use super::expect_shape;
use crate::diagnostic::{Diagnostic, ensure};
use crate::tensor::{Dims, ElementType, Shape};

/// `k` is the last dimension of the results.
pub(super) fn check(operands: &[&Shape], results: &[&Shape]) -> Result<(), Diagnostic> {
    let (&[input], &[values, positions]) = (operands, results) else {
        return Err(Diagnostic::new("it takes one operand, and gives values and their positions"));
    };
    let (Some((&len, batch)), Some(&k)) = (input.dims().split_last(), values.dims().last()) else {
        return Err(Diagnostic::new("the operand and the results need at least one dimension"));
    };
    ensure!(k <= len, "k must be at most the size of the last dimension, which is {len}, but is {k}");
    ensure!(i32::try_from(len).is_ok(), "the {len} positions of a row cannot be numbered with i32");
    ensure!(!input.element_type().is_complex(), "complex numbers have no order");
    let dims: Dims = batch.iter().copied().chain([k]).collect();
    expect_shape("the values", values, input.element_type(), &dims)?;
    expect_shape("the positions", positions, ElementType::I32, &dims)
}
