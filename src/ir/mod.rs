//! The tensor program: functions of instructions on statically shaped values.
//!
//! There are no tuples or tokens. Importers flatten the former, and instructions with effects keep their order.

mod op;
mod program;

pub(crate) use op::*;
pub(crate) use program::*;
