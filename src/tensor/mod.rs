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
pub(crate) use thunkrt_kernels::small_float::SmallFloat;
#[cfg(feature = "compiler")]
pub(crate) use thunkrt_kernels::small_float::Specials;

/// Whether a type is a float of 16 bits. A nest converts those to `f32` for its arithmetic, as the compiler has done
/// already with the small types.
pub(crate) fn is_storage_type(element: ElementType) -> bool {
    element.is_float() && element.size() == 2
}

/// Whether elements of a type may be seen as the Rust type whose tag is `view`.
pub(crate) fn is_viewed_as(element: ElementType, view: ElementType) -> bool {
    element == view || view == ElementType::U8 && (element == ElementType::Bool || element.is_small())
}
