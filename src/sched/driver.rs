//! The thread that waits for a run, or polls it, and works on it meanwhile.

use std::time::{Duration, Instant};

use super::bell::Spinner;
use super::berth::Claim;
use super::context::Calls;
use super::event::Event;
use super::pool::Visitor;
use super::run::Run;
use super::{TraceEventKind, executor};

/// The bounds on the sleep between two polls of a node. It grows with the time that the node has been waiting.
const POLL_INTERVAL: (Duration, Duration) = (Duration::from_micros(20), Duration::from_millis(1));

/// What one look at a run came to.
#[derive(PartialEq, Eq)]
pub(super) enum Look {
    Over,
    Worked,
    /// Nodes were polled in vain.
    Polled,
    Nothing,
}

/// The driver of a run that other threads or suspended nodes are part of.
pub(super) struct Driver<'a> {
    pub(super) run: &'a Run,
    pub(super) visitor: Visitor<'a>,
    pub(super) revoked: &'a mut bool,
}

impl Driver<'_> {
    /// Starts a run on this thread, and returns when it is over.
    ///
    /// # Safety
    /// As for [`executor::begin`].
    #[inline(always)]
    pub(super) unsafe fn drive<N: Calls>(run: &Run, nodes: &N, visitor: Visitor<'_>) {
        // SAFETY: the caller's promise.
        let tokens = unsafe { executor::begin(run, nodes, visitor) };
        if tokens > 0 {
            run.berth.return_tokens(tokens);
            Driver { run, visitor, revoked: &mut false }.wait();
        }
    }

    fn is_nested(&self) -> bool {
        // SAFETY: we are the driver.
        unsafe { self.run.settings() }.admission.is_nested()
    }

    fn must_revoke(&self) -> bool {
        // SAFETY: we are the driver.
        !*self.revoked && unsafe { self.run.should_stop() }
    }

    /// Does one piece of the run's work, if there is any.
    pub(super) fn look(&mut self) -> Look {
        let (berth, seat, nested) = (&self.run.berth, self.visitor.seat, self.is_nested());
        if berth.is_over() {
            return Look::Over;
        }
        if self.must_revoke() {
            *self.revoked = true;
            // SAFETY: we are the driver.
            unsafe { Event::revoke_all(self.run) };
        } else if berth.is_deadlocked() {
            // SAFETY: we are the driver.
            unsafe { Event::break_deadlock(self.run) };
        }
        let polled = || berth.polled.claim(seat, nested).map(Claim::Suspended);
        let Some(claim) = berth.claim(seat, nested).or_else(polled) else { return Look::Nothing };
        self.set_idle(false);
        berth.pass_on_call(self.visitor, nested);
        if berth.perform(claim, self.visitor) { Look::Worked } else { Look::Polled }
    }

    fn set_idle(&self, idle: bool) {
        if !self.is_nested() {
            self.run.berth.set_idle(0, idle);
        }
    }

    pub(super) fn has_news(&self, or_polled: bool) -> bool {
        let berth = &self.run.berth;
        berth.is_over()
            || berth.is_deadlocked()
            || self.must_revoke()
            || berth.has_work(self.visitor.seat, self.is_nested())
            || (or_polled && !berth.polled.is_empty())
    }

    /// Helps until the run is over.
    #[inline(never)]
    pub(super) fn wait(&mut self) {
        let mut spinner = Spinner::new(self.run.pool.spin);
        loop {
            let look = self.look();
            match look {
                Look::Over => return self.set_idle(false),
                Look::Worked => spinner.reset(),
                Look::Polled | Look::Nothing => {
                    self.set_idle(true);
                    if !spinner.turn() {
                        let polling = look == Look::Polled;
                        let interval = polling.then(|| (spinner.elapsed() / 4).clamp(POLL_INTERVAL.0, POLL_INTERVAL.1));
                        let timeout = interval.into_iter().chain(self.longest_sleep()).min();
                        self.sleep(timeout, !polling);
                    }
                }
            }
        }
    }

    fn sleep(&self, timeout: Option<Duration>, until_polled: bool) {
        let fell_asleep = Instant::now();
        self.run.berth.bell.sleep_unless(timeout, || self.has_news(until_polled));
        // SAFETY: we are the driver, in our seat.
        unsafe {
            let settings = self.run.settings();
            if let Some(rings) = &settings.rings {
                rings.record(self.visitor.seat, settings.id, TraceEventKind::Park, None, (fell_asleep, Instant::now()));
            }
        }
    }

    /// How long the driver can sleep without missing a stop that nobody will ring for.
    fn longest_sleep(&self) -> Option<Duration> {
        if *self.revoked {
            return None;
        }
        // SAFETY: we are the driver, and each outer run goes on until the one inside it is over.
        let mut settings = unsafe { self.run.settings() };
        let until_deadline = settings.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        // SAFETY: as above.
        while let Some(outer) = unsafe { settings.outer.0.as_ref() } {
            if !settings.admission.is_nested() {
                // A run on another pool cannot ring our bell.
                return until_deadline.into_iter().chain([POLL_INTERVAL.1]).min();
            }
            // SAFETY: as above.
            settings = unsafe { outer.settings() };
        }
        until_deadline
    }
}
