//! Lets a worker that is called at a steady rate, by a control loop or an audio callback, wake just ahead of each call.
//!
//! Waking a worker costs the caller a system call, and the worker comes tens of microseconds late. One that wakes by
//! itself costs the caller nothing. It only sets how long to sleep, so a wrong guess costs a little time and no more.

use super::constants::{
    LONE_RUNS, MAX_CONFIDENCE, MAX_OVERSLEEP_US, MIN_SPINS_PER_PERIOD, MISS_PENALTY, ON_TIME_DIVISOR,
    OVERSLEEP_GAIN_DIVISOR, PERIOD_GAIN_DIVISOR, PHASE_GAIN_DIVISOR, SURE_CONFIDENCE,
};

/// Times are in microseconds, on any one clock.
#[derive(Default)]
pub(crate) struct PeriodicWake {
    /// When the last call was due, and the time between calls.
    last_due: f64,
    period: f64,
    confidence: u32,
    /// How much longer a timed sleep lasts than was asked.
    oversleep: f64,
    /// The calls in a row that were on time and brought just one run.
    lone_runs: u32,
}

/// What a worker does when the run that it is helping ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AfterRun {
    /// It spins, without watching for the end.
    Spin,
    /// It spins, and notes whether another run follows.
    SpinAndObserve,
    /// It sleeps, since none will follow before the next call is due.
    Sleep,
}

impl PeriodicWake {
    /// Notes the first call after a sleep.
    pub(crate) fn called(&mut self, at: f64) {
        let error = at - (self.last_due + self.period);
        if error.abs() < self.period / ON_TIME_DIVISOR {
            // A phase-locked loop: the caller's own jitter is mostly ignored.
            self.last_due += self.period + error / PHASE_GAIN_DIVISOR;
            self.period += error / PERIOD_GAIN_DIVISOR;
            self.confidence = (self.confidence + 1).min(MAX_CONFIDENCE);
        } else if self.confidence >= SURE_CONFIDENCE {
            // One stray call does not undo a steady pattern: skip to the nearest time at which a call was due.
            self.last_due += ((at - self.last_due) / self.period).round() * self.period;
            self.confidence -= MISS_PENALTY;
            self.lone_runs = self.lone_runs.saturating_sub(MISS_PENALTY);
        } else {
            // Start again, with the latest gap as the period.
            self.period = at - self.last_due;
            self.last_due = at;
            self.confidence = 0;
        }
    }

    pub(crate) fn after_run(&self) -> AfterRun {
        match (self.confidence, self.lone_runs) {
            (..SURE_CONFIDENCE, _) => AfterRun::Spin,
            (_, ..LONE_RUNS) => AfterRun::SpinAndObserve,
            _ => AfterRun::Sleep,
        }
    }

    /// Notes, before a sleep, whether one run was seen to follow another since the last call.
    pub(crate) fn going_to_sleep(&mut self, saw_second_run: bool) {
        let is_lone = !saw_second_run && self.confidence >= SURE_CONFIDENCE;
        self.lone_runs = if is_lone { (self.lone_runs + 1).min(LONE_RUNS + MISS_PENALTY) } else { 0 };
    }

    /// How long to sleep so as to be up `lead` before the next call. Nothing if none is expected, or it is overdue.
    pub(crate) fn alarm(&self, now: f64, lead: f64) -> Option<f64> {
        let sleep = self.last_due + self.period - lead - self.oversleep - now;
        (self.confidence >= SURE_CONFIDENCE && self.period >= MIN_SPINS_PER_PERIOD * lead && sleep > 0.0)
            .then_some(sleep)
    }

    /// Notes how long a sleep with an alarm took.
    pub(crate) fn slept(&mut self, asked: f64, took: f64) {
        if took >= asked {
            self.oversleep += ((took - asked).min(MAX_OVERSLEEP_US) - self.oversleep) / OVERSLEEP_GAIN_DIVISOR;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{AfterRun, PeriodicWake};

    #[test]
    fn a_steady_caller_is_met_despite_jitter_and_a_late_call_and_then_forgotten() {
        let mut wake = PeriodicWake::default();
        for tick in 5..200 {
            let due = f64::from(tick) * 1000.0;
            let alarm = wake.alarm(due - 900.0, 30.0);
            if let Some(asked) = alarm {
                wake.slept(asked, asked + 60.0);
            }
            if tick > 50 {
                let early_by = 900.0 - (alarm.unwrap() + 60.0);
                assert!((10.0..40.0).contains(&early_by), "tick {tick}: {early_by}");
            }
            wake.called(due + if tick == 100 { 400.0 } else { f64::from(tick * 7 % 13) });
        }
        assert_eq!(wake.alarm(200_030.0, 30.0), None);
    }

    #[test]
    fn a_worker_sleeps_after_its_run_only_while_each_call_brings_one_run() {
        let mut wake = PeriodicWake::default();
        let mut calls = |ticks: std::ops::Range<u32>, runs: u32| {
            for due in ticks.map(|tick| f64::from(tick) * 1000.0) {
                wake.called(due);
                let after_run = wake.after_run();
                wake.going_to_sleep(runs > 1 && after_run == AfterRun::SpinAndObserve);
                if runs > 1 && after_run == AfterRun::Sleep {
                    wake.called(due + 200.0);
                    wake.going_to_sleep(false);
                }
            }
            wake.after_run()
        };
        assert_eq!(calls(1..3, 1), AfterRun::Spin);
        assert_eq!(calls(3..30, 2), AfterRun::SpinAndObserve);
        assert_eq!(calls(30..50, 1), AfterRun::Sleep);
        assert_eq!(calls(50..70, 2), AfterRun::SpinAndObserve);
    }

    #[test]
    fn irregular_or_rapid_calls_set_no_alarm() {
        for gaps in [&[1000.0, 1700.0, 600.0][..], &[200.0]] {
            let (mut wake, mut now) = (PeriodicWake::default(), 0.0);
            for gap in gaps.iter().cycle().take(100) {
                now += gap;
                wake.called(now);
                assert_eq!(wake.alarm(now, 30.0), None);
            }
        }
    }
}
