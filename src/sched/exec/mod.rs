//! One thread's work on a run: calling nodes, offering them to other threads, and parallel loops.
//!
//! - A node is called only through a `HeldNode`, so it runs on one thread at a time, after its predecessors (P2).
//! - A thread returns from here only when it holds no node, and has taken back its offers unless it is called away (P3).
//! - Nothing here blocks on another node. A node that has to wait is suspended, and its thread goes on with other work.
//! - A panic in a node or in a loop's body becomes an error of the run, and never unwinds through the scheduler.

mod context;
mod executor;
mod frontier;
mod graphs;
mod nodes;
mod parallel;
mod scope;
mod step;

pub use context::Parent;
pub(crate) use executor::{begin, work};
pub(crate) use nodes::{Calls, Nodes, Traced};
pub(crate) use parallel::SharedLoop;
pub(crate) use scope::RunScope;
pub use step::{Entry, Step};
pub(crate) use step::{Progress, Reply};
