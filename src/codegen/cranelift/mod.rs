//! Compiles a region to one native function through Cranelift.
//!
//! Tiny nests are unrolled into scalar code, and small buffers live in registers. Anything larger is a call to its
//! routine. Cranelift's own optimiser is off: values are folded and shared as they are made, at a fraction of its cost.
//!
//! Each part uses only those before it: [`scalars`] computes, [`buffers`] loads and stores, [`nests`] goes through a
//! nest's points, and [`control`] through the steps, loops and branches. [`strategy`] decides how each step is compiled.

mod buffers;
mod control;
mod machine;
mod nests;
mod peephole;
mod scalars;
mod strategy;
#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::sync::Arc;

use cranelift_codegen::ir::{self, types};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};

use self::buffers::Buffers;
use self::control::StepEmitter;
use self::machine::Machine;
use self::scalars::{Constants, Scalars};
pub(super) use self::strategy::{Holding, is_worthwhile};
use super::code_heap::MachineCode;
use super::link::callees::CalleeSpace;
use super::link::region::layout::Layout;
use super::link::region::{Exit, POLL_NANOSECONDS};
use super::{Linker, Memory, Routine};
use crate::diagnostic::Diagnostic;
use crate::plan::Region;

const POINTER: ir::Type = types::I64;

/// The function's results. A failure is its number.
const DONE: i64 = -1;
const STOPPED: i64 = -2;

/// What the function shares with the Rust code that it calls.
#[repr(C)]
struct Frame<'a> {
    /// For routines. The function fills in the pointers before each call.
    memory: Memory,
    until_poll: Cell<i64>,
    should_stop: &'a dyn Fn() -> bool,
}

/// Leaves `until_poll` at zero if the run should stop.
extern "C" fn poll(frame: &Frame) {
    frame.until_poll.set(if (frame.should_stop)() { 0 } else { POLL_NANOSECONDS });
}

/// # Safety
///
/// As for [`Routine::run_all`].
unsafe extern "C" fn call_routine(routine: &Arc<dyn Routine>, memory: &Memory) {
    // SAFETY: generated code calls this with the routine's table filled in, and with scratch space made to fit it.
    unsafe { routine.run_all(*memory) }
}

type RegionEntry = unsafe extern "C" fn(bases: *const *mut u8, frame: &Frame, constants: *const u64) -> i64;

pub(super) struct Native {
    code: MachineCode,
    constants: Vec<u64>,
    space: CalleeSpace,
    /// The code and its constants hold the addresses of these.
    _callees: Callees,
    _stub: Option<MachineCode>,
}

/// The routines that a function calls. They are boxed so that their addresses do not move.
type Callees = Vec<Box<Arc<dyn Routine>>>;

impl Native {
    /// `None` where no code can be generated, or if it would take too much stack.
    pub(super) fn new<'plan>(
        linker: &mut Linker<'plan>,
        layout: &mut Layout<'plan>,
        region: &Region,
        holding: Holding,
    ) -> Result<Option<Self>, Diagnostic> {
        let Some(machine) = Machine::host().filter(|_| linker.code.is_some()) else { return Ok(None) };
        let mut function = machine.function(3, &[types::I64]);
        let mut context = FunctionBuilderContext::new();
        let mut builder = FunctionBuilder::new(&mut function, &mut context);
        let [bases, frame, constants] = machine::enter(&mut builder);
        let mut scalars = Scalars::new(builder, machine, linker.isa, constants);
        let traits = strategy::survey(region, linker.table(), scalars.fuses(), holding);
        let mut buffers = Buffers::new(linker.table(), layout, traits, bases);
        if let Some(&local) = region.locals.first() {
            buffers.make_home(&mut scalars, local);
        }
        let callees =
            StepEmitter::new(&mut scalars, buffers, linker, layout, holding, frame).function(&region.steps)?;
        let Constants { mut words, stub_word } = scalars.finish();
        peephole::clean_up(&mut function);

        let install = || {
            let (bytes, heap) = (machine.compile(function)?, linker.code.as_mut()?);
            let mut stub = None;
            if let Some(word) = stub_word {
                words[word] = stub.insert(heap.add(machine.saving_stub()?).ok()?).entry().expose_provenance() as u64;
            }
            let code = heap.add(&bytes).ok()?;
            Some(Self { code, constants: words, space: layout.space, _callees: callees, _stub: stub })
        };
        Ok(install())
    }

    /// # Safety
    ///
    /// As for [`super::LinkedRegion::run`].
    #[inline]
    pub(super) unsafe fn run(
        &self,
        Memory { buffers: bases, private, .. }: Memory,
        should_stop: &dyn Fn() -> bool,
    ) -> Exit {
        let frame = Frame { memory: self.space.within(private), until_poll: Cell::new(POLL_NANOSECONDS), should_stop };
        // SAFETY: the code was compiled with this signature, and the linker has made it executable. It touches only
        // its constants, the table in the scratch space, and the elements that a verified plan's steps name: every
        // index is clamped, or has bounds that show it to be in range.
        match unsafe {
            std::mem::transmute::<*const u8, RegionEntry>(self.code.entry())(bases, &frame, self.constants.as_ptr())
        } {
            DONE => Exit::Done,
            STOPPED => Exit::Stopped,
            failure => Exit::Failed(failure as usize),
        }
    }
}
