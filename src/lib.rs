//! A lock-free task-graph scheduler and tensor runtime for code with a deadline.

#[cfg(feature = "tensor")]
mod codegen;
#[cfg(feature = "compiler")]
mod ir;
#[cfg(feature = "tensor")]
mod plan;
#[cfg(feature = "tensor")]
pub mod tensor;
