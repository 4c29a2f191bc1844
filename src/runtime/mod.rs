//! What embedders hold: programs, executables and runners.
//!
//! A program is read by [`load`], lowered to a plan by `compile`, made an executable by [`link`], and run by [`run`].

#[cfg(feature = "compiler")]
pub mod compile;
mod executable;
mod link;
mod load;
mod names;
#[cfg(any(feature = "object", feature = "ahead"))]
mod object;
mod options;
mod run;
mod signature;

pub use executable::{Executable, MemoryUse};
pub use link::by_hand::ExecutableBuilder;
pub use load::program::Program;
pub use names::Leaf;
#[cfg(feature = "ahead")]
pub use object::Object;
#[cfg(feature = "object")]
pub use object::write::ObjectFile;
pub use options::{CompileOptions, RunnerOptions};
pub use run::binding::Binding;
pub use run::profile::ThunkProfile;
pub use run::runner::Runner;
pub use run::sampler::Sampler;
pub use signature::{Input, InputKey, Key, Output, OutputKey, Port, Signature};

/// Runs a stage of loading, so that its outcome does not depend on the calling thread. The stage has a stack that holds
/// the deepest program, and computes constants in the default floating-point mode.
fn loading<T>(stage: impl FnOnce() -> T) -> T {
    crate::sched::in_default_float_mode(|| crate::stack::with_room(stage))
}
