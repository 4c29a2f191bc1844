//! Graphs of Rust closures.
//!
//! A task declares the buffers that it reads and writes, and is handed views of just those. Tasks that conflict run in
//! the order in which they were added, and the rest may run side by side. Tasks can be [switched off](TaskGraph::group_if)
//! or [repeated](TaskGraph::group_while) within a run, and one graph can be [included](TaskGraph::include) in another.
//!
//! ```
//! use thunkrt::{Pool, tasks::TaskGraph};
//!
//! let mut graph = TaskGraph::<f32>::new();
//! let input = graph.input::<f32>("input", 512);
//! let output = graph.output::<f32>("output", 512);
//! let peak = graph.buffer("peak", [0.0_f32]);
//! graph.task("gain", (input.read(), output.write()), |(input, output), task| {
//!     output.iter_mut().zip(input).for_each(|(output, input)| *output = input * task.context());
//! });
//! graph.task("meter", (output.read(), peak.write()), |(output, peak), _| {
//!     peak[0] = output.iter().copied().fold(peak[0], f32::max);
//! });
//! let mut runner = graph.build(&Pool::new()?)?;
//!
//! let mut block = [0.0; 2];
//! runner.bind().input(input, &[1.0, 3.0])?.output(output, &mut block)?.run(&0.5)?;
//! assert_eq!(block, [0.5, 1.5]);
//! assert_eq!(runner.buffer(peak)?, [1.5]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// Inside, a task's views are sound because of three things. `draft` checks that one task's uses do not overlap, and with
// `layout` orders the tasks whose uses do. `buffer` keeps each buffer's element type with its memory. `binding` changes
// the tasks and their buffers only between runs, and keeps what is lent to a run borrowed until it ends.

mod binding;
mod body;
mod buffer;
mod builder;
mod draft;
mod error;
mod group;
mod handles;
mod include;
mod layout;
#[cfg(doctest)]
mod misuse;
mod order;
mod runner;
mod succession;
mod task;
mod views;

pub use binding::{Binding, GraphRunner};
pub use body::{Decision, Deferred, TaskResult};
pub use buffer::{Buffer, Input, Output, kind};
pub use builder::TaskGraph;
pub use error::BuildError;
pub use handles::TaskId;
pub use include::Connection;
pub use task::Task;
pub use views::{List, Read, Views, Write};
