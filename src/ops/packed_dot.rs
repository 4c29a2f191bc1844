//! The product of rows of `f32` and a matrix of 4-bit weights.

use thunkrt_kernels::packed_dot::Sizes;
pub(crate) use thunkrt_kernels::packed_dot::{PANEL, WORD};

use super::expect_shape;
use crate::diagnostic::{Diagnostic, ensure};
use crate::tensor::ElementType::{F32, U8, U32};
use crate::tensor::Shape;

/// The shape rule, and the sizes that the shapes give.
pub(crate) fn sizes(operands: &[&Shape], results: &[&Shape]) -> Result<Sizes, Diagnostic> {
    let (&[lhs, codes, scales, zeros], &[result]) = (operands, results) else {
        return Err(Diagnostic::new("it takes rows, codes, scales and zero points, and has one result"));
    };
    let (&[rows, depth], &[_, blocks, _], &[_, columns]) = (lhs.dims(), scales.dims(), result.dims()) else {
        return Err(Diagnostic::new("the rows and the result must be matrices, and the scales have three dimensions"));
    };
    let is_cut_evenly = depth > 0 && depth.is_multiple_of(WORD) && (depth / WORD).is_multiple_of(blocks);
    ensure!(is_cut_evenly, "a depth of {depth} is not {blocks} blocks of whole words");
    let (panels, shares_zeros) = (columns.div_ceil(PANEL), zeros.rank() == 1);
    expect_shape("the rows", lhs, F32, &[rows, depth])?;
    expect_shape("the codes", codes, U32, &[panels, depth / WORD, PANEL])?;
    expect_shape("the scales", scales, F32, &[panels, blocks, PANEL])?;
    expect_shape("the zero points", zeros, U8, if shares_zeros { &[PANEL] } else { scales.dims() })?;
    expect_shape("the result", result, F32, &[rows, columns])?;
    Ok(Sizes { rows, columns, blocks, words: depth / WORD / blocks, shares_zeros })
}

/// About how long it takes on one thread, with vectors of 32 bytes.
pub(super) fn nanoseconds(operands: &[&Shape]) -> u64 {
    let dim = |operand: usize, axis: usize| operands.get(operand).and_then(|shape| shape.dims().get(axis).copied());
    let [rows, panels, words] = [dim(0, 0), dim(1, 0), dim(1, 1)].map(Option::unwrap_or_default);
    Sizes { rows, columns: panels * PANEL, blocks: 1, words, shares_zeros: true }.nanoseconds(32)
}
