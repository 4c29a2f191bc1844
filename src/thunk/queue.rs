//! A bounded queue of buffers between the host and a device, with one producer and one consumer.
//!
//! The producer owns the slots from `tail` up to `head + capacity`, and the consumer those from `head` up to `tail`.
//! Each publishes its end with a release that the other acquires. The device's side waits without blocking: it leaves
//! a completion handle in the queue, and the host completes it after any change.

use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering, fence};

use crossbeam_utils::CachePadded;

use crate::sched::Completion;
use crate::tensor::{Bytes, ElementType, TensorError};

/// States of the waiter. Only the device's side leaves `EMPTY`, and whoever moves it to `TAKEN` owns the handle.
const EMPTY: u8 = 0;
const WAITING: u8 = 1;
const TAKEN: u8 = 2;

pub(super) struct Queue {
    slots: Box<[UnsafeCell<Slot>]>,
    slot_bytes: usize,
    head: CachePadded<AtomicU64>,
    tail: CachePadded<AtomicU64>,
    waiter: UnsafeCell<Option<Completion>>,
    waiter_state: AtomicU8,
    /// Whether the host has a handle, and whether the device's side is in use. Each makes its holder unique.
    host: AtomicBool,
    device: AtomicBool,
}

// SAFETY: each slot belongs to one side at a time, and the waiter to whoever its state says, as argued above.
unsafe impl Sync for Queue {}

pub(super) struct Slot {
    element: ElementType,
    len: usize,
    data: Bytes,
}

impl Slot {
    pub(super) fn element_type(&self) -> ElementType {
        self.element
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.data[..self.len]
    }

    /// The bytes must fit.
    pub(super) fn fill(&mut self, element: ElementType, bytes: &[u8]) {
        (self.element, self.len) = (element, bytes.len());
        self.data[..bytes.len()].copy_from_slice(bytes);
    }
}

impl Queue {
    pub(super) fn new(slot_bytes: usize, capacity: usize) -> Result<Self, TensorError> {
        let mut slots = Vec::new();
        slots
            .try_reserve_exact(capacity)
            .map_err(|_| TensorError::OutOfMemory { bytes: slot_bytes.saturating_mul(capacity) })?;
        for _ in 0..capacity {
            slots.push(UnsafeCell::new(Slot { element: ElementType::U8, len: 0, data: Bytes::zeroed(slot_bytes)? }));
        }
        Ok(Self {
            slots: slots.into(),
            slot_bytes,
            head: CachePadded::default(),
            tail: CachePadded::default(),
            waiter: UnsafeCell::new(None),
            waiter_state: AtomicU8::new(EMPTY),
            host: AtomicBool::new(false),
            device: AtomicBool::new(false),
        })
    }

    pub(super) fn slot_bytes(&self) -> usize {
        self.slot_bytes
    }

    pub(super) fn capacity(&self) -> usize {
        self.slots.len()
    }

    /// For either end: the consumer may pop at least this many, and the producer may push at least the rest.
    pub(super) fn len(&self) -> usize {
        // Each pairs with the release that moved that end, after its slots were written or read.
        let head = self.head.load(Ordering::Acquire);
        (self.tail.load(Ordering::Acquire) - head) as usize
    }

    fn slot(&self, position: u64) -> *mut Slot {
        self.slots[(position % self.slots.len() as u64) as usize].get()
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
        if self.capacity() - self.len() < count {
            return Ok(false);
        }
        let tail = self.tail.load(Ordering::Relaxed);
        // SAFETY: these slots are the producer's, and `len` has acquired the consumer's last use of them.
        (0..count).try_for_each(|index| fill(index, unsafe { &mut *self.slot(tail + index as u64) }))?;
        self.tail.store(tail + count as u64, Ordering::Release);
        Ok(true)
    }

    /// The slot that is `index` places from the front, if there is one.
    ///
    /// # Safety
    ///
    /// The caller is the only consumer, and drops the result before it pops.
    pub(super) unsafe fn peek(&self, index: usize) -> Option<&Slot> {
        // SAFETY: the slot is the consumer's, and `len` has acquired the producer's writes to it.
        (index < self.len()).then(|| unsafe { &*self.slot(self.head.load(Ordering::Relaxed) + index as u64) })
    }

    /// Gives slots back to the producer.
    ///
    /// # Safety
    ///
    /// The caller is the only consumer, and has seen that there are this many.
    pub(super) unsafe fn pop(&self, count: usize) {
        self.head.store(self.head.load(Ordering::Relaxed) + count as u64, Ordering::Release);
    }

    /// Makes the caller the host's side, unless that is taken.
    pub(super) fn connect(&self) -> bool {
        // Pairs with the release in `disconnect`, so that a new handle sees where the last one left its end.
        !self.host.swap(true, Ordering::Acquire)
    }

    pub(super) fn disconnect(&self) {
        self.host.store(false, Ordering::Release);
        self.wake();
    }

    /// Once this is false, everything that the host pushed or popped can be seen.
    pub(super) fn is_connected(&self) -> bool {
        // Pairs with the release in `disconnect`.
        self.host.load(Ordering::Acquire)
    }

    /// Runs `work` as the device's side, unless another thunk is in there.
    pub(super) fn as_device<R>(&self, work: impl FnOnce() -> R) -> Option<R> {
        // The swap pairs with the store, to pass the device's end from one thunk to the next.
        (!self.device.swap(true, Ordering::Acquire)).then(|| {
            let result = work();
            self.device.store(false, Ordering::Release);
            result
        })
    }

    /// Leaves a handle to be completed once `ready` may have become true. Without calling `defer` it returns false if
    /// the host is still taking the last handle away.
    ///
    /// # Safety
    ///
    /// The caller is the device's side.
    pub(super) unsafe fn wait(&self, defer: impl FnOnce() -> Completion, ready: impl Fn() -> bool) -> bool {
        // A run that failed may have left its handle, which is revoked.
        self.wake();
        // Pairs with the release in `wake`, after which nobody else touches the waiter.
        if self.waiter_state.load(Ordering::Acquire) != EMPTY {
            return false;
        }
        // SAFETY: while the state is `EMPTY` the waiter is the device's.
        unsafe { *self.waiter.get() = Some(defer()) };
        self.waiter_state.store(WAITING, Ordering::Release);
        // Pairs with the fence in `wake`: either the host sees `WAITING`, or `ready` sees the host's change.
        fence(Ordering::SeqCst);
        if ready() {
            self.wake();
        }
        true
    }

    /// Completes the waiting handle, if there is one.
    pub(super) fn wake(&self) {
        fence(Ordering::SeqCst);
        // Pairs with the release in `wait`.
        if self.waiter_state.compare_exchange(WAITING, TAKEN, Ordering::Acquire, Ordering::Relaxed).is_ok() {
            // SAFETY: this thread moved the state to `TAKEN`.
            let waiter = unsafe { (*self.waiter.get()).take() };
            self.waiter_state.store(EMPTY, Ordering::Release);
            waiter.into_iter().for_each(Completion::complete);
        }
    }
}
