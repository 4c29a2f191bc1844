//! Runs graphs on a pool of threads. It knows nothing of tensors.
//!
//! `PROTOCOL.md`, beside this file, states the invariants that the `unsafe` blocks and the orderings cite as P1 to P9.

mod bell;
mod berth;
mod builder;
mod context;
mod cost;
mod counter;
mod driver;
mod error;
mod event;
mod executor;
mod fan;
mod float;
mod foreign;
mod fork;
mod frontier;
mod future;
mod gate;
mod host;
mod options;
mod parallel;
mod pool;
mod queue;
mod rhythm;
mod run;
mod schedule;
#[cfg(feature = "tensor")]
mod solo;
mod state;
mod stop;
mod swap;
pub mod tasks;
#[cfg(test)]
mod tests;
mod tickets;
mod trace;

pub use builder::{PoolBuilder, PoolError};
pub(crate) use context::NodeContext;
#[cfg(any(test, feature = "tensor"))]
pub(crate) use context::Nodes;
#[cfg(any(test, feature = "tensor"))]
pub use context::{Entry, Step};
pub use context::{Parent, StopSignal};
pub(crate) use cost::nanoseconds;
pub use error::{RunError, RunErrorKind};
pub(crate) use event::Completion;
pub(crate) use foreign::contain;
pub(crate) use future::Launch;
pub use future::RunFuture;
pub use host::{HostJob, TaskRunner};
pub use options::{Mode, ReadyOrder, RunOptions, Spin};
pub use pool::Pool;
pub(crate) use schedule::{Schedule, ScheduleBuilder};
#[cfg(feature = "tensor")]
pub(crate) use solo::Solo;
pub(crate) use state::RunState;
pub use stop::Canceller;
pub(crate) use swap::Succession;
pub use swap::{Live, Publisher, SwapError, Swappable};
pub use trace::{Trace, TraceEvent, TraceEventKind};
