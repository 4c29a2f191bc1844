//! Orders operations by the buffers and resources that they use.
//!
//! [`ExecutionGraph`] turns a list of [`Operation`]s into a reduced graph in which any two operations that conflict
//! keep their order in the list. It knows nothing of threads or tensors.
//!
//! ```
//! use thunkrt::graph::{BufferUse, ExecutionGraph, Uses};
//!
//! let operation = |buffer_use| {
//!     let mut uses = Uses::default();
//!     uses.buffer(buffer_use);
//!     uses
//! };
//! let graph = ExecutionGraph::new(&[
//!     operation(BufferUse::write(0, 0..40)),
//!     operation(BufferUse::write(0, 40..80)),
//!     operation(BufferUse::read(0, 20..60)),
//! ])?;
//! assert_eq!(graph.sources(), [0, 1]);
//! assert_eq!(graph.predecessors(2).len(), 2);
//! # Ok::<(), thunkrt::graph::GraphError>(())
//! ```

#![forbid(unsafe_code)]

mod conflicts;
mod edges;
mod execution;
mod picture;
mod reduce;
mod uses;

pub(crate) use conflicts::Conflicts;
pub(crate) use edges::EdgeLists;
pub use edges::{Edge, EdgeKind};
pub use execution::{ExecutionGraph, GraphError};
pub use picture::{Graphviz, Picture, PictureNode, Renderer, set_renderer};
pub(crate) use reduce::count_descendants;
pub use uses::{Access, BufferUse, Operation, Resource, ResourceKind, ResourceUse, Uses};
