//! Compiles a region to one native function through Cranelift.
//!
//! Tiny nests are unrolled into scalar code, and small buffers live in registers. Anything larger is a call to its
//! routine. Cranelift's own optimiser is off: values are folded and shared as they are made, at a fraction of its cost.

mod arithmetic;
mod bounds;
mod control;
mod division;
mod floats;
mod machine;
mod maths;
mod memory;
mod nests;
mod peephole;
mod power;
mod strategy;
#[cfg(test)]
mod tests;
mod values;

use std::cell::Cell;
use std::sync::Arc;

use cranelift_codegen::ir::{self, InstBuilder, types};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use rustc_hash::FxHashMap;

use self::machine::Machine;
use self::strategy::BufferTraits;
pub(super) use self::strategy::{Holding, is_worthwhile};
use self::values::{Val, Values};
use super::layout::Layout;
use super::{Exit, POLL_NANOSECONDS};
use crate::codegen::callees::CalleeSpace;
use crate::codegen::code_heap::MachineCode;
use crate::codegen::{Linker, Memory, Routine};
use crate::diagnostic::Diagnostic;
use crate::plan::{BufferId, Region};
use crate::tensor::Scalar;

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
    // SAFETY: the caller's promise.
    unsafe { routine.run_all(*memory) }
}

type Entry = unsafe extern "C" fn(bases: *const *mut u8, frame: &Frame, constants: *const u64) -> i64;

pub(super) struct Native {
    code: MachineCode,
    constants: Vec<u64>,
    space: CalleeSpace,
    /// The code holds the addresses of these.
    _callees: Callees,
}

#[derive(Default)]
struct Callees {
    #[expect(clippy::vec_box, reason = "the boxes' addresses must not move")]
    routines: Vec<Box<Arc<dyn Routine>>>,
    cold_call: Option<MachineCode>,
}

impl Native {
    /// `None` where no code can be generated, or if it would take too much stack.
    pub(super) fn new<'plan>(
        linker: &mut Linker<'plan>,
        layout: &mut Layout<'plan>,
        region: &Region,
        holding: Holding,
    ) -> Result<Option<Self>, Diagnostic> {
        let Some(machine) = Machine::host().filter(|_| linker.code.is_some()) else { return Ok(None) };
        let fuses = machine.has_fma() && thunkrt_kernels::maths::has_fma(linker.isa);
        let mut function = machine.function(3, &[types::I64]);
        let mut context = FunctionBuilderContext::new();
        let mut builder = FunctionBuilder::new(&mut function, &mut context);
        let [bases, frame, constants] = machine::enter(&mut builder);
        let mut translator = Translator {
            traits: strategy::survey(region, linker.table(), fuses, holding),
            holding,
            builder,
            machine,
            linker,
            layout,
            fuses,
            bases,
            frame,
            constants,
            values: Values::default(),
            cells: FxHashMap::default(),
            base_pointers: FxHashMap::default(),
            home: None,
            signatures: FxHashMap::default(),
            callees: Callees::default(),
            slow_call: None,
            power_tables: FxHashMap::default(),
            position: 0,
            loop_depth: 0,
            inlined_outside_loops: 0,
        };
        translator.hold_bases(region.locals.get(..1).unwrap_or_default());
        translator.home = translator.base_pointers.drain().next();
        translator.steps(&region.steps)?;
        translator.leave(DONE);
        let Translator { builder, values, callees, .. } = translator;
        machine.finish(builder);
        peephole::clean_up(&mut function);

        let code = machine.compile(function).and_then(|bytes| linker.code.as_mut()?.add(&bytes).ok());
        Ok(code.map(|code| Self { code, constants: values.into_pool(), space: layout.space, _callees: callees }))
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
            std::mem::transmute::<*const u8, Entry>(self.code.entry())(bases, &frame, self.constants.as_ptr())
        } {
            DONE => Exit::Done,
            STOPPED => Exit::Stopped,
            failure => Exit::Failed(failure as usize),
        }
    }
}

/// The elements of a small buffer that are in registers.
type Cells = Vec<Option<Val>>;

struct Translator<'a, 'plan> {
    builder: FunctionBuilder<'a>,
    machine: &'static Machine,
    linker: &'a mut Linker<'plan>,
    layout: &'a mut Layout<'plan>,
    /// Whether there is a fused multiply-add.
    fuses: bool,
    bases: ir::Value,
    frame: ir::Value,
    constants: ir::Value,
    values: Values,
    traits: FxHashMap<BufferId, BufferTraits>,
    holding: Holding,
    cells: FxHashMap<BufferId, Cells>,
    /// Loaded again for each step, which is cheaper than holding them in registers.
    base_pointers: FxHashMap<usize, ir::Value>,
    /// The exception: the base that the region's own buffers share.
    home: Option<(usize, ir::Value)>,
    signatures: FxHashMap<ir::Signature, ir::SigRef>,
    callees: Callees,
    slow_call: Option<ir::StackSlot>,
    /// By exponent: the word of the constants where its tables start.
    power_tables: FxHashMap<Scalar, usize>,
    /// How many steps have been begun.
    position: usize,
    /// How many loops enclose the code in hand.
    loop_depth: usize,
    inlined_outside_loops: usize,
}

impl Translator<'_, '_> {
    fn leave(&mut self, result: i64) {
        let result = self.builder.ins().iconst(types::I64, result);
        self.builder.ins().return_(&[result]);
    }

    fn address_of<T>(&mut self, pointer: *const T) -> ir::Value {
        self.builder.ins().iconst(POINTER, pointer.expose_provenance() as i64)
    }

    fn call_with(&mut self, signature: ir::Signature, callee: *const (), arguments: &[ir::Value]) -> Option<ir::Value> {
        let builder = &mut self.builder;
        let signature = *self
            .signatures
            .entry(signature)
            .or_insert_with_key(|signature| builder.import_signature(signature.clone()));
        let callee = self.address_of(callee);
        let call = self.builder.ins().call_indirect(signature, callee, arguments);
        self.builder.inst_results(call).first().copied()
    }

    /// Calls an `extern "C"` function.
    fn call(&mut self, callee: *const (), arguments: &[ir::Value], results: &[ir::Type]) -> Option<ir::Value> {
        let parameters: Vec<_> = arguments.iter().map(|&argument| self.builder.func.dfg.value_type(argument)).collect();
        self.call_with(self.machine.signature(&parameters, results), callee, arguments)
    }

    /// Calls an `extern "C"` function of one pointer through a stub that saves every register, so that a call on a
    /// rare path does not push the common path's values out to the stack.
    fn call_rarely(&mut self, callee: *const (), argument: ir::Value) {
        if self.callees.cold_call.is_none() {
            let heap = self.linker.code.as_mut();
            self.callees.cold_call = heap.zip(self.machine.saving_stub()).and_then(|(heap, stub)| heap.add(stub).ok());
        }
        match self.callees.cold_call.as_ref().map(MachineCode::entry) {
            Some(stub) => {
                let callee = self.address_of(callee);
                self.call_with(Machine::saving_signature(), stub.cast(), &[argument, callee])
            }
            None => self.call(callee, &[argument], &[]),
        };
    }
}
