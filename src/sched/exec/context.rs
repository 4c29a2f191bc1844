//! What a running node can ask of the scheduler. [`Task`](crate::sched::tasks::Task) documents most of it.

#![forbid(unsafe_code)]

use std::fmt;

use super::{Entry, Reply, RunScope, Step};
use crate::sched::roles::Completer;
use crate::sched::{Completion, NodeContext, RunError, StopSignal};

impl<'a> NodeContext<'a> {
    #[inline]
    pub(crate) fn entry(&self) -> Entry {
        self.progress.entry()
    }

    pub(crate) fn run_id(&self) -> u64 {
        self.scope.run.settings().id
    }

    #[inline]
    pub(crate) fn participant(&self) -> usize {
        self.scope.participant.seat()
    }

    pub(crate) fn participants(&self) -> usize {
        self.scope.run.pool().seats()
    }

    #[inline]
    pub(crate) fn stop_signal(&self) -> StopSignal<'a> {
        self.scope.run.stop_signal()
    }

    #[inline]
    pub(crate) fn should_stop(&self) -> bool {
        self.stop_signal().should_stop()
    }

    /// Says what the node wants, if that is more than to be done.
    #[inline]
    pub(in crate::sched) fn answer(&self, step: Step) {
        self.reply.set(self.reply.get().with_step(step));
    }

    /// Records the node's failure.
    #[cold]
    #[inline(never)]
    pub(in crate::sched) fn fail(&self, error: RunError) {
        self.scope.fail(self.node(), error);
        self.reply.set(self.reply.get().with_failure());
    }

    /// Suspends the node until the handle completes. The node then returns [`Step::Pending`].
    ///
    /// # Panics
    /// If this call of the node has already deferred.
    pub(crate) fn defer(&self) -> Completion {
        self.suspend(Completer::Anyone)
    }

    /// As [`Self::defer`], for a handle that only a running node of this run will complete. If the run comes to have
    /// nothing left but such waits, one node is resumed although its handle was never completed (P8).
    pub(crate) fn defer_to_peer(&self) -> Completion {
        self.suspend(Completer::Peer)
    }

    /// As [`Self::defer`], for work that cannot be called off. The run does not end, even early, until the handle has
    /// been completed, failed or dropped.
    pub(crate) fn defer_unstoppable(&self) -> Completion {
        self.suspend(Completer::Unstoppable)
    }

    fn suspend(&self, completer: Completer) -> Completion {
        let before = self.reply.replace(Reply::DEFERRED);
        assert!(!before.has_deferred(), "a task can defer only once");
        Completion::new(self, completer)
    }

    pub(crate) fn as_parent(&self) -> Parent<'_> {
        Parent { scope: self.scope }
    }
}

/// A running task, as the parent of a nested run.
///
/// The nested run keeps the task's thread, and shares its run's threads, worker limit, cancellation and deadline.
#[derive(Clone, Copy)]
pub struct Parent<'a> {
    pub(in crate::sched) scope: &'a RunScope<'a>,
}

impl fmt::Debug for Parent<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Parent").finish_non_exhaustive()
    }
}
