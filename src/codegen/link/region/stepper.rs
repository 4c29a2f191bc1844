//! Runs a region with no generated code, by calling a routine for each step.
//!
//! Loops and branches become jumps in one list, so that a run's stack does not grow with their nesting.

use std::sync::Arc;

use super::layout::{Call, Layout, Location};
use super::{Exit, POLL_NANOSECONDS};
use crate::codegen::link::callees::CalleeSpace;
use crate::codegen::{Linker, Marks, Memory, Tier};
use crate::diagnostic::Diagnostic;
use crate::plan::{LoopTest, Step, Work};
use crate::tensor::ElementType;

/// What a step costs beyond its arithmetic.
const STEP_NANOSECONDS: u64 = 20;

pub(super) struct Stepper {
    actions: Vec<Action>,
    space: CalleeSpace,
    /// Where the counters of the loops start in the private scratch space.
    counters_offset: usize,
}

/// A jump's target is a position in the list.
enum Action {
    /// Notes the number of the step that begins.
    Mark(Arc<Marks>, u32),
    Call(Call),
    Copy {
        from: Location,
        to: Location,
        bytes: usize,
    },
    ResetCounter(usize),
    /// Tells the body the number of its trip, as an integer of this many bytes.
    CopyCounter {
        counter: usize,
        to: Location,
        bytes: usize,
    },
    /// Ends a trip, and goes back for another unless the loop has a counter and that has reached its trips.
    Repeat {
        start: usize,
        counted: Option<(usize, u64)>,
        trip_nanoseconds: i64,
    },
    JumpUnless {
        flag: Location,
        to: usize,
    },
    Jump(usize),
    Branch {
        selector: Location,
        is_predicate: bool,
        starts: Vec<usize>,
    },
    Fail(usize),
}

/// Holds the place of a jump whose target is not known yet.
const PENDING: Action = Action::Jump(usize::MAX);

impl Stepper {
    pub(super) fn new(linker: &mut Linker, layout: &mut Layout, steps: &[Step]) -> Result<Self, Diagnostic> {
        let mut actions = Vec::new();
        link(linker, layout, steps, 0, &mut actions)?;
        Ok(Self { actions, space: layout.space, counters_offset: layout.space.scratch().private })
    }

    /// # Safety
    ///
    /// As for [`super::LinkedRegion::run`].
    pub(super) unsafe fn run(&self, memory: Memory, should_stop: &dyn Fn() -> bool) -> Exit {
        let callee = self.space.within(memory.private);
        let (table, counters) =
            (callee.buffers.cast_mut(), memory.private.wrapping_add(self.counters_offset).cast::<u64>());
        // SAFETY: the region was given a pointer for each of its bases, and every location is from its layout.
        let pointer = |Location { base, offset }| unsafe { *memory.buffers.add(base) }.wrapping_add(offset);
        let (mut next, mut until_poll) = (0, POLL_NANOSECONDS);
        while let Some(action) = self.actions.get(next) {
            next += 1;
            // SAFETY: a verified plan keeps every view inside its buffer, and the caller vouches for the buffers. The
            // layout made room in the scratch space for the largest routine, the longest table and the counters.
            unsafe {
                match *action {
                    Action::Mark(ref marks, number) => marks.set(number),
                    Action::Call(Call { ref routine, ref buffers }) => {
                        buffers.iter().enumerate().for_each(|(slot, &at)| table.add(slot).write(pointer(at)));
                        routine.run_all(callee);
                    }
                    Action::Copy { from, to, bytes } => pointer(to).copy_from(pointer(from), bytes),
                    Action::ResetCounter(counter) => counters.add(counter).write_unaligned(0),
                    Action::CopyCounter { counter, to, bytes } => {
                        pointer(to).copy_from(counters.add(counter).read_unaligned().to_le_bytes().as_ptr(), bytes);
                    }
                    Action::Repeat { start, counted, trip_nanoseconds } => {
                        until_poll -= trip_nanoseconds;
                        if until_poll <= 0 {
                            until_poll = POLL_NANOSECONDS;
                            if should_stop() {
                                return Exit::Stopped;
                            }
                        }
                        if let Some((counter, trips)) = counted {
                            let done = counters.add(counter).read_unaligned() + 1;
                            counters.add(counter).write_unaligned(done);
                            if done == trips {
                                continue;
                            }
                        }
                        next = start;
                    }
                    Action::JumpUnless { flag, to } => {
                        if *pointer(flag) == 0 {
                            next = to;
                        }
                    }
                    Action::Jump(to) => next = to,
                    Action::Branch { selector, is_predicate, ref starts } => {
                        let index = match is_predicate {
                            true => u32::from(*pointer(selector) == 0),
                            false => pointer(selector).cast::<u32>().read_unaligned(),
                        };
                        next = starts.get(index as usize).or(starts.last()).copied().unwrap_or(next);
                    }
                    Action::Fail(failure) => return Exit::Failed(failure),
                }
            }
        }
        Exit::Done
    }
}

/// Appends the actions of steps that are inside this many counted loops.
fn link(
    linker: &mut Linker,
    layout: &mut Layout,
    steps: &[Step],
    counters: usize,
    actions: &mut Vec<Action>,
) -> Result<(), Diagnostic> {
    for step in steps {
        layout.steps += 1;
        actions.extend(layout.marks.clone().map(|marks| Action::Mark(marks, layout.steps)));
        match &step.work {
            Work::Copy { source, target } if source.is_dense() && !source.shape.is_empty() => {
                let (from, to) = (layout.locate_view(source), layout.locate_view(target));
                linker.report.add_step(step, Tier::Kernel);
                actions.push(Action::Copy { from, to, bytes: source.shape.byte_len() });
            }
            Work::While(repeat) => {
                linker.report.add_step(step, Tier::Interpreted);
                let trip_nanoseconds = super::trip_nanoseconds(&step.work, STEP_NANOSECONDS);
                match &repeat.test {
                    LoopTest::Counted { trips: 0, .. } => {
                        super::for_each_step(&repeat.body, &mut |_| layout.steps += 1)
                    }
                    LoopTest::Counted { trips, counter } => {
                        layout.counters = layout.counters.max(counters + 1);
                        actions.push(Action::ResetCounter(counters));
                        let start = actions.len();
                        if let Some(view) = counter {
                            let (to, bytes) = (layout.locate_view(view), view.shape.byte_len());
                            actions.push(Action::CopyCounter { counter: counters, to, bytes });
                        }
                        link(linker, layout, &repeat.body, counters + 1, actions)?;
                        actions.push(Action::Repeat { start, counted: Some((counters, *trips)), trip_nanoseconds });
                    }
                    LoopTest::Condition { steps, flag } => {
                        let start = actions.len();
                        link(linker, layout, steps, counters, actions)?;
                        let exit = actions.len();
                        actions.push(PENDING);
                        link(linker, layout, &repeat.body, counters, actions)?;
                        actions.push(Action::Repeat { start, counted: None, trip_nanoseconds });
                        actions[exit] = Action::JumpUnless { flag: layout.locate_view(flag), to: actions.len() };
                    }
                }
            }
            Work::Conditional { selector, branches } => {
                linker.report.add_step(step, Tier::Interpreted);
                let (choice, mut starts, mut ends) = (actions.len(), Vec::new(), Vec::new());
                actions.push(PENDING);
                for branch in branches {
                    starts.push(actions.len());
                    link(linker, layout, branch, counters, actions)?;
                    ends.push(actions.len());
                    actions.push(PENDING);
                }
                for end in ends {
                    actions[end] = Action::Jump(actions.len());
                }
                let is_predicate = selector.shape.element_type() == ElementType::Bool;
                actions[choice] = Action::Branch { selector: layout.locate_view(selector), is_predicate, starts };
            }
            Work::Fail { .. } => actions.push(Action::Fail(layout.failure_of(step))),
            _ => actions.push(Action::Call(layout.link_call(linker, step)?)),
        }
    }
    Ok(())
}
