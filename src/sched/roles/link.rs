//! Pointers from one part of a pool to its run slots, and what keeps a slot alive for them (P1).
//!
//! Each pointer here is checked to stay inside one pool. A request for help counts itself among its slot's [`Visitors`].
//! A [`SlotLink`] can be followed at any time and so cannot: its slot is kept until the pool itself is dropped.

use std::ptr::{self, NonNull};

use crate::sched::pool::PoolShared;
use crate::sched::wake::{RunSlot, Urgency};
use crate::sync::{Acquire, AtomicBool, AtomicPtr, AtomicUsize, Relaxed, Release, SharedPtr};

/// Tells a pool from every other that the process has had.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct PoolId(u64);

impl PoolId {
    pub(crate) fn new() -> Self {
        static NEXT: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

/// Who may look at a slot apart from the runner that leases it.
#[derive(Default)]
pub(crate) struct Visitors {
    /// The requests that are out or being answered.
    requests: AtomicUsize,
    is_linked: AtomicBool,
}

impl Visitors {
    /// Keeps the slot until the pool is dropped. It is for the slot's runner, or a thread in one of its runs.
    pub(super) fn keep_for_links(&self) {
        // Relaxed: the end of the run, and of the lease, come before anybody asks.
        if !self.is_linked.load(Relaxed) {
            self.is_linked.store(true, Relaxed);
        }
    }

    /// Whether a slot that is not leased may be freed. Only a visitor or the runner can add another visitor.
    pub(crate) fn are_gone(&self) -> bool {
        // Pairs with `HelpRequest::visit`.
        !self.is_linked.load(Relaxed) && self.requests.load(Acquire) == 0
    }
}

/// A pointer to a slot, or to none, that is part of the same pool as the slot.
pub(crate) struct SlotLink {
    target: AtomicPtr<RunSlot>,
    pool: PoolId,
}

impl SlotLink {
    pub(crate) fn new(pool: PoolId) -> Self {
        Self { target: AtomicPtr::new(ptr::null_mut()), pool }
    }

    pub(super) fn set(&self, slot: Option<&RunSlot>) {
        let address = slot.map_or(ptr::null_mut(), |slot| {
            assert!(slot.pool == self.pool, "a link must stay inside its pool");
            slot.visitors.keep_for_links();
            ptr::from_ref(slot).cast_mut()
        });
        // Pairs with `follow`, which may be on a thread that has never seen the slot.
        self.target.store(address, Release);
    }

    #[inline]
    pub(crate) fn follow(&self) -> Option<&RunSlot> {
        // Pairs with `set`.
        // SAFETY: the link only ever holds slots that its own pool keeps, and that outlives the borrow of the link.
        unsafe { self.target.load(Acquire).as_ref() }
    }
}

/// An invitation to look for work in a slot. A stale one does no harm, and one that is dropped keeps its slot until the
/// pool goes.
pub(crate) struct HelpRequest {
    slot: SharedPtr<RunSlot>,
    pool: PoolId,
    pub(crate) urgency: Urgency,
    /// For a copy, how many more workers its taker is to bring. The slot's own request has none, and may have a backlog
    /// of other slots' requests linked behind it.
    followers: Option<u8>,
}

/// The link from a slot's own request to the next in an inbox or a backlog. It belongs to whoever holds the request, and
/// passes with it, so relaxed accesses are enough.
pub(crate) struct InboxLink(AtomicPtr<RunSlot>);

impl Default for InboxLink {
    fn default() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }
}

impl HelpRequest {
    /// The slot's own request, for the thread that has marked it as posted.
    pub(crate) fn own(slot: &RunSlot, urgency: Urgency) -> Self {
        Self::new(slot, urgency, None)
    }

    pub(crate) fn copy(slot: &RunSlot, urgency: Urgency, followers: usize) -> Self {
        Self::new(slot, urgency, Some(followers as u8))
    }

    fn new(slot: &RunSlot, urgency: Urgency, followers: Option<u8>) -> Self {
        // Relaxed: whatever keeps the slot alive for the caller ends after this.
        slot.visitors.requests.fetch_add(1, Relaxed);
        Self { slot: SharedPtr::new(slot), pool: slot.pool, urgency, followers }
    }

    /// The request that a link or an inbox held. It is already counted.
    fn at(address: *mut RunSlot, pool: PoolId, urgency: Urgency) -> Option<Self> {
        Some(Self { slot: SharedPtr(NonNull::new(address)?), pool, urgency, followers: None })
    }

    /// Links the request to the one at `next`, and gives the one that it was linked to. `pool` shows that the pool is alive.
    fn relink(&mut self, pool: &Inboxes, next: *mut RunSlot) -> Option<Self> {
        assert!(pool.pool == self.pool && self.followers.is_none(), "only the pool's own slots are linked");
        // SAFETY: the request is counted, so the pool keeps the slot, and the pool's inboxes are borrowed.
        let link = &unsafe { self.slot.as_ref() }.requests[self.urgency.index()].link.0;
        Self::at(link.swap(next, Relaxed), self.pool, self.urgency)
    }

    /// Answers the request, and calls `help` with its slot and the number of workers that are to follow.
    pub(crate) fn visit(self, pool: &PoolShared, help: impl FnOnce(&RunSlot, usize)) {
        assert!(pool.id == self.pool, "a request must stay inside its pool");
        // SAFETY: the slot is one of this pool's, which keeps it until the count below has been taken off.
        let slot = unsafe { self.slot.as_ref() };
        slot.requests[self.urgency.index()].answer(self.followers.is_some());
        help(slot, self.followers.map_or_else(|| slot.followers.get() as usize, usize::from));
        // Pairs with `Visitors::are_gone`, after which the slot may be freed.
        slot.visitors.requests.fetch_sub(1, Release);
    }
}

/// For each urgency, a stack of slots' own requests, linked through the slots. So it is never full.
pub(crate) struct Inboxes {
    newest: [InboxLink; Urgency::LEVELS],
    pool: PoolId,
}

impl Inboxes {
    pub(crate) fn new(pool: PoolId) -> Self {
        Self { newest: Default::default(), pool }
    }

    #[inline]
    pub(crate) fn is_empty(&self, urgency: Urgency) -> bool {
        self.newest[urgency.index()].0.load(Relaxed).is_null()
    }

    pub(crate) fn push(&self, mut request: HelpRequest) {
        let newest = &self.newest[request.urgency.index()].0;
        let prepend = |older| {
            request.relink(self, older);
            Some(request.slot.0.as_ptr())
        };
        // Pairs with `take_all`, which then sees the slot and its link.
        let _ = newest.fetch_update(Release, Relaxed, prepend);
    }

    /// Empties an inbox. Returns its oldest request, with the others behind it as a backlog.
    pub(crate) fn take_all(&self, urgency: Urgency) -> Option<HelpRequest> {
        // Pairs with `push`.
        let newest = self.newest[urgency.index()].0.swap(ptr::null_mut(), Acquire);
        let (mut request, mut newer) = (HelpRequest::at(newest, self.pool, urgency)?, ptr::null_mut());
        while let Some(older) = request.relink(self, newer) {
            (newer, request) = (request.slot.0.as_ptr(), older);
        }
        Some(request)
    }

    /// Unlinks the backlog behind a request.
    pub(crate) fn split_off_backlog(&self, request: &mut HelpRequest) -> Option<HelpRequest> {
        if request.followers.is_some() { None } else { request.relink(self, ptr::null_mut()) }
    }
}
