//! Parallel loops: each thread has a contiguous share of the chunks, and steals from the back of the others'.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use crossbeam_utils::CachePadded;

use super::berth::{Lend, MAX_SEATS};
use super::context::{Calls, Site};
use super::error::{AbortOnUnwind, FirstError};
use super::float::FloatMode;
use super::gate::Lent;
use super::pool::Visitor;
use super::run::{Run, Settings};
use super::{RunError, TraceEventKind};
use crate::sync::{AtomicU64, Relaxed};

/// The least work, in nanoseconds, for which a thread is brought in.
const MIN_SHARE: u64 = 1_500;
/// The least work that is worth a claim of its own.
const MIN_RANGE: u64 = 400;
/// The most work between two looks at the stop signal, if the chunks are small enough.
const MAX_RANGE: u64 = 1_000_000;

type Body<'a> = dyn Fn(Range<usize>, usize) -> Result<(), RunError> + Sync + 'a;

/// The units of a share that nobody has claimed: the first in the low half, and the end in the high half.
/// Claims only divide up numbers, so they are relaxed: the gate orders the loop's data.
type Share = CachePadded<AtomicU64>;

/// A loop on its owner's stack.
pub(super) struct SharedLoop<'a> {
    body: &'a Body<'a>,
    run: &'a Run,
    settings: &'a Settings,
    nodes: &'a dyn Calls,
    node: u32,
    /// Copied here to save the helpers a cache miss.
    traced: bool,
    float_mode: FloatMode,
    shares: &'a [Share],
    chunks: usize,
    /// Chunks in a unit: more than one only if their number does not fit in half a word.
    unit: usize,
    /// The fewest and most units in a claim.
    least: u64,
    most: u64,
    error: FirstError,
}

#[inline]
pub(super) fn run(site: &Site<'_>, node: u32, chunks: usize, cost: u64, body: &Body<'_>) -> Result<(), RunError> {
    let threads = site.settings.limit.min(chunks).min(usize::try_from(cost / MIN_SHARE).unwrap_or(usize::MAX));
    if threads > 1 && !site.offers().is_lending() {
        share(site, node, chunks, cost, threads, body)
    } else if cost > MAX_RANGE && (site.settings.cancellable || site.settings.deadline.is_some()) {
        let step = how_many_cost(MAX_RANGE, chunks as u64, cost) as usize;
        (0..chunks).step_by(step).try_for_each(|first| {
            site.stop_signal().check()?;
            body(first..chunks.min(first.saturating_add(step)), site.visitor.seat)
        })
    } else if chunks > 0 {
        body(0..chunks, site.visitor.seat)
    } else {
        Ok(())
    }
}

/// How many of `count` items that cost `total` together cost `budget`. At least one.
fn how_many_cost(budget: u64, count: u64, total: u64) -> u64 {
    (budget.saturating_mul(count) / total).max(1)
}

fn share(
    site: &Site<'_>,
    node: u32,
    chunks: usize,
    cost: u64,
    threads: usize,
    body: &Body<'_>,
) -> Result<(), RunError> {
    let unit = chunks.div_ceil(u32::MAX as usize);
    let units = chunks.div_ceil(unit) as u64;
    let mut storage = [const { MaybeUninit::<Share>::uninit() }; if cfg!(thunkrt_loom) { 4 } else { MAX_SEATS }];
    let boundary = |index: usize| units * index as u64 / threads as u64;
    for (index, share) in storage[..threads].iter_mut().enumerate() {
        share.write(CachePadded::new(AtomicU64::new(boundary(index) | boundary(index + 1) << 32)));
    }
    let shared = SharedLoop {
        body,
        run: site.run,
        settings: site.settings,
        nodes: site.nodes,
        node,
        traced: site.settings.rings.is_some(),
        float_mode: FloatMode::current(),
        // SAFETY: these were just written.
        shares: unsafe { storage[..threads].assume_init_ref() },
        chunks,
        unit,
        least: how_many_cost(MIN_RANGE, units, cost),
        most: how_many_cost(MAX_RANGE, units, cost),
        error: FirstError::new(),
    };
    let (berth, offers) = (&site.run.berth, site.offers());
    AbortOnUnwind::around(|| {
        // SAFETY: the seat is ours and its gate is not in use, so nobody reads the pointer. The loop outlives `reclaim`.
        unsafe { offers.lent_loop.set(Lend(ptr::from_ref(&shared).cast())) };
        offers.lend(Lent::Loop, site.settings.admission, threads - 1);
        berth.call_for_help(site.visitor, u32::try_from(cost - cost / threads as u64).unwrap_or(u32::MAX));
        shared.take_part(site);
        offers.reclaim(site.run.pool.spin);
    });
    if !shared.error.is_set() {
        return Ok(());
    }
    // SAFETY: every helper has left.
    unsafe { shared.error.take() }.map_or(Ok(()), Err)
}

impl SharedLoop<'_> {
    /// For a thread that is inside the loop's gate.
    pub(super) fn help(&self, visitor: Visitor<'_>) {
        let site = Site { run: self.run, settings: self.settings, visitor, nodes: self.nodes };
        let _mode = self.float_mode.enter();
        if self.traced {
            site.record_arrival(None);
            site.traced(TraceEventKind::Loop, self.node, || self.take_part(&site));
        } else {
            self.take_part(&site);
        }
    }

    /// Runs chunks until none is left to claim, or the loop has failed.
    fn take_part(&self, site: &Site<'_>) {
        let seat = site.visitor.seat;
        let home = if seat < self.shares.len() { seat } else { seat % self.shares.len() };
        let (before, after) = self.shares.split_at(home);
        for (distance, share) in after.iter().chain(before).enumerate() {
            while let Some(range) = self.claim(share, distance == 0) {
                let result = site.stop_signal().check().and_then(|()| {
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

    /// Takes half of what is left of a share: from the front of one's own, and from the back of another's.
    fn claim(&self, share: &Share, own: bool) -> Option<Range<usize>> {
        let mut claimed = 0..0;
        let take = |word: u64| {
            let (first, end) = (word & u64::from(u32::MAX), word >> 32);
            let count = (end - first).div_ceil(2).clamp(self.least, self.most).min(end - first);
            claimed = if own { first..first + count } else { end - count..end };
            (count > 0).then(|| if own { word + count } else { word - (count << 32) })
        };
        share.fetch_update(Relaxed, Relaxed, take).ok()?;
        Some(claimed.start as usize * self.unit..self.chunks.min((claimed.end as usize).saturating_mul(self.unit)))
    }
}
