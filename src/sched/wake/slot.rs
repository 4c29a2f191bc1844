//! Where the threads of one run meet, and look for its work.

use crossbeam_utils::CachePadded;

use super::calls::OwnRequest;
use super::patrol::Patrol;
use super::{Parker, Spinner, Urgency, bits};
use crate::sched::policy::constants::{BATCH_SLOTS, PAUSES_PER_JOIN};
use crate::sched::roles::{
    BatchSlot, Claimed, Entered, Participant, PoolId, ScopedShare, Seating, Shared, SlotLink, Tenant, TokenCount,
    Visitors,
};
use crate::sync::{AtomicU64, Hint, Relaxed, SeqCst, fence, pause};

/// The words through which threads find a run's work.
///
/// It belongs to the pool, which keeps it for as long as any thread may look at it. Only a [`Claim`] gives the right to
/// touch the runner (P1). Where a method takes `nested`, that says whether the thread has come in from an outer run, in
/// which it has its seat.
///
/// The fields before the first padded one seldom change while runs follow each other, so every core keeps their lines.
#[repr(C)]
pub(crate) struct RunSlot {
    /// A bit for each seat that may have something on offer, so that a search reads only those. One word is for the
    /// threads of a nested run, whose seats are not this slot's. Only the thread in a seat changes its bit.
    offering: [AtomicU64; 2],
    /// Nodes whose handles have completed.
    pub(crate) resumed: BatchSlot,
    pub(crate) seating: Seating,
    pub(crate) seats: Box<[CachePadded<Offers>]>,
    urgency: Hint,
    /// The thread whose scheduling class the workers take, as [`crate::sched::pool::calling_thread`] gives it, or zero.
    pub(crate) caller: Hint,
    /// The slot of the run around this one, while this one is nested.
    pub(crate) parent: SlotLink,
    /// Where the driver parks.
    pub(crate) parker: Parker,
    pub(crate) tenant: Tenant,
    pub(crate) pool: PoolId,
    /// A bit for each seat whose thread is looking for work, so that nobody else need be called.
    idle: CachePadded<AtomicU64>,
    pub(crate) tokens: CachePadded<TokenCount>,
    /// The largest saving that this run has called for help with. It is zero between runs.
    pub(crate) worth: CachePadded<Hint>,
    /// Nodes that wait for the driver to poll them.
    pub(crate) polled: CachePadded<BatchSlot>,
    pub(crate) requests: [OwnRequest; Urgency::LEVELS],
    /// How many more workers the one that answers a request is to bring.
    pub(crate) followers: Hint,
    pub(crate) visitors: Visitors,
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
        let offers = |_| CachePadded::new(Offers { batches: Default::default(), share: ScopedShare::new(pool) });
        Self {
            offering: Default::default(),
            resumed: BatchSlot::default(),
            seating: Seating::new(seats),
            seats: (0..seats).map(offers).collect(),
            urgency: Hint::default(),
            caller: Hint::default(),
            parent: SlotLink::new(pool),
            parker: Parker::default(),
            tenant: Tenant::default(),
            pool,
            idle: CachePadded::default(),
            tokens: CachePadded::default(),
            worth: CachePadded::default(),
            polled: CachePadded::default(),
            requests: Default::default(),
            followers: Hint::default(),
            visitors: Visitors::default(),
        }
    }

    #[inline]
    pub(crate) fn urgency(&self) -> Urgency {
        Urgency::from_index(self.urgency.get() as usize)
    }

    pub(crate) fn set_urgency(&self, urgency: Urgency) {
        self.urgency.update(urgency.index() as u32);
    }

    /// Whether a run that has called for help is still going on, so that more work is likely to come.
    pub(super) fn goes_on(&self) -> bool {
        self.worth.get() != 0
    }

    /// For the thread in `seat`, before it offers anything. The fence of its call orders this as it does the offer.
    #[inline]
    pub(crate) fn begin_offering(&self, seat: usize, nested: bool) {
        let offering = &self.offering[usize::from(nested)];
        if offering.load(Relaxed) & 1 << seat == 0 {
            offering.fetch_or(1 << seat, Relaxed);
        }
    }

    /// For a thread that is leaving. One that was called away may have left batches on offer.
    fn end_offering(&self, seat: usize, nested: bool) {
        let offering = &self.offering[usize::from(nested)];
        if offering.load(Relaxed) & 1 << seat != 0 && self.seats[seat].batches.iter().all(BatchSlot::is_empty) {
            offering.fetch_and(!(1 << seat), Relaxed);
        }
    }

    /// The seats that may have something on offer, from `seat` on and round, so that threads do not all try the same one.
    #[inline]
    fn offering_seats(&self, seat: usize, nested: bool) -> impl Iterator<Item = usize> {
        self.offering_seats_among(u64::MAX, seat, nested)
    }

    #[inline]
    fn offering_seats_among(&self, among: u64, seat: usize, nested: bool) -> impl Iterator<Item = usize> {
        let offering = (self.offering[usize::from(nested)].load(Relaxed) & among).rotate_right(seat as u32);
        bits(offering).map(move |distance| (seat + distance) % u64::BITS as usize)
    }

    /// Whether the thread in `seat` could claim something here or in a nested run.
    pub(crate) fn has_work(&self, seat: usize, nested: bool) -> bool {
        let offers_work = |offers: &Offers| {
            offers.batches.iter().any(|batch| batch.has_work_for(seat, nested))
                || offers.shared_work(seat, nested).is_some()
        };
        self.resumed.has_work_for(seat, nested)
            || self.offering_seats(seat, nested).any(|victim| offers_work(&self.seats[victim]))
    }

    /// Claims one piece of work for the thread in `seat`, which holds none.
    pub(crate) fn claim(&self, seat: usize, nested: bool) -> Option<Claim<'_>> {
        if let Some(claimed) = self.claim_resumed(seat, nested) {
            return Some(Claim::Batch(claimed));
        }
        self.offering_seats(seat, nested).find_map(|victim| {
            if let Some(claimed) = self.steal(victim, seat, nested) {
                return Some(Claim::Batch(claimed));
            }
            let offers = &self.seats[victim];
            offers.share.enter(offers.shared_work(seat, nested)?, seat, nested).map(Claim::Share)
        })
    }

    /// Like `claim`, for a helper that has been idle, and so may be one of many that see the same work at once. It looks
    /// only `among` some seats, and does not fight for what it finds.
    fn claim_in_crowd(&self, among: u64, seat: usize) -> Option<Claim<'_>> {
        if let Some(claimed) = self.claim_resumed(seat, false) {
            return Some(Claim::Batch(claimed));
        }
        self.offering_seats_among(among, seat, false).find_map(|victim| {
            if let Some(claimed) = self.steal_once(victim, seat) {
                return Some(Claim::Batch(claimed));
            }
            let offers = &self.seats[victim];
            let shared = offers.shared_work(seat, false)?;
            // A share that has no room for everybody goes to the nearest seats first.
            let surplus = (victim ^ seat).saturating_sub(offers.share.capacity());
            (0..surplus * PAUSES_PER_JOIN).for_each(|_| pause());
            offers.share.enter(shared, seat, false).map(Claim::Share)
        })
    }

    /// Like `claim`, for offered batches only.
    pub(crate) fn steal_any(&self, seat: usize, nested: bool) -> Option<Claimed<'_>> {
        self.offering_seats(seat, nested).find_map(|victim| self.steal(victim, seat, nested))
    }

    /// Takes a seat, and works here until the spin runs out or the worker has taken another request.
    pub(crate) fn help(&self, helper: Participant<'_>, spinner: &mut Spinner) {
        let was_seated = self.seating.with_seat(helper, |helper| {
            while let Some(claim) = self.wait_for_work(helper, spinner) {
                self.pass_on_call(helper, false);
                claim.perform(helper);
                spinner.reset();
                if helper.is_called_away() {
                    break;
                }
            }
            self.end_offering(helper.seat(), false);
        });
        if was_seated {
            self.call_in_own_place(helper);
        }
    }

    fn wait_for_work(&self, helper: Participant<'_>, spinner: &mut Spinner) -> Option<Claim<'_>> {
        let seat = helper.seat();
        let (mut patrol, mut is_marked_idle) = (None::<Patrol>, false);
        let claim = loop {
            if let Some(worker) = helper.worker {
                worker.join(helper.pool, self);
            }
            let claim = match &mut patrol {
                None => self.claim(seat, false),
                Some(patrol) => self.claim_in_crowd(patrol.next_turn(), seat),
            };
            if claim.is_some() {
                break claim;
            }
            patrol.get_or_insert_with(|| Patrol::new(seat, self.seats.len()));
            // The mark only spares a call, and nobody is called while every seat is taken.
            if !is_marked_idle && self.seating.free_seats() > 0 {
                is_marked_idle = true;
                self.set_idle(seat, true);
            }
            // A gap in an urgent run is usually shorter than a node of a background one.
            let is_loyal = || spinner.is_young() && self.goes_on();
            if helper.worker.is_some_and(|worker| worker.has_other_work(helper.pool, is_loyal))
                || !spinner.turn_of(1, || Some(self.goes_on()))
            {
                break None;
            }
        };
        if is_marked_idle {
            self.set_idle(seat, false);
        }
        claim
    }

    /// For a thread of the outer run: works on this nested one for as long as there is something to claim.
    pub(crate) fn help_nested(&self, helper: Participant<'_>) {
        while !helper.is_called_away()
            && let Some(claim) = self.claim(helper.seat(), true)
        {
            self.pass_on_call(helper, true);
            claim.perform(helper);
        }
        self.end_offering(helper.seat(), true);
    }

    pub(crate) fn set_idle(&self, seat: usize, is_idle: bool) {
        if is_idle {
            self.idle.fetch_or(1 << seat, Relaxed);
        } else {
            self.idle.fetch_and(!(1 << seat), Relaxed);
        }
    }

    /// How many threads that the limit admits are looking for work.
    pub(super) fn idle_threads(&self) -> usize {
        (self.idle.load(Relaxed) & self.seating.admitted()).count_ones() as usize
    }

    /// Like `idle_threads`, without the driver, who may be parked.
    pub(super) fn has_idle_helper(&self) -> bool {
        self.idle.load(Relaxed) & self.seating.admitted() & !1 != 0
    }

    /// Wakes the drivers of this run and of those nested in it, to see that it has stopped.
    pub(crate) fn unpark_drivers(&self) {
        // Pairs with each driver's fence in `Parker::park_unless`.
        fence(SeqCst);
        self.unpark_drivers_after_fence();
    }

    pub(crate) fn unpark_drivers_after_fence(&self) {
        self.parker.unpark_after_fence();
        for nested_run in self.seats.iter().filter_map(|seat| seat.share.nested_run.follow()) {
            nested_run.unpark_drivers_after_fence();
        }
    }
}
