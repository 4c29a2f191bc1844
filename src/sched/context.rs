//! What a running node can ask of the scheduler, and what it answers.

use std::cell::Cell;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::pool::Visitor;
use super::run::{Run, Settings};
use super::{Completion, RunError, parallel};
use crate::sync::Relaxed;

/// The work of a schedule's nodes.
#[cfg_attr(not(any(test, feature = "tensor")), allow(dead_code, reason = "only thunks need steps"))]
pub(crate) trait Nodes: Sync {
    /// Runs `node`. No two threads run one node at once, and a call sees what the node's earlier calls and its
    /// predecessors wrote. A panic fails the run.
    fn run(&self, node: u32, context: &NodeContext<'_>) -> Result<Step, RunError>;

    /// The place to put on the node's errors. It must not allocate.
    fn name(&self, node: u32) -> Option<Arc<str>>;
}

/// [`Nodes`] as the executor calls them. A node that is done says nothing, and any other leaves its [`Reply`] in the
/// context, so that the usual call moves no result about and can end in a jump.
pub(crate) trait Calls: Sync {
    fn call(&self, node: u32, context: &NodeContext<'_>);

    /// The same as `call`.
    ///
    /// # Safety
    /// `node` is one of the schedule's, and the context's entry is [`Entry::Start`].
    #[inline(always)]
    unsafe fn start(&self, node: u32, context: &NodeContext<'_>) {
        self.call(node, context);
    }

    /// Starts the context's node. It may go on to those after it and before `end`, for as long as
    /// [`NodeContext::may_go_on`], and leaves the context at the last that it started.
    ///
    /// # Safety
    /// As for `start`, for each of those nodes, which the caller holds and which can run in that order.
    #[inline(always)]
    unsafe fn start_some(&self, context: &mut NodeContext<'_>, _end: u32) {
        // SAFETY: the caller's promise.
        unsafe { self.start(context.node, context) };
    }

    fn place(&self, node: u32) -> Option<Arc<str>>;
}

impl<N: Nodes> Calls for N {
    #[inline(always)]
    fn call(&self, node: u32, context: &NodeContext<'_>) {
        match self.run(node, context) {
            Ok(Step::Done) => {}
            Ok(step) => context.reply.set(Reply(context.reply.get().0 | Reply::code(step))),
            Err(error) => context.fail(error),
        }
    }

    fn place(&self, node: u32) -> Option<Arc<str>> {
        self.name(node)
    }
}

/// What came of one call of a node: a [`Step`], and two flags.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Reply(u32);

impl Reply {
    pub(super) const DONE: Self = Self(0);
    /// The node has failed, or the run has stopped, and the error is recorded.
    pub(super) const FAILED: Self = Self(1 << 31);
    const DEFERRED: u32 = 1 << 30;

    fn code(step: Step) -> u32 {
        match step {
            Step::Done => 0,
            Step::Pending => 1,
            Step::Poll => 2,
            Step::Enter(index) => index.saturating_add(3).min(Self::DEFERRED - 1),
        }
    }

    /// Nothing if the node has failed or deferred.
    #[inline]
    pub(super) fn step(self) -> Option<Step> {
        match self.0 {
            0 => Some(Step::Done),
            1 => Some(Step::Pending),
            2 => Some(Step::Poll),
            Self::DEFERRED.. => None,
            code => Some(Step::Enter(code - 3)),
        }
    }

    pub(super) fn has_failed(self) -> bool {
        self.0 & Self::FAILED.0 != 0
    }

    pub(super) fn has_deferred(self) -> bool {
        self.0 & Self::DEFERRED != 0
    }
}

/// What a thunk wants when its call returns.
///
/// Its scheduling successors start when it is first `Pending` or `Poll`, or else when it is `Done`. A run that stops
/// early does not call suspended thunks again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Step {
    /// It has finished.
    Done,
    /// Run its nested sequence of this index, then call it with [`Entry::Returned`].
    Enter(u32),
    /// It has called its context's `defer`. Call it with [`Entry::Completed`] once the handle completes.
    Pending,
    /// Call it with [`Entry::Polled`] when the thread that waits for the run has nothing else to do.
    Poll,
}

/// Why a thunk is being called.
#[cfg(any(test, feature = "tensor"))]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Entry {
    /// Its predecessors are done.
    Start,
    /// Its nested sequence of this index has finished.
    Returned(u32),
    /// Its handle has completed.
    Completed,
    /// It asked to be polled.
    Polled,
}

/// An [`Entry`], and whether the node's scheduling successors have been released.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Progress(pub(super) u32);

impl Progress {
    pub(super) const START: Self = Self(0);
    pub(super) const COMPLETED: Self = Self(1 << 1 | 1);
    pub(super) const POLLED: Self = Self(2 << 1 | 1);

    pub(super) fn returned_from(self, index: u32) -> Self {
        Self((index + 3) << 1 | self.0 & 1)
    }

    #[inline]
    pub(super) fn has_released(self) -> bool {
        self.0 & 1 != 0
    }
}

/// A thread inside a run. While one exists, the run cannot end (P1).
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub(super) run: &'a Run,
    pub(super) settings: &'a Settings,
    pub(super) visitor: Visitor<'a>,
    /// The nodes, for their names.
    pub(super) nodes: &'a dyn Calls,
}

impl<'a> Site<'a> {
    #[inline]
    pub(super) fn stop_signal(&self) -> StopSignal<'a> {
        StopSignal { run: self.run }
    }
}

/// The scheduler's services to the node that is running. [`Task`](super::tasks::Task) documents them, and costs here are
/// in nanoseconds.
pub(crate) struct NodeContext<'a> {
    site: &'a Site<'a>,
    pub(super) node: u32,
    progress: Progress,
    pub(super) reply: Cell<Reply>,
}

impl<'a> NodeContext<'a> {
    #[inline]
    pub(super) fn new(site: &'a Site<'a>, node: u32, progress: Progress) -> Self {
        Self { site, node, progress, reply: Cell::new(Reply::DONE) }
    }

    /// Whether the node was done at once, and its run's signal gives certainly no reason to stop.
    #[inline(always)]
    pub(super) fn may_go_on(&self, stop: StopSignal<'_>) -> bool {
        self.reply.get() == Reply::DONE && stop.run.is_calm()
    }

    #[inline(always)]
    pub(super) fn is_starting(&self) -> bool {
        self.progress == Progress::START
    }

    /// Records the node's failure.
    #[cold]
    #[inline(never)]
    pub(super) fn fail(&self, error: RunError) {
        // SAFETY: a site is inside the run.
        unsafe { self.site.run.fail(error.or_at(|| self.site.nodes.place(self.node))) };
        self.reply.set(Reply(self.reply.get().0 | Reply::FAILED.0));
    }

    #[cfg(any(test, feature = "tensor"))]
    #[inline]
    pub(crate) fn entry(&self) -> Entry {
        match self.progress.0 >> 1 {
            0 => Entry::Start,
            1 => Entry::Completed,
            2 => Entry::Polled,
            code => Entry::Returned(code - 3),
        }
    }

    pub(crate) fn run_id(&self) -> u64 {
        self.site.settings.id
    }

    #[inline]
    pub(crate) fn participant(&self) -> usize {
        self.site.visitor.seat
    }

    pub(crate) fn participants(&self) -> usize {
        self.site.run.pool.seats()
    }

    #[inline]
    pub(crate) fn parallel_for(
        &self,
        chunks: usize,
        cost_ns: u64,
        body: impl Fn(Range<usize>, usize) + Sync,
    ) -> Result<(), RunError> {
        self.try_parallel_for(chunks, cost_ns, move |range, participant| {
            body(range, participant);
            Ok(())
        })
    }

    #[inline]
    pub(crate) fn try_parallel_for(
        &self,
        chunks: usize,
        cost_ns: u64,
        body: impl Fn(Range<usize>, usize) -> Result<(), RunError> + Sync,
    ) -> Result<(), RunError> {
        parallel::run(self.site, self.node, chunks, cost_ns, &body)
    }

    pub(crate) fn parallel_chunks<T: Send>(
        &self,
        data: &mut [T],
        chunk_len: usize,
        cost_ns: u64,
        body: impl Fn(usize, &mut [T]) + Sync,
    ) -> Result<(), RunError> {
        let (len, chunk_len) = (data.len(), chunk_len.max(1));
        // An atomic pointer is `Sync`, as sharing disjoint pieces of `Send` elements is.
        let data = std::sync::atomic::AtomicPtr::new(data.as_mut_ptr());
        self.parallel_for(len.div_ceil(chunk_len), cost_ns, |chunks, _| {
            let (start, end) = (chunks.start * chunk_len, len.min(chunks.end.saturating_mul(chunk_len)));
            // SAFETY: the ranges are disjoint and within the slice, which is borrowed until the loop ends.
            body(start, unsafe { std::slice::from_raw_parts_mut(data.load(Relaxed).add(start), end - start) });
        })
    }

    #[inline]
    pub(crate) fn stop_signal(&self) -> StopSignal<'a> {
        self.site.stop_signal()
    }

    #[inline]
    pub(crate) fn should_stop(&self) -> bool {
        self.stop_signal().should_stop()
    }

    /// Suspends the node until the handle completes. The node then returns [`Step::Pending`].
    ///
    /// # Panics
    /// If this call of the node has already deferred.
    pub(crate) fn defer(&self) -> Completion {
        self.suspend(false)
    }

    /// As [`Self::defer`], for a handle that only a running node of this run will complete. If the run comes to have
    /// nothing left but such waits, one node is resumed although its handle was never completed (P8).
    #[allow(dead_code, reason = "closure graphs have no nodes that wait for each other")]
    pub(crate) fn defer_to_peer(&self) -> Completion {
        self.suspend(true)
    }

    fn suspend(&self, for_peer: bool) -> Completion {
        assert!(!self.reply.replace(Reply(Reply::DEFERRED)).has_deferred(), "a task can defer only once");
        // SAFETY: the berth's pointer is to this run, and came from its `Arc`, of which the runner holds a count.
        let run = unsafe {
            let run = self.site.run.berth.run.get().0;
            Arc::increment_strong_count(run);
            Arc::from_raw(run)
        };
        Completion::new(run, self.node, self.site.nodes.place(self.node), for_peer)
    }

    pub(crate) fn as_parent(&self) -> Parent<'_> {
        Parent { site: self.site }
    }
}

/// A running task, as the parent of a nested run.
///
/// The nested run keeps the task's thread, and shares its run's threads, worker limit, cancellation and deadline.
#[derive(Clone, Copy)]
pub struct Parent<'a> {
    pub(super) site: &'a Site<'a>,
}

/// Tells a long computation when to give up.
#[derive(Clone, Copy)]
pub struct StopSignal<'a> {
    run: &'a Run,
}

impl StopSignal<'_> {
    /// Whether the run was cancelled, is past its deadline or has failed. It costs one load, and a reading of the
    /// clock if there is a deadline. Once it is true the task may return anything: the run reports the real cause.
    #[inline]
    pub fn should_stop(self) -> bool {
        // SAFETY: the signal cannot outlive the site that it came from.
        unsafe { self.run.should_stop() }
    }

    /// Lets a task stop with `?`.
    ///
    /// # Errors
    ///
    /// If [`should_stop`](Self::should_stop) is true.
    #[inline]
    pub fn check(self) -> Result<(), RunError> {
        if !self.should_stop() {
            return Ok(());
        }
        // SAFETY: as above.
        unsafe { self.run.stop_reason() }.map_or(Ok(()), |reason| Err(Run::stop_error(reason)))
    }
}

macro_rules! opaque_debug {
    ($($name:ident),*) => {$(
        impl fmt::Debug for $name<'_> {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

opaque_debug!(Parent, StopSignal);
