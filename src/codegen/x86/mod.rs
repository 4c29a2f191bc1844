//! Native AVX2 code for a piece of a nest, as one function.
//!
//! [`schedule`] chooses the vector axis and the unrolling. [`walk`] follows that schedule and builds machine
//! instructions on values in [`ir`], which shares equal ones and hoists each as far as it can go. [`registers`]
//! places the values and [`assembler`] encodes the result.
//!
//! A vector has 8 lanes of 32 bits, or 4 of 64 if the nest has a 64-bit type, and an element is in the low bits of its
//! lane. Narrow integers are extended to 32 bits, half floats are held as `f32`, and a predicate fills its lane.

mod assembler;
mod call;
mod convert;
mod instructions;
mod ir;
mod lanes;
mod memory;
mod operations;
mod registers;
mod schedule;
mod transposed;
mod usage;
mod walk;

use std::io;
use std::ops::Range;

use thunkrt_kernels::Isa;

use super::Memory;
use super::code_heap::{CodeHeap, MachineCode};
use super::prepare::{Body, Computed};
use crate::plan::Affine;

type VectorEntry =
    unsafe extern "sysv64" fn(buffers: *const *mut u8, shared: *mut u8, private: *mut u8, first: usize, chunks: usize);

pub(super) struct VectorFunction {
    entry: VectorEntry,
    scratch: usize,
    _code: MachineCode,
    /// The code holds their addresses.
    _calls: Box<[call::Call]>,
}

pub(super) fn supports(isa: Isa) -> bool {
    matches!(isa, Isa::Avx2 | Isa::Avx512)
}

/// Whether every displacement fits the 32 bits that an instruction has for it.
fn is_near(body: &Body) -> bool {
    let reach = |position: &Affine| {
        let strides = position.strides.iter().zip(&body.nest.extents);
        strides.map(|(stride, &extent)| u128::from(stride.unsigned_abs()) * extent as u128).sum::<u128>()
    };
    let accesses = body.accesses().map(|(access, element, _)| {
        let indirect =
            access.indirect.iter().map(|term| u128::from(term.stride.unsigned_abs().max(1)) * term.max as u128);
        let offset = u128::from(access.position.offset.unsigned_abs());
        (offset + reach(&access.position) + indirect.sum::<u128>()) * element.size() as u128
    });
    let indices = body
        .nodes
        .iter()
        .filter_map(|node| if let Computed::Index(position) = node { Some(reach(position)) } else { None });
    accesses.chain(indices).all(|reach| reach < 1 << 30)
}

impl VectorFunction {
    /// `None` if the piece reaches too far. Its instruction set is [supported](supports), and it has no complex type.
    pub(super) fn new(body: &Body, heap: &mut CodeHeap) -> io::Result<Option<Self>> {
        if !is_near(body) {
            return Ok(None);
        }
        let program = walk::lower(body, &schedule::choose(body));
        let assembled = registers::assemble(&program).map_err(io::Error::other)?;
        let code = heap.add(&assembled.bytes)?;
        // SAFETY: a function with this signature starts there, and `code` keeps it mapped.
        let entry = unsafe { std::mem::transmute::<*const u8, VectorEntry>(code.entry().add(assembled.entry)) };
        Ok(Some(Self { entry, scratch: assembled.scratch, _code: code, _calls: program.calls }))
    }

    /// The bytes of private scratch space that a run needs.
    pub(super) fn scratch(&self) -> usize {
        self.scratch
    }

    /// # Safety
    ///
    /// As for [`Routine::run`](super::Routine::run). `chunks` is a range of the first axis that is not empty, and the
    /// heap has been sealed.
    #[inline]
    pub(super) unsafe fn run(&self, chunks: Range<usize>, memory: Memory) {
        // SAFETY: the code touches only the nest's accesses and the scratch space, and was made for this CPU.
        unsafe { (self.entry)(memory.buffers, memory.shared, memory.private, chunks.start, chunks.end - chunks.start) }
    }
}
