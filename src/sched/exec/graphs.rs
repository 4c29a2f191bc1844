//! Entering a graph: as a plain loop over its nodes, with or without looks at the clock, or with counters.

#![forbid(unsafe_code)]

use super::executor::{Executor, Status};
use super::{Calls, Progress, RunScope};
use crate::sched::Mode;
use crate::sched::policy::constants::MAX_PLAIN_DEPTH;
use crate::sched::policy::{Forecast, Lag, Pace};
use crate::sched::roles::{HeldGraph, InOrder, Rest, Stopped};
use crate::sync::clock;

/// How a graph is to be run this time.
#[derive(Clone, Copy)]
pub(super) enum Strategy {
    Plain,
    /// As a plain loop that hands over to the counters if its nodes prove heavy.
    Watched(Pace),
    /// With counters, for this forecast saving, and with looks at this stride if the graph has a forecast.
    Tracked {
        saving: u32,
        stride: Option<u32>,
    },
}

impl Strategy {
    /// With counters, although no saving is forecast.
    pub(super) const COUNTERS: Self = Self::Tracked { saving: 0, stride: None };

    /// Decides how to run a graph that this thread is entering.
    #[inline(always)]
    pub(super) fn choose(scope: &RunScope<'_>, held: &mut HeldGraph<'_>) -> Self {
        let (run, graph) = (scope.run, held.graph());
        let (settings, nodes) = (run.settings(), graph.nodes.len() as u32);
        let mode = settings.options.mode;
        if mode == Mode::Graph && graph.is_sequential && nodes > 0 {
            return Self::COUNTERS;
        }
        if graph.is_sequential || mode == Mode::Plain || (mode == Mode::Auto && settings.limit == 1) {
            return Self::Plain;
        }
        held.with_policy(|policy| {
            let renew = || Forecast::new(&run.schedule, graph, &run.estimates, settings.limit);
            let forecast = *policy.enter(run.pulse.drift.get(), renew);
            let saving = match forecast.saving {
                saving if mode == Mode::Graph => Some(saving),
                0 => None,
                saving => run.is_worth_sharing(saving, forecast.work / u64::from(nodes)),
            };
            match saving {
                Some(saving) => {
                    run.pulse.split_weight.update(forecast.split_weight);
                    Self::Tracked { saving, stride: Some(policy.tracked_stride(nodes)) }
                }
                None if settings.is_timed => policy.pace(nodes, clock::now).map_or(Self::Plain, Self::Watched),
                None => Self::Plain,
            }
        })
    }
}

/// Each method gives the graph back if it has finished here, and otherwise leaves it to the counters.
impl<'a, N: Calls> Executor<'a, N> {
    #[inline(never)]
    pub(super) fn enter(&mut self, mut graph: HeldGraph<'a>) -> Option<HeldGraph<'a>> {
        let is_too_deep = self.depth >= MAX_PLAIN_DEPTH && !graph.graph().nodes.is_empty();
        let strategy = match Strategy::choose(self.scope, &mut graph) {
            Strategy::Plain | Strategy::Watched(_) if is_too_deep => Strategy::COUNTERS,
            strategy => strategy,
        };
        self.depth += 1;
        let finished = self.run_graph(graph, strategy);
        self.depth -= 1;
        finished
    }

    #[inline(always)]
    pub(super) fn run_graph(&mut self, graph: HeldGraph<'a>, strategy: Strategy) -> Option<HeldGraph<'a>> {
        match strategy {
            Strategy::Plain if self.scope.participant.may_leave() => self.run_leavable(graph.in_order()),
            Strategy::Plain => self.run_plain(graph.in_order()),
            Strategy::Watched(pace) => {
                self.watched += 1;
                let finished = self.run_watched(graph.in_order(), pace);
                self.watched -= 1;
                finished
            }
            Strategy::Tracked { saving, stride } => {
                self.frontier.open(graph, saving, stride);
                None
            }
        }
    }

    #[inline(always)]
    pub(super) fn run_plain(&mut self, order: InOrder<'a>) -> Option<HeldGraph<'a>> {
        self.run_until(order, u32::MAX).map(InOrder::finish)
    }

    #[inline(always)]
    fn run_until(&mut self, mut order: InOrder<'a>, end: u32) -> Option<InOrder<'a>> {
        loop {
            match order.run_until(end, self.scope, self.nodes) {
                Ok(order) => return Some(order),
                Err(stopped) => order = self.follow_up_in_order(stopped)?,
            }
        }
    }

    /// A plain loop on a worker, which a more urgent run can call away before any node.
    #[inline(never)]
    fn run_leavable(&mut self, mut order: InOrder<'a>) -> Option<HeldGraph<'a>> {
        while let Some(next) = order.remaining().next() {
            order = self.unless_called_away(order)?;
            order = self.run_until(order, next + 1)?;
        }
        Some(order.finish())
    }

    #[inline(always)]
    fn unless_called_away(&mut self, order: InOrder<'a>) -> Option<InOrder<'a>> {
        if !self.is_called_away() {
            return Some(order);
        }
        self.frontier.held.take_over_before(order);
        self.frontier.heartbeat.look_next();
        None
    }

    /// A plain loop that looks at the clock after its first node, and then after every stride.
    #[inline(never)]
    fn run_watched(&mut self, mut order: InOrder<'a>, pace: Pace) -> Option<HeldGraph<'a>> {
        let (all, estimates) = (order.remaining(), &self.scope.run.get().estimates);
        let remaining_cost = |node| if node < all.end { estimates[node as usize].remaining.get() } else { 0 };
        let (mut lag, mut was_slow) = (Lag::new(pace.began), false);
        let mut sample = pace.first_sample.map_or(u32::MAX, |position| all.start + position);
        while let Some(first) = order.remaining().next() {
            order = self.unless_called_away(order)?;
            let now = if first == sample {
                sample += pace.stride;
                let (node, rest) = order.next();
                let status = if self.should_stop() { Status::Suspended } else { self.advance(node, Progress::START) };
                let now = clock::now();
                self.frontier.record(first, (lag.looked, now), pace.sample_period, matches!(status, Status::Nested));
                order = self.go_on_after(status, rest)?;
                now
            } else {
                order = self.run_until(order, sample.min(first + if first == all.start { 1 } else { pace.stride }))?;
                if order.remaining().is_empty() {
                    break;
                }
                clock::now()
            };
            let next = order.remaining().start;
            let alarm = lag.look(now, next - first, remaining_cost(first).saturating_sub(remaining_cost(next)).into());
            was_slow |= alarm.is_some() || lag.is_slow();
            if let Some(cost) =
                alarm.filter(|&cost| order.remaining().len() > 1 && self.scope.run.settings().reacts_to(cost.into()))
            {
                order.with_policy(|policy| policy.finish(true));
                self.frontier.raise_alarm(cost);
                self.frontier.held.take_over_before(order);
                return None;
            }
        }
        order.with_policy(|policy| policy.finish(was_slow));
        Some(order.finish())
    }

    #[inline(always)]
    pub(super) fn follow_up_in_order(&mut self, Stopped { node, reply, rest }: Stopped<'a>) -> Option<InOrder<'a>> {
        let status = self.follow_up(node, Progress::START, reply);
        self.go_on_after(status, rest)
    }

    /// A plain loop goes on only after a node that has finished.
    #[inline(always)]
    fn go_on_after(&mut self, status: Status, rest: Rest<'a>) -> Option<InOrder<'a>> {
        if let Status::Done(node, _) = status {
            return Some(rest.resume(node));
        }
        self.frontier.held.take_over(rest);
        None
    }
}
