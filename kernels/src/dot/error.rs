//! What can be wrong with a product or a convolution.

use crate::{ElementType, IsaError};

/// Why a [`Dot`](crate::Dot) or a [`Convolution`](crate::Convolution) could not be planned or run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ProductError {
    /// The dimensions or strides of the tensors disagree.
    #[error("{0}")]
    Shape(String),
    /// The element types cannot be combined.
    #[error("{0}")]
    Type(String),
    /// The instruction set cannot be used.
    #[error(transparent)]
    Isa(#[from] IsaError),
    /// A size overflows, or memory for it could not be had.
    #[error("a tensor is too large")]
    TooLarge,
    /// A slice does not have the planned element type.
    #[error("the {tensor} was planned as {expected}, but its slice holds {found}")]
    #[non_exhaustive]
    SliceType {
        /// Which tensor.
        tensor: &'static str,
        /// The type in its layout.
        expected: ElementType,
        /// The type of the slice.
        found: ElementType,
    },
    /// A slice ends before its tensor does.
    #[error("the {tensor} needs {expected} elements, but its slice holds {found}")]
    #[non_exhaustive]
    SliceLength {
        /// Which tensor.
        tensor: &'static str,
        /// The elements from its first to its last.
        expected: usize,
        /// The length of the slice.
        found: usize,
    },
    /// A bias was planned but not given, or given but not planned.
    #[error("a plan with a bias runs with `run_with_bias`, and any other with `run`")]
    Bias,
    /// The workspace is too small.
    #[error("the workspace was made for a smaller plan")]
    Workspace,
}
