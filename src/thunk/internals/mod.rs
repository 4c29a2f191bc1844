//! What a runner needs to run thunks, and a user never sees.

pub(super) mod code_thunk;
pub(super) mod instance;
pub(super) mod one_step;
pub(super) mod scratch;
