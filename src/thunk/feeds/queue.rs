//! A bounded queue of buffers between the host and a device, with one producer and one consumer.
//!
//! The producer owns the entries from `tail` up to `head + capacity`, and the consumer those from `head` up to `tail`.
//! Each publishes its position with a release that the other acquires. Only an [`End`] reaches the entries, and there
//! is at most one for each side, so the rest of the folder needs no `unsafe`.
//!
//! The device waits without blocking: it leaves a completion handle in the queue, and the host completes it after any
//! change.
//!
//! An infeed's ring has spare entries, so that those from `committed` up to `head` stay whole after they have been
//! taken. A failed run gives them back by moving `head` to `committed`.

use std::ops::{Deref, Range};
use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::Direction;
use crate::sched::Completion;
use crate::sync::{Acquire, AtomicBool, AtomicU32, AtomicU64, Guarded, Relaxed, Release, SeqCst, fence};
use crate::tensor::{Bytes, ElementType, TensorError};

/// States of the waiter. Only the device's end leaves `EMPTY`, and whoever moves it to `TAKEN` owns the handle.
const EMPTY: u32 = 0;
const WAITING: u32 = 1;
const TAKEN: u32 = 2;

pub(super) struct FeedQueue {
    direction: Direction,
    ring: Box<[Guarded<FeedEntry>]>,
    entry_bytes: usize,
    /// How far the producer may be ahead of `head`. The rest of the ring is spare.
    capacity: usize,
    /// The first entry that can still be given back. Only the consumer uses it, and it never decreases.
    committed: AtomicU64,
    head: CachePadded<AtomicU64>,
    tail: CachePadded<AtomicU64>,
    waiter: Guarded<Option<Completion>>,
    waiter_state: AtomicU32,
    /// Whether there is an [`End`], for each [`Side`].
    has_end: [AtomicBool; 2],
}

/// One buffer in a queue.
pub(super) struct FeedEntry {
    element: ElementType,
    len: usize,
    data: Bytes,
}

impl FeedEntry {
    pub(super) fn element_type(&self) -> ElementType {
        self.element
    }

    pub(super) fn element_count(&self) -> usize {
        self.len / self.element.size()
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.data[..self.len]
    }

    /// The bytes must fit.
    pub(super) fn fill(&mut self, element: ElementType, bytes: &[u8]) {
        self.data[..bytes.len()].copy_from_slice(bytes);
        (self.element, self.len) = (element, bytes.len());
    }
}

impl FeedQueue {
    pub(super) fn new(
        direction: Direction,
        entry_bytes: usize,
        capacity: usize,
        spare: usize,
    ) -> Result<Self, TensorError> {
        let (mut ring, count) = (Vec::new(), capacity.saturating_add(spare));
        ring.try_reserve_exact(count)
            .map_err(|_| TensorError::OutOfMemory { bytes: entry_bytes.saturating_mul(count) })?;
        for _ in 0..count {
            ring.push(Guarded::new(FeedEntry { element: ElementType::U8, len: 0, data: Bytes::zeroed(entry_bytes)? }));
        }
        Ok(Self {
            direction,
            ring: ring.into(),
            entry_bytes,
            capacity,
            committed: AtomicU64::new(0),
            head: CachePadded::default(),
            tail: CachePadded::default(),
            waiter: Guarded::new(None),
            waiter_state: AtomicU32::new(EMPTY),
            has_end: [false; 2].map(AtomicBool::new),
        })
    }

    /// The host's end, unless another handle has it.
    pub(super) fn host_end(self: &Arc<Self>) -> Option<End<Arc<Self>>> {
        End::take(self.clone(), Side::Host)
    }

    /// The device's end, unless another thunk has it.
    pub(super) fn device_end(&self) -> Option<End<&Self>> {
        End::take(self, Side::Device)
    }

    /// The size of the largest buffer that an entry can hold.
    pub(super) fn entry_bytes(&self) -> usize {
        self.entry_bytes
    }

    pub(super) fn capacity(&self) -> usize {
        self.capacity
    }

    /// Whether the producer has all the room here that it has in `other`.
    pub(super) fn is_as_large_as(&self, other: &Self) -> bool {
        self.entry_bytes >= other.entry_bytes && self.capacity >= other.capacity
    }

    fn spare(&self) -> usize {
        self.ring.len() - self.capacity
    }

    /// How many entries the consumer may pop, at least.
    pub(super) fn len(&self) -> usize {
        // Each pairs with the release that moved that position, after its entries were written or read.
        let head = self.head.load(Acquire);
        (self.tail.load(Acquire) - head) as usize
    }

    /// How many entries the producer may push, at least. Entries that were given back can leave the queue over-full.
    pub(super) fn room(&self) -> usize {
        self.capacity.saturating_sub(self.len())
    }

    /// How many entries have ever been pushed.
    pub(super) fn pushed(&self) -> u64 {
        // Relaxed: no entry is reached through this number.
        self.tail.load(Relaxed)
    }

    /// Whether the host has its end. Once this is false, everything that the host pushed or popped can be seen.
    pub(super) fn is_connected(&self) -> bool {
        // Pairs with the release in `End::drop`.
        self.has_end[Side::Host as usize].load(Acquire)
    }

    /// Completes the device's handle, if it has left one.
    pub(super) fn wake(&self) {
        // Pairs with the fence in `End::wait`.
        fence(SeqCst);
        // Pairs with the release in `End::wait`.
        if self.waiter_state.compare_exchange(WAITING, TAKEN, Acquire, Relaxed).is_ok() {
            // SAFETY: this thread moved the state to `TAKEN`, which makes the waiter its own.
            let waiter = unsafe { self.waiter.update(Option::take) };
            // Pairs with the acquire in `End::wait`.
            self.waiter_state.store(EMPTY, Release);
            if let Some(waiter) = waiter {
                waiter.complete();
            }
        }
    }

    fn entry(&self, position: u64) -> &Guarded<FeedEntry> {
        &self.ring[(position % self.ring.len() as u64) as usize]
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Host,
    Device,
}

/// The sole right to act as one side of a queue. The host produces for an infeed, and consumes from an outfeed.
///
/// A side's own position is read with `Relaxed`: nobody else writes it, and taking the end acquires what its last
/// holder did.
pub(super) struct End<Q: Deref<Target = FeedQueue>> {
    queue: Q,
    side: Side,
}

impl<Q: Deref<Target = FeedQueue>> End<Q> {
    fn take(queue: Q, side: Side) -> Option<Self> {
        // Pairs with the release in `drop`.
        let was_taken = queue.has_end[side as usize].swap(true, Acquire);
        if was_taken { None } else { Some(Self { queue, side }) }
    }

    pub(super) fn queue(&self) -> &Q {
        &self.queue
    }

    fn is_producer(&self) -> bool {
        (self.side == Side::Host) == (self.queue.direction == Direction::In)
    }

    /// Fills `count` entries and publishes them together, if there is room and `fill` succeeds on each. Returns whether
    /// there was room.
    pub(super) fn push<E>(
        &mut self,
        count: usize,
        mut fill: impl FnMut(usize, &mut FeedEntry) -> Result<(), E>,
    ) -> Result<bool, E> {
        assert!(self.is_producer(), "only the producer can push");
        let queue = &*self.queue;
        if queue.room() < count {
            return Ok(false);
        }
        let tail = queue.tail.load(Relaxed);
        for index in 0..count {
            // SAFETY: this is the only producer, the entry is within its room, and `room` has acquired the consumer's
            // last use of it.
            unsafe { queue.entry(tail + index as u64).update(|entry| fill(index, entry)) }?;
        }
        // Pairs with the acquire in `FeedQueue::len`.
        queue.tail.store(tail + count as u64, Release);
        Ok(true)
    }

    /// The entry that is `index` places from the front, if there is one.
    pub(super) fn peek(&self, index: usize) -> Option<&FeedEntry> {
        assert!(!self.is_producer(), "only the consumer can peek");
        if index >= self.queue.len() {
            return None;
        }
        let position = self.queue.head.load(Relaxed) + index as u64;
        // SAFETY: `len` has acquired the producer's writes to the entry. It stays the consumer's until `pop`, which
        // cannot be called while the result borrows `self`.
        Some(unsafe { self.queue.entry(position).as_ref() })
    }

    /// Takes entries off the front, which makes room for the producer.
    pub(super) fn pop(&mut self, count: usize) {
        assert!(!self.is_producer() && count <= self.queue.len(), "only the consumer can pop, and only what is there");
        let head = self.queue.head.load(Relaxed) + count as u64;
        // Pairs with the acquire in `FeedQueue::len`.
        self.queue.head.store(head, Release);
        // The producer may now fill all but the spare entries. If those cannot hold all that is uncommitted, none is
        // kept.
        if head - self.uncommitted().start > self.queue.spare() as u64 {
            self.commit();
        }
    }

    /// The positions of the entries that have been popped and could be given back.
    pub(super) fn uncommitted(&self) -> Range<u64> {
        assert!(!self.is_producer(), "only the consumer can give entries back");
        self.queue.committed.load(Relaxed)..self.queue.head.load(Relaxed)
    }

    /// Gives up the entries that have been popped so far.
    pub(super) fn commit(&mut self) {
        self.queue.committed.store(self.uncommitted().end, Relaxed);
    }

    /// Puts the uncommitted entries at the front of the queue again.
    pub(super) fn roll_back(&mut self) {
        // Pairs with the acquire in `FeedQueue::len`.
        self.queue.head.store(self.uncommitted().start, Release);
    }

    /// Leaves the device's handle, to be completed once `ready` may have become true. If the host is still taking the
    /// last handle away, it returns false and does not call `defer`.
    pub(super) fn wait(&mut self, defer: impl FnOnce() -> Completion, ready: impl Fn() -> bool) -> bool {
        assert!(self.side == Side::Device, "only the device can wait");
        let queue = &*self.queue;
        // A run that failed may have left its handle, which is revoked.
        queue.wake();
        // Pairs with the release in `wake`, after which nobody else touches the waiter.
        if queue.waiter_state.load(Acquire) != EMPTY {
            return false;
        }
        let handle = defer();
        // SAFETY: while the state is `EMPTY` the waiter belongs to the device's end, and this is the only one.
        unsafe { queue.waiter.update(|waiter| *waiter = Some(handle)) };
        // Pairs with the acquire in `wake`.
        queue.waiter_state.store(WAITING, Release);
        // Pairs with the fence in `wake`: either the host sees `WAITING`, or `ready` sees the host's change.
        fence(SeqCst);
        if ready() {
            queue.wake();
        }
        true
    }
}

impl<Q: Deref<Target = FeedQueue>> Drop for End<Q> {
    fn drop(&mut self) {
        // Pairs with the acquires in `take` and `FeedQueue::is_connected`.
        self.queue.has_end[self.side as usize].store(false, Release);
        if self.side == Side::Host {
            // A thunk that waits for the host must learn that it has gone.
            self.queue.wake();
        }
    }
}
