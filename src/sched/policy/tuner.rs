//! When to time a graph's nodes again.

use super::constants::{CHECK_PERIOD, CHECKS_PER_PROFILE, FIRST_PROFILES, LATER_PROFILES};
use super::{Estimate, Forecast, nanoseconds};
use crate::sync::Instant;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// Nothing is timed.
    Off,
    /// Each node is timed, in this many more entries.
    Profile { left: u8, refine: bool },
    /// The whole is timed now and then. `suspect` means that the last time was not as forecast.
    Watch { checks: u32, suspect: bool },
}

/// Keeps one graph's costs up to date while reading the clock as seldom as it can.
///
/// A change that the forecast rules out is noticed within [`CHECK_PERIOD`] entries, confirmed by one more and measured
/// by two more.
pub(crate) struct Tuner {
    pub(crate) forecast: Forecast,
    phase: Phase,
    /// The entries left before the next one that is timed.
    countdown: u32,
    /// When the entry that is being checked began.
    began: Option<Instant>,
    /// Whether the costs have changed since the forecast.
    stale: bool,
}

impl Tuner {
    pub(crate) fn new(forecast: Forecast, measure: bool) -> Self {
        let phase = if measure { Phase::Profile { left: FIRST_PROFILES, refine: false } } else { Phase::Off };
        Self { forecast, phase, countdown: 0, began: None, stale: false }
    }

    /// Notes an entry into the graph, whose nodes have `estimates`. Returns whether they are to be timed.
    #[inline]
    pub(crate) fn begin<'a>(
        &mut self,
        estimates: impl FnOnce() -> &'a [Estimate],
        forecast: impl FnOnce() -> Forecast,
    ) -> bool {
        if self.countdown > 0 {
            self.countdown -= 1;
            return false;
        }
        self.begin_timed(estimates(), forecast)
    }

    #[cold]
    fn begin_timed(&mut self, estimates: &[Estimate], forecast: impl FnOnce() -> Forecast) -> bool {
        if std::mem::take(&mut self.stale) {
            self.forecast = forecast();
        }
        self.began = None;
        match self.phase {
            Phase::Off => self.countdown = u32::MAX,
            Phase::Watch { .. } => self.began = Some(Instant::now()),
            Phase::Profile { left, refine } => {
                for estimate in estimates {
                    estimate.request_sample(refine);
                }
                self.stale = true;
                self.phase = match left {
                    1 => Phase::Watch { checks: 0, suspect: false },
                    _ => Phase::Profile { left: left - 1, refine: true },
                };
            }
        }
        // The costs are stale exactly when this entry is about to measure them.
        self.stale
    }

    /// Notes that the graph has finished.
    #[inline]
    pub(crate) fn end(&mut self) {
        if let Some(began) = self.began {
            self.began = None;
            self.check(nanoseconds(began.elapsed()));
        }
    }

    #[cold]
    fn check(&mut self, elapsed: u64) {
        let Phase::Watch { checks, suspect } = self.phase else { return };
        let as_forecast = (self.forecast.shortest..=self.forecast.longest).contains(&elapsed);
        if checks == CHECKS_PER_PROFILE || (suspect && !as_forecast) {
            self.phase = Phase::Profile { left: LATER_PROFILES, refine: false };
        } else {
            self.phase = Phase::Watch { checks: checks + 1, suspect: !as_forecast };
            self.countdown = if as_forecast { CHECK_PERIOD - 1 } else { 0 };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The entries, of `entries`, in which the nodes are timed and in which the whole is.
    fn readings(entries: usize, time_of: impl Fn(usize) -> u64) -> (Vec<usize>, usize) {
        let forecast = Forecast { saving: 0, shortest: 0, longest: 100 };
        let (mut tuner, mut profiled, mut checks) = (Tuner::new(forecast, true), Vec::new(), 0);
        for entry in 0..entries {
            if tuner.begin(|| &[], || forecast) {
                profiled.push(entry);
            } else if tuner.began.take().is_some() {
                checks += 1;
                tuner.check(time_of(entry));
            }
        }
        (profiled, checks)
    }

    #[test]
    fn steady_work_is_seldom_timed_and_one_slow_run_is_ignored() {
        let (profiled, checks) = readings(1100, |entry| if entry == 43 { 5000 } else { 50 });
        assert_eq!((&*profiled, checks), (&[0, 1, 2, 1021, 1022][..], 139));
    }

    #[test]
    fn a_lasting_change_is_measured_within_eleven_entries() {
        for change in 20..40 {
            let (profiled, _) = readings(60, |entry| if entry >= change { 5000 } else { 50 });
            assert!(profiled[3] > change && profiled[4] < change + 11, "{change}: {profiled:?}");
        }
    }
}
