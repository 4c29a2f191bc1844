//! Infeed and outfeed: a bounded queue for each direction and device, with thunks at one end and a handle at the other.
//!
//! Neither end blocks, locks or allocates. A thunk that has to wait suspends, and the host's next move resumes it.

pub(super) mod device_queues;
pub(super) mod handles;
mod queue;
pub(super) mod thunks;

use super::ThunkKind;

/// Whether buffers go to the device or come from it.
#[derive(Clone, Copy, PartialEq)]
enum Direction {
    In,
    Out,
}

impl Direction {
    fn kind(self) -> ThunkKind {
        match self {
            Self::In => ThunkKind::Infeed,
            Self::Out => ThunkKind::Outfeed,
        }
    }
}
