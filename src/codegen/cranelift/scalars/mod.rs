//! Emits the instructions for operations on scalars. It knows nothing of buffers, nests or steps.
//!
//! Constants are folded, equal values are shared and the bounds of integers are followed as each value is made.

mod arithmetic;
mod bounds;
mod division;
mod floats;
mod indices;
mod maths;
mod narrow;
mod power;
mod subnormals;
mod values;

use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData};
use cranelift_frontend::FunctionBuilder;
use rustc_hash::FxHashMap;
use thunkrt_kernels::Isa;

pub(super) use self::arithmetic::{is_native, is_supported, machine_type};
pub(super) use self::bounds::Bounds;
pub(super) use self::narrow::is_half;
pub(super) use self::subnormals::is_product;
pub(super) use self::values::Val;
use self::values::Values;
use super::POINTER;
use super::machine::{Convention, Machine};
use crate::codegen::native::{Import, Table};
use crate::tensor::Scalar;

pub(super) struct Scalars<'a> {
    pub builder: FunctionBuilder<'a>,
    pub values: Values,
    machine: &'static Machine,
    /// Whether there is a fused multiply-add.
    fuses: bool,
    /// The address of the function's table.
    constants: ir::Value,
    signatures: FxHashMap<ir::Signature, ir::SigRef>,
    /// The word of the table that holds each import.
    imports: FxHashMap<Import, usize>,
    slow_call: Option<ir::StackSlot>,
    /// By exponent: the word of the constants where its tables start.
    power_tables: FxHashMap<Scalar, usize>,
    /// How many loops enclose the code that is being emitted.
    loop_depth: usize,
    inlined_outside_loops: usize,
    /// For each 16-bit float from memory: the bits that it was stored as.
    stored_halves: FxHashMap<Val, ir::Value>,
    /// Whether products and quotients of `f32` are computed in a way that [`subnormals`] do not slow.
    pub widens_products: bool,
}

impl<'a> Scalars<'a> {
    pub(super) fn new(builder: FunctionBuilder<'a>, machine: &'static Machine, isa: Isa, constants: ir::Value) -> Self {
        Self {
            builder,
            values: Values::default(),
            machine,
            fuses: machine.has_fma() && thunkrt_kernels::maths::has_fma(isa),
            constants,
            signatures: FxHashMap::default(),
            imports: FxHashMap::default(),
            slow_call: None,
            power_tables: FxHashMap::default(),
            loop_depth: 0,
            inlined_outside_loops: 0,
            stored_halves: FxHashMap::default(),
            widens_products: false,
        }
    }

    pub(super) fn finish(self) -> Table {
        self.machine.finish(self.builder);
        self.values.table
    }

    /// Whether there is a fused multiply-add.
    pub(super) fn fuses(&self) -> bool {
        self.fuses
    }

    pub(super) fn is_x86(&self) -> bool {
        self.machine.is_x86()
    }

    /// Maths functions are inlined without limit between this and [`Self::leave_loop`].
    pub(super) fn enter_loop(&mut self) {
        self.loop_depth += 1;
    }

    pub(super) fn leave_loop(&mut self) {
        self.loop_depth -= 1;
    }

    /// `value` if `usual` is true, and else what `otherwise` emits, off the common path. That may use no [`Self::compute`],
    /// whose results are shared with the code that follows.
    fn unless_rarely(
        &mut self,
        usual: Val,
        value: ir::Value,
        otherwise: impl FnOnce(&mut Self) -> ir::Value,
    ) -> ir::Value {
        let ([rare, after], usual) = ([(); 2].map(|()| self.builder.create_block()), self.operand(usual));
        let result = self.builder.append_block_param(after, self.builder.func.dfg.value_type(value));
        self.builder.ins().brif(usual, after, &[value.into()], rare, &[]);
        self.builder.switch_to_block(rare);
        self.builder.set_cold_block(rare);
        let other = otherwise(self);
        self.builder.ins().jump(after, &[other.into()]);
        self.builder.switch_to_block(after);
        result
    }

    pub(super) fn address_of(&mut self, import: Import) -> ir::Value {
        let word = *self.imports.entry(import).or_insert_with(|| self.values.table.add(import));
        self.builder.ins().load(POINTER, MemFlagsData::trusted(), self.constants, word as i32 * 8)
    }

    fn call_with(&mut self, signature: ir::Signature, callee: ir::Value, arguments: &[ir::Value]) -> Option<ir::Value> {
        let builder = &mut self.builder;
        let signature = *self
            .signatures
            .entry(signature)
            .or_insert_with_key(|signature| builder.import_signature(signature.clone()));
        let call = self.builder.ins().call_indirect(signature, callee, arguments);
        self.builder.inst_results(call).first().copied()
    }

    /// Calls an `extern "C"` function.
    pub(super) fn call(&mut self, callee: Import, arguments: &[ir::Value], results: &[ir::Type]) -> Option<ir::Value> {
        let parameters: Vec<_> = arguments.iter().map(|&argument| self.builder.func.dfg.value_type(argument)).collect();
        let callee = self.address_of(callee);
        self.call_with(self.machine.signature(Convention::Platform, &parameters, results), callee, arguments)
    }

    /// Calls an `extern "C"` function of one pointer through a stub that saves every register, so that a call on a
    /// rare path does not push the common path's values out to the stack.
    pub(super) fn call_rarely(&mut self, callee: Import, argument: ir::Value) {
        if self.machine.saving_stub(Convention::Platform).is_none() {
            self.call(callee, &[argument], &[]);
            return;
        }
        let (stub, callee) = (self.address_of(Import::SavingStub), self.address_of(callee));
        self.call_with(Machine::saving_signature(), stub, &[argument, callee]);
    }
}
