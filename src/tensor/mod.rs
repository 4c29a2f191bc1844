//! Element types, shapes, owned tensors, and the allocations and slices that a program's memory is made of.

#![forbid(unsafe_code)]

mod allocation;
mod bytes;
mod dimension;
mod owned;
mod scalar;
mod shape;

pub use allocation::{Allocation, Slice};
pub use dimension::Dimension;
pub use owned::Tensor;
pub use shape::{Shape, TensorError};
pub use thunkrt_kernels::{Element, ElementType};

pub(crate) use allocation::AllocationKind;
pub(crate) use bytes::{ALIGNMENT, Bytes};
pub(crate) use dimension::write_open_shape;
pub(crate) use scalar::Scalar;
pub(crate) use shape::{Dims, Strides, row_major_strides};
pub(crate) use thunkrt_kernels::ops::{BinaryOp, Comparison, Cost, Relation, UnaryOp};

/// Whether numbers are only kept in a type, and are converted to `f32` for arithmetic.
pub(crate) fn is_storage_type(element: ElementType) -> bool {
    element.is_float() && element.size() < 4
}
