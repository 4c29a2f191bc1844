//! A histogram of how long runs take, which runners write and any thread reads, with no lock on either side.

#![forbid(unsafe_code)]

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use super::{RunError, RunErrorKind, nanoseconds};
use crate::sync::{Acquire, AtomicU64, Instant, Relaxed, Release};

/// Each doubling of the time has 2⁵ buckets, so none is wider than about 3% of its times.
const PRECISION_BITS: u32 = 5;
/// Enough for any time. loom gets one, since a model must not depend on the real clock.
const BUCKETS: usize =
    if cfg!(thunkrt_loom) { 1 } else { ((u64::BITS - PRECISION_BITS + 1) << PRECISION_BITS) as usize };

fn bucket_of(nanoseconds: u64) -> usize {
    let dropped_bits = (nanoseconds | 1).ilog2().saturating_sub(PRECISION_BITS);
    ((dropped_bits << PRECISION_BITS) as usize + (nanoseconds >> dropped_bits) as usize).min(BUCKETS - 1)
}

/// The nanoseconds that fall into a bucket.
fn times_of(bucket: usize) -> RangeInclusive<u64> {
    let dropped_bits = (bucket >> PRECISION_BITS).saturating_sub(1);
    let least = ((bucket - (dropped_bits << PRECISION_BITS)) as u64) << dropped_bits;
    least..=least | ((1 << dropped_bits) - 1)
}

/// A run is written in the order of these fields, and they are read in the opposite order. So a reader has every run
/// that it counts as missed or failed in its buckets too, and none there that is longer than its `longest`.
struct Counts {
    longest: AtomicU64,
    buckets: Box<[AtomicU64]>,
    missed: AtomicU64,
    failed: AtomicU64,
}

/// Keeps a histogram of how long runs take, and counts those that miss their deadline or fail.
///
/// Give it to any number of runners with `set_monitor`, and read it from any thread. Clones share the counts. Neither
/// side ever waits for the other, and a run allocates nothing for it.
///
/// ```
/// use std::time::Duration;
/// use thunkrt::{Monitor, Pool, RunOptions, tasks::TaskGraph};
///
/// let mut graph = TaskGraph::<Duration>::new();
/// graph.task("work", (), |(), task| std::thread::sleep(*task.context()));
/// let mut runner = graph.build(&Pool::inline())?;
/// runner.set_options(RunOptions::default().timeout(Duration::from_millis(1)).report_deadline_only(true));
/// let monitor = Monitor::new();
/// runner.set_monitor(Some(monitor.clone()));
///
/// runner.run(&Duration::from_millis(2))?;
/// let latencies = std::thread::spawn(move || monitor.latencies()).join().unwrap();
/// assert_eq!((latencies.runs(), latencies.missed_deadlines()), (1, 1));
/// println!("99% of runs took at most {:?}", latencies.quantile(0.99));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Monitor(Arc<Counts>);

impl Default for Monitor {
    fn default() -> Self {
        // Hiding the zero makes the compiler write it, so that no page is first touched in a run.
        let zero = || AtomicU64::new(std::hint::black_box(0));
        let buckets = (0..BUCKETS).map(|_| zero()).collect();
        Self(Arc::new(Counts { longest: zero(), buckets, missed: zero(), failed: zero() }))
    }
}

impl Monitor {
    /// A monitor that has seen no run. It takes 15 KiB.
    pub fn new() -> Self {
        Self::default()
    }

    /// A copy of the counts so far, which allocates. Runs that end meanwhile may be counted in part: as runs, and not
    /// yet as missed or failed.
    pub fn latencies(&self) -> Latencies {
        let counts = &*self.0;
        // Each pairs with the addition to the same word in `record`.
        let failed = counts.failed.load(Acquire);
        let missed = counts.missed.load(Acquire);
        let buckets = counts.buckets.iter().map(|bucket| bucket.load(Acquire)).collect();
        Latencies { longest: counts.longest.load(Relaxed), buckets, missed, failed }
    }

    fn record(&self, nanoseconds: u64, has_missed: bool, has_failed: bool) {
        let counts = &*self.0;
        // The first test spares most runs a write. loom always writes, since a model must not depend on the real clock.
        if cfg!(thunkrt_loom) || nanoseconds > counts.longest.load(Relaxed) {
            counts.longest.fetch_max(nanoseconds, Relaxed);
        }
        // Each pairs with the load of the same word in `latencies`, which then sees the fields before it.
        counts.buckets[bucket_of(nanoseconds)].fetch_add(1, Release);
        if has_missed {
            counts.missed.fetch_add(1, Release);
        }
        if has_failed {
            counts.failed.fetch_add(1, Release);
        }
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Monitor").field(&self.latencies()).finish()
    }
}

/// What a [`Monitor`] had counted at one moment. Its times are all zero if that is no run.
#[derive(Clone, PartialEq, Eq)]
pub struct Latencies {
    longest: u64,
    buckets: Box<[u64]>,
    missed: u64,
    failed: u64,
}

impl Latencies {
    /// The runs that have ended, however they did. One that was refused, or whose future was dropped, is not counted.
    pub fn runs(&self) -> u64 {
        self.buckets.iter().sum()
    }

    /// The runs that ended after their deadline, whether it was enforced or only reported.
    pub fn missed_deadlines(&self) -> u64 {
        self.missed
    }

    /// The runs that ended with an error of any kind.
    pub fn failures(&self) -> u64 {
        self.failed
    }

    /// The time within which this fraction of the runs ended: 0.5 gives the median. It is never too low, and at most
    /// 3.2% too high. A fraction outside 0 to 1 counts as the nearer of those.
    pub fn quantile(&self, fraction: f64) -> Duration {
        // Without the allowance, a product such as 0.07 × 100 would be rounded up to 8.
        let rank = (fraction * self.runs() as f64 * (1.0 - f64::EPSILON)).ceil() as u64;
        let (mut counted, mut time) = (0, Duration::ZERO);
        for (times, runs) in self.buckets() {
            (counted, time) = (counted + runs, *times.end());
            if counted >= rank {
                break;
            }
        }
        time
    }

    /// The longest run. It is exact, except after [`since`](Self::since), where it is as precise as a quantile.
    pub fn max(&self) -> Duration {
        self.quantile(1.0)
    }

    /// The mean time of a run, within 1.6%.
    pub fn mean(&self) -> Duration {
        let twice_total = |(times, runs): (RangeInclusive<Duration>, u64)| {
            (times.start().as_nanos() + times.end().as_nanos()) * u128::from(runs)
        };
        let mean = self.buckets().map(twice_total).sum::<u128>().checked_div(2 * u128::from(self.runs()));
        Duration::from_nanos(mean.unwrap_or(0) as u64)
    }

    /// The histogram: each range of times that has any runs, and how many. The shortest comes first.
    pub fn buckets(&self) -> impl Iterator<Item = (RangeInclusive<Duration>, u64)> {
        self.buckets.iter().enumerate().filter(|(_, runs)| **runs > 0).map(|(bucket, &runs)| {
            let (least, most) = times_of(bucket).into_inner();
            let most = if bucket == BUCKETS - 1 { self.longest } else { most.min(self.longest).max(least) };
            (Duration::from_nanos(least)..=Duration::from_nanos(most), runs)
        })
    }

    /// Only the runs that were counted after `earlier`, which is from the same monitor: those of the last second, say.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        let buckets = self.buckets.iter().zip(&earlier.buckets).map(|(now, before)| now.saturating_sub(*before));
        Self {
            longest: self.longest,
            buckets: buckets.collect(),
            missed: self.missed.saturating_sub(earlier.missed),
            failed: self.failed.saturating_sub(earlier.failed),
        }
    }
}

impl fmt::Debug for Latencies {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Latencies")
            .field("runs", &self.runs())
            .field("missed_deadlines", &self.missed)
            .field("failures", &self.failed)
            .field("median", &self.quantile(0.5))
            .field("p99", &self.quantile(0.99))
            .field("max", &self.max())
            .finish()
    }
}

/// A runner's side of its monitor.
#[derive(Default)]
pub(super) struct Stopwatch {
    pub(super) monitor: Option<Monitor>,
    /// When the run began that is being timed.
    began: Option<Instant>,
}

impl Stopwatch {
    pub(super) fn start(&mut self) {
        self.began = self.monitor.as_ref().map(|_| Instant::now());
    }

    /// A nested run is also late if the deadline of the run around it has stopped it.
    pub(super) fn stop(&mut self, result: &Result<(), RunError>, has_overrun: bool) {
        if let (Some(monitor), Some(began)) = (&self.monitor, self.began.take()) {
            let is_late =
                has_overrun || result.as_ref().is_err_and(|error| error.kind() == RunErrorKind::DeadlineMissed);
            monitor.record(nanoseconds(began.elapsed()), is_late, result.is_err());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn monitor_of(times: impl IntoIterator<Item = u64>) -> Monitor {
        let monitor = Monitor::new();
        times.into_iter().for_each(|time| monitor.record(time, false, false));
        monitor
    }

    #[test]
    fn the_buckets_cover_every_time_once_and_are_narrow() {
        let mut next = Some(0);
        for bucket in 0..BUCKETS {
            let (least, most) = times_of(bucket).into_inner();
            assert_eq!((Some(least), bucket_of(least), bucket_of(most)), (next, bucket, bucket));
            assert!(most - least <= least / 32);
            next = most.checked_add(1);
        }
        assert_eq!(next, None);
    }

    #[test]
    fn quantiles_are_never_low_and_the_longest_run_is_exact() {
        let times: Vec<u64> = (1..=1000).map(|run| run * run * 37).collect();
        let latencies = monitor_of(times.iter().copied()).latencies();
        for (rank, &time) in (1..).zip(&times) {
            let found = latencies.quantile(f64::from(rank) / 1000.0).as_nanos() as u64;
            assert!((time..=time + time / 32).contains(&found), "{rank}: {found} for {time}");
        }
        assert_eq!(latencies.max(), Duration::from_millis(37));
        let mean = times.iter().sum::<u64>() / 1000;
        assert!((latencies.mean().as_nanos() as u64).abs_diff(mean) <= mean / 64);
        assert_eq!(monitor_of([u64::MAX]).latencies().max(), Duration::from_nanos(u64::MAX));
    }

    #[test]
    fn odd_fractions_and_empty_histograms_have_answers() {
        let latencies = monitor_of([3, 5, 9]).latencies();
        let quantiles =
            [-1.0, 0.0, f64::NAN, 2.0, f64::INFINITY].map(|fraction| latencies.quantile(fraction).as_nanos());
        assert_eq!(quantiles, [3, 3, 3, 9, 9]);
        let empty = Monitor::new().latencies();
        assert_eq!([empty.quantile(0.5), empty.max(), empty.mean()], [Duration::ZERO; 3]);
    }

    #[test]
    fn a_window_has_only_its_own_runs() {
        let monitor = monitor_of([1_000_000]);
        monitor.record(7, true, true);
        let earlier = monitor.latencies();
        monitor.record(20, true, false);
        let window = monitor.latencies().since(&earlier);
        assert_eq!((window.runs(), window.missed_deadlines(), window.failures()), (1, 1, 0));
        assert_eq!(window.max(), Duration::from_nanos(20));
        assert_eq!(earlier.since(&monitor.latencies()).runs(), 0);
    }
}
