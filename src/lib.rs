//! A lock-free task-graph scheduler and tensor runtime for code with a deadline.

#[cfg(feature = "tensor")]
mod codegen;
#[cfg(feature = "compiler")]
mod compiler;
pub mod graph;
#[cfg(feature = "compiler")]
mod import;
#[cfg(feature = "compiler")]
mod ir;
#[cfg(feature = "tensor")]
mod plan;
mod sched;
mod sync;
#[cfg(feature = "tensor")]
pub mod tensor;

pub use sched::{
    Canceller, Completion, Entry, HostJob, Mode, NodeContext, Parent, Pool, PoolBuilder, PoolError, ReadyOrder,
    RunError, RunErrorKind, RunOptions, Spin, Step, StopSignal, TaskRunner,
};

#[cfg(feature = "compiler")]
#[doc(hidden)]
pub use import::evaluate_reference;
