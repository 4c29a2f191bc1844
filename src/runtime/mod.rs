//! What embedders hold: programs, executables and runners.
//!
//! A program is read by [`load`], lowered to a plan by `compile`, made an executable by [`link`], and run by [`run`].

#[cfg(feature = "compiler")]
pub mod compile;
mod executable;
mod link;
mod load;
mod options;
mod run;
mod signature;

pub use executable::{Executable, MemoryUse};
pub use link::by_hand::ExecutableBuilder;
pub use load::program::Program;
pub use options::{CompileOptions, RunnerOptions};
pub use run::binding::Binding;
pub use run::profile::ThunkProfile;
pub use run::runner::Runner;
pub use signature::{Input, InputKey, Key, Output, OutputKey, Port, Signature};
