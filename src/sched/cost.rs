//! What each node costs, and whether a graph is worth sharing. All times are in nanoseconds.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::Mode;
use super::schedule::{Schedule, Scope};
use crate::sync::Hint;

/// What a node of unknown cost is taken to cost.
pub(super) const UNKNOWN: u32 = 100_000;
/// A thread offers all its other nodes before it starts one that costs this much.
pub(super) const LONG_NODE: u32 = 4_000;
/// A ready queue is split when it holds this much work: about three transfers of a cache line.
pub(super) const HAND_OFF: u64 = 500;

/// What tracking one node or edge costs when several threads do it.
const TRACKING: u64 = 10;
/// What it costs to get a helper going and to hear that it has finished.
const SHARING: u64 = 1_000;

/// The entries into a graph from one timing of the whole to the next.
const CHECK_PERIOD: u32 = 8;
/// The checks after which every node is timed again, even if the whole takes as long as before.
const CHECKS_PER_PROFILE: u32 = 128;

pub(crate) fn nanoseconds(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)
}

/// What is known of one node's cost.
#[derive(Default)]
pub(super) struct Estimate {
    /// The cost, and the flags below.
    cost: Hint,
    /// The work that a helper gains by taking the node: its own, and some of what follows it.
    pub(super) weight: Hint,
    /// The cost of the longest path that starts with it.
    pub(super) path: Hint,
    /// The weight of the nodes before it in its fan, as the bits of an `f32`.
    pub(super) elder_weight: Hint,
}

impl Estimate {
    /// The node's next run is to be timed.
    const SAMPLE: u32 = 1 << 31;
    /// That time counts only if it is lower: interruptions and cold caches only ever add.
    const REFINE: u32 = 1 << 30;
    /// The cost has been neither hinted nor timed.
    const GUESSED: u32 = 1 << 29;
    const MAX: u32 = Self::GUESSED - 1;

    pub(super) fn new(hint: Option<u64>) -> Self {
        let estimate = Self::default();
        estimate.cost.set(hint.map_or(UNKNOWN | Self::GUESSED, |cost| cost.min(Self::MAX.into()) as u32));
        estimate
    }

    #[inline]
    pub(super) fn cost(&self) -> u32 {
        self.cost.get() & Self::MAX
    }

    #[inline]
    pub(super) fn wants_sample(&self) -> bool {
        self.cost.get() & Self::SAMPLE != 0
    }

    /// Whether the node is known to be short, and is not to be timed.
    #[inline(always)]
    pub(super) fn is_routine(&self) -> bool {
        self.cost.get() < LONG_NODE
    }

    /// Records a time taken between two readings of the clock.
    pub(super) fn record(&self, elapsed: u64) {
        let ceiling = if self.cost.get() & Self::REFINE != 0 { self.cost() } else { Self::MAX };
        self.cost.set(elapsed.saturating_sub(clock_overhead()).min(ceiling.into()) as u32);
    }

    pub(super) fn known(&self) -> Option<Duration> {
        (self.cost.get() & Self::GUESSED == 0).then(|| Duration::from_nanos(self.cost().into()))
    }

    pub(super) fn inherit(&self, other: &Self) {
        if other.known().is_some() {
            self.cost.set(other.cost());
        }
    }
}

/// The time between two readings of the clock with nothing between them. A runner's creation measures it first.
pub(super) fn clock_overhead() -> u64 {
    static OVERHEAD: OnceLock<u64> = OnceLock::new();
    *OVERHEAD.get_or_init(|| {
        let mut samples = [(); 31].map(|()| nanoseconds(Instant::now().elapsed()));
        *samples.select_nth_unstable(15).1
    })
}

/// What the costs say about one graph.
#[derive(Clone, Copy, Default)]
pub(super) struct Forecast {
    /// What sharing the graph would save. Zero means that a plain loop is as good.
    pub(super) saving: u32,
    /// A whole run outside these times means that the costs are out of date.
    shortest: u64,
    longest: u64,
}

impl Forecast {
    /// Also derives each node's weight and path from the costs.
    pub(super) fn new(schedule: &Schedule, scope: &Scope, estimates: &[Estimate], threads: usize, mode: Mode) -> Self {
        let (mut work, mut span, mut steps) = (0, 0, 0);
        for node in scope.nodes.clone().rev() {
            let estimate = &estimates[node as usize];
            let ahead = schedule.successors(node).map(|next| estimates[next].path.get()).max().unwrap_or(0);
            let path = ahead.saturating_add(estimate.cost());
            estimate.path.set(path);
            // A trivial node is not worth moving for what follows it: its holder will get there as soon.
            estimate.weight.set(path.min(estimate.cost().saturating_mul(16)));
            work += u64::from(estimate.cost());
            span = span.max(u64::from(path));
            steps += 1 + schedule.links(node).len() as u64;
        }
        schedule.fans(scope).for_each(|fan| fan.add_up_weights(estimates));
        let shared = span.max((work + steps * TRACKING) / threads as u64) + SHARING;
        let (saving, longest_tracked) = (work.saturating_sub(shared), 2 * (work + steps * TRACKING) + SHARING);
        if saving > work / 16 {
            Self { saving: saving.min(u32::MAX.into()) as u32, shortest: shared / 2, longest: longest_tracked }
        } else if mode == Mode::Graph {
            Self { saving: 0, shortest: 0, longest: longest_tracked }
        } else {
            Self { saving: 0, shortest: 0, longest: work * 3 / 2 + scope.nodes.len() as u64 * TRACKING + SHARING }
        }
    }
}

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
pub(super) struct Tuner {
    pub(super) forecast: Forecast,
    phase: Phase,
    /// The entries left before the next one that is timed.
    countdown: u32,
    /// When the entry that is being checked began.
    began: Option<Instant>,
    /// Whether the costs have changed since the forecast.
    stale: bool,
}

impl Tuner {
    pub(super) fn new(forecast: Forecast, measure: bool) -> Self {
        let phase = if measure { Phase::Profile { left: 3, refine: false } } else { Phase::Off };
        Self { forecast, phase, countdown: 0, began: None, stale: false }
    }

    /// Notes an entry into the graph, whose nodes have `estimates`. Returns whether they are to be timed.
    #[inline]
    pub(super) fn begin<'a>(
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
                    // A node that a failed run never reached has no sample to refine.
                    let refine = if refine && !estimate.wants_sample() { Estimate::REFINE } else { 0 };
                    estimate.cost.set(estimate.cost.get() & !Estimate::REFINE | Estimate::SAMPLE | refine);
                }
                self.stale = true;
                self.phase = match left {
                    1 => Phase::Watch { checks: 0, suspect: false },
                    _ => Phase::Profile { left: left - 1, refine: true },
                };
            }
        }
        self.stale
    }

    /// Notes that the graph has finished.
    #[inline]
    pub(super) fn end(&mut self) {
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
            self.phase = Phase::Profile { left: 2, refine: false };
        } else {
            self.phase = Phase::Watch { checks: checks + 1, suspect: !as_forecast };
            self.countdown = if as_forecast { CHECK_PERIOD - 1 } else { 0 };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::{BufferUse, ExecutionGraph, Uses};
    use crate::sched::ScheduleBuilder;

    /// The saving forecast on two threads for nodes with these costs, which each write the given byte.
    fn saving(nodes: &[(u64, usize)]) -> u32 {
        let writing = |&(_, byte): &(u64, usize)| Uses::default().buffer(BufferUse::write(0, byte..byte + 1)).clone();
        let graph = ExecutionGraph::new(&nodes.iter().map(writing).collect::<Vec<_>>()).unwrap();
        let estimates: Vec<_> = nodes.iter().map(|&(cost, _)| Estimate::new(Some(cost))).collect();
        let schedule = ScheduleBuilder::new(&graph, []).build();
        Forecast::new(&schedule, &schedule.scopes[0], &estimates, 2, Mode::Auto).saving
    }

    #[test]
    fn cost_and_shape_decide_whether_to_share_and_not_the_count_of_nodes() {
        let independent = |count, cost| (0..count).map(|byte| (cost, byte)).collect::<Vec<_>>();
        assert_eq!(saving(&independent(5000, 4)), 0);
        assert_eq!(saving(&independent(4, 200)), 0);
        assert!(saving(&independent(1000, 100)) > 40_000);
        assert!(saving(&independent(2, 10_000)) > 8_000);
        assert_eq!(saving(&[(50_000, 0), (50_000, 0), (2_000, 1)]), 0);
    }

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
