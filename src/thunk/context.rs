//! What a running thunk is given.

use std::sync::Arc;
use std::time::Duration;

use super::declaration::RawMemory;
use super::internals::scratch::ScratchSpace;
use super::views::{Pointers, invalid};
use super::{Buffer, Device, Reads, SequencedThunk, Writes};
use crate::sched::{Completion, Entry, NodeContext, Parent, RunError, nanoseconds};

/// One call of a thunk: its buffers, its device and its run.
pub struct ThunkContext<'a> {
    pub(super) node: &'a NodeContext<'a>,
    thunk: &'a SequencedThunk,
    pointers: Pointers,
    pub(super) scratch: &'a ScratchSpace,
    device: &'a Device,
}

impl<'a> ThunkContext<'a> {
    /// # Safety
    ///
    /// `pointers` holds the thunk's addresses, and its uses of memory have been checked against that memory. Both stay
    /// as they are until the run ends. The scheduler orders this node against every conflicting one. `scratch` was
    /// sized for the thunk.
    pub(crate) unsafe fn new(
        node: &'a NodeContext<'a>,
        thunk: &'a SequencedThunk,
        pointers: Pointers,
        scratch: &'a ScratchSpace,
        device: &'a Device,
    ) -> Self {
        Self { node, thunk, pointers, scratch, device }
    }

    /// Why the thunk is being called: to start, or to go on after a nested sequence or a wait.
    pub fn entry(&self) -> Entry {
        self.node.entry()
    }

    /// A number that is the same for every thunk and local device of this run, and unique in the process.
    pub fn run_id(&self) -> u64 {
        self.node.run_id()
    }

    /// The device that the thunk runs on, which also gives the pool and the user's context.
    pub fn device(&self) -> &'a Device {
        self.device
    }

    /// Whether the run has failed, been cancelled or missed its deadline. A long thunk should ask now and then.
    pub fn should_stop(&self) -> bool {
        self.node.should_stop()
    }

    /// The handle for running a graph or a program inside this thunk, under this run's cancel, deadline and limits.
    pub fn as_parent(&self) -> Parent<'_> {
        self.node.as_parent()
    }

    /// The buffers that the thunk declared.
    pub fn buffers(&mut self) -> (Reads<'_>, Writes<'_>) {
        // SAFETY: the table was laid out from this declaration, the scheduler keeps conflicting nodes away, and
        // `&mut self` rules out this call's other views.
        unsafe { self.pointers.views(self.thunk.declaration()) }
    }

    /// The addresses of the reads and then of the writes, provided that these are what this thunk declared.
    pub(super) fn addresses(&self, reads: &[Buffer], writes: &[Buffer]) -> Result<&'a [*mut u8], RunError> {
        let declaration = self.thunk.declaration();
        if declaration.reads != reads || declaration.writes != writes {
            return Err(invalid(format_args!("a thunk that wraps this one must declare just the same buffers")));
        }
        // SAFETY: the thunk's part of the table starts with these addresses, and does not change during a run.
        Ok(unsafe { std::slice::from_raw_parts(self.pointers.0, reads.len() + writes.len()) })
    }

    /// The addresses of `raw`, provided that it is what this thunk declared. A wrapper could be running another.
    pub(super) fn raw_pointers(&self, raw: &RawMemory) -> Result<&'a [*mut u8], RunError> {
        let declaration = self.thunk.declaration();
        let Some(declared) = declaration.raw.as_ref().filter(|own| Arc::ptr_eq(&own.arguments, &raw.arguments)) else {
            return Err(invalid(format_args!("a thunk can run only the last built-in thunk that it declared")));
        };
        let first = self.pointers.skip(declaration.reads.len() + declaration.writes.len());
        // SAFETY: the thunk's part of the table ends with these addresses, and does not change during a run.
        Ok(unsafe { std::slice::from_raw_parts(first.0, declared.addresses.len()) })
    }

    /// Runs `body` for each of `chunks` chunks, on the pool if `cost`, the time of them all, makes that worthwhile.
    /// A chunk gets all of every read, and its own share of every write.
    ///
    /// # Errors
    ///
    /// If a chunk fails, or the run stops first.
    pub fn parallel_for(
        &mut self,
        chunks: usize,
        cost: Duration,
        body: impl Fn(usize, Reads<'_>, Writes<'_>) -> Result<(), RunError> + Sync,
    ) -> Result<(), RunError> {
        let node = self.node;
        let (reads, writes) = self.buffers();
        if chunks == 1 {
            return body(0, reads, writes);
        }
        node.try_parallel_for(chunks, nanoseconds(cost), |mut range, _| {
            // SAFETY: the loop gives each chunk below `chunks` to one thread, and `writes` itself is not used.
            range.try_for_each(|chunk| body(chunk, reads, unsafe { writes.part(chunk, chunks) }))
        })
    }

    /// Leaves the work to be finished later, on any thread. Return [`Step::Pending`](super::Step::Pending) after this.
    /// The thunk is called again, with [`Entry::Completed`], once the handle has been completed.
    pub fn defer(self) -> Deferred {
        Deferred { completion: self.node.defer(), thunk: self.thunk.clone(), pointers: self.pointers }
    }
}

/// A run that has failed, and that no thread is in any more.
#[derive(Debug)]
pub struct FailedRun<'a>(pub(crate) &'a RunError);

impl FailedRun<'_> {
    /// Why it failed.
    pub fn error(&self) -> &RunError {
        self.0
    }
}

/// The right to finish a pending thunk. Dropping it fails the thunk.
///
/// If the run fails or is cancelled first, the handle is revoked and does nothing.
#[must_use = "dropping the handle fails the thunk"]
pub struct Deferred {
    completion: Completion,
    thunk: SequencedThunk,
    pointers: Pointers,
}

impl Deferred {
    /// Calls `work` on the thunk's buffers, unless the handle has been revoked. The run cannot end meanwhile.
    pub fn access<R>(&mut self, work: impl FnOnce(Reads<'_>, Writes<'_>) -> R) -> Option<R> {
        let (pointers, declaration) = (self.pointers, self.thunk.declaration());
        self.completion.access(|| {
            // SAFETY: inside `access` the run is alive and the node is pending, so it still holds its buffers. Making
            // this handle consumed the context, and `&mut self` rules out a second access.
            let (reads, writes) = unsafe { pointers.views(declaration) };
            work(reads, writes)
        })
    }

    /// Whether the run no longer waits for this handle.
    pub fn is_revoked(&self) -> bool {
        self.completion.is_revoked()
    }

    /// Lets the run go on.
    pub fn complete(self) {
        self.completion.complete();
    }

    /// Ends the run with an error.
    pub fn fail(self, error: RunError) {
        self.completion.fail(error);
    }
}
