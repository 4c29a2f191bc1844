//! Adapters from the plan's descriptions to the precompiled kernels. Each checks its shapes and types, since thunks
//! built by hand and saved files come this way too.

pub(super) mod copy;
pub(super) mod dot;
