#![doc = include_str!("../README.md")]

mod batch;
mod conv;
mod dot;
mod element;
mod simd;

#[doc(hidden)]
pub mod fft;
#[doc(hidden)]
pub mod linalg;
#[doc(hidden)]
pub mod map;
#[doc(hidden)]
pub mod maths;
#[doc(hidden)]
pub mod ops;
#[doc(hidden)]
pub mod routine;
#[doc(hidden)]
pub mod sort;
#[doc(hidden)]
pub mod top_k;
#[doc(hidden)]
pub mod transpose;

pub use conv::{Convolution, ConvolutionDimensions};
pub use dot::{Activation, Dot, DotDimensions, Layout, ProductError, ProductOptions, Workspace};
pub use element::{Element, ElementType};
pub use simd::{Isa, IsaError};
