//! Code whose imports have been found, and the two ways to call it.

use std::any::Any;
use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;

use thunkrt_kernels::map::Operation;

use super::call::{Call, run_call};
use super::maths::slow_caller;
use super::source::Placed;
use super::{CallSignature, Import, Linkage};
use crate::codegen::link::callees::CalleeSpace;
use crate::codegen::link::region::{Exit, POLL_NANOSECONDS};
use crate::codegen::{Linker, Marks, Memory, Routine};
use crate::diagnostic::Diagnostic;

/// The results of a region's function. A failure is its number.
pub(in crate::codegen) const DONE: i64 = -1;
pub(in crate::codegen) const STOPPED: i64 = -2;

/// What a region's function shares with the Rust code that it calls.
#[repr(C)]
pub(in crate::codegen) struct Frame<'a> {
    /// For routines. The function fills in the pointers before each call.
    memory: Memory,
    pub until_poll: Cell<i64>,
    should_stop: &'a dyn Fn() -> bool,
}

/// Leaves `until_poll` at zero if the run should stop.
extern "C" fn poll(frame: &Frame) {
    frame.until_poll.set(if (frame.should_stop)() { 0 } else { POLL_NANOSECONDS });
}

/// # Safety
///
/// As for [`Routine::run_all`].
unsafe extern "C" fn run_routine(routine: &Arc<dyn Routine>, memory: &Memory) {
    // SAFETY: generated code calls this with the routine's table filled in, and with scratch space made to fit it.
    unsafe { routine.run_all(*memory) }
}

type RegionEntry = unsafe extern "C" fn(bases: *const *mut u8, frame: &Frame, table: *const u64) -> i64;

/// It takes the buffers, the shared and the private scratch space, the first chunk, the number of chunks and the table.
#[cfg(target_arch = "x86_64")]
type VectorEntry = unsafe extern "sysv64" fn(*const *mut u8, *mut u8, *mut u8, usize, usize, *const u64);
#[cfg(not(target_arch = "x86_64"))]
type VectorEntry = unsafe extern "C" fn(*const *mut u8, *mut u8, *mut u8, usize, usize, *const u64);

pub(in crate::codegen) struct Function {
    entry: usize,
    table: Box<[u64]>,
    scratch: usize,
    /// The code's pages, and what the table holds the addresses of.
    _held: Vec<Box<dyn Any + Send + Sync>>,
}

impl Function {
    /// For a region, `routine` gives that of a step, and `marks` is where it notes its progress if it does.
    pub(in crate::codegen) fn new(
        Placed { start, linkage: Linkage { entry, scratch, mut table, .. }, pages }: Placed,
        linker: &Linker<'_>,
        routine: impl Fn(usize) -> Option<Arc<dyn Routine>>,
        marks: Option<&Arc<Marks>>,
    ) -> Result<Self, Diagnostic> {
        let mut held = Vec::from_iter(pages);
        let mut hold = |value: Box<dyn Any + Send + Sync>| {
            held.push(value);
            std::ptr::from_ref(&*held[held.len() - 1]).cast::<()>()
        };
        for (word, import) in table.imports {
            let missing = || Diagnostic::new(format!("generated code needs {import:?}, which does not exist"));
            let address = match import {
                Import::SavingStub => std::ptr::with_exposed_provenance(start),
                Import::RunCall => run_call as *const (),
                Import::Call(signature @ CallSignature { kind, operand, result, .. }) => {
                    let map = linker.parts.maps()?(Operation { kind, operand, result, isa: linker.isa });
                    hold(Box::new(Call { signature, map }))
                }
                Import::Poll => poll as *const (),
                Import::Mark => {
                    let marks = marks.ok_or_else(missing)?;
                    hold(Box::new(marks.clone()));
                    marks.current.as_ptr().cast_const().cast()
                }
                Import::RunRoutine => run_routine as *const (),
                Import::Routine(step) => hold(Box::new(routine(step).ok_or_else(missing)?)),
                Import::Maths(function, element) => {
                    linker.parts.maths()?(function, element, linker.isa).ok_or_else(missing)?
                }
                Import::RunSlowCall { is_unary, element } => slow_caller(is_unary, element),
            };
            table.words[word] = address.expose_provenance() as u64;
        }
        Ok(Self { entry: start + entry, table: table.words.into(), scratch, _held: held })
    }

    /// The bytes of private scratch space that a run of vector code needs.
    pub(in crate::codegen) fn scratch(&self) -> usize {
        self.scratch
    }

    /// # Safety
    ///
    /// It is the code of a piece of a nest, and the linker has finished. The conditions of [`Routine::run`] hold, and
    /// `chunks` is a range of the first axis that is not empty.
    #[inline]
    pub(in crate::codegen) unsafe fn run_piece(
        &self,
        chunks: Range<usize>,
        Memory { buffers, shared, private }: Memory,
    ) {
        // SAFETY: the code was compiled with this signature, for this CPU. It touches only its table, the nest's
        // accesses and the scratch space.
        unsafe {
            let entry = std::mem::transmute::<*const u8, VectorEntry>(std::ptr::with_exposed_provenance(self.entry));
            entry(buffers, shared, private, chunks.start, chunks.end - chunks.start, self.table.as_ptr());
        }
    }

    /// # Safety
    ///
    /// It is the code of a region whose routines fit in `space`. The conditions of [`crate::codegen::LinkedRegion::run`] hold.
    #[inline]
    pub(in crate::codegen) unsafe fn run_region(
        &self,
        space: &CalleeSpace,
        Memory { buffers: bases, private, .. }: Memory,
        should_stop: &dyn Fn() -> bool,
    ) -> Exit {
        let frame = Frame { memory: space.within(private), until_poll: Cell::new(POLL_NANOSECONDS), should_stop };
        // SAFETY: the code was compiled with this signature, and is executable. It touches only its table, the pointers
        // in the scratch space, and the elements that a verified plan's steps name: every index is clamped, or has bounds
        // that show it to be in range.
        match unsafe {
            let entry = std::mem::transmute::<*const u8, RegionEntry>(std::ptr::with_exposed_provenance(self.entry));
            entry(bases, &frame, self.table.as_ptr())
        } {
            DONE => Exit::Done,
            STOPPED => Exit::Stopped,
            failure => Exit::Failed(failure as usize),
        }
    }
}
