//! Turns the computing steps of a plan into something callable: precompiled kernels, the interpreter, or native code.
//!
//! [`link`] is the way in, and chooses for each step. A nest goes through [`prepare`] and then to one of three back ends:
//! `cranelift` for scalar code in whole small loops, `x86` for vector code, and [`interpreter`] wherever neither applies.

#[cfg(feature = "jit")]
mod code_heap;
#[cfg(feature = "jit")]
mod cranelift;
mod interpreter;
mod link;
mod prepare;
#[cfg(all(feature = "jit", target_arch = "x86_64"))]
mod x86;

pub(crate) use link::journal::Journal;
#[cfg(feature = "compiler")]
pub(crate) use link::once::run_once;
pub(crate) use link::region::{Exit, LinkedRegion};
pub(crate) use link::{Address, LinkedRoutine, Linker};
#[cfg(feature = "compiler")]
pub(crate) use prepare::evaluate;
pub(crate) use thunkrt_kernels::routine::{Memory, Routine, SCRATCH_ALIGNMENT, Scratch, Stage};

/// What estimates assume. It is the same on every host, so that a program compiles to the same plan everywhere.
pub(crate) const TARGET: crate::plan::Target = crate::plan::Target { vector_bytes: 32, register_elements: 16 };
