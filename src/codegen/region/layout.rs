//! Where a region finds its buffers, and what it needs for the routines that it calls.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::codegen::{Address, Linker, Routine, SCRATCH_ALIGNMENT, Scratch};
use crate::plan::{BufferId, Diagnostic, Plan, Step, View};

/// Some bytes past one of the pointers that a region is given.
#[derive(Clone, Copy, Debug)]
pub(super) struct Location {
    pub base: usize,
    pub offset: usize,
}

/// A routine, and where its buffers are.
pub(super) struct Call {
    pub routine: Arc<dyn Routine>,
    pub buffers: Vec<Location>,
}

pub(super) struct Layout<'plan> {
    plan: &'plan Plan,
    /// For each allocation in use, its lowest buffer in use.
    pub addresses: Vec<Address>,
    bases: FxHashMap<usize, usize>,
    pub failures: Vec<Diagnostic>,
    routine_scratch: Scratch,
    most_buffers: usize,
}

impl<'plan> Layout<'plan> {
    pub(super) fn new(plan: &'plan Plan, steps: &[Step]) -> Self {
        let (mut addresses, mut bases) = (Vec::<Address>::new(), FxHashMap::default());
        for step in steps {
            step.work.for_each_use(&mut |used| {
                let (slice, address) =
                    (plan.buffers[used.buffer.index()], Address { buffer: used.buffer, byte_offset: 0 });
                let base = *bases.entry(slice.allocation()).or_insert_with(|| {
                    addresses.push(address);
                    addresses.len() - 1
                });
                // An empty buffer need not resolve to a place in its allocation.
                let rank = |slice: crate::tensor::Slice| (slice.size() == 0, slice.offset());
                if rank(slice) < rank(plan.buffers[addresses[base].buffer.index()]) {
                    addresses[base] = address;
                }
            });
        }
        Self { plan, addresses, bases, failures: Vec::new(), routine_scratch: Scratch::default(), most_buffers: 0 }
    }

    pub(super) fn locate(&self, buffer: BufferId, byte_offset: usize) -> Location {
        let slice = self.plan.buffers[buffer.index()];
        // Only a slot that a nest never touches has no base.
        let Some(&base) = self.bases.get(&slice.allocation()) else { return Location { base: 0, offset: 0 } };
        let lowest = self.plan.buffers[self.addresses[base].buffer.index()];
        Location { base, offset: slice.offset().saturating_sub(lowest.offset()) + byte_offset }
    }

    pub(super) fn locate_view(&self, view: &View) -> Location {
        self.locate(view.buffer, view.span().start)
    }

    pub(super) fn link_call(&mut self, linker: &mut Linker, step: &Step) -> Result<Call, Diagnostic> {
        let linked = linker.routine(&step.work).map_err(|error| error.or_at(&step.origin.place))?;
        let (needs, most) = (linked.routine.scratch(), &mut self.routine_scratch);
        *most = Scratch { shared: most.shared.max(needs.shared), private: most.private.max(needs.private) };
        self.most_buffers = self.most_buffers.max(linked.addresses.len());
        let buffers = linked.addresses.iter().map(|address| self.locate(address.buffer, address.byte_offset)).collect();
        Ok(Call { routine: linked.routine, buffers })
    }

    /// Records a way to fail, and returns its number.
    pub(super) fn add_failure(&mut self, step: &Step, message: &str) -> usize {
        self.failures.push(Diagnostic::at(&step.origin.place, message));
        self.failures.len() - 1
    }

    /// Where a routine's shared scratch space starts in the region's private one, after the routine's private space.
    pub(super) fn shared_offset(&self) -> usize {
        self.routine_scratch.private.next_multiple_of(SCRATCH_ALIGNMENT)
    }

    /// Where there is room for a routine's pointers, after that.
    pub(super) fn table_offset(&self) -> usize {
        self.shared_offset() + self.routine_scratch.shared.next_multiple_of(SCRATCH_ALIGNMENT)
    }

    /// A region runs on one thread, so all that it needs is private.
    pub(super) fn scratch(&self) -> Scratch {
        Scratch { shared: 0, private: self.table_offset() + self.most_buffers * size_of::<*mut u8>() }
    }
}
