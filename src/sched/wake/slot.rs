//! Where the threads of one run meet: looking for its work, and calling others to it.

use std::ops::ControlFlow;

use crossbeam_utils::CachePadded;

use super::parker::{Parker, Woke};
use super::requests::RequestState;
use crate::sched::policy::constants::BATCH_SLOTS;
use crate::sched::policy::{Spinner, WakeBudget};
use crate::sched::roles::{
    BatchSlot, Claimed, Entered, HelpRequest, InboxLink, Participant, PoolId, ScopedShare, Seating, Shared, SlotLink,
    Tenant, TokenCount,
};
use crate::sync::{AtomicBool, Hint, Relaxed, SeqCst, fence};

/// The words through which threads find a run's work.
///
/// It belongs to the pool and outlives the runner that leases it, so any thread may look at it at any time. Only a
/// [`Claim`] gives the right to touch the runner (P1). Where a method takes `nested`, that says whether the thread has
/// come in from an outer run, in which it has its seat.
pub(crate) struct RunSlot {
    pub(crate) pool: PoolId,
    pub(crate) seats: Box<[Seat]>,
    pub(crate) tenant: Tenant,
    pub(crate) seating: Seating,
    /// The slot of the run around this one, while this one is nested.
    pub(crate) parent: SlotLink,
    /// Where the driver parks.
    pub(crate) parker: Parker,
    pub(crate) request: RequestState,
    pub(crate) inbox_link: InboxLink,
    pub(crate) wake_budget: WakeBudget,
    /// Nodes whose handles have completed.
    pub(crate) resumed: BatchSlot,
    /// Nodes that wait for the driver to poll them.
    pub(crate) polled: CachePadded<BatchSlot>,
    pub(crate) tokens: CachePadded<TokenCount>,
    /// Whether a run that has asked for help is still going on, so that workers should keep spinning.
    pub(crate) is_live: CachePadded<Hint>,
}

pub(crate) struct Seat {
    pub(crate) offers: CachePadded<Offers>,
    /// Whether the thread here is looking for work, so that nobody else need be called.
    is_idle: CachePadded<AtomicBool>,
}

/// What the thread in one seat offers to the others. The words that they poll come first, on one cache line.
#[repr(C)]
pub(crate) struct Offers {
    pub(crate) batches: [BatchSlot; BATCH_SLOTS],
    pub(crate) share: ScopedShare,
}

impl Offers {
    /// What the share has, if the thread in `seat` could enter it and would find work there.
    #[inline]
    fn shared_work(&self, seat: usize, nested: bool) -> Option<Shared> {
        let shared = self.share.peek(seat, nested)?;
        let has_work = match shared {
            Shared::Loop => true,
            Shared::NestedRun => self.share.nested_run.follow().is_some_and(|run| run.has_work(seat, true)),
        };
        has_work.then_some(shared)
    }
}

/// Work that a thread has claimed.
pub(crate) enum Claim<'a> {
    Batch(Claimed<'a>),
    Share(Entered<'a>),
}

impl Claim<'_> {
    /// Does the work, and all that follows from it. Returns false if it only polled nodes in vain.
    pub(crate) fn perform(self, participant: Participant<'_>) -> bool {
        match self {
            Self::Batch(claimed) => claimed.run(participant),
            Self::Share(entered) => {
                entered.help(participant);
                true
            }
        }
    }
}

impl RunSlot {
    pub(crate) fn new(pool: PoolId, seats: usize) -> Self {
        let seat = |_| Seat {
            offers: CachePadded::new(Offers { batches: Default::default(), share: ScopedShare::new(pool) }),
            is_idle: CachePadded::default(),
        };
        Self {
            pool,
            seats: (0..seats).map(seat).collect(),
            tenant: Tenant::default(),
            seating: Seating::new(seats),
            parent: SlotLink::new(pool),
            parker: Parker::default(),
            request: RequestState::default(),
            inbox_link: InboxLink::new(pool),
            wake_budget: WakeBudget::default(),
            resumed: BatchSlot::default(),
            polled: CachePadded::default(),
            tokens: CachePadded::default(),
            is_live: CachePadded::default(),
        }
    }

    /// Whether the thread in `seat` could claim something here or in a nested run.
    pub(crate) fn has_work(&self, seat: usize, nested: bool) -> bool {
        let offers_work = |Seat { offers, .. }: &Seat| {
            offers.batches.iter().any(|batch| batch.has_work_for(seat, nested))
                || offers.shared_work(seat, nested).is_some()
        };
        self.resumed.has_work_for(seat, nested) || self.seats.iter().any(offers_work)
    }

    /// Claims one piece of work for the thread in `seat`, which has none on offer itself.
    pub(crate) fn claim(&self, seat: usize, nested: bool) -> Option<Claim<'_>> {
        if let Some(claimed) = self.claim_resumed(seat, nested) {
            return Some(Claim::Batch(claimed));
        }
        // Each thread starts with the seat after its own, so that they do not all try the same one.
        for victim in (seat + 1..self.seats.len()).chain(0..seat) {
            if let Some(claimed) = self.steal(victim, seat, nested) {
                return Some(Claim::Batch(claimed));
            }
            let offers = &self.seats[victim].offers;
            if let Some(shared) = offers.shared_work(seat, nested)
                && let Some(entered) = offers.share.enter(shared, seat, nested)
            {
                return Some(Claim::Share(entered));
            }
        }
        None
    }

    /// Answers a request: takes a seat, and works here until the spin runs out or `should_leave` breaks. Returns the
    /// request that it broke with, if any.
    pub(crate) fn help(
        &self,
        helper: Participant<'_>,
        spinner: &mut Spinner,
        should_leave: impl Fn() -> ControlFlow<Option<HelpRequest>>,
    ) -> Option<HelpRequest> {
        self.request.answer();
        let next = self.seating.with_seat(helper, |helper| {
            let seat = helper.seat();
            self.set_idle(seat, true);
            let next = loop {
                if let Some(claim) = self.claim(seat, false) {
                    self.set_idle(seat, false);
                    self.pass_on_call(helper, false);
                    claim.perform(helper);
                    self.set_idle(seat, true);
                    spinner.reset();
                } else if let ControlFlow::Break(next) = should_leave() {
                    break next;
                } else if !spinner.turn_in_run(|| self.is_live.get() != 0) {
                    break None;
                }
            };
            self.set_idle(seat, false);
            next
        })?;
        self.pass_on_call(helper, false);
        next
    }

    /// For a thread of the outer run: works on this nested one for as long as there is something to claim.
    pub(crate) fn help_nested(&self, helper: Participant<'_>) {
        while let Some(claim) = self.claim(helper.seat(), true) {
            self.pass_on_call(helper, true);
            claim.perform(helper);
        }
    }

    pub(crate) fn set_idle(&self, seat: usize, is_idle: bool) {
        self.seats[seat].is_idle.store(is_idle, Relaxed);
    }

    /// Makes sure that some thread will look at the work just published, if one is free and that is worth `saving` ns.
    pub(crate) fn call_for_help(&self, sender: Participant<'_>, saving: u32) {
        // Pairs with the fences of threads that park, stop being idle, leave a seat or answer a request (P5).
        fence(SeqCst);
        // The driver of this run, or of one around it, is the first choice. Only the outermost run has seats to give.
        let mut slot = self;
        loop {
            if slot.parker.unpark_after_fence() == Woke::Thread {
                return;
            }
            match slot.parent.follow() {
                Some(parent) => slot = parent,
                None => break,
            }
        }
        slot.is_live.set(1);
        let limit = slot.seating.limit();
        if slot.seating.has_seat_below(limit) && !slot.seats[..limit].iter().any(|seat| seat.is_idle.load(Relaxed)) {
            slot.request_help(sender, saving);
        }
    }

    /// Calls another thread if work remains. It is for a thread that has just claimed work or left its seat: whoever
    /// published the rest may have called nobody, because it saw this thread idle or every seat taken.
    pub(crate) fn pass_on_call(&self, sender: Participant<'_>, nested: bool) {
        // Pairs with `call_for_help`: either it saw that we cannot be counted on, or we see its work.
        fence(SeqCst);
        if self.has_work(0, nested) {
            self.call_for_help(sender, u32::MAX);
        }
    }

    /// Wakes the drivers of this run and of those nested in it, to see that it has stopped.
    pub(crate) fn unpark_drivers(&self) {
        // Pairs with each driver's fence in `Parker::park_unless`.
        fence(SeqCst);
        self.unpark_drivers_after_fence();
    }

    pub(crate) fn unpark_drivers_after_fence(&self) {
        self.parker.unpark_after_fence();
        for nested_run in self.seats.iter().filter_map(|seat| seat.offers.share.nested_run.follow()) {
            nested_run.unpark_drivers_after_fence();
        }
    }
}
