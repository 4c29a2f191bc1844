//! Ops that the IR lacks, written in those that it has. Any importer can use them.
//!
//! Each is a function that takes an [`Emitter`](super::Emitter), values and plain parameters, and knows nothing of any
//! file format. The values have not been verified, so no shape may make it panic. It checks what it needs in order to
//! emit instructions, and leaves the rest to the verifier.

mod bit_generators;
pub(crate) mod broadcast;
pub(crate) mod collective;
pub(crate) mod elementwise;
pub(crate) mod linalg;
pub(crate) mod map;
pub(crate) mod movement;
pub(crate) mod normalisation;
pub(crate) mod packed;
pub(crate) mod precision;
pub(crate) mod random;
pub(crate) mod sorting;

// Only the ONNX importer needs these so far.
#[cfg(feature = "onnx")]
pub(crate) mod activation;
#[cfg(feature = "onnx")]
mod axes;
#[cfg(feature = "onnx")]
pub(crate) mod contraction;
#[cfg(feature = "onnx")]
pub(crate) mod formula;
#[cfg(feature = "onnx")]
pub(crate) mod fourier;
#[cfg(feature = "onnx")]
pub(crate) mod indexing;
#[cfg(feature = "onnx")]
pub(crate) mod loops;
#[cfg(feature = "onnx")]
pub(crate) mod quantised;
#[cfg(feature = "onnx")]
pub(crate) mod reduction;
#[cfg(feature = "onnx")]
pub(crate) mod sampling;
#[cfg(feature = "onnx")]
pub(crate) mod windows;

type Result<T> = std::result::Result<T, crate::diagnostic::Diagnostic>;
