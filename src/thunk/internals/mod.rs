//! What a runner needs to run thunks, and a user never sees.
//!
//! A thunk that only computes is compiled code, which a runner calls directly on its table of addresses. Any other is
//! prepared into an instance for each device.

pub(super) mod code;
pub(super) mod code_thunk;
pub(super) mod failure;
pub(super) mod instance;
pub(super) mod launch;
pub(super) mod one_step;
pub(super) mod scratch;
