//! Chooses which axis of each tensor is last in memory, and so lies along the lanes of a vector.
//!
//! `channels` and `batches` each decide where that gains. An instruction that changes is put between a transposition and
//! its inverse, so it is right whatever its neighbours do. Only those at the edges of what has changed remain.

mod batches;
mod channels;
mod gains;
mod permute;

pub(in crate::compiler) use batches::put_batches_last;
pub(in crate::compiler) use channels::put_channels_last;
