//! SIMD kernels on slices. Nothing here starts a thread, and nothing allocates once it is planned.

mod element;

#[doc(hidden)]
pub mod ops;
#[doc(hidden)]
pub mod routine;

pub use element::{Element, ElementType};
