//! The product of a matrix in compressed sparse rows with a dense vector or matrix.

use super::expect_shape;
use crate::diagnostic::{Diagnostic, ensure};
use crate::tensor::ElementType::{C64, C128, F32, F64, I32, I64};
use crate::tensor::{Dims, Shape};

pub(super) fn check(operands: &[&Shape], results: &[&Shape]) -> Result<(), Diagnostic> {
    let (&[values, starts, positions, dense], &[product]) = (operands, results) else {
        return Err(Diagnostic::new(
            "it takes values, row starts, column indices and a dense operand, and gives one result",
        ));
    };
    let (element, index) = (values.element_type(), starts.element_type());
    ensure!(matches!(element, I32 | I64 | F32 | F64 | C64 | C128), "it cannot multiply {element}");
    ensure!(matches!(index, I32 | I64), "its indices must be i32 or i64, not {index}");
    let (&[entries], &[bounds @ (1..)], [_, columns @ ..]) = (values.dims(), starts.dims(), dense.dims()) else {
        return Err(Diagnostic::new(
            "it takes a vector of values, one of row starts with the last row's end, and no scalar",
        ));
    };
    ensure!(columns.len() <= 1, "the dense operand must be a vector or a matrix");
    expect_shape("the column indices", positions, index, &[entries])?;
    expect_shape("the dense operand", dense, element, dense.dims())?;
    let dims: Dims = [bounds - 1].iter().chain(columns).copied().collect();
    expect_shape("the product", product, element, &dims)
}

/// The bytes of the dense operand that the entries read between them.
pub(super) fn gathered_bytes(operands: &[&Shape]) -> u64 {
    let &[values, .., dense] = operands else { return 0 };
    (values.byte_len() as u64).saturating_mul(dense.dims().get(1).map_or(1, |&columns| columns as u64))
}
