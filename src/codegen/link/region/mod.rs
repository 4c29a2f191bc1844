//! Links a region: small steps, with their loops and branches, that run on one thread as one kernel.

pub(in crate::codegen) mod layout;
pub(in crate::codegen) mod marks;
mod stepper;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::layout::Layout;
use self::marks::Marks;
use self::stepper::Stepper;
use super::callees::CalleeSpace;
use crate::codegen::native::{Function, Import, Subject};
use crate::codegen::{Address, Linker, Memory, Scratch, TARGET, Tier};
use crate::diagnostic::Diagnostic;
use crate::plan::{Origin, Region, Step, Work};

/// About how long a region runs before it asks whether to stop.
pub(in crate::codegen) const POLL_NANOSECONDS: i64 = 10_000;

/// How a region's run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Done,
    Stopped,
    /// With this entry of [`LinkedRegion::failures`].
    Failed(usize),
}

pub(crate) struct LinkedRegion {
    /// One for each allocation that the region uses. It reaches the others of its buffers there by offset.
    pub addresses: Vec<Address>,
    pub failures: Vec<Diagnostic>,
    pub marks: Option<Arc<Marks>>,
    scratch: Scratch,
    nanoseconds: u64,
    code: RegionCode,
}

enum RegionCode {
    Stepped(Stepper),
    Native(Function, CalleeSpace),
}

impl<'plan> Linker<'plan> {
    fn layout(&self, steps: &[Step]) -> Layout<'plan> {
        let mut layout = Layout::new(self.table, steps);
        layout.marks = self.marks_steps.then(|| Arc::new(Marks::new(steps)));
        layout
    }

    pub(crate) fn region(&mut self, region: &Region, origin: &Origin) -> Result<LinkedRegion, Diagnostic> {
        let mut layout = self.layout(&region.steps);
        let Some(placed) = self.code.find(Subject::Region(region, &layout))? else {
            return self.stepped(&region.steps);
        };
        self.report.add_code(placed.addresses(), origin);
        let called = placed.linkage.table.imports.iter().filter_map(|(_, import)| match *import {
            Import::Routine(position) => Some((position, None)),
            _ => None,
        });
        let (mut routines, mut steps): (FxHashMap<_, _>, _) = (called.collect(), Vec::new());
        for_each_step(&region.steps, &mut |step| steps.push(step));
        for (step, position) in steps.into_iter().zip(1..) {
            match routines.get_mut(&position) {
                Some(routine) => *routine = Some(layout.link_call(self, step)?.routine),
                None => self.report.add_step(step, Tier::Generated),
            }
        }
        let function = Function::new(placed, self, |position| routines.get(&position)?.clone(), layout.marks.as_ref())?;
        let code = RegionCode::Native(function, layout.space);
        Ok(LinkedRegion::new(layout, &region.steps, code))
    }

    /// Links any steps without external work to run one by one.
    pub(super) fn stepped(&mut self, steps: &[Step]) -> Result<LinkedRegion, Diagnostic> {
        let mut layout = self.layout(steps);
        let stepper = Stepper::new(self, &mut layout, steps)?;
        Ok(LinkedRegion::new(layout, steps, RegionCode::Stepped(stepper)))
    }
}

impl LinkedRegion {
    fn new(layout: Layout, steps: &[Step], code: RegionCode) -> Self {
        let nanoseconds = steps.iter().map(|step| step.work.nanoseconds(TARGET)).fold(0, u64::saturating_add);
        let mut scratch = layout.space.scratch();
        scratch.private += layout.counters * size_of::<u64>();
        Self { scratch, addresses: layout.addresses, failures: layout.failures, marks: layout.marks, nanoseconds, code }
    }

    pub(crate) fn scratch(&self) -> Scratch {
        self.scratch
    }

    /// A rough estimate of a run's time.
    pub(crate) fn nanoseconds(&self) -> u64 {
        self.nanoseconds
    }

    /// Runs the region, calling `should_stop` between loop trips about every [`POLL_NANOSECONDS`]. It must not unwind.
    ///
    /// # Safety
    ///
    /// The linker has finished. `memory.buffers` holds a pointer for each of [`Self::addresses`], through which the
    /// rest of its allocation can be reached. No other thread writes what the region uses, or reads what it writes.
    /// The scratch space is as [`super::Routine::run`] needs it.
    pub(crate) unsafe fn run(&self, memory: Memory, should_stop: &dyn Fn() -> bool) -> Exit {
        let exit = match &self.code {
            // SAFETY: the stepper was linked with this region's addresses and scratch space, which the caller provides.
            RegionCode::Stepped(stepper) => unsafe { stepper.run(memory, should_stop) },
            // SAFETY: the code was compiled for the same addresses and scratch space, and the finished linker has sealed it.
            RegionCode::Native(function, space) => unsafe { function.run_region(space, memory, should_stop) },
        };
        if let Some(marks) = &self.marks {
            marks.set(0);
        }
        exit
    }
}

/// What a trip of a loop counts towards the next poll. Inner loops count their own trips.
pub(in crate::codegen) fn trip_nanoseconds(repeat: &Work, step_overhead: u64) -> i64 {
    let cost = |step: &Step| match step.work {
        Work::While(_) => 0,
        Work::Conditional { .. } => trip_nanoseconds(&step.work, step_overhead) as u64,
        _ => step.work.nanoseconds(TARGET).saturating_add(step_overhead),
    };
    repeat.sequences().into_iter().flatten().map(cost).fold(1, u64::saturating_add).min(POLL_NANOSECONDS as u64) as i64
}

/// Visits every step, each before those nested in it.
pub(in crate::codegen) fn for_each_step<'a>(steps: &'a [Step], visit: &mut impl FnMut(&'a Step)) {
    for step in steps {
        visit(step);
        step.work.sequences().into_iter().for_each(|nested| for_each_step(nested, visit));
    }
}
