//! Timing each thunk.

#![forbid(unsafe_code)]

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use super::nodes::NodeTable;
use crate::sched::nanoseconds;
use crate::thunk::{SequencedThunk, ThunkInfo, ThunkKind};

/// The calls and the time of each node.
///
/// Relaxed accesses are enough: the scheduler orders the calls of one node, and the rest happens between runs.
pub(super) struct Timers {
    on: AtomicBool,
    totals: Box<[(AtomicU64, AtomicU64)]>,
}

impl Timers {
    pub(super) fn new(nodes: usize) -> Self {
        Self { on: AtomicBool::new(false), totals: (0..nodes).map(|_| Default::default()).collect() }
    }

    #[inline]
    pub(super) fn are_on(&self) -> bool {
        self.on.load(Relaxed)
    }

    pub(super) fn restart(&self, on: bool) {
        self.on.store(on, Relaxed);
        self.totals.iter().flat_map(|(calls, time)| [calls, time]).for_each(|total| total.store(0, Relaxed));
    }

    /// A node that resumes adds to its time but not to its calls.
    #[inline]
    pub(super) fn time<R>(&self, node: usize, starts: bool, work: impl FnOnce() -> R) -> R {
        let start = Instant::now();
        let result = work();
        let (elapsed, (calls, time)) = (nanoseconds(start.elapsed()), &self.totals[node]);
        calls.store(calls.load(Relaxed) + u64::from(starts), Relaxed);
        time.store(time.load(Relaxed).saturating_add(elapsed), Relaxed);
        result
    }
}

/// How often one thunk ran and for how long, summed over runs and local devices.
#[derive(Clone, Debug)]
pub struct ThunkProfile {
    pub(super) thunk: SequencedThunk,
    depth: usize,
    calls: u64,
    time: Duration,
}

impl ThunkProfile {
    pub(super) fn all(table: &NodeTable) -> Vec<Self> {
        if !table.timers.are_on() {
            return Vec::new();
        }
        let flattened = &table.executable.0.flattened;
        let mut totals = vec![(0, Duration::ZERO); flattened.thunks.len()];
        for (node, (calls, time)) in table.timers.totals.iter().enumerate() {
            if let Some(total) = table.thunk_of(node).map(|position| &mut totals[position]) {
                *total = (total.0 + calls.load(Relaxed), total.1 + Duration::from_nanos(time.load(Relaxed)));
            }
        }
        let describe = |&(position, depth): &(usize, usize)| {
            let (calls, time) = totals[position];
            Self { thunk: flattened.thunks[position].clone(), depth, calls, time }
        };
        flattened.order.iter().map(describe).collect()
    }

    /// Where the thunk came from.
    pub fn info(&self) -> &ThunkInfo {
        self.thunk.info()
    }

    /// What kind of thunk it is.
    pub fn kind(&self) -> ThunkKind {
        self.thunk.kind()
    }

    /// How many thunks it is nested in.
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// How often it started.
    pub fn calls(&self) -> u64 {
        self.calls
    }

    /// The wall time of all its calls, without nested thunks and waits. Each call includes one reading of the clock.
    pub fn time(&self) -> Duration {
        self.time
    }

    /// The estimate of one call on one thread that the scheduler started from.
    pub fn estimate(&self) -> Option<Duration> {
        self.thunk.cost()
    }
}
