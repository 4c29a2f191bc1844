//! What the IR and the plan both name: the attributes of each op that a library kernel or the host carries out.
//!
//! Each library op has one shape rule and one cost, here. The IR's verifier, the plan's verifier and the linker all
//! apply that rule. The element-wise ops are in a table of their own, in `thunkrt_kernels::ops`.

#![forbid(unsafe_code)]

mod convolution;
mod dot;
mod external;
mod fft;
mod library;
mod linalg;
pub(crate) mod packed_dot;
#[cfg(feature = "compiler")]
pub(crate) mod partial;
mod rounding;
mod shapes;
pub(crate) mod sort;
mod sparse;
mod top_k;

pub(crate) use convolution::{ConvolutionDimensions, WindowDimension};
pub(crate) use dot::{Activation, DotDimensions, product_nanoseconds};
pub(crate) use external::{Alias, Attribute, Collective, CollectiveKind, Convention, Devices, External, Passing};
pub(crate) use fft::FftKind;
pub(crate) use library::LibraryOp;
pub(crate) use linalg::{LinalgOp, Transposition};
pub(crate) use rounding::{BLOCK_TERMS, LONGEST_CHAIN, Signs, rounds};
pub(crate) use shapes::expect_shape;
#[cfg(feature = "compiler")]
pub(crate) use shapes::{are_dimensions, list};
