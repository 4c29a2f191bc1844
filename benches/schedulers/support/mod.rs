//! What the scheduler's benchmarks share.

#![allow(dead_code, reason = "each benchmark uses a part")]

pub mod mix;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use thunkrt::graph::{BufferUse, Uses};

/// The SplitMix64 generator.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        ((mixed ^ mixed >> 31) % bound as u64) as usize
    }
}

pub fn percentile(values: &mut [u64], percent: usize) -> u64 {
    *values.select_nth_unstable((values.len() * percent).div_ceil(100) - 1).1
}

/// Arithmetic that takes five cycles an iteration, and that a core cannot overlap with the call before.
#[inline]
pub fn compute(iterations: u32) {
    thread_local!(static CARRY: Cell<u64> = const { Cell::new(1) });
    CARRY.set((0..iterations).fold(CARRY.get(), |x, _| (x ^ x >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9)));
}

/// Operations like a compiler's: each reads two of the latest 64 results and a shared constant, and writes a slice of
/// an arena that is reused after 1,000 operations.
pub fn arena_operations(count: usize) -> Vec<Uses> {
    let mut random = Random(1);
    let slot = |operation: usize| operation % 1000 * 64..(operation % 1000 + 1) * 64;
    let operation = |index: usize| {
        let mut uses = Uses::default();
        for _ in 0..2 {
            uses.buffer(BufferUse::read(0, slot(index.saturating_sub(1 + random.below(64)))));
        }
        uses.buffer(BufferUse::read(1, 0..64)).buffer(BufferUse::write(0, slot(index)));
        uses
    };
    (0..count).map(operation).collect()
}

/// Counts the process's allocations and the bytes in use.
pub struct Counting;

pub static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);
pub static BYTES: AtomicUsize = AtomicUsize::new(0);
pub static PEAK_BYTES: AtomicUsize = AtomicUsize::new(0);
/// Counting slows a peer that allocates on several threads, so it is off while they are timed.
pub static COUNTING: std::sync::atomic::AtomicBool = std::sync::atomic::AtomicBool::new(false);

fn count(allocated: usize, freed: usize) {
    if COUNTING.load(Relaxed) {
        ALLOCATIONS.fetch_add(usize::from(allocated > 0), Relaxed);
        let change = allocated.wrapping_sub(freed);
        PEAK_BYTES.fetch_max(BYTES.fetch_add(change, Relaxed).wrapping_add(change), Relaxed);
    }
}

// SAFETY: every call is passed on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size(), 0);
        // SAFETY: the system's allocator has the same contract, and makes every block that this one hands out.
        unsafe { System.alloc(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size, layout.size());
        // SAFETY: the system's allocator has the same contract, and makes every block that this one hands out.
        unsafe { System.realloc(pointer, layout, size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(0, layout.size());
        // SAFETY: the system's allocator has the same contract, and makes every block that this one hands out.
        unsafe { System.dealloc(pointer, layout) }
    }
}
