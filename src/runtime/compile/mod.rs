//! The compiler interface, after PJRT's: platforms, topologies, a registry of compilers, and named phases.
//!
//! [`Executable::load`](crate::Executable::load) needs none of this. It is for tools that stop between phases, add
//! phases, or put another compiler behind the same call.
//!
//! ```
//! use thunkrt::compile::{self, CpuTopology, PhaseCompiler};
//! use thunkrt::{CompileOptions, Program};
//!
//! let text = "func.func @main(%x: tensor<f32>) -> tensor<f32> {
//!     %y = stablehlo.add %x, %x : tensor<f32>
//!     return %y : tensor<f32>
//! }";
//! let options = CompileOptions::new();
//! let partial = PhaseCompiler::standard().run(Program::parse(text.as_bytes())?, &["inline", "lower"], &options)?;
//! let resumed = Program::parse(&partial.to_bytes()?)?;
//! assert_eq!(resumed.phases(), ["inline", "lower"]);
//! let executable = compile::compile(resumed, &CpuTopology::default(), &options, None)?;
//! assert_eq!(executable.signature().inputs().len(), 1);
//! # Ok::<(), thunkrt::Error>(())
//! ```

#![forbid(unsafe_code)]

pub(super) mod partial;
mod phases;
mod registry;
mod topology;

pub use phases::PhaseCompiler;
pub(super) use phases::finish_standard_phases;
pub use registry::{Compiler, compile, compiler_for, register};
pub use topology::{CpuTopology, DeviceDescription, Platform, Topology};

pub use crate::ir::{Computation, ComputationBuilder, Operand};

impl From<Computation> for crate::Program {
    /// Code has made it and not a file, so every [`Limit`](crate::Limit) is at its greatest.
    fn from(computation: Computation) -> Self {
        Self { limits: crate::Limits::widest(), ..Self::from_module(None, computation.0.into_inner()) }
    }
}
