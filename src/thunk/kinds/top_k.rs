//! The largest elements of each row.

#![forbid(unsafe_code)]

use crate::Error;
use crate::ops::LibraryOp;
use crate::plan::Work;
use crate::thunk::internals::one_step::OneStep;
use crate::thunk::{Buffer, Thunk};

/// Writes the `k` largest elements along the last dimension, largest first, and their `i32` positions. `k` is the
/// last dimension of the results. Ties go to the lower position, and floats are in their total order.
///
/// # Errors
///
/// If a buffer is not row-major, the shapes do not agree, `k` exceeds the row, or a result overlaps another buffer.
pub fn top_k(input: &Buffer, values: &Buffer, indices: &Buffer) -> Result<impl Thunk + use<>, Error> {
    let mut step = OneStep::default();
    let [input, values, indices] = [input, values, indices].map(|buffer| step.view(buffer));
    step.link(Work::library(LibraryOp::TopK, vec![input], vec![values, indices]))
}
