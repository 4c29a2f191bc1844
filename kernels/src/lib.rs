//! SIMD kernels on slices. Nothing here starts a thread, and nothing allocates once it is planned.

mod element;
mod simd;

#[doc(hidden)]
pub mod ops;
#[doc(hidden)]
pub mod routine;
#[doc(hidden)]
pub mod transpose;

pub use element::{Element, ElementType};
pub use simd::{Isa, IsaError};
