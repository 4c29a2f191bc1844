//! How a thread finds out, within a run, that its nodes are heavier than forecast.

use super::scatter;
use crate::sched::policy::constants::{ALARM_NODES, LATE_NS, LONG_NODE_NS, NOISE_NS, PATIENCE_NS, SLOW_NS};
use crate::sched::policy::narrow;
use crate::sync::Hint;

/// What the threads of a run tell each other about its costs.
#[derive(Default)]
pub(crate) struct Pulse {
    /// The sum of all changes of cost. It wraps around, and may miss a change that two threads make at once.
    pub(crate) drift: Hint,
    /// The stride of the graph that last began with counters, and its forecast's `split_weight`.
    pub(crate) stride: Hint,
    pub(crate) split_weight: Hint,
    /// What a node has lately been found to take against its forecast, or zero. A thread that steals starts with it.
    pub(crate) alarm: Hint,
    /// Whether any run has come upon a small piece that could be shared. See [`super::Payoff`].
    pub(crate) has_small_pieces: Hint,
    /// The same for a larger one.
    pub(crate) has_large_pieces: Hint,
}

/// The most that `nodes` nodes with a forecast of `expected` may take without being late.
#[inline]
fn allowance(expected: u64, nodes: u32) -> u64 {
    2 * expected + u64::from(nodes) * u64::from(NOISE_NS)
}

/// How far one thread has fallen behind the forecast.
pub(crate) struct Lag {
    /// When it last looked at the clock.
    pub(crate) looked: u64,
    behind: u64,
}

impl Lag {
    #[inline]
    pub(crate) fn new(now: u64) -> Self {
        Self { looked: now, behind: 0 }
    }

    /// Notes that `nodes` nodes with a forecast of `expected` have run since the last look. If the thread is now far
    /// behind, returns what each of them took.
    #[inline]
    pub(crate) fn look(&mut self, now: u64, nodes: u32, expected: u64) -> Option<u32> {
        let elapsed = now.saturating_sub(std::mem::replace(&mut self.looked, now));
        self.behind = (self.behind + elapsed).saturating_sub(allowance(expected, nodes));
        (self.behind >= LATE_NS).then(|| {
            self.behind = 0;
            narrow(elapsed / u64::from(nodes.max(1))).max(1)
        })
    }

    /// Whether the thread is behind by enough that the costs may be out of date.
    #[inline]
    pub(crate) fn is_slow(&self) -> bool {
        self.behind >= SLOW_NS
    }
}

/// When a thread that works with counters looks at the clock, and what it concludes.
///
/// It times each long node, and one short node in every stride. When it falls behind it raises an *alarm*: it takes every
/// node to be as heavy as those were, and times each, until a few in a row are as forecast.
pub(crate) struct Heartbeat {
    lag: Lag,
    stride: u32,
    /// How many short nodes may still start before the next look, and how many that was after the last.
    left: u32,
    granted: u32,
    /// The forecast for those that have started since.
    expected: u64,
    alarm: u32,
    /// How many more nodes must be as forecast for the alarm to end.
    suspects: u32,
    /// Since when the thread has waited for its offers to be taken.
    waiting_since: u64,
    /// Whether the first node after the start is due.
    looks_first: bool,
}

impl Heartbeat {
    #[inline(always)]
    pub(crate) fn new(stride: u32) -> Self {
        Self {
            lag: Lag::new(0),
            stride,
            left: 0,
            granted: 0,
            expected: 0,
            alarm: 0,
            suspects: 0,
            waiting_since: 0,
            looks_first: false,
        }
    }

    /// Notes that the thread begins to take nodes from its queue.
    #[inline]
    pub(crate) fn start(&mut self, now: u64) {
        let left = if self.looks_first { 0 } else { scatter(now, self.stride) };
        (self.lag, self.waiting_since, self.left, self.granted) = (Lag::new(now), now, left, left);
    }

    /// About how many runs pass between two timings of a node of this cost.
    pub(crate) fn sample_period(&self, cost: u32) -> u32 {
        if cost >= LONG_NODE_NS || self.alarm > 0 { 1 } else { self.stride }
    }

    /// Changes to the stride of a graph that the thread is beginning.
    #[inline]
    pub(crate) fn set_stride(&mut self, stride: u32) {
        if stride != self.stride {
            let started = self.granted - self.left;
            (self.stride, self.left) = (stride, scatter(self.lag.looked, stride));
            self.granted = started + self.left;
            if self.alarm > 0 {
                self.look_next();
            }
        }
    }

    /// What any node is taken to cost while there is an alarm, and otherwise zero.
    #[inline(always)]
    pub(crate) fn alarm(&self) -> u32 {
        self.alarm
    }

    pub(crate) fn raise_alarm(&mut self, cost: u32) {
        (self.alarm, self.suspects) = (cost, ALARM_NODES);
        self.look_next();
    }

    /// Makes the next node due.
    pub(crate) fn look_next(&mut self) {
        self.looks_first = true;
        self.granted -= std::mem::take(&mut self.left);
    }

    /// Whether a node of this cost is to be timed.
    #[inline(always)]
    pub(crate) fn is_due(&self, cost: u32) -> bool {
        self.left == 0 || cost >= LONG_NODE_NS
    }

    /// Notes that a node starts that was not due.
    #[inline(always)]
    pub(crate) fn count(&mut self, cost: u32) {
        self.left -= 1;
        self.expected += u64::from(cost);
    }

    /// Judges the nodes that have been counted, if there are any, before one that is due.
    #[inline]
    pub(crate) fn look(&mut self, now: impl FnOnce() -> u64) {
        let nodes = self.granted - self.left;
        self.granted = self.left;
        if nodes > 0
            && let Some(cost) = self.lag.look(now(), nodes, std::mem::take(&mut self.expected))
        {
            self.raise_alarm(cost);
        }
    }

    /// Judges a node that was due, and had this forecast.
    #[inline]
    pub(crate) fn timed(&mut self, began: u64, ended: u64, forecast: u32) {
        self.lag.looked = began;
        let time = ended.saturating_sub(began);
        if self.lag.look(ended, 1, forecast.into()).is_some()
            || (self.alarm > 0 && time > allowance(forecast.into(), 1))
        {
            return self.raise_alarm(narrow(time).max(1));
        }
        self.suspects = self.suspects.saturating_sub(1);
        if self.suspects == 0 {
            self.alarm = 0;
            if self.left == 0 {
                (self.left, self.granted) = (self.stride - 1, self.stride - 1);
            }
        }
    }

    /// Whether an offer that is still there at `now` has waited long enough to call again. It then waits afresh.
    #[inline]
    pub(crate) fn loses_patience(&mut self, now: u64) -> bool {
        let is_lost = now.saturating_sub(self.waiting_since) >= PATIENCE_NS;
        if is_lost {
            self.waiting_since = now;
        }
        is_lost
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs nodes with these forecasts and times. Gives the alarm as each starts, and how many were timed.
    fn alarms(stride: u32, nodes: impl IntoIterator<Item = (u32, u64)>) -> (Vec<u32>, usize) {
        let (mut heartbeat, mut now, mut timed) = (Heartbeat::new(stride), 0, 0);
        heartbeat.start(0);
        let start = |(forecast, time)| {
            let (is_due, began) = (heartbeat.is_due(forecast), now);
            if is_due {
                heartbeat.look(|| began)
            } else {
                heartbeat.count(forecast)
            }
            let alarm = heartbeat.alarm();
            now += time;
            if is_due {
                timed += 1;
                heartbeat.timed(began, now, forecast);
            }
            alarm
        };
        (nodes.into_iter().map(start).collect(), timed)
    }

    #[test]
    fn nodes_that_are_about_as_forecast_raise_no_alarm_and_few_are_timed() {
        let (alarms, timed) = alarms(40, (0..1000).map(|node| (100, 60 + node % 3 * 90)));
        assert_eq!((alarms.iter().max(), timed), (Some(&0), 25));
    }

    #[test]
    fn heavy_nodes_raise_an_alarm_within_a_stride_and_it_ends_after_them() {
        for first in 1..40 {
            let heavy = first..first + 30;
            let (alarms, _) = alarms(8, (0..100).map(|node| (10, if heavy.contains(&node) { 27_000 } else { 10 })));
            assert!(alarms[..=first].iter().all(|&alarm| alarm == 0));
            assert!(alarms[first + 9..=heavy.end].iter().all(|&alarm| alarm == 27_000), "{first}: {alarms:?}");
            assert!(alarms[heavy.end + ALARM_NODES as usize..].iter().all(|&alarm| alarm == 0));
        }
    }

    #[test]
    fn small_delays_add_up_to_an_alarm() {
        let (alarms, _) = alarms(16, std::iter::repeat_n((0, 250), 100));
        assert_eq!((alarms[30], alarms[60], alarms[99]), (0, 250, 250));
    }
}
