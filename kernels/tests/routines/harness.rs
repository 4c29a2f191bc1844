//! Runs a routine as a runtime would, and checks what every routine promises.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

pub use crate::random::Random;
use bytemuck::{Pod, Zeroable};
use num_complex::Complex64;
use thunkrt_kernels::ElementType;
use thunkrt_kernels::routine::{Memory, Routine};

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: every request goes to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's conditions are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's conditions are the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const GUARD: u8 = 0xff;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([u8; 64]);

/// Aligned bytes between two lines that must not be written.
struct Guarded(Vec<Line>, usize);

impl Guarded {
    fn new(bytes: &[u8]) -> Self {
        let mut lines = vec![Line([GUARD; 64]); bytes.len() / 64 + 3];
        bytemuck::cast_slice_mut(&mut lines)[64..][..bytes.len()].copy_from_slice(bytes);
        Self(lines, bytes.len())
    }

    fn pointer(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().wrapping_add(1).cast()
    }

    fn into_bytes(self) -> Vec<u8> {
        let (before, rest) = bytemuck::cast_slice::<_, u8>(&self.0).split_at(64);
        let (bytes, after) = rest.split_at(self.1);
        assert!(before.iter().chain(after).all(|&byte| byte == GUARD), "a write went out of bounds");
        bytes.to_vec()
    }
}

/// The buffers after a run. Checks that nothing is allocated or written out of bounds, and that one call gives the same
/// bits as single chunks in reverse, whatever the scratch space holds.
pub fn run(routine: &dyn Routine, buffers: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let [whole, chunked] = [0xff, 0x11].map(|filler| {
        let mut buffers: Vec<_> = buffers.iter().map(|bytes| Guarded::new(bytes)).collect();
        let pointers: Vec<_> = buffers.iter_mut().map(Guarded::pointer).collect();
        let scratch = routine.scratch();
        let [mut shared, mut private] = [scratch.shared, scratch.private].map(|size| Guarded::new(&vec![filler; size]));
        let memory = Memory { buffers: pointers.as_ptr(), shared: shared.pointer(), private: private.pointer() };
        let allocations = ALLOCATIONS.get();
        // SAFETY: each test passes the buffers that it planned for, and the stages run in order.
        unsafe {
            if filler == 0xff {
                routine.run_all(memory);
            } else {
                for (index, stage) in routine.stages().iter().enumerate() {
                    (0..stage.chunks).rev().for_each(|chunk| routine.run(index, chunk..chunk + 1, memory));
                }
            }
        }
        assert_eq!(ALLOCATIONS.get(), allocations, "the routine allocated");
        drop([shared, private].map(Guarded::into_bytes));
        buffers.into_iter().map(Guarded::into_bytes).collect::<Vec<_>>()
    });
    assert!(whole == chunked, "the result depends on the chunks or on the scratch space");
    whole
}

/// Rounds numbers to `i32`, `f32`, `f64` or a complex type.
pub fn encode(element: ElementType, values: &[Complex64]) -> Vec<u8> {
    let parts =
        values.iter().flat_map(|value| [value.re, value.im].into_iter().take(1 + element.is_complex() as usize));
    match element.real() {
        ElementType::I32 => parts.flat_map(|part| (part as i32).to_ne_bytes()).collect(),
        ElementType::F32 => parts.flat_map(|part| (part as f32).to_ne_bytes()).collect(),
        _ => parts.flat_map(f64::to_ne_bytes).collect(),
    }
}

pub fn decode(element: ElementType, bytes: &[u8]) -> Vec<Complex64> {
    let part = |bytes: &[u8]| match (bytes.len(), element) {
        (0, _) => 0.0,
        (_, ElementType::I32) => bytemuck::pod_read_unaligned::<i32>(bytes).into(),
        (4, _) => bytemuck::pod_read_unaligned::<f32>(bytes).into(),
        _ => bytemuck::pod_read_unaligned::<f64>(bytes),
    };
    let parts = bytes.chunks(element.size()).map(|value| value.split_at(element.real().size()));
    parts.map(|(real, imaginary)| Complex64::new(part(real), part(imaginary))).collect()
}

impl Random {
    /// Numbers with parts between −1 and 1, which the type holds exactly.
    pub fn values(&mut self, element: ElementType, len: usize) -> Vec<Complex64> {
        let mut part = || self.below(1 << 21) as f64 / f64::from(1 << 20) - 1.0;
        (0..len).map(|_| Complex64::new(part(), if element.is_complex() { part() } else { 0.0 })).collect()
    }

    pub fn bytes(&mut self, len: usize) -> Vec<u8> {
        (0..len).map(|_| self.bits() as u8).collect()
    }
}
