//! A bounded queue of buffers between the host and a device, with one producer and one consumer.
//!
//! The producer owns the slots from `tail` up to `head + capacity`, and the consumer those from `head` up to `tail`.
//! Each publishes its end with a release that the other acquires. The device's side waits without blocking: it leaves
//! a completion handle in the queue, and the host completes it after any change.

use crossbeam_utils::CachePadded;

use crate::sched::Completion;
use crate::sync::{Acquire, AtomicBool, AtomicU32, AtomicU64, Guarded, Relaxed, Release, SeqCst, fence};
use crate::tensor::{Bytes, ElementType, TensorError};

/// States of the waiter. Only the device's side leaves `EMPTY`, and whoever moves it to `TAKEN` owns the handle.
const EMPTY: u32 = 0;
const WAITING: u32 = 1;
const TAKEN: u32 = 2;

pub(super) struct Queue {
    slots: Box<[Guarded<Slot>]>,
    slot_bytes: usize,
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
            slots.push(Guarded::new(Slot { element: ElementType::U8, len: 0, data: Bytes::zeroed(slot_bytes)? }));
        }
        Ok(Self {
            slots: slots.into(),
            slot_bytes,
            head: CachePadded::default(),
            tail: CachePadded::default(),
            waiter: Guarded::new(None),
            waiter_state: AtomicU32::new(EMPTY),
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
        if self.capacity() - self.len() < count {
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
        self.head.store(self.head.load(Relaxed) + count as u64, Release);
    }

    /// Makes the caller the host's side, unless that is taken.
    pub(super) fn connect(&self) -> bool {
        // Pairs with the release in `disconnect`, so that a new handle sees where the last one left its end.
        !self.host.swap(true, Acquire)
    }

    pub(super) fn disconnect(&self) {
        self.host.store(false, Release);
        self.wake();
    }

    /// Once this is false, everything that the host pushed or popped can be seen.
    pub(super) fn is_connected(&self) -> bool {
        // Pairs with the release in `disconnect`.
        self.host.load(Acquire)
    }

    /// Runs `work` as the device's side, unless another thunk is in there.
    pub(super) fn as_device<R>(&self, work: impl FnOnce() -> R) -> Option<R> {
        // The swap pairs with the store, to pass the device's end from one thunk to the next.
        (!self.device.swap(true, Acquire)).then(|| {
            let result = work();
            self.device.store(false, Release);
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
    pub(super) fn wake(&self) {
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
