//! Where the threads of one run meet.
//!
//! A berth belongs to the pool and outlives the runner that leases it, so any thread may look at one at any time.
//! Only a claim, of a batch or of a place behind a gate, gives the right to touch the runner (P1).

use std::ops::Range;
use std::ptr;

use crossbeam_utils::CachePadded;

use super::bell::{Bell, Spinner, Woke};
use super::gate::{Gate, Lent};
use super::parallel::SharedLoop;
use super::pool::Visitor;
use super::queue::NO_NODE;
use super::run::Run;
use super::tickets::{Request, Ticket};
use crate::sync::{Acquire, AtomicBool, AtomicPtr, AtomicU64, AtomicUsize, Guarded, Hint};
use crate::sync::{Relaxed, Release, SeqCst, fence};

/// A run has at most this many threads, one for each bit of the seat mask.
pub(super) const MAX_SEATS: usize = 64;

/// How many batches one thread can have on offer. With its gate they fill a cache line.
pub(super) const SLOTS: usize = if cfg!(thunkrt_loom) { 2 } else { 6 };

/// Who may claim a piece of work. It travels in the word that is claimed, so it cannot be out of date (P4).
#[derive(Clone, Copy)]
pub(super) struct Admission(pub(super) u8);

impl Admission {
    /// Threads that come through the gate of the task that started this nested run.
    pub(super) const NESTED: Self = Self(u8::MAX);

    /// Threads seated in this berth, below `limit`.
    pub(super) fn seats_below(limit: usize) -> Self {
        Self(limit as u8)
    }

    #[inline]
    pub(super) fn is_nested(self) -> bool {
        self.0 == Self::NESTED.0
    }

    #[inline]
    pub(super) fn admits(self, seat: usize, nested: bool) -> bool {
        self.is_nested() == nested && seat < usize::from(self.0)
    }
}

/// Ready nodes that pass from one thread to another together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Batch {
    /// The first node of a linked list, or where a part of a fan begins among the schedule's links.
    pub(super) head: u32,
    /// The length of that part, or zero for a list.
    pub(super) fan_len: u32,
}

impl Batch {
    pub(super) const MAX_FAN_LEN: usize = (1 << (u64::BITS - Slot::FAN_LEN_SHIFT)) - 1;

    pub(super) const fn list(head: u32) -> Self {
        Self { head, fan_len: 0 }
    }

    pub(super) fn links(self) -> Range<u32> {
        self.head..self.head + self.fan_len
    }
}

/// A batch that any admitted thread can claim whole.
#[derive(Default)]
pub(super) struct Slot {
    /// Zero, or the head plus one, the admission, the flag below and the fan's length.
    word: AtomicU64,
}

impl Slot {
    /// The seat's later slots hold nodes of higher priority.
    const LATEST_FIRST: u64 = 1 << 40;
    const FAN_LEN_SHIFT: u32 = 41;

    fn word(batch: Batch, admission: Admission) -> u64 {
        u64::from(batch.head + 1) | u64::from(admission.0) << 32 | u64::from(batch.fan_len) << Self::FAN_LEN_SHIFT
    }

    fn batch(word: u64) -> Batch {
        Batch { head: (word as u32).wrapping_sub(1), fan_len: (word >> Self::FAN_LEN_SHIFT) as u32 }
    }

    fn admits(word: u64, seat: usize, nested: bool) -> bool {
        word != 0 && Admission((word >> 32) as u8).admits(seat, nested)
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.word.load(Relaxed) == 0
    }

    /// Fills an empty slot that no other thread fills.
    pub(super) fn offer(&self, batch: Batch, admission: Admission, latest_first: bool) {
        // Pairs with `claim`: the claimer sees the list, and what its nodes' predecessors wrote.
        self.word.store(Self::word(batch, admission) | if latest_first { Self::LATEST_FIRST } else { 0 }, Release);
    }

    /// Adds `node` to a slot that any thread fills. `link` is told the node that follows it.
    pub(super) fn push(&self, node: u32, admission: Admission, link: impl Fn(u32)) {
        let prepend = |word| {
            link(Self::batch(word).head);
            Some(Self::word(Batch::list(node), admission))
        };
        // Pairs with `claim`, as in `offer`. Later pushes continue the release sequence.
        let _ = self.word.fetch_update(Release, Relaxed, prepend);
    }

    pub(super) fn claim(&self, seat: usize, nested: bool) -> Option<Batch> {
        let take = |word| Self::admits(word, seat, nested).then_some(0);
        // Pairs with `offer` and `push`.
        self.word.fetch_update(Acquire, Relaxed, take).ok().map(Self::batch)
    }
}

const _: () = assert!(NO_NODE == u32::MAX, "an empty slot's head must read as no node");

/// What the thread in one seat offers to the others.
#[repr(C)]
pub(super) struct Offers {
    pub(super) slots: [Slot; SLOTS],
    pub(super) gate: Gate,
    /// The loop behind the gate.
    pub(super) lent_loop: Guarded<Lend<SharedLoop<'static>>>,
    /// The berth of the nested run behind the gate, or null.
    pub(super) child: AtomicPtr<Berth>,
    /// Where the owner waits for its gate to empty.
    pub(super) bell: Bell,
    /// Whether the owner is using its gate, which helpers may have shut.
    pub(super) lending: Guarded<bool>,
}

/// A pointer to something that the protocol keeps alive for whoever may follow it.
pub(super) struct Lend<T>(pub(super) *const T);

// SAFETY: it is used as a shared reference.
unsafe impl<T: Sync> Send for Lend<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Lend<T> {}

impl<T> Clone for Lend<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Lend<T> {}

pub(super) struct Seat {
    pub(super) offers: CachePadded<Offers>,
    /// Whether the thread here is looking for work, so that nobody else need be called.
    idle: CachePadded<AtomicBool>,
}

/// Work that a thread has claimed.
pub(super) enum Claim<'a> {
    /// An offered batch, with its one token.
    Batch(Batch),
    /// Suspended nodes, with a token each.
    Suspended(Batch),
    /// A place behind this gate.
    Gate(&'a Offers, Lent),
}

pub(super) struct Berth {
    pub(super) seats: Box<[Seat]>,
    /// The leaseholder.
    pub(super) run: Guarded<Lend<Run>>,
    /// A bit for each seat that is taken. Seat 0 is the driver's, and always is.
    occupied: AtomicU64,
    /// The seats that workers may take.
    pub(super) seat_limit: AtomicUsize,
    /// The berth of the run around this one, or null.
    pub(super) parent: AtomicPtr<Berth>,
    /// Where the driver sleeps.
    pub(super) bell: Bell,
    pub(super) request: Request,
    /// Nodes whose handles have completed.
    pub(super) resumed: Slot,
    /// Nodes that wait for the driver to poll them.
    pub(super) polled: CachePadded<Slot>,
    /// The low half has one for each working thread, offered batch and suspended node (P3). The high half counts the
    /// suspended nodes that wait for a peer (P8).
    pub(super) tokens: CachePadded<AtomicU64>,
    /// Whether a run that has asked for help is still going, so that workers should stay awake.
    pub(super) live: CachePadded<Hint>,
}

/// What a node that waits for a peer adds to [`Berth::tokens`], beside its token.
pub(super) const PEER_WAIT: u64 = 1 << 32;

impl Berth {
    pub(super) fn new(seats: usize) -> Self {
        let seat = |_| Seat {
            offers: CachePadded::new(Offers {
                slots: Default::default(),
                gate: Gate::default(),
                lent_loop: Guarded::new(Lend(ptr::null())),
                child: AtomicPtr::new(ptr::null_mut()),
                bell: Bell::default(),
                lending: Guarded::new(false),
            }),
            idle: CachePadded::default(),
        };
        Self {
            seats: (0..seats).map(seat).collect(),
            run: Guarded::new(Lend(ptr::null())),
            occupied: AtomicU64::new(1),
            seat_limit: AtomicUsize::new(seats),
            parent: AtomicPtr::new(ptr::null_mut()),
            bell: Bell::default(),
            request: Request::default(),
            resumed: Slot::default(),
            polled: CachePadded::default(),
            tokens: CachePadded::default(),
            live: CachePadded::default(),
        }
    }

    /// Points `link` at another berth of the same pool, or at none.
    pub(super) fn set_link(link: &AtomicPtr<Self>, berth: Option<&Self>) {
        // Pairs with `follow`, which may be on a thread that has never seen the berth.
        link.store(berth.map_or(ptr::null_mut(), |berth| ptr::from_ref(berth).cast_mut()), Release);
    }

    #[inline]
    pub(super) fn follow(link: &AtomicPtr<Self>) -> Option<&Self> {
        // SAFETY: links join berths of one pool, which frees them all together. The load pairs with `set_link`.
        unsafe { link.load(Acquire).as_ref() }
    }

    /// Whether the thread in `seat` could claim something here or in a nested run.
    pub(super) fn has_work(&self, seat: usize, nested: bool) -> bool {
        let admits = |slot: &Slot| Slot::admits(slot.word.load(Relaxed), seat, nested);
        admits(&self.resumed)
            || self.seats.iter().any(|other| {
                other.offers.slots.iter().any(admits) || Self::wants_help(&other.offers, seat, nested).is_some()
            })
    }

    #[inline]
    fn wants_help(offers: &Offers, seat: usize, nested: bool) -> Option<Lent> {
        let child_has_work = || Self::follow(&offers.child).is_some_and(|child| child.has_work(seat, true));
        offers.gate.peek(seat, nested).filter(|&lent| lent == Lent::Loop || child_has_work())
    }

    /// Claims one piece of work for the thread in `seat`, which has none on offer itself.
    pub(super) fn claim(&self, seat: usize, nested: bool) -> Option<Claim<'_>> {
        if let Some(batch) = self.resumed.claim(seat, nested) {
            return Some(Claim::Suspended(batch));
        }
        let (before, after) = self.seats.split_at(seat);
        after[1..].iter().chain(before).find_map(|other| {
            let offers = &*other.offers;
            // The earliest slot holds the largest batch.
            let mut words = offers.slots.iter().map(|slot| slot.word.load(Relaxed));
            let claim = |slot: &Slot| slot.claim(seat, nested);
            let batch = words.find(|&word| word != 0).and_then(|word| match word & Slot::LATEST_FIRST {
                0 => offers.slots.iter().find_map(claim),
                _ => offers.slots.iter().rev().find_map(claim),
            });
            batch.map(Claim::Batch).or_else(|| {
                let lent = Self::wants_help(offers, seat, nested)?;
                offers.gate.enter(lent, seat, nested).then_some(Claim::Gate(offers, lent))
            })
        })
    }

    /// Does the claimed work, and all that follows from it. Returns false if it only polled nodes in vain.
    pub(super) fn perform(&self, claim: Claim<'_>, visitor: Visitor<'_>) -> bool {
        let (batch, token_each) = match claim {
            Claim::Batch(batch) => (batch, false),
            Claim::Suspended(batch) => (batch, true),
            Claim::Gate(offers, lent) => {
                Self::help_behind(offers, lent, visitor);
                offers.gate.leave(&offers.bell);
                return true;
            }
        };
        // SAFETY: the claim's token keeps the run going, and so its runner alive (P1).
        let (tokens, progressed) = unsafe { (*self.run.get().0).work(batch, token_each, visitor) };
        self.return_tokens(tokens);
        progressed
    }

    fn help_behind(offers: &Offers, lent: Lent, visitor: Visitor<'_>) {
        if lent == Lent::Loop {
            // SAFETY: the owner neither changes the pointer nor ends the loop while we are inside its gate (P6).
            unsafe { (*offers.lent_loop.get().0).help(visitor) };
            offers.gate.shut();
        } else if let Some(child) = Self::follow(&offers.child) {
            while let Some(claim) = child.claim(visitor.seat, true) {
                child.pass_on_call(visitor, true);
                child.perform(claim, visitor);
            }
        }
    }

    /// After this the thread must not touch the runner, unless it is the driver.
    pub(super) fn return_tokens(&self, tokens: usize) {
        // Pairs with `is_over` and `is_deadlocked`: the driver sees all that the run wrote.
        let left = self.tokens.fetch_sub(tokens as u64, Release) - tokens as u64;
        if Self::only_peer_waits(left) {
            self.bell.ring();
        }
    }

    /// Whether every token in the word, if there is any, belongs to a node that waits for a peer.
    fn only_peer_waits(tokens: u64) -> bool {
        tokens / PEER_WAIT == tokens % PEER_WAIT
    }

    /// Whether the run is not over, and all that is left of it waits for peers (P8).
    pub(super) fn is_deadlocked(&self) -> bool {
        // Pairs with `return_tokens`.
        let tokens = self.tokens.load(Acquire);
        tokens != 0 && Self::only_peer_waits(tokens)
    }

    pub(super) fn is_over(&self) -> bool {
        // Pairs with `return_tokens`.
        self.tokens.load(Acquire) == 0
    }

    /// Makes sure that some thread will look at the work just published, if one is free and that is worth `saving` ns.
    pub(super) fn call_for_help(&self, visitor: Visitor<'_>, saving: u32) {
        // Pairs with the fences of threads that go to sleep, stop being idle, leave a seat or take a ticket (P5).
        fence(SeqCst);
        let mut berth = self;
        loop {
            if berth.bell.ring_after_fence() == Woke::Thread {
                return;
            }
            match Self::follow(&berth.parent) {
                Some(parent) => berth = parent,
                None => break,
            }
        }
        berth.live.set(1);
        let limit = berth.seat_limit.load(Relaxed);
        let all_taken = berth.occupied.load(Relaxed).trailing_ones() as usize >= limit;
        if !all_taken && !berth.seats[..limit].iter().any(|seat| seat.idle.load(Relaxed)) {
            visitor.pool.request_help(berth, visitor.worker, saving);
        }
    }

    /// For a thread that others may have counted on and that now has work or leaves: calls another if work remains.
    pub(super) fn pass_on_call(&self, visitor: Visitor<'_>, nested: bool) {
        // Pairs with `call_for_help`: either it saw that we cannot be counted on, or we see its work.
        fence(SeqCst);
        if self.has_work(0, nested) {
            self.call_for_help(visitor, u32::MAX);
        }
    }

    pub(super) fn set_idle(&self, seat: usize, idle: bool) {
        self.seats[seat].idle.store(idle, Relaxed);
    }

    /// Wakes the drivers of this run and of those nested in it, to see that it has stopped.
    pub(super) fn ring_drivers(&self) {
        // Pairs with each driver's fence in `Bell::sleep_unless`.
        fence(SeqCst);
        self.ring_down();
    }

    pub(super) fn ring_down(&self) {
        self.bell.ring_after_fence();
        self.seats.iter().filter_map(|seat| Self::follow(&seat.offers.child)).for_each(Self::ring_down);
    }

    fn take_seat(&self) -> Option<usize> {
        let limit = self.seat_limit.load(Relaxed);
        let take = |occupied: u64| ((occupied.trailing_ones() as usize) < limit).then(|| occupied | (occupied + 1));
        // Pairs with leaving, in `visit`: a seat's slots, gate and scratch space pass from one thread to the next.
        self.occupied.fetch_update(Acquire, Relaxed, take).ok().map(|before| before.trailing_ones() as usize)
    }

    /// Answers a ticket: takes a seat, and works here until the spin runs out or `elsewhere` has something.
    pub(super) fn visit(
        &self,
        visitor: Visitor<'_>,
        spinner: &mut Spinner,
        elsewhere: impl Fn() -> Option<Option<Ticket>>,
    ) -> Option<Ticket> {
        self.request.answer();
        let seat = self.take_seat()?;
        let visitor = Visitor { seat, ..visitor };
        self.set_idle(seat, true);
        let next = loop {
            if let Some(claim) = self.claim(seat, false) {
                self.set_idle(seat, false);
                self.pass_on_call(visitor, false);
                self.perform(claim, visitor);
                self.set_idle(seat, true);
                spinner.reset();
            } else if let Some(next) = elsewhere() {
                break next;
            } else if !spinner.turn_in_run(|| self.live.get() != 0) {
                break None;
            }
        };
        self.set_idle(seat, false);
        // Pairs with `take_seat`.
        self.occupied.fetch_and(!(1 << seat), Release);
        self.pass_on_call(visitor, false);
        next
    }
}
