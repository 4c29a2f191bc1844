//! Parallel loops: each thread has a contiguous part of the chunks, and steals from the back of the others'.
//!
//! Every chunk is in exactly one call of the body, which is what makes [`NodeContext::parallel_chunks`] sound.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::NonNull;

use crossbeam_utils::CachePadded;

use super::{Calls, RunScope};
use crate::sched::platform::FloatMode;
use crate::sched::policy::constants::{
    CROWDED_LOOP, LOOP_PROBE_DIVISOR, MAX_CLAIM_NS, MAX_SEATS, MIN_CLAIM_NS, MIN_TIMED_PROGRAM_LOOP_NS, PATIENCE_NS,
};
use crate::sched::policy::{LoopCost, loop_threads, narrow};
use crate::sched::roles::{InRun, Participant};
use crate::sched::run::FirstError;
use crate::sched::wake::Call;
use crate::sched::{NodeContext, RunError, StopSignal, TraceEventKind};
use crate::sync::{AtomicU64, Hint, Relaxed, SharedPtr, clock};

type LoopBody<'a> = dyn Fn(Range<usize>, usize) -> Result<(), RunError> + Sync + 'a;

/// [`Task`](crate::sched::tasks::Task) documents these. Costs here are in nanoseconds.
impl NodeContext<'_> {
    #[inline]
    pub(crate) fn parallel_for(
        &self,
        chunks: usize,
        cost_ns: u64,
        body: impl Fn(Range<usize>, usize) + Sync,
    ) -> Result<(), RunError> {
        self.try_parallel_for(chunks, cost_ns, move |range, participant| {
            body(range, participant);
            Ok(())
        })
    }

    #[inline]
    pub(crate) fn try_parallel_for(
        &self,
        chunks: usize,
        cost_ns: u64,
        body: impl Fn(Range<usize>, usize) -> Result<(), RunError> + Sync,
    ) -> Result<(), RunError> {
        run(self.scope, self.node(), chunks, cost_ns, &body)
    }

    pub(crate) fn parallel_chunks<T: Send>(
        &self,
        data: &mut [T],
        chunk_len: usize,
        cost_ns: u64,
        body: impl Fn(usize, &mut [T]) + Sync,
    ) -> Result<(), RunError> {
        let (len, chunk_len) = (data.len(), chunk_len.max(1));
        // The threads share only the address. Each gets pieces of its own, which is why `T: Send` is enough.
        let address = SharedPtr(NonNull::from(data).cast::<()>());
        self.parallel_for(len.div_ceil(chunk_len), cost_ns, |chunks, _| {
            let (start, end) = (chunks.start * chunk_len, len.min(chunks.end.saturating_mul(chunk_len)));
            // SAFETY: the ranges are disjoint and within the slice, which is borrowed until the loop ends.
            body(start, unsafe {
                std::slice::from_raw_parts_mut(address.cast::<T>().0.as_ptr().add(start), end - start)
            });
        })
    }
}

#[inline]
fn run(scope: &RunScope<'_>, node: u32, chunks: usize, cost: u64, body: &LoopBody<'_>) -> Result<(), RunError> {
    let settings = scope.run.settings();
    let is_trivial = chunks < 2 || (settings.is_program && cost < MIN_TIMED_PROGRAM_LOOP_NS);
    if settings.limit > 1 && !is_trivial && scope.can_share() {
        run_or_share(Loop { scope, node, body, chunks: 0..chunks, cost })
    } else {
        Loop { scope, node, body, chunks: 0..chunks, cost }.run_alone()
    }
}

/// Some chunks of a loop, and their forecast.
#[derive(Clone)]
struct Loop<'a> {
    scope: &'a RunScope<'a>,
    node: u32,
    body: &'a LoopBody<'a>,
    chunks: Range<usize>,
    cost: u64,
}

/// Runs a loop that other threads could help with, and remembers if it had much more work than it was said to.
#[inline(never)]
fn run_or_share(whole: Loop<'_>) -> Result<(), RunError> {
    let (run, stated) = (whole.scope.run, whole.cost);
    let (settings, memory) = (run.settings(), &run.estimates[whole.node as usize].loops);
    if !settings.is_timed {
        return whole.share_if_worth_it().unwrap_or_else(|| whole.run_alone().map(|()| 0)).map(drop);
    }
    let remembered = Some(memory.get()).filter(|&time| settings.reacts_to(time)).unwrap_or(0);
    let whole = Loop { cost: stated.max(remembered), ..whole };
    // A loop that is said to be cheap is one range until it has proved otherwise, and compiled code keeps to its forecast.
    let is_trusted = remembered == 0 && (settings.is_program || loop_threads(stated) < 2);
    let work =
        whole.share_if_worth_it().unwrap_or_else(|| if is_trusted { whole.time_alone() } else { whole.probe() })?;
    memory.record(work, stated);
    Ok(())
}

/// A method that returns a time gives the loop's work: about what it would have taken on this thread.
impl Loop<'_> {
    #[inline]
    fn run_alone(&self) -> Result<(), RunError> {
        let (settings, seat, chunks) = (self.scope.run.settings(), self.scope.participant.seat(), self.chunks.clone());
        if self.cost > MAX_CLAIM_NS && (settings.is_cancellable || settings.deadline.is_some()) {
            let step = how_many_cost(MAX_CLAIM_NS, chunks.len() as u64, self.cost) as usize;
            for first in chunks.clone().step_by(step) {
                self.scope.run.stop_signal().check()?;
                (self.body)(first..chunks.end.min(first.saturating_add(step)), seat)?;
            }
            Ok(())
        } else if chunks.is_empty() {
            Ok(())
        } else {
            (self.body)(chunks, seat)
        }
    }

    fn time_alone(&self) -> Result<u64, RunError> {
        let began = clock::now();
        self.run_alone()?;
        Ok(clock::between(began, clock::now()))
    }

    /// Runs the first few chunks alone, and shares the rest if those prove heavy.
    fn probe(&self) -> Result<u64, RunError> {
        let (count, all) = (self.chunks.len().div_ceil(LOOP_PROBE_DIVISOR), self.chunks.len());
        let first = Self { chunks: 0..count, cost: scale(self.cost, count as u64, all as u64), ..*self };
        let time = first.time_alone()?;
        let rest = Self { chunks: count..all, cost: scale(time, (all - count) as u64, count as u64), ..*self };
        let shared = if LoopCost::is_late(rest.cost, self.cost) { rest.share_if_worth_it() } else { None };
        Ok(time.saturating_add(shared.unwrap_or_else(|| rest.time_alone())?))
    }

    fn share_if_worth_it(&self) -> Option<Result<u64, RunError>> {
        let run = self.scope.run;
        let threads = run.settings().limit.min(self.chunks.len()).min(loop_threads(self.cost));
        if threads < 2 {
            return None;
        }
        let saving = run.is_worth_sharing(narrow(self.cost - self.cost / threads as u64), self.cost)?;
        Some(self.share(Call { saving, threads: threads - 1 }))
    }

    #[inline(never)]
    fn share(&self, call: Call) -> Result<u64, RunError> {
        let (scope, threads) = (self.scope, call.threads + 1);
        let unit = self.chunks.len().div_ceil(u32::MAX as usize);
        let units = self.chunks.len().div_ceil(unit) as u64;
        // Only the parts that are used are written, since each is a cache line.
        let mut parts = [const { MaybeUninit::<Unclaimed>::uninit() }; if cfg!(thunkrt_loom) { 4 } else { MAX_SEATS }];
        let boundary = |index: usize| units * index as u64 / threads as u64;
        for (index, part) in parts[..threads].iter_mut().enumerate() {
            part.write(CachePadded::new(AtomicU64::new(boundary(index) | boundary(index + 1) << 32)));
        }
        let mut shared = SharedLoop {
            body: self.body,
            run: scope.run,
            nodes: scope.nodes,
            node: self.node,
            stop: scope.run.stop_signal(),
            is_traced: scope.is_traced(),
            float_mode: FloatMode::current(),
            // SAFETY: the loop above has written exactly these.
            parts: unsafe { parts[..threads].assume_init_ref() },
            chunks: self.chunks.clone(),
            unit,
            least: Hint::default(),
            most: how_many_cost(MAX_CLAIM_NS, units, self.cost),
            error: FirstError::default(),
        };
        shared.least.set(narrow(how_many_cost(MIN_CLAIM_NS, units, self.cost)));
        let work = scope.share_loop(&shared, call.threads, || self.lead(&shared, call, units));
        shared.error.take().map_or(Ok(work), Err)
    }

    /// The owner's part in a shared loop. Between its claims it calls again if nobody has come, and calls more threads if
    /// the loop proves heavy.
    fn lead(&self, shared: &SharedLoop<'_>, call: Call, units: u64) -> u64 {
        let (scope, settings) = (self.scope, self.scope.run.settings());
        scope.run.slot.call_for_help(scope.participant, call);
        let began = clock::now();
        let (mut done, mut called) = (0, began);
        let mut may_widen = settings.is_timed && call.threads + 1 < settings.limit.min(self.chunks.len());
        let mut may_escalate = settings.is_timed;
        // In a crowd, waiting for cache lines may outlast the work. If that counted, a loop would take ever more threads.
        let (is_crowded, in_body) = (call.threads >= CROWDED_LOOP, Cell::new(0));
        let worked_until = |now| if is_crowded { in_body.get() } else { clock::between(began, now) };
        let body = |range, seat| {
            let entered = is_crowded.then(clock::now);
            let result = (self.body)(range, seat);
            in_body.set(in_body.get() + entered.map_or(0, |entered| clock::between(entered, clock::now())));
            result
        };
        shared.run_chunks(scope.participant.seat(), body, |claimed| {
            done += claimed;
            let is_first_look = std::mem::take(&mut may_widen);
            if done < units && (is_first_look || scope.is_loop_unattended()) {
                let now = clock::now();
                let left = scale(worked_until(now), units - done, done);
                let threads = loop_threads(left).min(settings.limit).max(2) - 1;
                let call = Call { saving: narrow(left / 2), threads };
                if may_escalate && LoopCost::is_late(left, self.cost) && settings.reacts_to(left) {
                    (may_escalate, called) = (false, now);
                    shared.least.set(1);
                    scope.widen_loop();
                    scope.run.slot.call_for_help(scope.participant, call);
                } else if !is_first_look && now.saturating_sub(called) >= PATIENCE_NS {
                    called = now;
                    scope.run.slot.insist_on_help(scope.participant, call);
                }
            }
            true
        });
        if done == 0 { self.cost } else { scale(worked_until(clock::now()), units, done) }
    }
}

/// `time * numerator / denominator`.
fn scale(time: u64, numerator: u64, denominator: u64) -> u64 {
    (time as f64 * numerator as f64 / denominator as f64) as u64
}

/// How many of `count` items that cost `total` together cost `budget`. At least one.
fn how_many_cost(budget: u64, count: u64, total: u64) -> u64 {
    (budget.saturating_mul(count) / total).max(1)
}

/// The units of one thread's part that nobody has claimed: the first in the low half, and the end in the high half.
/// Claims only divide up numbers, so they are relaxed: the scoped share orders the loop's data (P6).
type Unclaimed = CachePadded<AtomicU64>;

/// A loop on its owner's stack.
pub(crate) struct SharedLoop<'a> {
    body: &'a LoopBody<'a>,
    run: InRun<'a>,
    nodes: &'a dyn Calls,
    node: u32,
    /// These two are copied from the run to save the helpers a cache miss.
    stop: StopSignal<'a>,
    is_traced: bool,
    float_mode: FloatMode,
    parts: &'a [Unclaimed],
    chunks: Range<usize>,
    /// Chunks in a unit: more than one only if their number does not fit in half a word.
    unit: usize,
    /// The fewest and most units in a claim.
    least: Hint,
    most: u64,
    error: FirstError,
}

impl SharedLoop<'_> {
    /// For a thread that has entered the loop's share. Returns false if it was called away while chunks may be left.
    pub(crate) fn help(&self, participant: Participant<'_>) -> bool {
        let _mode = self.float_mode.enter();
        let run_chunks = || self.run_chunks(participant.seat(), self.body, |_| !participant.is_called_away());
        if !self.is_traced {
            return run_chunks();
        }
        let (scope, mut is_drained) = (RunScope { run: self.run, participant, nodes: self.nodes }, false);
        scope.record_arrival(None);
        scope.record_span(TraceEventKind::Loop, self.node, || is_drained = run_chunks());
        is_drained
    }

    /// Runs chunks until none is left to claim or the loop has failed, and then returns true. After each claim it asks
    /// `goes_on`, with the number of units.
    fn run_chunks(
        &self,
        seat: usize,
        body: impl Fn(Range<usize>, usize) -> Result<(), RunError>,
        mut goes_on: impl FnMut(u64) -> bool,
    ) -> bool {
        // The first part stays the caller's. The comparison saves a division in the usual case.
        let own = if seat < self.parts.len() { seat } else { 1 + (seat - 1) % (self.parts.len() - 1) };
        let (before, after) = self.parts.split_at(own);
        for (distance, part) in after.iter().chain(before).enumerate() {
            while let Some(units) = self.claim(part, distance == 0) {
                let chunk = |unit: u64| (unit as usize).saturating_mul(self.unit).saturating_add(self.chunks.start);
                let range = chunk(units.start)..chunk(units.end).min(self.chunks.end);
                let result = self.stop.check().and_then(|()| {
                    catch_unwind(AssertUnwindSafe(|| body(range, seat)))
                        .unwrap_or_else(|payload| Err(RunError::from_panic(payload)))
                });
                if let Err(error) = result {
                    self.error.record(error);
                }
                if self.error.is_set() {
                    return true;
                }
                if !goes_on(units.end - units.start) {
                    return false;
                }
            }
        }
        true
    }

    /// Takes half of what is left of a part: from the front of one's own, and from the back of another's.
    fn claim(&self, part: &Unclaimed, is_own: bool) -> Option<Range<u64>> {
        let mut claimed = 0..0;
        let take = |word: u64| {
            let (first, end) = (word & u64::from(u32::MAX), word >> 32);
            let count = (end - first).div_ceil(2).min(self.most).max(self.least.get().into()).min(end - first);
            if count == 0 {
                None
            } else if is_own {
                claimed = first..first + count;
                Some(word + count)
            } else {
                claimed = end - count..end;
                Some(word - (count << 32))
            }
        };
        part.fetch_update(Relaxed, Relaxed, take).ok()?;
        Some(claimed)
    }
}
