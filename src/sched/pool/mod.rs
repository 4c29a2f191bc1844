//! The pool: its workers, and the run slots that it leases to runners.
//!
//! - A slot outlives its runner for as long as any thread may look at it (P1). No worker ever frees one.
//! - Every runner holds a [`Pool`], so no run is going on when the workers are told to end.
//! - No run depends on a worker. One that is late, stuck or lost to a fork only leaves more for the driver to do.

mod affinity;
mod builder;
mod class;
mod handle;
mod host;
mod lease;
mod shared;
mod worker;

pub use builder::{PoolBuilder, PoolError};
pub(crate) use class::calling_thread;
pub use handle::Pool;
pub use host::{HostJob, TaskRunner};
pub(crate) use lease::Lease;
pub(crate) use shared::PoolShared;
pub(crate) use worker::WorkerLocal;
