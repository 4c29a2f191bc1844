//! Why a graph of closures is refused.

#![forbid(unsafe_code)]

use std::ops::Range;

use crate::graph::GraphError;

/// Why a [`TaskGraph`](super::TaskGraph) could not be built.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// These tasks each wait for the one before, and the first for the last.
    #[error("the tasks form a cycle: {} -> {}", .0.join(" -> "), .0.first().map_or("", String::as_str))]
    Cycle(Vec<String>),
    /// A task would get two views of the same elements, one of them mutable.
    #[error(
        "task `{task}` writes elements of `{buffer}` that it also declares elsewhere: declare them once, as a write"
    )]
    #[non_exhaustive]
    Overlap {
        /// The task's name.
        task: String,
        /// The buffer's name.
        buffer: String,
    },
    /// A range is backwards, or ends past its buffer.
    #[error("task `{task}` uses {range:?} of `{buffer}`, which has {capacity} elements")]
    #[non_exhaustive]
    OutOfRange {
        /// The task's name.
        task: String,
        /// The buffer's name.
        buffer: String,
        /// What the task declared.
        range: Range<usize>,
        /// The buffer's length, or the most that can be lent.
        capacity: usize,
    },
    /// The named task declares a buffer of another graph.
    #[error("task `{0}` uses a buffer of another graph")]
    ForeignBuffer(String),
    /// An edge or a cost was given for a task of another graph.
    #[error("an edge or a cost names a task of another graph")]
    ForeignTask,
    /// The graph is too large.
    #[error(transparent)]
    Graph(#[from] GraphError),
    /// An edge joins a task and a group that it is in, which can neither finish before it nor start after it.
    #[error("an edge joins task `{task}` and `{group}`, a group that it is in")]
    #[non_exhaustive]
    EdgeToOwnGroup {
        /// The task's name.
        task: String,
        /// The group's name.
        group: String,
    },
    /// The inputs and outputs of an included graph are not each connected once, to something that fits.
    #[error("cannot include `{graph}`: {problem}")]
    #[non_exhaustive]
    Connection {
        /// The name that it was included under.
        graph: String,
        /// What is wrong, and with which input or output.
        problem: String,
    },
}
