//! The built-in kinds of thunk that need nothing but their buffers and their device.
//!
//! Each constructor checks shapes, types and overlaps, so that a run has nothing left to check. Those that compute
//! return a `CodeThunk` with the same routine that a compiled program would get.

pub(super) mod control;
pub(super) mod convolution;
pub(super) mod copy;
pub(super) mod dot;
pub(super) mod fft;
pub(super) mod logical_id;
pub(super) mod ordered;
pub(super) mod rng;
pub(super) mod sort;
pub(super) mod top_k;
