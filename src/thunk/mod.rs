//! Thunks: the operations of a tensor program, and the sequences that hold them.
//!
//! Loading a program builds these for you. Use this module to bring your own compiler or your own operations: lay out
//! memory with [`Executable::builder`](crate::Executable::builder), push thunks on a [`ThunkSequence`], and build.
//!
//! ```
//! use thunkrt::tensor::{ElementType, Shape};
//! use thunkrt::thunk::{self, ThunkSequence};
//! use thunkrt::{Executable, Pool};
//!
//! let shape = Shape::new(ElementType::F32, &[2, 3])?;
//! let mut program = Executable::builder("transpose");
//! let (x, y) = (program.input("x", shape.clone()), program.output("y", shape));
//!
//! let mut thunks = ThunkSequence::new();
//! thunks.push("to rows", thunk::copy(&x.with_layout(&[0, 1])?, &y)?);
//!
//! let mut runner = program.build(thunks)?.runner(&Pool::inline())?;
//! runner.input_mut::<f32>("x")?.copy_from_slice(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
//! runner.run()?;
//! assert_eq!(runner.output::<f32>("y")?, [1.0, 3.0, 5.0, 2.0, 4.0, 6.0]);
//! # Ok::<(), thunkrt::Error>(())
//! ```

// The files here are the trait and what it is written in: buffers, declarations, views, devices and sequences. Each
// folder says at its top what it holds.
mod assignment;
mod buffer;
mod collective;
mod context;
mod declaration;
mod device;
mod extend;
mod feeds;
mod info;
mod internals;
mod kinds;
#[cfg(doctest)]
mod misuse;
mod sequence;
mod views;

pub use assignment::DeviceAssignment;
pub use buffer::Buffer;
#[cfg(feature = "mpi")]
pub use collective::Mpi;
pub use collective::{
    Communicator, Exchange, GroupMode, Groups, Reduction, Route, Transfer, all_gather, all_reduce, all_to_all,
    collective_broadcast, collective_permute, reduce_scatter,
};
pub use context::{Deferred, FailedRun, ThunkContext};
pub use declaration::Declaration;
pub use device::Device;
pub use extend::attributes::{Attribute, Attributes};
pub use extend::custom_call::{Handlers, custom_call};
pub use extend::ffi;
pub use extend::function_library::{FunctionLibrary, RawArguments, Workgroup};
pub use extend::kernel::{Kernel, KernelState, kernel};
pub use extend::kernel_arguments::{Alignments, ArgumentKind, KernelArgument, KernelArguments};
pub use extend::library::{Library, library_fusion};
pub use extend::products::{ProductFusion, Products};
pub use extend::subgraph::{FusedNode, FusedOp, Subgraph};
pub use feeds::handles::{Infeed, Outfeed};
pub use feeds::thunks::{infeed, outfeed};
pub use info::{ThunkInfo, ThunkKind};
pub use kinds::control::{call, conditional, fail, while_loop};
pub use kinds::convolution::{ConvolutionDimensions, Window, convolution};
pub use kinds::copy::copy;
pub use kinds::dot::{DotDimensions, dot};
pub use kinds::fft::{FftKind, fft};
pub use kinds::logical_id::{partition_id, replica_id};
pub use kinds::ordered::ordered;
pub use kinds::rng::rng_state;
pub use kinds::sort::{Comparands, SortDirection, sort, sort_by};
pub use kinds::top_k::top_k;
pub use sequence::{SequencedThunk, ThunkSequence};
pub use views::{Reads, Writes};

pub use crate::sched::{Entry, Step};

pub(crate) use collective::CollectiveThunk;
pub(crate) use declaration::SliceUse;
pub(crate) use extend::custom_call::CallSite;
pub(crate) use extend::kernel_arguments::allocation_of;
pub(crate) use extend::library::Libraries;
pub(crate) use internals::code::Code;
pub(crate) use internals::code_thunk::{CodeThunk, slice_of};
pub(crate) use internals::failure::Failure;
pub(crate) use internals::instance::Instance;
pub(crate) use internals::launch::LaunchContext;
pub(crate) use internals::scratch::ScratchSpace;
pub(crate) use kinds::control::{Fail, While};
pub(crate) use sequence::Implementation;
pub(crate) use views::{Pointers, is_viewed_as};

use crate::Error;
use crate::graph::{Resource, ResourceKind};
use crate::sched::RunError;

/// The ids of the state that each device has, kept clear of the numbers that users give their own resources.
const RNG_RESOURCE: usize = usize::MAX;
const INFEED_RESOURCE: usize = usize::MAX - 1;
const OUTFEED_RESOURCE: usize = usize::MAX - 2;

/// Keeps a compiled program's effects in order: its feeds, its custom calls that have effects, and its failures.
pub(crate) fn effects_token() -> Resource {
    Resource::new(ResourceKind::Token, 0)
}

/// One operation of a tensor program.
///
/// A thunk is immutable, and may be running for several runners and devices at once. What changes goes in its
/// [`State`](Self::State). It should neither block nor allocate while it runs: to wait, it returns [`Step::Pending`]
/// or [`Step::Poll`].
pub trait Thunk: Send + Sync + 'static {
    /// What the thunk keeps for each device of each runner, such as scratch space.
    type State: Default + Send + 'static;

    /// What kind of thunk this is, for traces and pictures.
    fn kind(&self) -> ThunkKind;

    /// Says what the thunk reads, writes and nests. It is called once, when the thunk joins a sequence.
    fn declare(&self, declaration: &mut Declaration);

    /// Makes the state for one device, when a runner is made.
    ///
    /// # Errors
    ///
    /// If the thunk cannot run on that device. No runner is made then.
    fn prepare(&self, device: &Device) -> Result<Self::State, Error> {
        let _ = device;
        Ok(Self::State::default())
    }

    /// Does the work, or the next part of it. After any step but [`Step::Done`] it is called again, and
    /// [`ThunkContext::entry`] says why.
    ///
    /// # Errors
    ///
    /// An error or a panic ends the run.
    fn execute(&self, state: &mut Self::State, context: ThunkContext<'_>) -> Result<Step, RunError>;

    /// Called after every failed run, whether or not the thunk had started. One that was waiting is not resumed.
    /// A thunk that wraps one of yours should pass this on, but the built-in kinds are reset by the runner. A panic
    /// here is ignored, since the run already has its error.
    fn recover(&self, state: &mut Self::State, run: &FailedRun<'_>) {
        let _ = (state, run);
    }

    /// Lets a sequence tell a thunk that only runs compiled code from one that wraps it. Only that thunk can name the
    /// type, so no other overrides this.
    #[doc(hidden)]
    fn as_code(&self) -> Option<&CodeThunk> {
        None
    }
}

macro_rules! opaque_debug {
    ($($name:ident $(<$lifetime:lifetime>)?),*) => {$(
        impl std::fmt::Debug for $name $(<$lifetime>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

opaque_debug!(
    CodeThunk,
    Declaration,
    Deferred,
    KernelState,
    ProductFusion,
    RawArguments<'_>,
    Reads<'_>,
    ThunkContext<'_>,
    Writes<'_>
);
