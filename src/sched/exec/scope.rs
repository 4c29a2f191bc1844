//! One thread's presence in a run.

#![forbid(unsafe_code)]

use super::Calls;
use crate::sched::policy::constants::SMALL_PIECE_NS;
use crate::sched::pool::calling_thread;
use crate::sched::roles::{InRun, Participant};
use crate::sched::{RunError, TraceEventKind};
use crate::sync::{Instant, clock};

/// A thread inside a run, in its seat.
pub(crate) struct RunScope<'a> {
    pub(crate) run: InRun<'a>,
    pub(crate) participant: Participant<'a>,
    /// The nodes, for their names.
    pub(crate) nodes: &'a dyn Calls,
}

impl InRun<'_> {
    /// For the thread that begins the run, before it publishes any node.
    #[inline]
    pub(crate) fn prepare_for_helpers(self) {
        self.float_mode.capture();
        self.pulse.alarm.update(0);
    }

    /// For the thread that called `run` or `start`: tells the workers whose scheduling class to take.
    #[inline]
    pub(crate) fn lend_class(self) {
        let lends = self.pool().follows_callers && self.slot.urgency().lends_class();
        self.slot.caller.update(if lends { calling_thread() } else { 0 });
    }

    /// Whether to share work for this saving, whose pieces cost about `piece` each. If so, gives the saving to call with.
    #[inline]
    pub(super) fn is_worth_sharing(self, saving: u32, piece: u64) -> Option<u32> {
        let settings = self.settings();
        if settings.is_program && piece < SMALL_PIECE_NS {
            self.pulse.has_small_pieces.update(1);
            if settings.holds_back_until > 0 && clock::now() < settings.holds_back_until {
                return None;
            }
        } else if settings.is_program {
            self.pulse.has_large_pieces.update(1);
        }
        self.slot.help_in_reach(self.pool(), saving)
    }

    /// What a node's cost never falls below: its hint, unless that is only a compiler's guess.
    pub(crate) fn least_cost(self, node: u32) -> u64 {
        self.schedule.hints[node as usize].filter(|_| !self.settings().is_program).unwrap_or(0)
    }
}

impl RunScope<'_> {
    /// [`InRun::lend_class`], if this is the thread that blocks on an outermost run.
    #[inline]
    pub(crate) fn lend_class(&self) {
        let settings = self.run.settings();
        if self.participant.seat() == 0 && !settings.is_detached && !settings.admission.is_nested() {
            self.run.lend_class();
        }
    }

    /// Records a node's failure.
    #[cold]
    pub(super) fn fail(&self, node: u32, error: RunError) {
        self.run.fail(error.or_at(|| self.nodes.place(node)));
    }

    #[inline]
    pub(super) fn is_traced(&self) -> bool {
        self.run.settings().recorder.is_some()
    }

    /// For a traced run: does `work`, and records how long it took.
    #[inline]
    pub(super) fn record_span(&self, kind: TraceEventKind, node: u32, work: impl FnOnce()) {
        let began = Instant::now();
        work();
        self.run.record(self.participant, kind, Some(node), (began, Instant::now()));
    }

    /// For a traced run: records when this thread last parked, and that it has stolen the batch that begins with `stolen`.
    #[cold]
    pub(super) fn record_arrival(&self, stolen: Option<u32>) {
        if let Some(span) = self.participant.worker.and_then(|worker| worker.last_park.take()) {
            self.run.record(self.participant, TraceEventKind::Park, None, span);
        }
        if stolen.is_some() {
            let now = Instant::now();
            self.run.record(self.participant, TraceEventKind::Steal, stolen, (now, now));
        }
    }
}
