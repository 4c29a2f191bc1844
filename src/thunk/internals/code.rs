//! Runs a linked routine or region on resolved addresses, spreading a routine's stages over the pool.

use std::sync::Arc;

use super::failure::Failure;
use super::scratch::ScratchSpace;
use crate::codegen::{Exit, LinkedRegion, Memory, Routine, SCRATCH_ALIGNMENT, Scratch};
use crate::sched::{NodeContext, RunError, Step};
use crate::thunk::ThunkContext;
use crate::thunk::declaration::RawMemory;
use crate::thunk::views::{Pointers, invalid};

/// A routine that takes less time than this is never worth offering to other threads.
const INLINE_NANOSECONDS: u64 = 1_000;

/// An inline routine takes its shared scratch space from its thread's, which every thread has, so it must be small.
const INLINE_SHARED_BYTES: usize = 64 << 10;

/// What a computing thunk runs.
pub(crate) enum Code {
    Routine(Arc<dyn Routine>),
    /// With the errors that it can exit with, by number.
    Region(Box<LinkedRegion>, Vec<Failure>),
}

impl Code {
    /// If the code is best run whole on one thread: its routine, and where in the thread's scratch space its shared
    /// part starts.
    pub(crate) fn inline(&self) -> Option<(&Arc<dyn Routine>, usize)> {
        let Self::Routine(routine) = self else { return None };
        let scratch = routine.scratch();
        let whole =
            routine.nanoseconds() < INLINE_NANOSECONDS || matches!(routine.stages(), [stage] if stage.chunks == 1);
        (whole && scratch.shared <= INLINE_SHARED_BYTES).then(|| (routine, round_up(scratch.private)))
    }

    /// The scratch space that [`Self::run`] needs.
    pub(crate) fn scratch(&self) -> Scratch {
        let scratch = match self {
            Self::Routine(routine) => routine.scratch(),
            Self::Region(region, _) => region.scratch(),
        };
        Scratch { shared: round_up(scratch.shared), private: round_up(scratch.private) }
    }

    pub(super) fn nanoseconds(&self) -> u64 {
        match self {
            Self::Routine(routine) => routine.nanoseconds(),
            Self::Region(region, _) => region.nanoseconds(),
        }
    }

    /// Runs the code of `raw` for a thunk that wraps the one that it belongs to.
    pub(super) fn run_wrapped(raw: &RawMemory, context: ThunkContext<'_>) -> Result<Step, RunError> {
        let pointers = Pointers(context.raw_pointers(raw)?.as_ptr());
        let code = raw.code.as_deref().ok_or_else(|| invalid(format_args!("the thunk has no code")))?;
        // SAFETY: `raw_pointers` has checked that the table and the scratch space were made for this code, and the
        // context is consumed, so none of its views is alive.
        unsafe { code.run(context.node, pointers, context.scratch, code.scratch().shared != 0) }
    }

    /// # Safety
    ///
    /// `pointers` holds the addresses that the code was linked with, and nothing else touches what it declared.
    /// `scratch` was sized for it. `needs_lane` is true if it has shared scratch space.
    #[inline]
    pub(crate) unsafe fn run(
        &self,
        node: &NodeContext<'_>,
        pointers: Pointers,
        scratch: &ScratchSpace,
        needs_lane: bool,
    ) -> Result<Step, RunError> {
        let lane = needs_lane.then(|| scratch.lane(node.participant()));
        let memory = |participant| {
            // Borrowing all of `pointers` keeps the closure `Sync`, as capturing just its raw pointer would not.
            let pointers = &pointers;
            let private = scratch.private(participant);
            Memory { buffers: pointers.0, shared: lane.as_ref().map_or(private, |lane| lane.address()), private }
        };
        match self {
            Self::Routine(routine) => {
                for (index, stage) in routine.stages().iter().enumerate().filter(|(_, stage)| stage.chunks != 0) {
                    node.parallel_for(stage.chunks, stage.nanoseconds, |chunks, participant| {
                        // SAFETY: the addresses are those that the routine was linked with, and only this node touches
                        // them. A loop gives each chunk to one thread, and ends before the next stage's starts. No two
                        // threads are the same participant, so each has its own private block.
                        unsafe { routine.run(index, chunks, memory(participant)) }
                    })?;
                }
            }
            Self::Region(region, failures) => {
                // SAFETY: the addresses are those that the region was linked with, only this node touches them, and the
                // private block is this thread's.
                match unsafe { region.run(memory(node.participant()), &|| node.should_stop()) } {
                    Exit::Done => {}
                    Exit::Stopped => node.stop_signal().check()?,
                    Exit::Failed(index) => return Err(failures[index].error()),
                }
            }
        }
        Ok(Step::Done)
    }
}

fn round_up(bytes: usize) -> usize {
    bytes.checked_next_multiple_of(SCRATCH_ALIGNMENT).unwrap_or(usize::MAX)
}
