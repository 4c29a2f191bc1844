//! Runs graphs of nodes on a pool of threads. It knows nothing of what a node does.
//!
//! | Folder | Job |
//! | --- | --- |
//! | [`tasks`] | Graphs of Rust closures: the scheduler's own public client |
//! | `run/` | One runner's runs: its schedule, setting a run up, waiting for it and stopping it |
//! | `exec/` | One thread's work on a run: calling nodes, offering them to others, and parallel loops |
//! | `wake/` | How threads find work, and how they park and are woken |
//! | `pool/` | The workers, and what runners lease from them |
//! | `policy/` | What to share and how long to idle. Nothing here can make a run wrong, only slow |
//! | `roles/` | The proof types that guard shared memory, and most of the `unsafe` |
//!
//! `PROTOCOL.md`, beside this file, states the invariants that comments cite as P1 to P10.

mod error;
mod exec;
mod monitor;
mod options;
mod platform;
mod policy;
mod pool;
mod roles;
mod run;
mod swap;
pub mod tasks;
#[cfg(test)]
mod tests;
mod trace;
mod unwind;
mod wake;

pub use error::{RunError, RunErrorKind};
pub(crate) use exec::Nodes;
pub use exec::{Entry, Parent, Step};
pub use monitor::{Latencies, Monitor};
pub use options::{Mode, Priority, ReadyOrder, RunOptions, Spin};
pub(crate) use platform::in_default_float_mode;
pub(crate) use policy::nanoseconds;
pub use pool::{HostJob, Pool, PoolBuilder, PoolError, TaskRunner};
pub use roles::Canceller;
pub(crate) use roles::{Completion, NodeContext};
pub use run::{RunFuture, StopSignal};
pub(crate) use run::{RunState, Schedule, ScheduleBuilder, Startable, Workload, run_controls};
pub(crate) use swap::Succession;
pub use swap::{Live, Publisher, SwapError, Swappable};
pub use trace::{Trace, TraceEvent, TraceEventKind};
pub(crate) use unwind::contain;
