//! Lets a worker that is called at a steady rate, by a control loop or an audio callback, wake just ahead of each call.
//!
//! Waking a worker costs the caller a system call, and the worker comes tens of microseconds late. One that wakes by
//! itself costs the caller nothing. It only sets how long to sleep, so a wrong guess costs a little time and no more.

use crate::sched::policy::constants::{
    JITTER_GAIN_DIVISOR, JITTERS_PER_LEAD, MAX_CONFIDENCE, MAX_LEAD_DIVISOR, MAX_OVERSLEEP_NS, MIN_SPINS_PER_PERIOD,
    MISS_PENALTY, ON_TIME_DIVISOR, PERIOD_GAIN_DIVISOR, PHASE_GAIN_DIVISOR, SURE_CONFIDENCE,
};

#[derive(Default)]
pub(super) struct Cadence {
    /// When the last call was due, and the time between calls.
    last_due: f64,
    period: f64,
    confidence: u32,
    /// When this sleep was asked to end, and how much longer than that a sleep lasts.
    alarm: Option<f64>,
    oversleep: f64,
    /// The mean errors of those two forecasts.
    call_jitter: f64,
    sleep_jitter: f64,
}

/// Moves a running mean towards a sample.
fn smooth(mean: &mut f64, sample: f64) {
    *mean += (sample - *mean) / JITTER_GAIN_DIVISOR;
}

impl Cadence {
    pub(super) fn is_steady(&self) -> bool {
        self.confidence >= SURE_CONFIDENCE
    }

    /// Notes a call, and returns whether it was on time. A `period` that the caller knows is believed at once.
    pub(super) fn called(&mut self, at: u64, period: Option<u64>) -> bool {
        let at = at as f64;
        let error = at - (self.last_due + self.period);
        let is_on_time = error.abs() < self.period / ON_TIME_DIVISOR;
        if let Some(period) = period.filter(|_| !is_on_time || !self.is_steady()) {
            (self.last_due, self.period, self.confidence) = (at, period as f64, SURE_CONFIDENCE);
        } else if is_on_time {
            // A phase-locked loop: the caller's own jitter is mostly ignored.
            self.last_due += self.period + error / PHASE_GAIN_DIVISOR;
            self.period += error / PERIOD_GAIN_DIVISOR;
            self.confidence = (self.confidence + 1).min(MAX_CONFIDENCE);
            smooth(&mut self.call_jitter, error.abs());
        } else if self.is_steady() {
            // One stray call does not undo a steady pattern: skip to the nearest time at which a call was due.
            self.last_due += ((at - self.last_due) / self.period).round() * self.period;
            self.confidence -= MISS_PENALTY;
        } else {
            // Start again, with the latest gap as the period.
            (self.last_due, self.period, self.confidence) = (at, at - self.last_due, 0);
        }
        is_on_time
    }

    /// How long before a call is due the worker means to be up: one `spin`, or more if the times are uncertain.
    fn lead(&self, spin: u64) -> f64 {
        (JITTERS_PER_LEAD * (self.call_jitter + self.sleep_jitter)).min(self.period / MAX_LEAD_DIVISOR).max(spin as f64)
    }

    /// How long to sleep. Nothing if no call is expected, or it is overdue.
    pub(super) fn alarm(&mut self, now: u64, spin: u64) -> Option<u64> {
        let alarm = self.last_due + self.period - self.lead(spin) - self.oversleep;
        let is_worth_it = self.is_steady() && spin > 0 && self.period >= MIN_SPINS_PER_PERIOD * spin as f64;
        self.alarm = (is_worth_it && alarm > now as f64).then_some(alarm);
        self.alarm.map(|alarm| (alarm - now as f64) as u64)
    }

    /// Notes the end of a sleep, and returns how long to wait for the call, if it was the alarm that ended it.
    pub(super) fn woke(&mut self, now: u64, spin: u64) -> u64 {
        let Some(alarm) = self.alarm.take().filter(|&alarm| now as f64 >= alarm) else { return 0 };
        let oversleep = (now as f64 - alarm).min(MAX_OVERSLEEP_NS);
        smooth(&mut self.sleep_jitter, (oversleep - self.oversleep).abs());
        smooth(&mut self.oversleep, oversleep);
        (self.last_due + self.period + self.lead(spin) - now as f64) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::Cadence;

    const US: u64 = 1_000;

    /// For each call, by how much the worker was up before it, if it was up and still waiting.
    fn early_by(cadence: &mut Cadence, calls: impl Iterator<Item = u64>) -> Vec<Option<u64>> {
        let mut now = 0;
        let meet = |call: u64| {
            let woke = cadence.alarm(now, 30 * US).map(|sleep| now + sleep + 60 * US);
            let waits_until = woke.map(|woke| woke + cadence.woke(woke, 30 * US));
            cadence.called(call, None);
            now = call + 100 * US;
            call.checked_sub(woke?).filter(|_| Some(call) <= waits_until)
        };
        calls.map(meet).collect()
    }

    #[test]
    fn a_steady_caller_is_met_despite_jitter_and_a_late_call_and_then_forgotten() {
        let mut cadence = Cadence::default();
        let calls = (5..200).map(|tick| (tick * 1_000 + if tick == 100 { 400 } else { tick * 7 % 13 }) * US);
        for (tick, early) in (5..).zip(early_by(&mut cadence, calls)).skip(50) {
            assert!(tick == 100 || (10 * US..50 * US).contains(&early.unwrap()), "tick {tick}: {early:?}");
        }
        assert_eq!(cadence.alarm(200_030 * US, 30 * US), None);
    }

    #[test]
    fn a_slow_caller_with_much_jitter_is_met_earlier() {
        let calls = (1..200).map(|tick| (tick * 20_000 + tick * 131 % 300) * US);
        assert!(
            early_by(&mut Cadence::default(), calls)[50..].iter().all(|early| early.is_some_and(|by| by < 700 * US))
        );
    }

    #[test]
    fn a_period_that_the_caller_knows_sets_an_alarm_at_once() {
        let mut cadence = Cadence::default();
        cadence.called(70_000 * US, Some(20_000 * US));
        assert_eq!(cadence.alarm(70_100 * US, 30 * US), Some(19_870 * US));
    }

    #[test]
    fn irregular_or_rapid_calls_set_no_alarm() {
        for gaps in [&[1000, 1700, 600][..], &[200]] {
            let (mut cadence, mut now) = (Cadence::default(), 0);
            for gap in gaps.iter().cycle().take(100) {
                now += gap * US;
                cadence.called(now, None);
                assert_eq!(cadence.alarm(now, 30 * US), None);
            }
        }
    }
}
