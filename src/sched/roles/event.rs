//! Late completion: a node that finishes after its call has returned (P7).

#![forbid(unsafe_code)]

use std::fmt;
use std::sync::Arc;

use super::run::Run;
use super::{Driver, HeldNode, InRun, NodeContext, Participant};
use crate::sched::wake::Call;
use crate::sched::{RunError, RunErrorKind};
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
/// The bits from here up count the node's handles, so that an old one can be told from the current one.
const GENERATION: u64 = 64;

/// The state of one node's handle. Whoever leaves it settled, with neither the call nor the handle inside, holds the
/// node.
pub(super) struct Event {
    word: AtomicU64,
}

impl Default for Event {
    fn default() -> Self {
        Self { word: AtomicU64::new(SETTLED) }
    }
}

impl Event {
    fn flags(&self) -> u64 {
        self.word.load(Relaxed)
    }
}

impl<'a> InRun<'a> {
    fn event(self, node: u32) -> &'a Event {
        &self.get().events[node as usize]
    }

    /// Clears and sets flags of a node's event. Returns the node if that makes this thread its holder.
    fn change_event(self, node: u32, clear: u64, set: u64) -> Option<HeldNode> {
        let is_due = |word| word & (CALLING | ACCESSING | SETTLED) == SETTLED;
        let after = |word| word & !clear | set;
        // Pairs with the other changes, so that the holder sees what the call and the handle wrote.
        let (Ok(before) | Err(before)) = self.event(node).word.fetch_update(AcqRel, Relaxed, |word| Some(after(word)));
        (!is_due(before) && is_due(after(before))).then_some(HeldNode(node))
    }

    /// Hands a suspended node, with its token, to the threads of the run.
    fn resume(self, node: HeldNode) {
        if self.event(node.0).flags() & FOR_PEER != 0 {
            self.slot.tokens.end_peer_wait();
        }
        self.slot.resumed.push(self, node);
    }
}

impl HeldNode {
    /// Lets go of a node that has deferred. Gives it back if its handle has already settled, or if it is not to wait.
    pub(super) fn deferring_call_returned(self, run: InRun<'_>, has_failed: bool) -> Option<Self> {
        let is_for_peer = run.event(self.0).flags() & FOR_PEER != 0;
        // Pairs with `revoke_handles`: either it sees this generation, or we see that the run has stopped.
        fence(SeqCst);
        let gives_up = has_failed || run.stop_word().is_halted();
        let node = run.change_event(self.0, CALLING, if gives_up { SETTLED | FAILED } else { 0 });
        if is_for_peer && node.is_none() {
            run.slot.tokens.begin_peer_wait();
        }
        node
    }

    /// Whether the handle of a node that had deferred lets it go on. If not, it gives any error still to be recorded.
    pub(crate) fn handle_outcome(&self, run: InRun<'_>) -> Result<(), Option<RunError>> {
        match run.event(self.0).flags() & (FAILED | ABANDONED) {
            0 => Ok(()),
            ABANDONED => {
                Err(Some(RunError::new("its completion handle was dropped unused").with_kind(RunErrorKind::Abandoned)))
            }
            _ => Err(None),
        }
    }
}

impl Driver<'_> {
    pub(crate) fn has_revoked_handles(&self) -> bool {
        *self.has_revoked
    }

    /// Makes every handle of a halted run useless. A node whose handle is inside follows when the handle leaves.
    pub(crate) fn revoke_handles(&mut self) {
        *self.has_revoked = true;
        // Pairs with `deferring_call_returned`.
        fence(SeqCst);
        for (node, event) in (0..).zip(&self.run.events) {
            if event.flags() & SETTLED == 0
                && let Some(node) = self.run.change_event(node, 0, SETTLED | FAILED)
            {
                self.run.resume(node);
            }
        }
    }

    /// Resumes the first node of a deadlocked run, so that it can report what it was waiting for (P8).
    #[cold]
    pub(crate) fn break_deadlock(&self) {
        let is_waiting = |event: &Event| event.flags() & (SETTLED | FOR_PEER) == FOR_PEER;
        if let Some(node) = self.run.events.iter().position(is_waiting)
            && let Some(node) = self.run.change_event(node as u32, 0, SETTLED)
        {
            self.run.resume(node);
        }
    }
}

/// Who will complete a handle, which decides how long a run waits for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::sched) enum Completer {
    /// Any thread. A run that stops revokes the handle.
    Anyone,
    /// A running node of the same run (P8).
    Peer,
    /// Code that is using the node's memory and cannot be stopped. The handle is inside from the start, so even a run
    /// that stops waits for it.
    Unstoppable,
}

/// Finishes a node later, from any thread. Dropping it unused fails the node.
///
/// Completing only publishes the node and wakes a thread: the run resumes on the pool. When a run stops early it
/// revokes its handles, which then do nothing.
#[must_use = "dropping the handle fails its node"]
pub(crate) struct Completion {
    run: Arc<Run>,
    node: u32,
    generation: u64,
    is_inside: bool,
    place: Option<Arc<str>>,
}

/// The handle's presence inside the run. The node cannot be resumed meanwhile, so its token keeps the run going.
struct Inside<'a> {
    handle: &'a Completion,
    run: InRun<'a>,
    /// The flags to set on leaving.
    outcome: u64,
}

impl Drop for Inside<'_> {
    fn drop(&mut self) {
        let Some(node) = self.run.change_event(self.handle.node, ACCESSING, self.outcome) else { return };
        let is_detached = self.run.settings().is_detached;
        let saving = if is_detached { u32::MAX } else { self.run.estimates[node.0 as usize].path.get() };
        self.run.resume(node);
        // The run may be over by now, but the handle keeps its slot and its pool alive.
        let run = &self.handle.run;
        run.slot.call_for_help(Participant::outsider(run.pool()), Call::for_one(saving));
    }
}

impl Completion {
    /// Makes the handle of the running node, and so makes any older one stale.
    pub(in crate::sched) fn new(context: &NodeContext<'_>, completer: Completer) -> Self {
        let (run, node) = (context.scope.run, context.node());
        let generation = run.event(node).flags() / GENERATION + 1;
        let kind = match completer {
            Completer::Anyone => 0,
            Completer::Peer => FOR_PEER,
            Completer::Unstoppable => ACCESSING,
        };
        // Relaxed: no other thread acts on an event that is settled, as this one is, or has the new handle yet.
        run.event(node).word.store((generation * GENERATION) | CALLING | kind, Relaxed);
        let run = run.this.upgrade().expect("a run's owner outlives the run");
        Self { run, node, generation, is_inside: kind == ACCESSING, place: context.scope.nodes.place(node) }
    }

    fn event(&self) -> &Event {
        &self.run.events[self.node as usize]
    }

    fn is_current(&self, word: u64) -> bool {
        word / GENERATION == self.generation && word & SETTLED == 0
    }

    /// Gets inside the run, unless the handle has been revoked.
    fn enter(&mut self, outcome: u64) -> Option<Inside<'_>> {
        if !std::mem::take(&mut self.is_inside) {
            let enter = |word| self.is_current(word).then_some(word | ACCESSING);
            // Relaxed: whatever brought the handle to this thread also brought what the node wrote before letting it go.
            self.event().word.fetch_update(Relaxed, Relaxed, enter).ok()?;
        }
        Some(Inside { handle: self, run: InRun(&self.run), outcome })
    }

    /// Finishes the node.
    pub(crate) fn complete(mut self) {
        drop(self.enter(SETTLED));
    }

    /// Fails the node.
    pub(crate) fn fail(mut self, error: RunError) {
        if let Some(inside) = self.enter(SETTLED | FAILED) {
            inside.run.fail(error.or_at(|| inside.handle.place.clone()));
        }
    }

    /// Calls `body` unless the handle has been revoked. Meanwhile the run cannot end, nor the node resume.
    pub(crate) fn access<R>(&mut self, body: impl FnOnce() -> R) -> Option<R> {
        let _inside = self.enter(0)?;
        Some(body())
    }

    /// Whether the run has stopped and no longer waits for this handle.
    pub(crate) fn is_revoked(&self) -> bool {
        !self.is_current(self.event().flags())
    }
}

impl Drop for Completion {
    fn drop(&mut self) {
        drop(self.enter(SETTLED | ABANDONED));
    }
}

impl fmt::Debug for Completion {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Completion").field("task", &self.place).finish_non_exhaustive()
    }
}
