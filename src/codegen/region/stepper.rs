//! Runs a region with no generated code, by calling a routine for each step.

use std::ops::ControlFlow;

use super::layout::{Call, Layout, Location};
use super::{Exit, POLL_NANOSECONDS};
use crate::codegen::callees::CalleeSpace;
use crate::codegen::{Linker, Memory};
use crate::diagnostic::Diagnostic;
use crate::plan::{LoopTest, Step, Work};
use crate::tensor::ElementType;

/// What a step costs beyond its arithmetic.
const STEP_NANOSECONDS: u64 = 20;

pub(super) struct Stepper {
    actions: Vec<Action>,
    space: CalleeSpace,
}

enum Action {
    Call(Call),
    Copy { from: Location, to: Location, bytes: usize },
    Repeat { test: Test, body: Vec<Action>, trip_nanoseconds: i64 },
    Branch { selector: Location, is_predicate: bool, branches: Vec<Vec<Action>> },
    Fail(usize),
}

enum Test {
    /// With the place and the size of the integer that is told the number of each trip.
    Counted {
        trips: u64,
        counter: Option<(Location, usize)>,
    },
    Condition {
        actions: Vec<Action>,
        flag: Location,
    },
}

impl Stepper {
    pub(super) fn new(linker: &mut Linker, layout: &mut Layout, steps: &[Step]) -> Result<Self, Diagnostic> {
        let actions = link(linker, layout, steps)?;
        Ok(Self { actions, space: layout.space })
    }

    /// # Safety
    ///
    /// As for [`super::LinkedRegion::run`].
    pub(super) unsafe fn run(&self, memory: Memory, should_stop: &dyn Fn() -> bool) -> Exit {
        let callee = self.space.within(memory.private);
        let table = callee.buffers.cast_mut();
        let mut walk = Walk { bases: memory.buffers, table, callee, should_stop, until_poll: POLL_NANOSECONDS };
        // SAFETY: the caller's promise.
        unsafe { walk.actions(&self.actions) }.break_value().unwrap_or(Exit::Done)
    }
}

fn link(linker: &mut Linker, layout: &mut Layout, steps: &[Step]) -> Result<Vec<Action>, Diagnostic> {
    let mut actions = Vec::new();
    for step in steps {
        actions.push(match &step.work {
            Work::Copy { source, target } if source.is_dense() && !source.shape.is_empty() => Action::Copy {
                from: layout.locate_view(source),
                to: layout.locate_view(target),
                bytes: source.shape.byte_len(),
            },
            Work::While(repeat) => {
                let test = match &repeat.test {
                    LoopTest::Counted { trips, counter } => {
                        let counter = counter.as_ref().map(|view| (layout.locate_view(view), view.shape.byte_len()));
                        Test::Counted { trips: *trips, counter }
                    }
                    LoopTest::Condition { steps, flag } => {
                        Test::Condition { actions: link(linker, layout, steps)?, flag: layout.locate_view(flag) }
                    }
                };
                let trip_nanoseconds = super::trip_nanoseconds(&step.work, STEP_NANOSECONDS);
                Action::Repeat { test, body: link(linker, layout, &repeat.body)?, trip_nanoseconds }
            }
            Work::Conditional { selector, branches } => Action::Branch {
                selector: layout.locate_view(selector),
                is_predicate: selector.shape.element_type() == ElementType::Bool,
                branches: branches.iter().map(|branch| link(linker, layout, branch)).collect::<Result<_, _>>()?,
            },
            Work::Fail { message } => Action::Fail(layout.add_failure(step, message)),
            _ => Action::Call(layout.link_call(linker, step)?),
        });
    }
    Ok(actions)
}

struct Walk<'a> {
    bases: *const *mut u8,
    table: *mut *mut u8,
    callee: Memory,
    should_stop: &'a dyn Fn() -> bool,
    until_poll: i64,
}

impl Walk<'_> {
    /// # Safety
    ///
    /// The location is one of this region's.
    unsafe fn pointer(&self, Location { base, offset }: Location) -> *mut u8 {
        // SAFETY: the region was given a pointer for each of its bases.
        unsafe { *self.bases.add(base) }.wrapping_add(offset)
    }

    /// # Safety
    ///
    /// As for [`super::LinkedRegion::run`], of the region that these actions belong to.
    unsafe fn actions(&mut self, actions: &[Action]) -> ControlFlow<Exit> {
        for action in actions {
            // SAFETY: a verified plan keeps every view inside its buffer, and the caller vouches for the buffers. The
            // layout made room in the scratch space for the largest routine and the longest table.
            unsafe {
                match action {
                    Action::Call(Call { routine, buffers }) => {
                        buffers.iter().enumerate().for_each(|(slot, &at)| self.table.add(slot).write(self.pointer(at)));
                        routine.run_all(self.callee);
                    }
                    Action::Copy { from, to, bytes } => self.pointer(*to).copy_from(self.pointer(*from), *bytes),
                    Action::Repeat { test, body, trip_nanoseconds } => {
                        for trip in 0_u64.. {
                            match test {
                                Test::Counted { trips, .. } if trip == *trips => break,
                                Test::Counted { counter: None, .. } => {}
                                &Test::Counted { counter: Some((counter, bytes)), .. } => {
                                    self.pointer(counter).copy_from(trip.to_le_bytes().as_ptr(), bytes);
                                }
                                Test::Condition { actions, flag } => {
                                    self.actions(actions)?;
                                    if *self.pointer(*flag) == 0 {
                                        break;
                                    }
                                }
                            }
                            self.actions(body)?;
                            self.account(*trip_nanoseconds)?;
                        }
                    }
                    Action::Branch { selector, is_predicate, branches } => {
                        let index = match is_predicate {
                            true => u32::from(*self.pointer(*selector) == 0),
                            false => self.pointer(*selector).cast::<u32>().read_unaligned(),
                        };
                        if let Some(branch) = branches.get(index as usize).or(branches.last()) {
                            self.actions(branch)?;
                        }
                    }
                    Action::Fail(failure) => return ControlFlow::Break(Exit::Failed(*failure)),
                }
            }
        }
        ControlFlow::Continue(())
    }

    fn account(&mut self, nanoseconds: i64) -> ControlFlow<Exit> {
        self.until_poll -= nanoseconds;
        if self.until_poll <= 0 {
            self.until_poll = POLL_NANOSECONDS;
            if (self.should_stop)() {
                return ControlFlow::Break(Exit::Stopped);
            }
        }
        ControlFlow::Continue(())
    }
}
