//! Collectives: thunks that exchange data between the devices of a launch.
//!
//! Each is one or two rounds in which every member of a group offers some bytes and gets ranges of the others'. A
//! [`Communicator`] only carries those bytes. Folding happens here, in rank order, so every one gives the same bits.

mod communicator;
mod constructors;
mod groups;
#[cfg(feature = "mpi")]
mod mpi;
mod reduce;
mod round;
mod shared;
mod state;
mod thunk;

pub use communicator::{Communicator, Exchange, Route, Transfer};
pub use constructors::{all_gather, all_reduce, all_to_all, collective_broadcast, collective_permute, reduce_scatter};
pub use groups::{GroupMode, Groups};
pub use reduce::Reduction;
pub(super) use shared::SharedMemory;
pub(super) use state::CollectiveTable;
pub(crate) use thunk::CollectiveThunk;

#[cfg(feature = "mpi")]
pub use self::mpi::Mpi;
