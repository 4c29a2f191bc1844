//! A lock-free task-graph scheduler and tensor runtime for code with a deadline.

#[cfg(feature = "tensor")]
mod codegen;
#[cfg(feature = "compiler")]
mod compiler;
#[cfg(feature = "tensor")]
mod error;
pub mod graph;
#[cfg(feature = "compiler")]
mod import;
#[cfg(feature = "compiler")]
mod ir;
#[cfg(feature = "tensor")]
#[cfg_attr(not(feature = "compiler"), allow(dead_code, reason = "only the compiler edits plans"))]
mod plan;
#[cfg(feature = "tensor")]
mod runtime;
mod sched;
mod sync;
#[cfg(feature = "tensor")]
pub mod tensor;
#[cfg(feature = "tensor")]
pub mod thunk;

#[cfg(feature = "tensor")]
pub use error::{Error, ErrorKind, Message};
#[cfg(feature = "compiler")]
pub use runtime::compile;
#[cfg(feature = "tensor")]
pub use runtime::{
    Binding, CompileOptions, Executable, ExecutableBuilder, Input, InputKey, Key, MemoryUse, Output, OutputKey, Port,
    Program, Runner, RunnerOptions, Signature, ThunkProfile,
};
pub use sched::{
    Canceller, Completion, Entry, HostJob, Live, Mode, NodeContext, Parent, Pool, PoolBuilder, PoolError, Publisher,
    ReadyOrder, RunError, RunErrorKind, RunFuture, RunOptions, Spin, Step, StopSignal, SwapError, Swappable,
    TaskRunner, Trace, TraceEvent, TraceEventKind, tasks,
};

#[cfg(feature = "compiler")]
#[doc(hidden)]
pub use import::evaluate_reference;

#[cfg(all(doctest, feature = "compiler"))]
#[doc = include_str!("../README.md")]
struct ReadmeExamples;
