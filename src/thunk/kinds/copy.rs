//! Copies, with or without a change of layout.

use std::ops::Range;
use std::slice;
use std::sync::Arc;

use crate::Error;
use crate::codegen::{Memory, Parts, Routine, SCRATCH_ALIGNMENT, Scratch, Stage};
use crate::plan::Work;
use crate::thunk::internals::one_step::OneStep;
use crate::thunk::{Buffer, CodeThunk, Thunk, ThunkKind};

/// Copies a tensor. The layouts may differ, and the buffers may overlap. A large copy is shared between threads.
///
/// # Errors
///
/// If the element types or the dimensions differ.
pub fn copy(source: &Buffer, target: &Buffer) -> Result<impl Thunk + use<>, Error> {
    target.expect("the target of a copy", source.shape())?;
    let mut step = OneStep::default();
    let work =
        Work::Copy { source: step.view(&source.in_order_of(target)?), target: step.view(&target.in_order_of(target)?) };
    // A copy needs none of the parts, and naming them here would keep them all in a program that runs only objects.
    let mut routine = step.routine(work, Parts::default())?;
    if source.slice().overlaps(target.slice()) {
        routine = Arc::new(Staged::new(routine, source.slice().size()));
    }
    Ok(CodeThunk::of_routine(ThunkKind::Copy, routine, slice::from_ref(source), slice::from_ref(target)))
}

/// A copy that first moves its source into scratch space, so that the target may overlap it.
struct Staged {
    copy: Arc<dyn Routine>,
    bytes: usize,
    /// Where the source goes, after the copy's own shared scratch space.
    offset: usize,
    stages: Vec<Stage>,
}

impl Staged {
    fn new(copy: Arc<dyn Routine>, bytes: usize) -> Self {
        let first = Stage { chunks: 1, nanoseconds: bytes as u64 / 16 };
        let stages = [first].into_iter().chain(copy.stages().iter().copied()).collect();
        Self { offset: copy.scratch().shared.next_multiple_of(SCRATCH_ALIGNMENT), copy, bytes, stages }
    }
}

impl Routine for Staged {
    fn stages(&self) -> &[Stage] {
        &self.stages
    }

    fn scratch(&self) -> Scratch {
        Scratch { shared: self.offset + self.bytes, ..self.copy.scratch() }
    }

    unsafe fn run(&self, stage: usize, chunks: Range<usize>, memory: Memory) {
        // SAFETY: there are two buffers of `bytes` bytes, and the scratch space has room for one more after `offset`.
        // The inner copy reads only that one, which the first stage has filled and which overlaps nothing.
        unsafe {
            let staged = [memory.shared.add(self.offset), *memory.buffers.add(1)];
            if stage == 0 {
                std::ptr::copy_nonoverlapping(*memory.buffers, staged[0], self.bytes);
            } else {
                self.copy.run(stage - 1, chunks, Memory { buffers: staged.as_ptr(), ..memory });
            }
        }
    }
}
