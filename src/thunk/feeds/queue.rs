//! A bounded queue of buffers between the host and a device, with one producer and one consumer.
//!
//! The producer owns the slots from `tail` up to `head + capacity`, and the consumer those from `head` up to `tail`.
//! Each publishes its end with a release that the other acquires. The device's side waits without blocking: it leaves
//! a completion handle in the queue, and the host completes it after any change.
//!
//! An infeed's ring has spare slots, in which the entries just before `head` stay whole. They are those from
//! `committed` on, and a failed run gives them back by moving `head` there.

use std::ops::Range;

use crossbeam_utils::CachePadded;

use crate::sched::Completion;
use crate::sync::{Acquire, AtomicBool, AtomicU32, AtomicU64, Guarded, Relaxed, Release, SeqCst, fence};
use crate::tensor::{Bytes, ElementType, TensorError};

/// States of the waiter. Only the device's side leaves `EMPTY`, and whoever moves it to `TAKEN` owns the handle.
const EMPTY: u32 = 0;
const WAITING: u32 = 1;
const TAKEN: u32 = 2;

pub(in crate::thunk) struct Queue {
    slots: Box<[Guarded<Slot>]>,
    slot_bytes: usize,
    /// How far the producer may be ahead of `head`. The other slots are the spare ones.
    capacity: usize,
    /// The first entry that can still be given back. Only the device's side uses it, and it never decreases.
    committed: AtomicU64,
    head: CachePadded<AtomicU64>,
    tail: CachePadded<AtomicU64>,
    waiter: Guarded<Option<Completion>>,
    waiter_state: AtomicU32,
    /// Whether the host has a handle, and whether the device's side is in use. Each makes its holder unique.
    host: AtomicBool,
    device: AtomicBool,
}

pub(super) struct Slot {
    element: ElementType,
    len: usize,
    data: Bytes,
}

impl Slot {
    pub(in crate::thunk) fn element_type(&self) -> ElementType {
        self.element
    }

    pub(in crate::thunk) fn bytes(&self) -> &[u8] {
        &self.data[..self.len]
    }

    /// The bytes must fit.
    pub(in crate::thunk) fn fill(&mut self, element: ElementType, bytes: &[u8]) {
        (self.element, self.len) = (element, bytes.len());
        self.data[..bytes.len()].copy_from_slice(bytes);
    }
}

impl Queue {
    pub(in crate::thunk) fn new(slot_bytes: usize, capacity: usize, spare: usize) -> Result<Self, TensorError> {
        let (mut slots, count) = (Vec::new(), capacity.saturating_add(spare));
        slots
            .try_reserve_exact(count)
            .map_err(|_| TensorError::OutOfMemory { bytes: slot_bytes.saturating_mul(count) })?;
        for _ in 0..count {
            slots.push(Guarded::new(Slot { element: ElementType::U8, len: 0, data: Bytes::zeroed(slot_bytes)? }));
        }
        Ok(Self {
            slots: slots.into(),
            slot_bytes,
            capacity,
            committed: AtomicU64::new(0),
            head: CachePadded::default(),
            tail: CachePadded::default(),
            waiter: Guarded::new(None),
            waiter_state: AtomicU32::new(EMPTY),
            host: AtomicBool::new(false),
            device: AtomicBool::new(false),
        })
    }

    pub(in crate::thunk) fn slot_bytes(&self) -> usize {
        self.slot_bytes
    }

    pub(in crate::thunk) fn capacity(&self) -> usize {
        self.capacity
    }

    /// How many entries the producer may push, at least. Entries that were given back can leave the queue over-full.
    pub(in crate::thunk) fn room(&self) -> usize {
        self.capacity.saturating_sub(self.len())
    }

    /// How many entries have ever been pushed.
    pub(super) fn pushed(&self) -> u64 {
        // Relaxed: no slot is reached through this number.
        self.tail.load(Relaxed)
    }

    /// The positions of the entries that the device has taken and could give back.
    pub(super) fn uncommitted(&self) -> Range<u64> {
        // Relaxed: only the device's side writes either.
        self.committed.load(Relaxed)..self.head.load(Relaxed)
    }

    /// Gives up the entries that the device has taken so far.
    pub(in crate::thunk) fn commit(&self) {
        // Relaxed: only the device's side uses either.
        self.committed.store(self.head.load(Relaxed), Relaxed);
    }

    /// Puts the uncommitted entries at the front of the queue again. It is called between runs.
    pub(in crate::thunk) fn roll_back(&self) {
        // Pairs with the acquire in `len`, as the store in `pop` does.
        self.head.store(self.committed.load(Relaxed), Release);
    }

    /// How many entries the consumer may pop, at least.
    pub(in crate::thunk) fn len(&self) -> usize {
        // Each pairs with the release that moved that end, after its slots were written or read.
        let head = self.head.load(Acquire);
        (self.tail.load(Acquire) - head) as usize
    }

    fn slot(&self, position: u64) -> &Guarded<Slot> {
        &self.slots[(position % self.slots.len() as u64) as usize]
    }

    /// Fills `count` slots and publishes them together, if there is room and `fill` succeeds on each.
    ///
    /// # Safety
    ///
    /// The caller is the only producer.
    pub(super) unsafe fn push<E>(
        &self,
        count: usize,
        mut fill: impl FnMut(usize, &mut Slot) -> Result<(), E>,
    ) -> Result<bool, E> {
        if self.room() < count {
            return Ok(false);
        }
        let tail = self.tail.load(Relaxed);
        // SAFETY: these slots are the producer's, and `len` has acquired the consumer's last use of them.
        (0..count).try_for_each(|index| unsafe { self.slot(tail + index as u64).update(|slot| fill(index, slot)) })?;
        self.tail.store(tail + count as u64, Release);
        Ok(true)
    }

    /// The slot that is `index` places from the front, if there is one.
    ///
    /// # Safety
    ///
    /// The caller is the only consumer, and drops the result before it pops.
    pub(super) unsafe fn peek(&self, index: usize) -> Option<&Slot> {
        // SAFETY: the slot is the consumer's, and `len` has acquired the producer's writes to it.
        (index < self.len()).then(|| unsafe { self.slot(self.head.load(Relaxed) + index as u64).as_ref() })
    }

    /// Gives slots back to the producer.
    ///
    /// # Safety
    ///
    /// The caller is the only consumer, and has seen that there are this many.
    pub(super) unsafe fn pop(&self, count: usize) {
        let head = self.head.load(Relaxed) + count as u64;
        // Pairs with the acquire in `len`.
        self.head.store(head, Release);
        // The producer may now fill all but the spare slots. If those cannot hold every uncommitted entry, none is kept.
        if head - self.committed.load(Relaxed) > (self.slots.len() - self.capacity) as u64 {
            self.commit();
        }
    }

    /// Makes the caller the host's side, unless that is taken.
    pub(in crate::thunk) fn connect(&self) -> bool {
        // Pairs with the release in `disconnect`, so that a new handle sees where the last one left its end.
        !self.host.swap(true, Acquire)
    }

    pub(super) fn disconnect(&self) {
        self.host.store(false, Release);
        self.wake();
    }

    /// Once this is false, everything that the host pushed or popped can be seen.
    pub(in crate::thunk) fn is_connected(&self) -> bool {
        // Pairs with the release in `disconnect`.
        self.host.load(Acquire)
    }

    /// Runs `work` as the device's side, unless another thunk is in there.
    pub(super) fn as_device<R>(&self, work: impl FnOnce() -> R) -> Option<R> {
        /// Frees the device's side, also if `work` panics.
        struct Leave<'a>(&'a AtomicBool);
        impl Drop for Leave<'_> {
            fn drop(&mut self) {
                self.0.store(false, Release);
            }
        }
        // The swap pairs with the store above, to pass the device's end from one thunk to the next.
        if self.device.swap(true, Acquire) {
            return None;
        }
        let _leave = Leave(&self.device);
        Some(work())
    }

    /// Leaves a handle to be completed once `ready` may have become true. Without calling `defer` it returns false if
    /// the host is still taking the last handle away.
    ///
    /// # Safety
    ///
    /// The caller is the device's side.
    pub(in crate::thunk) unsafe fn wait(&self, defer: impl FnOnce() -> Completion, ready: impl Fn() -> bool) -> bool {
        // A run that failed may have left its handle, which is revoked.
        self.wake();
        // Pairs with the release in `wake`, after which nobody else touches the waiter.
        if self.waiter_state.load(Acquire) != EMPTY {
            return false;
        }
        let handle = defer();
        // SAFETY: while the state is `EMPTY` the waiter is the device's.
        unsafe { self.waiter.update(|waiter| *waiter = Some(handle)) };
        self.waiter_state.store(WAITING, Release);
        // Pairs with the fence in `wake`: either the host sees `WAITING`, or `ready` sees the host's change.
        fence(SeqCst);
        if ready() {
            self.wake();
        }
        true
    }

    /// Completes the waiting handle, if there is one.
    pub(in crate::thunk) fn wake(&self) {
        fence(SeqCst);
        // Pairs with the release in `wait`.
        if self.waiter_state.compare_exchange(WAITING, TAKEN, Acquire, Relaxed).is_ok() {
            // SAFETY: this thread moved the state to `TAKEN`.
            let waiter = unsafe { self.waiter.update(Option::take) };
            self.waiter_state.store(EMPTY, Release);
            waiter.into_iter().for_each(Completion::complete);
        }
    }
}
