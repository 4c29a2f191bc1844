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

mod adapters;
mod attributes;
mod buffer;
mod code;
mod collective;
mod context;
mod control;
mod convolution;
mod copy;
mod custom_call;
mod declaration;
mod device;
mod dot;
mod feed;
mod feed_handles;
mod fft;
mod info;
mod kernel;
mod kernel_arguments;
mod library;
mod logical_id;
#[cfg(doctest)]
mod misuse;
mod one_step;
mod queue;
mod rng;
mod scratch;
mod sequence;
mod sort;
mod subgraph;
mod top_k;
mod views;

pub use adapters::ordered;
pub use attributes::{Attribute, Attributes};
pub use buffer::Buffer;

#[cfg(feature = "mpi")]
pub use collective::Mpi;
pub use collective::{
    Communicator, Exchange, GroupMode, Groups, Reduction, Route, Transfer, all_gather, all_reduce, all_to_all,
    collective_broadcast, collective_permute, reduce_scatter,
};
pub use context::{Deferred, FailedRun, ThunkContext};
pub use control::{call, conditional, fail, while_loop};
pub use convolution::{ConvolutionDimensions, Window, convolution};
pub use copy::copy;
pub use custom_call::{Handlers, custom_call};
pub use declaration::Declaration;
pub use device::{Device, DeviceAssignment};
pub use dot::{DotDimensions, dot};
pub use feed::{infeed, outfeed};
pub use feed_handles::{Infeed, Outfeed};
pub use fft::{FftKind, fft};
pub use info::{ThunkInfo, ThunkKind};
pub use kernel::{FunctionLibrary, Kernel, KernelState, RawArguments, Workgroup, kernel};
pub use kernel_arguments::{Alignments, ArgumentKind, KernelArgument, KernelArguments};
pub use library::{Library, ProductFusion, Products, library_fusion};
pub use logical_id::{partition_id, replica_id};
pub use rng::rng_state;
pub use sequence::{SequencedThunk, ThunkSequence};
pub use sort::{Comparands, SortDirection, sort, sort_by};
pub use subgraph::{FusedNode, FusedOp, Subgraph};
pub use top_k::top_k;
pub use views::{Reads, Writes};

pub use crate::sched::{Entry, Step};

pub(crate) use code::{Code, CodeThunk, Failure, slice_of};
pub(crate) use collective::Collective;
pub(crate) use control::{Fail, While};
pub(crate) use declaration::Claim;
pub(crate) use device::Launch;
pub(crate) use kernel_arguments::allocation_of;
pub(crate) use library::Libraries;
pub(crate) use scratch::ScratchSpace;
pub(crate) use sequence::Instance;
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
    Declaration,
    Deferred,
    KernelState,
    ProductFusion,
    RawArguments<'_>,
    Reads<'_>,
    ThunkContext<'_>,
    Writes<'_>
);
