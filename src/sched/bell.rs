//! Waiting: a timed spin, and a bell to sleep on (P5).

use std::task::Waker;
use std::time::{Duration, Instant};

use super::rhythm::Lingering;
use super::{Spin, foreign};
use crate::sync::{Acquire, AtomicWaker, Futex, Relaxed, Release, SeqCst, fence, pause, thread};

const AWAKE: u32 = 0;
const THREAD_ASLEEP: u32 = 1;
const TASK_ASLEEP: u32 = 2;

/// Whom a ring woke.
#[derive(PartialEq, Eq)]
pub(super) enum Woke {
    Nobody,
    Thread,
    Task,
}

/// Where one thread, or one asynchronous task, sleeps.
///
/// Every write is a swap. Stores would do, but loom does not order a store with another thread's earlier swap.
#[derive(Default)]
pub(super) struct Bell {
    futex: Futex,
    waker: AtomicWaker,
}

impl Bell {
    /// Sleeps unless `ready` holds. It may return early.
    pub(super) fn sleep_unless(&self, timeout: Option<Duration>, ready: impl FnOnce() -> bool) {
        self.futex.word.swap(THREAD_ASLEEP, Relaxed);
        // Pairs with the ringer's fence: either it sees us asleep, or we see what it published.
        fence(SeqCst);
        if !ready() {
            self.futex.wait(THREAD_ASLEEP, timeout);
        }
        self.futex.word.swap(AWAKE, Relaxed);
    }

    /// Makes the next ring wake `waker`. The caller must then look again at what it waits for.
    pub(super) fn arm(&self, waker: &Waker) {
        self.waker.register(waker);
        // Pairs with the swap in `ring_after_fence`, which then finds the waker.
        self.futex.word.swap(TASK_ASLEEP, Release);
        // As in `sleep_unless`.
        fence(SeqCst);
    }

    pub(super) fn disarm(&self) {
        self.futex.word.swap(AWAKE, Relaxed);
        foreign::contain(|| drop(self.waker.take()));
    }

    /// Wakes the sleeper, if any, to look at what the caller has just published.
    pub(super) fn ring(&self) {
        // Pairs with the sleeper's fence.
        fence(SeqCst);
        self.ring_after_fence();
    }

    /// Like `ring`, for a caller that has issued the fence.
    #[inline]
    pub(super) fn ring_after_fence(&self) -> Woke {
        if self.futex.word.load(Relaxed) == AWAKE {
            return Woke::Nobody;
        }
        // Pairs with the swap in `arm`.
        match self.futex.word.swap(AWAKE, Acquire) {
            THREAD_ASLEEP => {
                self.futex.wake();
                Woke::Thread
            }
            TASK_ASLEEP => {
                self.waker.take().into_iter().for_each(|waker| foreign::wake(self, waker));
                Woke::Task
            }
            _ => Woke::Nobody,
        }
    }
}

/// One stretch of waiting, measured by the clock.
pub(super) struct Spinner {
    spin: Spin,
    yields: bool,
    turns: u32,
    since: Option<Instant>,
    periods: u32,
    pub(super) lingering: Lingering,
    /// Whether this stretch has seen its run end, and whether work came after such an end.
    saw_end: bool,
    saw_second_run: bool,
}

impl Spinner {
    /// Reading the clock costs about as much as a turn.
    const TURNS_PER_READING: u32 = 16;
    /// After this long, a worker lets any other thread that wants its core have it.
    const YIELD_AFTER: Duration = Duration::from_micros(10);
    const WAITING_PERIODS: u32 = 8;
    const MAX_PERIODS: u32 = 40;

    /// For a thread that waits for its own run. Being woken would add to the run's time, so it spins longer than a
    /// worker, and never gives its core away.
    pub(super) fn new(spin: Spin) -> Self {
        let spin =
            if let Spin::For(period) = spin { Spin::For(period.saturating_mul(Self::WAITING_PERIODS)) } else { spin };
        Self {
            spin,
            yields: false,
            turns: 0,
            since: None,
            periods: 1,
            lingering: Lingering::Blind,
            saw_end: false,
            saw_second_run: false,
        }
    }

    /// For a thread that holds no work.
    pub(super) fn yielding(spin: Spin) -> Self {
        Self { spin, yields: true, ..Self::new(spin) }
    }

    pub(super) fn reset(&mut self) {
        (self.turns, self.since, self.periods) = (0, None, 1);
        self.saw_second_run |= std::mem::take(&mut self.saw_end);
    }

    /// Ends this stretch with a sleep. Returns whether one run has followed another since the last.
    pub(super) fn rest(&mut self) -> bool {
        self.saw_end = false;
        self.reset();
        std::mem::take(&mut self.saw_second_run)
    }

    /// Adds a period to this stretch.
    pub(super) fn lengthen(&mut self) {
        self.periods += 1;
    }

    /// How long this stretch has lasted.
    pub(super) fn elapsed(&mut self) -> Duration {
        self.since.get_or_insert_with(Instant::now).elapsed()
    }

    /// Waits a moment, or returns false if it is time to sleep.
    #[inline]
    pub(super) fn turn(&mut self) -> bool {
        self.turn_longer_if(|| false)
    }

    /// Like `turn`, for a worker in a run's seat. It spins longer while the run goes on.
    #[inline]
    pub(super) fn turn_in_run(&mut self, goes_on: impl Fn() -> bool) -> bool {
        self.saw_end |= self.lingering != Lingering::Blind && self.turns == Self::TURNS_PER_READING && !goes_on();
        self.turn_longer_if(goes_on)
    }

    /// Like `turn`, but each time the spin runs out it goes on for another period if `work_expected` holds.
    #[inline]
    fn turn_longer_if(&mut self, work_expected: impl FnOnce() -> bool) -> bool {
        match self.spin {
            Spin::None => return false,
            Spin::Always => {}
            Spin::For(_) if self.turns < Self::TURNS_PER_READING => self.turns += 1,
            Spin::For(_) if self.saw_end && self.lingering == Lingering::Pointless => return false,
            Spin::For(period) => {
                let elapsed = self.elapsed();
                if elapsed >= period.saturating_mul(self.periods) {
                    if self.periods == Self::MAX_PERIODS || !work_expected() {
                        return false;
                    }
                    self.periods += 1;
                }
                if self.yields && elapsed >= Self::YIELD_AFTER {
                    thread::yield_now();
                }
                self.turns = 0;
            }
        }
        pause();
        true
    }
}
