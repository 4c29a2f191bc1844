//! Turns the computing steps of a plan into something callable: precompiled kernels, the vector interpreter, or
//! native code.

mod callees;
#[cfg(feature = "jit")]
mod code_heap;
#[cfg(feature = "jit")]
mod code_pages;
#[cfg(feature = "jit")]
mod instruction_cache;
mod journal;
mod library;
mod link;
pub(crate) mod nest;
#[cfg(feature = "compiler")]
mod once;
mod prepare;
mod region;
mod rows;
mod vector;
#[cfg(all(feature = "jit", target_arch = "x86_64"))]
mod x86;

pub(crate) use journal::Journal;
pub(crate) use link::{Address, Linked, Linker};
#[cfg(feature = "compiler")]
pub(crate) use once::run_once;
pub(crate) use region::{Exit, LinkedRegion};
pub(crate) use thunkrt_kernels::routine::{Memory, Routine, SCRATCH_ALIGNMENT, Scratch, Stage};

/// What estimates assume. It is the same on every host, so that a program compiles to the same plan everywhere.
pub(crate) const TARGET: crate::plan::Target = crate::plan::Target { vector_bytes: 32, register_elements: 16 };
