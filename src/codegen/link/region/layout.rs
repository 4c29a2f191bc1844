//! Where a region finds its buffers, and what it needs for the routines that it calls.

#![forbid(unsafe_code)]

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::codegen::link::callees::CalleeSpace;
use crate::codegen::{Address, Linker, Marks, Routine};
use crate::diagnostic::Diagnostic;
use crate::plan::{BufferId, BufferTable, Step, View, Work};

/// Some bytes past one of the pointers that a region is given.
#[derive(Clone, Copy, Debug)]
pub(in crate::codegen) struct Location {
    pub base: usize,
    pub offset: usize,
}

/// A routine, and where its buffers are.
pub(in crate::codegen) struct Call {
    pub routine: Arc<dyn Routine>,
    pub buffers: Vec<Location>,
}

pub(in crate::codegen) struct Layout<'plan> {
    pub table: BufferTable<'plan>,
    /// For each allocation in use, its lowest buffer in use.
    pub addresses: Vec<Address>,
    bases: FxHashMap<usize, usize>,
    /// What each step that fails says.
    pub failures: Vec<Diagnostic>,
    pub marks: Option<Arc<Marks>>,
    pub space: CalleeSpace,
    /// How many counts of trips, each a `u64`, follow the callees' part of the scratch space.
    pub counters: usize,
    /// How many steps have been linked to run one by one.
    pub steps: u32,
}

impl<'plan> Layout<'plan> {
    pub(in crate::codegen) fn new(table: BufferTable<'plan>, steps: &[Step]) -> Self {
        let (mut addresses, mut bases) = (Vec::<Address>::new(), FxHashMap::default());
        for step in steps {
            step.work.for_each_use(&mut |used| {
                let (slice, address) =
                    (table.buffers[used.buffer.index()], Address { buffer: used.buffer, byte_offset: 0 });
                let base = *bases.entry(slice.allocation()).or_insert_with(|| {
                    addresses.push(address);
                    addresses.len() - 1
                });
                // An empty buffer need not resolve to a place in its allocation.
                let rank = |slice: crate::tensor::Slice| (slice.size() == 0, slice.offset());
                if rank(slice) < rank(table.buffers[addresses[base].buffer.index()]) {
                    addresses[base] = address;
                }
            });
        }
        let mut failures = Vec::new();
        super::for_each_step(steps, &mut |step| failures.extend(failure(step)));
        Self { table, addresses, bases, failures, marks: None, space: CalleeSpace::default(), counters: 0, steps: 0 }
    }

    pub(in crate::codegen) fn locate(&self, buffer: BufferId, byte_offset: usize) -> Location {
        let slice = self.table.buffers[buffer.index()];
        // Only a slot that a nest never touches has no base.
        let Some(&base) = self.bases.get(&slice.allocation()) else { return Location { base: 0, offset: 0 } };
        let lowest = self.table.buffers[self.addresses[base].buffer.index()];
        Location { base, offset: slice.offset().saturating_sub(lowest.offset()) + byte_offset }
    }

    pub(in crate::codegen) fn locate_view(&self, view: &View) -> Location {
        self.locate(view.buffer, view.span().start)
    }

    pub(in crate::codegen) fn link_call(&mut self, linker: &mut Linker, step: &Step) -> Result<Call, Diagnostic> {
        let linked = linker.step(step)?;
        self.space.fit(linked.routine.scratch(), linked.addresses.len());
        let buffers = linked.addresses.iter().map(|address| self.locate(address.buffer, address.byte_offset)).collect();
        Ok(Call { routine: linked.routine, buffers })
    }

    /// The number of a failing step's failure.
    pub(in crate::codegen) fn failure_of(&self, step: &Step) -> usize {
        let wanted = failure(step);
        self.failures.iter().position(|known| Some(known) == wanted.as_ref()).expect("the step is the region's")
    }
}

fn failure(step: &Step) -> Option<Diagnostic> {
    if let Work::Fail { message } = &step.work { Some(Diagnostic::at(&step.origin.place, message)) } else { None }
}
