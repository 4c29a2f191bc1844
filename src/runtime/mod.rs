//! What embedders hold: programs, executables and runners.

mod arena;
mod binding;
mod builder;
#[cfg(feature = "compiler")]
pub mod compile;
mod executable;
mod flatten;
mod link;
mod linked;
mod nodes;
mod options;
mod ports;
mod profile;
mod program;
mod runner;
mod saved;
mod signature;
mod state;
mod succession;

pub use binding::Binding;
pub use builder::ExecutableBuilder;
pub use executable::{Executable, MemoryUse};
pub use options::{CompileOptions, RunnerOptions};
pub use profile::ThunkProfile;
pub use program::Program;
pub use runner::Runner;

pub use signature::{Input, InputKey, Key, Output, OutputKey, Port, Signature};
