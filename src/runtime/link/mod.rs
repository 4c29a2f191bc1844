//! Makes an executable, from a plan or from thunks that were built by hand, and checks all that running it relies on.

#![forbid(unsafe_code)]

pub(super) mod by_hand;
pub(super) mod flatten;
pub(super) mod linked;
pub(super) mod plan;
pub(super) mod state;
