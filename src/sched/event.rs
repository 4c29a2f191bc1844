//! Late completion: a node that finishes after its call has returned (P7).

use std::fmt;
use std::sync::Arc;

use super::berth::PEER_WAIT;
use super::pool::Visitor;
use super::run::Run;
use super::{RunError, RunErrorKind};
use crate::sync::{AcqRel, AtomicU64, Relaxed, SeqCst, fence};

/// The call that deferred has not returned.
const CALLING: u64 = 1;
/// The handle is inside the run.
const ACCESSING: u64 = 2;
/// The handle has completed, or has been revoked.
const SETTLED: u64 = 4;
/// The node is not to be resumed.
const FAILED: u64 = 8;
/// The handle was dropped unused. The node's holder reports that, so that an error or a panic of the call comes first.
const ABANDONED: u64 = 16;
/// Only a node of the same run can complete the handle (P8).
const FOR_PEER: u64 = 32;
const GENERATION: u64 = 64;

/// The state of one node's handle. Whoever leaves it settled, with neither the call nor the handle inside, holds the
/// node. Every change is `AcqRel`, so that this thread sees what the other two wrote.
pub(super) struct Event {
    word: AtomicU64,
}

impl Default for Event {
    fn default() -> Self {
        Self { word: AtomicU64::new(SETTLED) }
    }
}

impl Event {
    fn is_due(word: u64) -> bool {
        word & (CALLING | ACCESSING | SETTLED) == SETTLED
    }

    /// Begins a new generation. The caller holds the node.
    fn arm(&self, for_peer: bool) -> u64 {
        let generation = self.word.load(Relaxed) / GENERATION + 1;
        self.word.store((generation * GENERATION) | CALLING | if for_peer { FOR_PEER } else { 0 }, Relaxed);
        generation
    }

    /// Clears `inside` and sets `flags`. Returns whether the caller now holds the node.
    fn change(&self, inside: u64, flags: u64) -> bool {
        let after = |word| word & !inside | flags;
        let (Ok(before) | Err(before)) = self.word.fetch_update(AcqRel, Relaxed, |word| Some(after(word)));
        !Self::is_due(before) && Self::is_due(after(before))
    }

    /// Notes that the deferring call has returned. Returns whether the caller still holds the node.
    pub(super) fn call_returned(&self, run: &Run, failed: bool) -> bool {
        let for_peer = self.is_for_peer();
        // Pairs with `revoke_all`: either it sees this generation, or we see that the run has stopped.
        fence(SeqCst);
        let still_held = self.change(CALLING, if failed || run.is_halted() { SETTLED | FAILED } else { 0 });
        if for_peer && !still_held {
            // Relaxed: the caller's own token hides this count until the caller gives that token back.
            run.berth.tokens.fetch_add(PEER_WAIT, Relaxed);
        }
        still_held
    }

    fn is_for_peer(&self) -> bool {
        self.word.load(Relaxed) & FOR_PEER != 0
    }

    /// Resumes the first node of a deadlocked run, so that it can report what it was waiting for.
    ///
    /// # Safety
    /// The caller is the driver.
    #[cold]
    pub(super) unsafe fn break_deadlock(run: &Run) {
        let is_waiting = |event: &Self| event.word.load(Relaxed) & (SETTLED | FOR_PEER) == FOR_PEER;
        if let Some(node) = run.events.iter().position(is_waiting)
            && run.events[node].change(0, SETTLED)
        {
            // SAFETY: the change made us the node's holder.
            unsafe { Self::publish(run, node as u32) };
        }
    }

    /// For whoever holds the node again: whether it may resume, or else any error that is still to be recorded.
    pub(super) fn outcome(&self) -> Result<(), Option<RunError>> {
        match self.word.load(Relaxed) & (FAILED | ABANDONED) {
            0 => Ok(()),
            ABANDONED => {
                Err(Some(RunError::new("its completion handle was dropped unused").with_kind(RunErrorKind::Abandoned)))
            }
            _ => Err(None),
        }
    }

    /// Makes every handle of a halted run useless. A node whose handle is inside follows when the handle leaves.
    ///
    /// # Safety
    /// The caller is the driver.
    pub(super) unsafe fn revoke_all(run: &Run) {
        // Pairs with `call_returned`.
        fence(SeqCst);
        for (node, event) in run.events.iter().enumerate() {
            if event.word.load(Relaxed) & SETTLED == 0 && event.change(0, SETTLED | FAILED) {
                // SAFETY: the change made us the node's holder.
                unsafe { Self::publish(run, node as u32) };
            }
        }
    }

    /// Hands a node, with its token, to the threads of the run.
    ///
    /// # Safety
    /// The caller holds the node.
    unsafe fn publish(run: &Run, node: u32) {
        if run.events[node as usize].is_for_peer() {
            // Relaxed: the push orders this before the return of the node's token.
            run.berth.tokens.fetch_sub(PEER_WAIT, Relaxed);
        }
        // SAFETY: the node's token keeps the run going until the push, and its link is ours until then.
        let (admission, link) = unsafe { (run.settings().admission, |next| run.held[node as usize].next.set(next)) };
        run.berth.resumed.push(node, admission, link);
    }
}

/// Finishes a task later, from any thread. Dropping it unused fails the task.
///
/// Completing only publishes the task and wakes a thread: the run resumes on the pool. When a run stops early it
/// revokes its handles, which then do nothing.
#[must_use = "dropping the handle fails its task"]
pub(crate) struct Completion {
    run: Arc<Run>,
    node: u32,
    generation: u64,
    place: Option<Arc<str>>,
}

/// The handle's presence inside the run, which it leaves when dropped.
struct Inside<'a> {
    handle: &'a Completion,
    flags: u64,
}

impl Drop for Inside<'_> {
    fn drop(&mut self) {
        let Completion { run, node, .. } = self.handle;
        if self.handle.event().change(ACCESSING, self.flags) {
            // SAFETY: the change made us the node's holder, and its token keeps the run going.
            let detached = unsafe { run.settings() }.detached;
            let saving = if detached { u32::MAX } else { run.estimates[*node as usize].path.get() };
            // SAFETY: as above.
            unsafe { Event::publish(run, *node) };
            run.berth.call_for_help(Visitor::outsider(&run.pool), saving);
        }
    }
}

impl Completion {
    /// The caller is running `node`, and has not deferred it in this call.
    pub(super) fn new(run: Arc<Run>, node: u32, place: Option<Arc<str>>, for_peer: bool) -> Self {
        Self { generation: run.events[node as usize].arm(for_peer), run, node, place }
    }

    fn event(&self) -> &Event {
        &self.run.events[self.node as usize]
    }

    fn is_current(&self, word: u64) -> bool {
        word / GENERATION == self.generation && word & SETTLED == 0
    }

    fn enter(&mut self) -> Option<Inside<'_>> {
        // Relaxed: whatever brought the handle to this thread also brought what the task wrote before letting it go.
        let enter = |word| self.is_current(word).then_some(word | ACCESSING);
        self.event().word.fetch_update(Relaxed, Relaxed, enter).ok().map(|_| Inside { handle: self, flags: 0 })
    }

    /// Finishes the task.
    pub fn complete(mut self) {
        if let Some(mut inside) = self.enter() {
            inside.flags = SETTLED;
        }
    }

    /// Fails the task.
    pub fn fail(mut self, error: RunError) {
        if let Some(mut inside) = self.enter() {
            inside.flags = SETTLED | FAILED;
            // SAFETY: the run cannot end while the handle is inside.
            unsafe { inside.handle.run.fail(error.or_at(|| inside.handle.place.clone())) };
        }
    }

    /// Calls `body` unless the handle has been revoked. Meanwhile the run cannot end, nor the task resume.
    pub fn access<R>(&mut self, body: impl FnOnce() -> R) -> Option<R> {
        self.enter().map(|_inside| body())
    }

    /// Whether the run has stopped and no longer waits for this handle.
    pub fn is_revoked(&self) -> bool {
        !self.is_current(self.event().word.load(Relaxed))
    }
}

impl Drop for Completion {
    fn drop(&mut self) {
        if let Some(mut inside) = self.enter() {
            inside.flags = SETTLED | ABANDONED;
        }
    }
}

impl fmt::Debug for Completion {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Completion").field("task", &self.place).finish_non_exhaustive()
    }
}
