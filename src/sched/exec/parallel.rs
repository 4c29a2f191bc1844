//! Parallel loops: each thread has a contiguous part of the chunks, and steals from the back of the others'.
//!
//! Every chunk is in exactly one call of the body, which is what makes [`NodeContext::parallel_chunks`] sound.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::NonNull;

use crossbeam_utils::CachePadded;

use super::{Calls, RunScope};
use crate::sched::platform::FloatMode;
use crate::sched::policy::constants::{MAX_CLAIM_NS, MAX_SEATS, MIN_CLAIM_NS, MIN_LOOP_SHARE_NS};
use crate::sched::roles::{InRun, Participant};
use crate::sched::run::FirstError;
use crate::sched::{NodeContext, RunError, StopSignal, TraceEventKind};
use crate::sync::{AtomicU64, Relaxed, SharedPtr};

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
    let (settings, seat) = (scope.run.settings(), scope.participant.seat());
    let threads = settings.limit.min(chunks).min(usize::try_from(cost / MIN_LOOP_SHARE_NS).unwrap_or(usize::MAX));
    if threads > 1 && scope.can_share() {
        share(scope, node, chunks, cost, threads, body)
    } else if cost > MAX_CLAIM_NS && (settings.is_cancellable || settings.deadline.is_some()) {
        let step = how_many_cost(MAX_CLAIM_NS, chunks as u64, cost) as usize;
        for first in (0..chunks).step_by(step) {
            scope.run.stop_signal().check()?;
            body(first..chunks.min(first.saturating_add(step)), seat)?;
        }
        Ok(())
    } else if chunks > 0 {
        body(0..chunks, seat)
    } else {
        Ok(())
    }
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
    chunks: usize,
    /// Chunks in a unit: more than one only if their number does not fit in half a word.
    unit: usize,
    /// The fewest and most units in a claim.
    least: u64,
    most: u64,
    error: FirstError,
}

fn share(
    scope: &RunScope<'_>,
    node: u32,
    chunks: usize,
    cost: u64,
    threads: usize,
    body: &LoopBody<'_>,
) -> Result<(), RunError> {
    let unit = chunks.div_ceil(u32::MAX as usize);
    let units = chunks.div_ceil(unit) as u64;
    // Only the parts that are used are written, since each is a cache line.
    let mut parts = [const { MaybeUninit::<Unclaimed>::uninit() }; if cfg!(thunkrt_loom) { 4 } else { MAX_SEATS }];
    let boundary = |index: usize| units * index as u64 / threads as u64;
    for (index, part) in parts[..threads].iter_mut().enumerate() {
        part.write(CachePadded::new(AtomicU64::new(boundary(index) | boundary(index + 1) << 32)));
    }
    let mut shared = SharedLoop {
        body,
        run: scope.run,
        nodes: scope.nodes,
        node,
        stop: scope.run.stop_signal(),
        is_traced: scope.is_traced(),
        float_mode: FloatMode::current(),
        // SAFETY: the loop above has written exactly these.
        parts: unsafe { parts[..threads].assume_init_ref() },
        chunks,
        unit,
        least: how_many_cost(MIN_CLAIM_NS, units, cost),
        most: how_many_cost(MAX_CLAIM_NS, units, cost),
        error: FirstError::default(),
    };
    scope.share_loop(&shared, threads - 1, || {
        let saving = cost - cost / threads as u64;
        scope.run.slot.call_for_help(scope.participant, u32::try_from(saving).unwrap_or(u32::MAX));
        shared.run_chunks(scope.participant.seat());
    });
    shared.error.take().map_or(Ok(()), Err)
}

impl SharedLoop<'_> {
    /// For a thread that has entered the loop's share.
    pub(crate) fn help(&self, participant: Participant<'_>) {
        let _mode = self.float_mode.enter();
        if self.is_traced {
            let scope = RunScope { run: self.run, participant, nodes: self.nodes };
            scope.record_arrival(None);
            scope.record_span(TraceEventKind::Loop, self.node, || self.run_chunks(participant.seat()));
        } else {
            self.run_chunks(participant.seat());
        }
    }

    /// Runs chunks until none is left to claim, or the loop has failed.
    fn run_chunks(&self, seat: usize) {
        // The comparison saves a division in the usual case.
        let own = if seat < self.parts.len() { seat } else { seat % self.parts.len() };
        let (before, after) = self.parts.split_at(own);
        for (distance, part) in after.iter().chain(before).enumerate() {
            while let Some(range) = self.claim(part, distance == 0) {
                let result = self.stop.check().and_then(|()| {
                    catch_unwind(AssertUnwindSafe(|| (self.body)(range, seat)))
                        .unwrap_or_else(|payload| Err(RunError::from_panic(payload)))
                });
                if let Err(error) = result {
                    self.error.record(error);
                }
                if self.error.is_set() {
                    return;
                }
            }
        }
    }

    /// Takes half of what is left of a part: from the front of one's own, and from the back of another's.
    fn claim(&self, part: &Unclaimed, is_own: bool) -> Option<Range<usize>> {
        let mut claimed = 0..0;
        let take = |word: u64| {
            let (first, end) = (word & u64::from(u32::MAX), word >> 32);
            let count = (end - first).div_ceil(2).clamp(self.least, self.most).min(end - first);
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
        Some(claimed.start as usize * self.unit..self.chunks.min((claimed.end as usize).saturating_mul(self.unit)))
    }
}
