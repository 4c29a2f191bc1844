#![doc = include_str!("../README.md")]
#![cfg_attr(not(feature = "internals"), allow(dead_code, reason = "the other kernels share the products' modules"))]

#[cfg(feature = "internals")]
mod batch;
mod conv;
mod dot;
mod element;
#[cfg(not(feature = "internals"))]
mod routine;
mod simd;
#[cfg(not(feature = "internals"))]
mod small_float;

#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod fft;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod linalg;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod map;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod maths;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod ops;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod packed_dot;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod routine;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod small_float;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod sort;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod sparse;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod top_k;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod transpose;

pub use conv::{Convolution, ConvolutionDimensions};
pub use dot::{Activation, Dot, DotDimensions, Layout, ProductError, ProductOptions, Workspace};
pub use element::{Element, ElementType};
pub use simd::{Isa, IsaError};
