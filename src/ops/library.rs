//! The library ops that read dense operands and write dense results.
//!
//! The IR, the compiler and the plan treat them all alike. Dot and convolution are not among them, since they take
//! strided views and an epilogue, and nor is sort, which works in place with a comparator.

use super::{FftKind, LinalgOp, fft, packed_dot, sparse, top_k};
use crate::diagnostic::Diagnostic;
use crate::tensor::{Dims, Shape};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "compiler", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum LibraryOp {
    /// The largest elements along the last dimension, in total order, and their `i32` positions.
    TopK,
    /// A transform of as many trailing dimensions as there are lengths.
    Fft {
        kind: FftKind,
        lengths: Dims,
    },
    Linalg(LinalgOp),
    /// `(values, row starts, column indices, dense) -> product`. Entries that lie outside the matrix count for nothing.
    SparseProduct,
    /// Rows of `f32` times a matrix of 4-bit weights. [`thunkrt_kernels::packed_dot`] gives the operands.
    PackedDot,
}

impl LibraryOp {
    /// What messages and printed programs call it.
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::TopK => "top-k",
            Self::Fft { .. } => "fft",
            Self::Linalg(op) => op.name(),
            Self::SparseProduct => "sparse-product",
            Self::PackedDot => "packed-dot",
        }
    }

    /// The shape rule. A kernel may rely on it to stay inside its buffers.
    pub(crate) fn check(&self, operands: &[&Shape], results: &[&Shape]) -> Result<(), Diagnostic> {
        match self {
            Self::TopK => top_k::check(operands, results),
            Self::Fft { kind, lengths } => fft::check(*kind, lengths, operands, results),
            Self::Linalg(op) => op.check(operands, results),
            Self::SparseProduct => sparse::check(operands, results),
            Self::PackedDot => packed_dot::sizes(operands, results).map(drop),
        }
    }

    /// About how long it takes on one thread. `bytes` is the size of all its operands and results.
    pub(crate) fn nanoseconds(&self, operands: &[&Shape], bytes: u64) -> u64 {
        const CALL_NANOSECONDS: u64 = 20;
        CALL_NANOSECONDS
            + match self {
                Self::TopK | Self::Fft { .. } => bytes / 4,
                Self::Linalg(op) => bytes.saturating_mul(op.passes(operands)) / 32,
                Self::SparseProduct => bytes / 16 + sparse::gathered_bytes(operands) / 32,
                Self::PackedDot => packed_dot::nanoseconds(operands),
            }
    }
}
