//! The tensor program: functions of instructions on statically shaped values.
//!
//! There are no tuples or tokens. Importers flatten tuples, and instructions with effects keep their order.
//!
//! An importer writes a [`Module`] through an [`Emitter`], with [`expand`] for the ops that the IR lacks, and then
//! calls [`verify()`].

#![forbid(unsafe_code)]

#[cfg(feature = "onnx")]
mod ahead;
mod builder;
mod emit;
mod encode;
pub(crate) mod expand;
mod known;
mod op;
mod print;
mod program;
#[cfg(any(feature = "onnx", feature = "test-oracle"))]
pub(crate) mod reference;
mod verify;

#[cfg(feature = "onnx")]
pub(crate) use ahead::Ahead;
pub use builder::{Computation, ComputationBuilder, Operand};
pub(crate) use emit::Emitter;
pub(crate) use known::{constant_integers, known_integers};
pub(crate) use op::*;
pub(crate) use program::*;
pub(crate) use verify::verify;

pub(crate) use crate::diagnostic::ensure;
