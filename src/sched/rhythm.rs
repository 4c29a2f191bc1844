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
    /// The calls in a row that were on the beat and brought just one run.
    lone_runs: u32,
}

/// What a worker does when the run that it is helping ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lingering {
    /// It spins, without watching for the end.
    Blind,
    /// It spins, and notes whether another run follows.
    Watchful,
    /// It sleeps, since none will follow before the next beat.
    Pointless,
}

impl Rhythm {
    const SURE: u32 = 4;
    const MAX_CONFIDENCE: u32 = 10;
    /// What one call off the beat takes from the confidence.
    const PENALTY: u32 = 3;
    /// Waking early is not worth its spin unless the period is this many spins long.
    const MIN_SPINS: f64 = 10.0;
    const MAX_OVERSLEEP: f64 = 200.0;
    const LONE_RUNS: u32 = 8;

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
            (self.confidence, self.lone_runs) =
                (self.confidence - Self::PENALTY, self.lone_runs.saturating_sub(Self::PENALTY));
        } else {
            (self.period, self.beat, self.confidence) = (at - self.beat, at, 0);
        }
    }

    pub(super) fn lingering(&self) -> Lingering {
        match (self.confidence, self.lone_runs) {
            (..Self::SURE, _) => Lingering::Blind,
            (_, ..Self::LONE_RUNS) => Lingering::Watchful,
            _ => Lingering::Pointless,
        }
    }

    /// Notes, before a sleep, whether one run was seen to follow another since the last call.
    pub(super) fn rested(&mut self, saw_second_run: bool) {
        let is_lone = !saw_second_run && self.confidence >= Self::SURE;
        self.lone_runs = if is_lone { (self.lone_runs + 1).min(Self::LONE_RUNS + Self::PENALTY) } else { 0 };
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
    use super::{Lingering, Rhythm};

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
    fn a_worker_stops_lingering_only_while_each_beat_brings_one_run() {
        let mut rhythm = Rhythm::default();
        let mut beats = |ticks: std::ops::Range<u32>, runs: u32| {
            for due in ticks.map(|tick| f64::from(tick) * 1000.0) {
                rhythm.called(due);
                let lingering = rhythm.lingering();
                rhythm.rested(runs > 1 && lingering == Lingering::Watchful);
                if runs > 1 && lingering == Lingering::Pointless {
                    rhythm.called(due + 200.0);
                    rhythm.rested(false);
                }
            }
            rhythm.lingering()
        };
        assert_eq!(beats(1..3, 1), Lingering::Blind);
        assert_eq!(beats(3..30, 2), Lingering::Watchful);
        assert_eq!(beats(30..50, 1), Lingering::Pointless);
        assert_eq!(beats(50..70, 2), Lingering::Watchful);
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
