//! Infeed and outfeed: a bounded queue for each direction and device, with thunks at one end and a handle at the other.
//!
//! Neither end blocks, locks or allocates. A thunk that has to wait suspends, and the host's next move resumes it.

pub(super) mod handles;
pub(super) mod queue;
pub(super) mod thunks;
