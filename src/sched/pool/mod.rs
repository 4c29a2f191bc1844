//! The pool: its workers, and the run slots that it leases to runners.
//!
//! - A pool frees its slots only when it is dropped itself, so a thread that holds the pool may look at any of them (P1).
//! - Every runner holds a [`Pool`], so no run is going on when the workers are told to end.
//! - No run depends on a worker. One that is late, stuck or lost to a fork only leaves more for the driver to do.

mod affinity;
mod builder;
mod handle;
mod host;
mod shared;
mod worker;

pub use builder::{PoolBuilder, PoolError};
pub use handle::Pool;
pub use host::{HostJob, TaskRunner};
pub(crate) use shared::{Lease, PoolShared};
pub(crate) use worker::WorkerLocal;
