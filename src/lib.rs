//! A lock-free task-graph scheduler and tensor runtime for code with a deadline.
//!
//! Prepare a graph once, and then run it again and again with no allocation and no lock. A [`Pool`] holds the threads,
//! and any number of runners share it. The thread that calls `run` works too.
//!
//! ```
//! use thunkrt::{Pool, tasks::TaskGraph};
//!
//! let mut graph = TaskGraph::<f32>::new();
//! let [left, right, sum] = ["left", "right", "sum"].map(|name| graph.buffer(name, [0.0_f32]));
//! graph.task("double", left.write(), |left, task| left[0] = task.context() * 2.0);
//! graph.task("square", right.write(), |right, task| right[0] = task.context().powi(2));
//! graph.task("add", (left.read(), right.read(), sum.write()), |(left, right, sum), _| sum[0] = left[0] + right[0]);
//!
//! let mut runner = graph.build(&Pool::new()?)?;
//! runner.run(&3.0)?;
//! assert_eq!(runner.buffer(sum)?, [15.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | Start at | Cargo feature |
//! | --- | --- | --- |
//! | Run a graph of Rust closures | [`tasks`] | none |
//! | Replace a runner under a running loop | [`Live`] | none |
//! | Watch latencies and missed deadlines | [`Monitor`] | none |
//! | Order operations of your own | [`graph`] | none |
//! | Run an ONNX model | [`Executable::load`], or [`Program`] to fix its shapes | `onnx` (default) |
//! | Run a function exported from JAX | [`Executable::load`] | `compiler` (default) |
//! | Run a saved executable | [`Executable::load`] | `tensor` (default) |
//! | Build a tensor program by hand, or add an operation | [`thunk`] | `tensor` (default) |
//! | Stop between the compiler's phases, or add a compiler | [`compile`] | `compiler` (default) |
//!
//! The default feature `jit` generates native code, and programs run more slowly without it. The feature `mpi` carries
//! collectives between processes. The manual is in the `docs` folder of this crate's source.
#![cfg_attr(not(feature = "compiler"), allow(rustdoc::broken_intra_doc_links, reason = "they lead to other features"))]
#![warn(clippy::missing_errors_doc)]

#[cfg(feature = "tensor")]
mod codegen;
#[cfg(feature = "compiler")]
mod compiler;
#[cfg(feature = "tensor")]
mod diagnostic;
pub mod graph;
#[cfg(feature = "compiler")]
mod import;
#[cfg(feature = "compiler")]
mod ir;
#[cfg(feature = "tensor")]
mod ops;
#[cfg(feature = "tensor")]
#[cfg_attr(not(feature = "compiler"), allow(dead_code, reason = "only the compiler edits plans"))]
mod plan;
#[cfg(feature = "tensor")]
mod runtime;
#[cfg_attr(
    not(feature = "tensor"),
    allow(dead_code, unused_imports, reason = "closure graphs neither nest graphs nor poll, as thunks do")
)]
mod sched;
mod stack;
mod sync;
#[cfg(feature = "tensor")]
pub mod tensor;
#[cfg(feature = "tensor")]
pub mod thunk;

#[cfg(feature = "tensor")]
pub use codegen::{StepInfo, Tier};
#[cfg(feature = "tensor")]
pub use diagnostic::{Error, ErrorKind, Limit, Limits, Message};
#[cfg(feature = "ahead")]
pub use runtime::Object;
#[cfg(feature = "object")]
pub use runtime::ObjectFile;
#[cfg(feature = "compiler")]
pub use runtime::compile;
#[cfg(feature = "tensor")]
pub use runtime::{
    Binding, CompileOptions, Executable, ExecutableBuilder, Input, InputKey, Key, Leaf, MemoryUse, Output, OutputKey,
    Port, Program, Runner, RunnerOptions, Sampler, Signature, ThunkProfile,
};
pub use sched::{
    Canceller, HostJob, Latencies, Live, Mode, Monitor, Parent, Pool, PoolBuilder, PoolError, Priority, Publisher,
    ReadyOrder, RunError, RunErrorKind, RunFuture, RunOptions, Spin, StopSignal, SwapError, Swappable, TaskRunner,
    Trace, TraceEvent, TraceEventKind, tasks,
};

#[cfg(all(feature = "compiler", feature = "test-oracle"))]
#[doc(hidden)]
pub use import::evaluate_reference;

#[cfg(thunkrt_sim)]
#[doc(hidden)]
pub use sync::sim;

#[cfg(doctest)]
mod manual;
