//! What a running task can ask of its run.

#![forbid(unsafe_code)]

use std::fmt;
use std::ops::Range;
use std::time::Duration;

use super::group::Trips;
use crate::sched::{NodeContext, Parent, RunError, StopSignal, nanoseconds};

/// A running task's link to its run: the caller's context, parallel loops, nested runs and the stop signal.
pub struct Task<'a, C> {
    pub(super) context: &'a C,
    pub(super) node: &'a NodeContext<'a>,
    pub(super) trips: &'a Trips,
}

impl<'a, C> Task<'a, C> {
    /// What the caller gave to this run.
    pub fn context(&self) -> &'a C {
        self.context
    }

    /// A number that no other run in this process has.
    pub fn run_id(&self) -> u64 {
        self.node.run_id()
    }

    /// How many trips the innermost [repeating group](super::TaskGraph::group_while) around this task has finished since
    /// it started. That group's own condition gets the same count, and a task in no such group gets 0.
    pub fn trip(&self) -> usize {
        self.trips.get(self.node.node())
    }

    /// This thread's index, below [`participants`](Self::participants). No two threads of a run have the same at once.
    pub fn participant(&self) -> usize {
        self.node.participant()
    }

    /// The pool's [`participants`](crate::Pool::participants).
    pub fn participants(&self) -> usize {
        self.node.participants()
    }

    /// Calls `body` with ranges that together cover `0..chunks` once, and the index of the thread that runs each.
    ///
    /// `cost` is a guess at the whole loop's time on one thread. A loop that is cheap, or has no thread to share with,
    /// is one range. Otherwise each thread starts on a part of its own, the same from one loop to the next, and then
    /// takes from the others. A thread in a loop runs nothing else.
    ///
    /// # Errors
    ///
    /// If the run stops first, or `body` panics.
    pub fn parallel_for(
        &self,
        chunks: usize,
        cost: Duration,
        body: impl Fn(Range<usize>, usize) + Sync,
    ) -> Result<(), RunError> {
        self.node.parallel_for(chunks, nanoseconds(cost), body)
    }

    /// Like [`parallel_for`](Self::parallel_for), with a body that can fail.
    ///
    /// # Errors
    ///
    /// Also with the first error of `body`, which ends the loop.
    pub fn try_parallel_for(
        &self,
        chunks: usize,
        cost: Duration,
        body: impl Fn(Range<usize>, usize) -> Result<(), RunError> + Sync,
    ) -> Result<(), RunError> {
        self.node.try_parallel_for(chunks, nanoseconds(cost), body)
    }

    /// Like [`parallel_for`](Self::parallel_for), over `data` cut into chunks of `chunk_len` elements, or of one if
    /// that is 0. `body` is given the index of a piece's first element and the piece, which is one chunk or more.
    ///
    /// # Errors
    ///
    /// If the run stops first, or `body` panics.
    pub fn parallel_chunks<T: Send>(
        &self,
        data: &mut [T],
        chunk_len: usize,
        cost: Duration,
        body: impl Fn(usize, &mut [T]) + Sync,
    ) -> Result<(), RunError> {
        self.node.parallel_chunks(data, chunk_len, nanoseconds(cost), body)
    }

    /// Lets the body of a loop ask whether to stop.
    pub fn stop_signal(&self) -> StopSignal<'a> {
        self.node.stop_signal()
    }

    /// See [`StopSignal::should_stop`].
    pub fn should_stop(&self) -> bool {
        self.node.should_stop()
    }

    /// The handle for running a graph or a program inside this task, under this run's cancel, deadline and limits.
    pub fn as_parent(&self) -> Parent<'_> {
        self.node.as_parent()
    }
}

impl<C> fmt::Debug for Task<'_, C> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Task").finish_non_exhaustive()
    }
}
