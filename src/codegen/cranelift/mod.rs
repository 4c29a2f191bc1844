//! Compiles through Cranelift: a region to one scalar function, and the vector IR to 128-bit [`vectors`].
//!
//! In a region, tiny nests are unrolled into scalar code, and small buffers live in registers. Anything larger is a call to its
//! routine. Cranelift's own optimiser is off: values are folded and shared as they are made, at a fraction of its cost.
//!
//! Each part uses only those before it: [`scalars`] computes, [`buffers`] loads and stores, [`nests`] goes through a
//! nest's points, and [`control`] through the steps, loops and branches. [`strategy`] decides how each step is compiled.

#![cfg_attr(not(test), forbid(unsafe_code))]

mod buffers;
mod control;
mod decay;
mod halves;
mod machine;
mod nests;
mod peephole;
mod scalars;
mod strategy;
#[cfg(test)]
mod tests;
mod vectors;

use cranelift_codegen::ir::{self, types};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use thunkrt_kernels::Isa;

use self::buffers::Buffers;
use self::control::StepEmitter;
use self::machine::Convention;
pub(super) use self::machine::Machine;
use self::scalars::Scalars;
use self::strategy::Holding;
pub(super) use self::vectors::compile_vectors;
use super::link::region::layout::Layout;
use super::native::Code;
use crate::plan::Region;

const POINTER: ir::Type = types::I64;

/// Half of the stack that a run may use. The rest is for the scheduler above a region, and the routines below it.
const MAX_FRAME_BYTES: u32 = 16 << 10;

/// `None` if the code would only call routines, or would take too much stack.
pub(super) fn compile_region(machine: &'static Machine, isa: Isa, region: &Region, layout: &Layout) -> Option<Code> {
    let attempt = |holding| compile_holding(machine, isa, region, layout, holding);
    strategy::is_worthwhile(&region.steps).then(|| attempt(Holding::Everything).or_else(|| attempt(Holding::Little)))?
}

fn compile_holding(
    machine: &'static Machine,
    isa: Isa,
    region: &Region,
    layout: &Layout,
    holding: Holding,
) -> Option<Code> {
    let mut function = machine.function(Convention::Platform, 3, &[types::I64]);
    let mut context = FunctionBuilderContext::new();
    let mut builder = FunctionBuilder::new(&mut function, &mut context);
    let [bases, frame, table] = machine::enter(&mut builder);
    let mut scalars = Scalars::new(builder, machine, isa, table);
    let traits = strategy::survey(region, layout.table, scalars.fuses(), holding);
    let mut buffers = Buffers::new(layout.table, layout, traits, bases);
    if let Some(&local) = region.locals.first() {
        buffers.make_home(&mut scalars, local);
    }
    StepEmitter::new(&mut scalars, buffers, layout, holding, frame).function(&region.steps);
    let table = scalars.finish();
    peephole::clean_up(&mut function);
    machine.code(function, MAX_FRAME_BYTES, table, 0)
}
