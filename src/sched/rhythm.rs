//! Lets a worker that is called at a steady rate, by a control loop or an audio callback, wake just ahead of each call.
//!
//! Waking a worker costs the caller a system call, and the worker comes tens of microseconds late. One that wakes by
//! itself costs the caller nothing. It only sets how long to sleep, so a wrong guess costs a little time and no more.

/// Times are in microseconds, on any one clock.
#[derive(Default)]
pub(super) struct Rhythm {
    /// When the last call was due, and the time between calls.
    beat: f64,
    period: f64,
    confidence: u32,
    /// How much longer a timed sleep lasts than was asked.
    oversleep: f64,
}

impl Rhythm {
    const SURE: u32 = 4;
    const MAX_CONFIDENCE: u32 = 10;
    /// What one call off the beat takes from the confidence.
    const PENALTY: u32 = 3;
    /// Waking early is not worth its spin unless the period is this many spins long.
    const MIN_SPINS: f64 = 10.0;
    const MAX_OVERSLEEP: f64 = 200.0;

    /// Notes the first call after a sleep.
    pub(super) fn called(&mut self, at: f64) {
        let error = at - (self.beat + self.period);
        if error.abs() < self.period / 8.0 {
            // A phase-locked loop: the caller's own jitter is mostly ignored.
            self.beat += self.period + error / 4.0;
            self.period += error / 16.0;
            self.confidence = (self.confidence + 1).min(Self::MAX_CONFIDENCE);
        } else if self.confidence >= Self::SURE {
            self.beat += ((at - self.beat) / self.period).round() * self.period;
            self.confidence -= Self::PENALTY;
        } else {
            (self.period, self.beat, self.confidence) = (at - self.beat, at, 0);
        }
    }

    /// How long to sleep so as to be up `lead` before the next call. Nothing if none is expected, or it is overdue.
    pub(super) fn alarm(&self, now: f64, lead: f64) -> Option<f64> {
        let sleep = self.beat + self.period - lead - self.oversleep - now;
        (self.confidence >= Self::SURE && self.period >= Self::MIN_SPINS * lead && sleep > 0.0).then_some(sleep)
    }

    /// Notes how long a sleep with an alarm took.
    pub(super) fn slept(&mut self, asked: f64, took: f64) {
        if took >= asked {
            self.oversleep += ((took - asked).min(Self::MAX_OVERSLEEP) - self.oversleep) / 8.0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Rhythm;

    #[test]
    fn a_steady_caller_is_met_despite_jitter_and_a_late_call_and_then_forgotten() {
        let mut rhythm = Rhythm::default();
        for tick in 5..200 {
            let due = f64::from(tick) * 1000.0;
            let alarm = rhythm.alarm(due - 900.0, 30.0);
            if let Some(asked) = alarm {
                rhythm.slept(asked, asked + 60.0);
            }
            if tick > 50 {
                let early_by = 900.0 - (alarm.unwrap() + 60.0);
                assert!((10.0..40.0).contains(&early_by), "tick {tick}: {early_by}");
            }
            rhythm.called(due + if tick == 100 { 400.0 } else { f64::from(tick * 7 % 13) });
        }
        assert_eq!(rhythm.alarm(200_030.0, 30.0), None);
    }

    #[test]
    fn irregular_or_rapid_calls_set_no_alarm() {
        for gaps in [&[1000.0, 1700.0, 600.0][..], &[200.0]] {
            let (mut rhythm, mut now) = (Rhythm::default(), 0.0);
            for gap in gaps.iter().cycle().take(100) {
                now += gap;
                rhythm.called(now);
                assert_eq!(rhythm.alarm(now, 30.0), None);
            }
        }
    }
}
