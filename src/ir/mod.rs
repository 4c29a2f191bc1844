//! The tensor program: functions of instructions on statically shaped values.
//!
//! There are no tuples or tokens. Importers flatten the former, and instructions with effects keep their order.

mod builder;
mod emit;
mod encode;
mod op;
mod print;
mod program;
#[cfg(feature = "test-oracle")]
pub(crate) mod reference;
mod verify;

pub use builder::{Computation, ComputationBuilder, Operand};
pub(crate) use emit::Emitter;
pub(crate) use op::*;
pub(crate) use program::*;
pub(crate) use verify::verify;

pub(crate) use crate::diagnostic::ensure;
