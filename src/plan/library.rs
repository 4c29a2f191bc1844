//! The work that precompiled kernels do: an op of [`crate::ops`], and the views that it is applied to.

use smallvec::SmallVec;

use super::{Nest, View, Work};
use crate::diagnostic::{Diagnostic, ensure};
use crate::ops::{self, Activation, ConvolutionDimensions, DotDimensions, LibraryOp};
use crate::tensor::{Scalar, Shape};

/// What happens to a real floating-point product before it is stored: `activation(product * scale + bias)`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Epilogue {
    pub scale: Option<Scalar>,
    /// Has the output's shape, with zero strides where it is broadcast.
    pub bias: Option<View>,
    pub activation: Option<Activation>,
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

/// Every view is dense and row-major, and the operands are left as they were.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct LibraryCall {
    pub op: LibraryOp,
    pub operands: Vec<View>,
    pub results: Vec<View>,
}

pub(super) fn shapes(views: &[View]) -> SmallVec<[&Shape; 4]> {
    views.iter().map(|view| &view.shape).collect()
}

fn expect_dense<'a>(views: impl IntoIterator<Item = &'a View>) -> Result<(), Diagnostic> {
    for view in views {
        ensure!(view.is_dense(), "{} must be dense and row-major, but has strides {:?}", view.shape, view.strides);
    }
    Ok(())
}

impl Work {
    pub(crate) fn library(op: LibraryOp, operands: Vec<View>, results: Vec<View>) -> Self {
        Self::Library(Box::new(LibraryCall { op, operands, results }))
    }

    /// If a precompiled kernel does this work, checks its views against the op's shape rule.
    pub(crate) fn check_shapes(&self) -> Result<(), Diagnostic> {
        let (name, checked) = match self {
            Self::Copy { source: View { shape, .. }, target } => {
                let fits = ops::expect_shape("the target", &target.shape, shape.element_type(), shape.dims());
                ("copy", fits.and_then(|()| expect_dense([target])))
            }
            Self::Dot(dot) => ("dot", dot.dimensions.check(&dot.lhs.shape, &dot.rhs.shape, &dot.output.shape)),
            Self::Convolution(convolution) => {
                let Convolution { input, kernel, output, dimensions, .. } = &**convolution;
                ("convolution", dimensions.check(&input.shape, &kernel.shape, &output.shape))
            }
            Self::Sort(sort) => {
                let fits = ops::sort::check(&shapes(&sort.operands), sort.dimension);
                ("sort", fits.and_then(|()| expect_dense(&sort.operands)))
            }
            Self::Library(call) => {
                let fits = call.op.check(&shapes(&call.operands), &shapes(&call.results));
                (call.op.name(), fits.and_then(|()| expect_dense(call.operands.iter().chain(&call.results))))
            }
            Self::Nest { .. }
            | Self::Rows(_)
            | Self::Save(_)
            | Self::Region(_)
            | Self::While(_)
            | Self::Conditional { .. }
            | Self::Fail { .. }
            | Self::External { .. } => return Ok(()),
        };
        checked.map_err(|problem| problem.within(format_args!("this {name} is invalid")))
    }
}
