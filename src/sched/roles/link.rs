//! Pointers from one part of a pool to its run slots.
//!
//! A pool frees its slots only when it is dropped itself, and all at once. Each pointer here is checked to stay inside
//! one pool, so it is valid for as long as whatever holds it can be reached.

use std::ptr;
use std::sync::atomic::Ordering;

use crate::sched::pool::PoolShared;
use crate::sched::wake::RunSlot;
use crate::sync::{Acquire, AtomicPtr, Relaxed, Release, SharedPtr};

/// Tells a pool from every other that the process has had.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct PoolId(u64);

impl PoolId {
    pub(crate) fn new() -> Self {
        static NEXT: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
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

    fn address_of(&self, slot: &RunSlot) -> *mut RunSlot {
        assert!(slot.pool == self.pool, "a link must stay inside its pool");
        ptr::from_ref(slot).cast_mut()
    }

    /// `access` must return a value that the link has had.
    #[inline]
    fn read(&self, access: impl FnOnce(&AtomicPtr<RunSlot>) -> *mut RunSlot) -> Option<&RunSlot> {
        // SAFETY: the link only ever holds slots of its own pool, which outlives the borrow of the link.
        unsafe { access(&self.target).as_ref() }
    }

    #[inline]
    fn load(&self, order: Ordering) -> Option<&RunSlot> {
        self.read(|target| target.load(order))
    }

    pub(super) fn set(&self, slot: Option<&RunSlot>) {
        // Pairs with `follow`, which may be on a thread that has never seen the slot.
        self.target.store(slot.map_or(ptr::null_mut(), |slot| self.address_of(slot)), Release);
    }

    #[inline]
    pub(crate) fn follow(&self) -> Option<&RunSlot> {
        // Pairs with `set`.
        self.load(Acquire)
    }
}

/// A stack of the slots that want help, linked through the slots. Each is in it at most once, so it is never full.
pub(crate) struct Inbox(SlotLink);

/// A slot's link to the one that was pushed before it. It belongs to whoever holds the slot's request.
pub(crate) struct InboxLink(SlotLink);

impl InboxLink {
    pub(crate) fn new(pool: PoolId) -> Self {
        Self(SlotLink::new(pool))
    }

    pub(crate) fn older(&self) -> Option<&RunSlot> {
        // Relaxed: `Inbox::take_all` has acquired the whole stack.
        self.0.load(Relaxed)
    }
}

impl Inbox {
    pub(crate) fn new(pool: PoolId) -> Self {
        Self(SlotLink::new(pool))
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.target.load(Relaxed).is_null()
    }

    pub(crate) fn push(&self, slot: &RunSlot) {
        let address = self.0.address_of(slot);
        let prepend = |newest| {
            slot.inbox_link.0.target.store(newest, Relaxed);
            Some(address)
        };
        // Pairs with `take_all`, which then sees the slot and its link.
        let _ = self.0.target.fetch_update(Release, Relaxed, prepend);
    }

    /// Empties the inbox, and returns the newest slot. The others follow by [`InboxLink::older`].
    pub(crate) fn take_all(&self) -> Option<&RunSlot> {
        // Pairs with `push`.
        self.0.read(|newest| newest.swap(ptr::null_mut(), Acquire))
    }
}

/// An invitation to look for work in a slot. A stale one does no harm.
#[derive(Clone, Copy)]
pub(crate) struct HelpRequest {
    slot: SharedPtr<RunSlot>,
    pool: PoolId,
}

impl HelpRequest {
    pub(crate) fn new(slot: &RunSlot) -> Self {
        Self { slot: SharedPtr::new(slot), pool: slot.pool }
    }

    pub(crate) fn slot(self, pool: &PoolShared) -> &RunSlot {
        assert!(pool.id == self.pool, "a request must stay inside its pool");
        // SAFETY: the slot is one of this pool's, which keeps it for as long as the pool is borrowed.
        unsafe { self.slot.as_ref() }
    }
}
