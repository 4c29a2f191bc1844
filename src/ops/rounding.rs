//! How products and sums are rounded, as the compiler and the code generators both need to know.

use serde::{Deserialize, Serialize};
pub(crate) use thunkrt_kernels::map::{BLOCK_TERMS, LONGEST_CHAIN};

use crate::tensor::{BinaryOp, ElementType};

/// How a multiply-add of `a`, `b` and `c` joins its two terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Signs {
    /// `a * b + c`
    Add,
    /// `a * b - c`
    Subtract,
    /// `c - a * b`
    SubtractFrom,
}

/// Whether the result of an operation may have been rounded.
pub(crate) fn rounds(op: BinaryOp, element: ElementType) -> bool {
    (element.is_float() || element.is_complex()) && !matches!(op, BinaryOp::Maximum | BinaryOp::Minimum)
}
