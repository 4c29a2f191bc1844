//! Descriptions of the work that precompiled kernels do.

use super::{Nest, View};
use crate::tensor::{Dims, Scalar};

/// As in `dot_general`. The result's dimensions are the batch, then the left's free ones, then the right's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "compiler", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct DotDimensions {
    pub lhs_batch: Dims,
    pub rhs_batch: Dims,
    pub lhs_contracting: Dims,
    pub rhs_contracting: Dims,
}

/// What happens to a real floating-point product before it is stored: `activation(product * scale + bias)`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Epilogue {
    pub scale: Option<Scalar>,
    /// Has the output's shape, with zero strides where it is broadcast.
    pub bias: Option<View>,
    pub activation: Option<Activation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Activation {
    /// The maximum with zero, which keeps NaN.
    Relu,
}

/// The operands have one type. So has the output, or `i32` for 8-bit operands, or `f32` for 16-bit floats.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Dot {
    pub lhs: View,
    pub rhs: View,
    pub output: View,
    pub dimensions: DotDimensions,
    pub epilogue: Epilogue,
}

/// One dimension of a sliding window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "compiler", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct WindowDimension {
    pub size: usize,
    pub stride: usize,
    /// Before and after the dilated input. Negative padding cuts.
    pub padding: (i64, i64),
    pub input_dilation: usize,
    pub window_dilation: usize,
    pub reversed: bool,
}

/// The roles of the dimensions of a convolution's operands and result, and its window.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "compiler", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct ConvolutionDimensions {
    /// The input's batch, feature and spatial dimensions, in that order.
    pub input: Dims,
    /// The kernel's output-feature, input-feature and spatial dimensions, in that order.
    pub kernel: Dims,
    /// The output's batch, feature and spatial dimensions, in that order.
    pub output: Dims,
    /// One for each spatial dimension.
    pub window: Vec<WindowDimension>,
    pub feature_groups: usize,
    pub batch_groups: usize,
}

/// Types are as for [`Dot`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Convolution {
    pub input: View,
    pub kernel: View,
    pub output: View,
    pub dimensions: ConvolutionDimensions,
    pub epilogue: Epilogue,
}

/// Sorts dense tensors of equal dimensions in place, giving them all one permutation.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Sort {
    pub operands: Vec<View>,
    pub dimension: usize,
    pub stable: bool,
    pub order: SortOrder,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum SortOrder {
    /// By the first operand, which is not complex. Floats are in their total order.
    Key { descending: bool },
    /// A nest of one point. Slots `2i` and `2i + 1` hold the left and the right element of operand `i`, and the slot
    /// after those receives whether left comes first.
    Comparator(Nest),
}

/// The largest elements along the last dimension, in total order, with their `i32` positions. All three are dense.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TopK {
    pub input: View,
    pub values: View,
    pub indices: View,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "compiler", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum FftKind {
    Forward,
    Inverse,
    RealToComplex,
    ComplexToReal,
}

/// A transform of as many trailing dimensions as there are lengths. Both views are dense.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Fft {
    pub kind: FftKind,
    pub lengths: Dims,
    pub input: View,
    pub output: View,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "compiler", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Transposition {
    None,
    Transpose,
    Adjoint,
}

/// A LAPACK routine, batched over leading dimensions. Its operands and results are those of the custom call that JAX
/// makes for it, in that order, as logical tensors: `[.., i, j]` is row `i`, column `j`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "compiler", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum LinalgOp {
    /// `potrf`
    Cholesky { lower: bool },
    /// `getrf`
    Lu,
    /// `trsm` with `alpha` 1: `(a, b) -> x`
    TriangularSolve { left: bool, lower: bool, transposition: Transposition, unit_diagonal: bool },
    /// `geqrf`
    Qr,
    /// `geqp3`
    PivotedQr,
    /// `orgqr`, `ungqr`
    FormQ,
    /// `ormqr`, `unmqr`
    ApplyQ { left: bool, adjoint: bool },
    /// `gtsv`
    TridiagonalSolve,
    /// `syevd`, `heevd`
    Eigh { lower: bool, vectors: bool },
    /// `geev`
    Eig { left_vectors: bool, right_vectors: bool },
    /// `gesdd`, `gesvd`
    Svd { vectors: bool, full: bool },
}

/// Every view is dense and row-major, and the operands are left as they were.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Linalg {
    pub op: LinalgOp,
    pub operands: Vec<View>,
    pub results: Vec<View>,
}
