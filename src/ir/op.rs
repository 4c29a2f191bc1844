//! The operations. Operands, regions and meaning are StableHLO's, except where a variant says otherwise.
//!
//! An attribute that the result's shape already gives is left out. Importers expand every other op into these.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::FunctionId;
use crate::ops::{Alias, ConvolutionDimensions, DotDimensions, External, LibraryOp, Signs, WindowDimension};
use crate::tensor::{BinaryOp, Comparison, Dims, Strides, Tensor, UnaryOp};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Op {
    /// Has the result's shape, or is a scalar that fills it.
    Constant(#[serde(with = "super::encode::constant")] Arc<Tensor>),
    Iota {
        dimension: usize,
    },

    // The operands of these have the result's dimensions: importers broadcast scalar predicates and bounds.
    Unary(#[serde(with = "crate::ops::partial::unary_op")] UnaryOp),
    Binary(#[serde(with = "crate::ops::partial::binary_op")] BinaryOp),
    Compare(#[serde(with = "crate::ops::partial::ComparisonFields")] Comparison),
    Select,
    Fma,
    /// A product and the sum that it is fused into, if the CPU can. Only the phase `contract` makes one.
    MultiplyAdd(Signs),
    Convert,
    ReducePrecision {
        exponent_bits: u32,
        mantissa_bits: u32,
    },
    /// An identity on one value, across which nothing is simplified or rounded differently.
    Barrier,

    /// Between types of different sizes, the narrower side has one more, last, dimension. It sees the bytes as they are
    /// stored, so an element of fewer bits counts as a whole byte.
    Bitcast,
    Broadcast {
        dimensions: Dims,
    },
    Reshape,
    Transpose {
        permutation: Dims,
    },
    Reverse {
        dimensions: Dims,
    },
    Slice {
        starts: Dims,
        strides: Dims,
    },
    DynamicSlice,
    DynamicUpdateSlice,
    Concatenate {
        dimension: usize,
    },
    Pad {
        low: Strides,
        interior: Dims,
    },
    Gather(Box<Gather>),
    /// The region's types are those of the operands.
    Scatter(Box<Indexing>),

    /// The region's types are those of the operands.
    Reduce {
        dimensions: Dims,
    },
    /// The region's types are those of the operands.
    ReduceWindow(Vec<WindowDimension>),
    SelectAndScatter(Vec<WindowDimension>),
    /// Any of the three types may differ. The operands are then converted to the result's type first.
    Dot(Box<DotDimensions>),
    /// Types are as for [`Op::Dot`].
    Convolution(Box<ConvolutionDimensions>),
    Sort {
        dimension: usize,
        stable: bool,
    },
    Library(LibraryOp),

    While,
    /// A counted loop. Its one region takes the state and then the trip's number, an `i32` or `i64` that counts from 0.
    For {
        trips: u64,
    },
    /// The one operand is an `i32` index, or a predicate that takes region 0 when true and region 1 when false.
    Case,
    Call(FunctionId),

    /// A collective has one operand and one result, and splits and joins them along their first dimensions.
    /// Instructions that are `ordered` keep their order, and stay even if their results are unused.
    External {
        op: Box<External>,
        ordered: bool,
    },
    /// A call to Python, numbered as in the export.
    Callback {
        index: u64,
        aliases: Box<[Alias]>,
    },
    /// Ends the run with an error, so its results are never seen.
    Fail {
        message: String,
    },
}

impl Op {
    pub(crate) fn external(op: External, ordered: bool) -> Self {
        Self::External { op: Box::new(op), ordered }
    }

    /// Whether the op's operands and results are a loop's state, and its last region the loop's body.
    pub(crate) fn is_loop(&self) -> bool {
        matches!(self, Self::While | Self::For { .. })
    }
}

/// How a gather's result or a scatter's updates, and their indices, map onto the operand.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Indexing {
    /// `offset_dims`, or `update_window_dims`.
    pub window_dims: Dims,
    /// `collapsed_slice_dims`, or `inserted_window_dims`.
    pub collapsed_dims: Dims,
    pub operand_batching_dims: Dims,
    pub indices_batching_dims: Dims,
    /// `start_index_map`, or `scatter_dims_to_operand_dims`.
    pub index_map: Dims,
    pub index_vector_dim: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Gather {
    pub indexing: Indexing,
    pub slice_sizes: Dims,
}
