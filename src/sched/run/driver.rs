//! The thread that waits for a run, or polls it, and works on it meanwhile.

use std::task::Waker;
use std::time::Duration;

use crate::sched::policy::constants::{MAX_POLL_INTERVAL, MIN_POLL_INTERVAL, POLL_INTERVAL_DIVISOR};
use crate::sched::roles::{Driver, Over};
use crate::sched::unwind::abort_on_unwind;
use crate::sched::wake::{Claim, Spinner};
use crate::sched::{RunErrorKind, TraceEventKind};
use crate::sync::Instant;

/// What one look at a run came to.
enum Look {
    Over(Over),
    Worked,
    PolledInVain,
    Nothing,
}

impl Driver<'_> {
    /// Helps until the run is over.
    #[inline(never)]
    pub(crate) fn wait(&mut self) -> Over {
        let mut spinner = Spinner::for_own_run(self.run.pool().spin);
        loop {
            let is_polling = match self.look() {
                Look::Over(over) => {
                    self.set_idle(false);
                    return over;
                }
                Look::Worked => {
                    spinner.reset();
                    continue;
                }
                Look::PolledInVain => true,
                Look::Nothing => false,
            };
            self.set_idle(true);
            if !spinner.turn() {
                let interval =
                    || (spinner.elapsed() / POLL_INTERVAL_DIVISOR).clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL);
                self.park(is_polling.then(interval));
            }
        }
    }

    /// Helps for as long as there is work, and never waits. Unless the run is over, `waker` is called when there may
    /// be more.
    pub(super) fn poll(&mut self, waker: &Waker) -> Option<Over> {
        let parker = &self.run.get().slot.parker;
        loop {
            match abort_on_unwind(|| self.look()) {
                Look::Over(over) => {
                    parker.unregister();
                    return Some(over);
                }
                Look::Worked => {}
                Look::PolledInVain => {
                    // There is no timer to ask for a later poll.
                    waker.wake_by_ref();
                    return None;
                }
                Look::Nothing => {
                    parker.register(waker);
                    if !self.has_news(true) {
                        return None;
                    }
                }
            }
        }
    }

    /// Ends a started run that will not be polled again.
    pub(crate) fn cancel_and_wait(&mut self) -> Over {
        self.run.slot.parker.unregister();
        self.run.stop_for(RunErrorKind::Cancelled);
        self.wait()
    }

    /// Does one piece of the run's work, if there is any.
    fn look(&mut self) -> Look {
        if let Some(over) = self.over() {
            return Look::Over(over);
        }
        let (slot, seat, nested) = (&self.run.get().slot, self.participant.seat(), self.is_nested());
        if self.must_revoke() {
            self.revoke_handles();
        } else if slot.tokens.is_deadlocked() {
            self.break_deadlock();
        }
        let claim_polled = || slot.claim_polled(seat, nested).map(Claim::Batch);
        let Some(claim) = slot.claim(seat, nested).or_else(claim_polled) else { return Look::Nothing };
        self.set_idle(false);
        slot.pass_on_call(self.participant, nested);
        if claim.perform(self.participant) { Look::Worked } else { Look::PolledInVain }
    }

    /// Whether a look would find anything. Nodes that wait to be polled count only if `or_polled`.
    fn has_news(&self, or_polled: bool) -> bool {
        let slot = &self.run.slot;
        slot.tokens.is_zero()
            || slot.tokens.is_deadlocked()
            || self.must_revoke()
            || slot.has_work(self.participant.seat(), self.is_nested())
            || (or_polled && !slot.polled.is_empty())
    }

    fn is_nested(&self) -> bool {
        self.run.settings().admission.is_nested()
    }

    fn must_revoke(&self) -> bool {
        !self.has_revoked_handles() && self.run.stop_signal().should_stop()
    }

    /// A nested run's driver has its seat in the outer run, and cannot be counted on for that run's work.
    fn set_idle(&mut self, is_idle: bool) {
        if is_idle != self.is_idle && !self.is_nested() {
            self.is_idle = is_idle;
            self.run.slot.set_idle(0, is_idle);
        }
    }

    /// Parks until there is news, or else until the next poll is due, if nodes are being polled.
    fn park(&self, until_next_poll: Option<Duration>) {
        let timeout = [until_next_poll, self.longest_park()].into_iter().flatten().min();
        let parked = Instant::now();
        self.run.slot.parker.park_unless(timeout, || self.has_news(until_next_poll.is_none()));
        if self.run.settings().recorder.is_some() {
            self.run.record(self.participant, TraceEventKind::Park, None, (parked, Instant::now()));
        }
    }

    /// How long the driver can park without missing a stop that nobody will wake it for.
    fn longest_park(&self) -> Option<Duration> {
        if self.has_revoked_handles() {
            return None;
        }
        let deadline = self.run.settings().deadline;
        let until_deadline = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let mut run = self.run;
        while let Some(outer) = run.outer() {
            if !run.settings().admission.is_nested() {
                // The outer run has no link to this one's slot, as on another pool, so its stop wakes nobody here.
                return Some(until_deadline.map_or(MAX_POLL_INTERVAL, |time| time.min(MAX_POLL_INTERVAL)));
            }
            run = outer;
        }
        until_deadline
    }
}
