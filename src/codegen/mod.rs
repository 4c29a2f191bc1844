//! Turns the computing steps of a plan into something callable: precompiled kernels, the interpreter, or native code.
//!
//! [`link`] is the way in, and chooses for each step. A nest goes through [`prepare`], and then to `cranelift` as scalar
//! code in a whole small loop, or to `vector`, whose IR `x86` or `cranelift` lowers. [`native`] makes their code callable,
//! and [`interpreter`] runs whatever has none.

#[cfg(feature = "jit")]
mod bounds;
#[cfg(feature = "jit")]
mod code_heap;
#[cfg(feature = "jit")]
mod cranelift;
#[cfg(feature = "jit")]
mod generate;
mod interpreter;
mod link;
mod native;
mod prepare;
#[cfg(feature = "jit")]
mod vector;
#[cfg(all(feature = "jit", any(target_arch = "x86_64", feature = "object")))]
mod x86;

pub(crate) use link::journal::Journal;
#[cfg(feature = "compiler")]
pub(crate) use link::once::run_once;
#[cfg(feature = "ahead")]
pub(crate) use link::parts::Installer;
pub(crate) use link::parts::Parts;
#[cfg(feature = "object")]
pub(crate) use link::record::record;
pub(crate) use link::region::marks::Marks;
pub(crate) use link::region::{Exit, LinkedRegion};
pub(crate) use link::report::Report;
pub use link::report::{StepInfo, Tier};
pub(crate) use link::{Address, LinkedRoutine, Linker, current_isa};
#[cfg(feature = "jit")]
pub(crate) use native::Code;
pub(crate) use native::CodeSource;
#[cfg(any(feature = "object", feature = "ahead"))]
pub(crate) use native::{Entry, Linkage};
#[cfg(feature = "compiler")]
pub(crate) use prepare::evaluate;
pub(crate) use thunkrt_kernels::routine::{Memory, Routine, SCRATCH_ALIGNMENT, Scratch, Stage};

/// What estimates assume. It is the same on every host, so that a program compiles to the same plan everywhere.
pub(crate) const TARGET: crate::plan::Target = crate::plan::Target { vector_bytes: 32, register_elements: 16 };
