//! Kernels: functions from a library, run over a grid of workgroups.

#![forbid(unsafe_code)]

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::function_library::{FunctionLibrary, KernelFunction, RawArguments, Unmanaged, Workgroup};
use super::kernel_arguments::check_alignment;
use crate::sched::{RunError, Step, nanoseconds};
use crate::tensor::Tensor;
use crate::thunk::declaration::RawMemory;
use crate::thunk::{ArgumentKind, Declaration, Device, KernelArguments, Thunk, ThunkContext, ThunkKind};
use crate::{Error, ErrorKind};

/// What a workgroup is taken to cost if the kernel does not say: enough to be worth sharing.
const UNKNOWN_WORKGROUP_COST: Duration = Duration::from_micros(20);

/// Calls the function with this name, which is looked up now, once for each workgroup of a grid.
///
/// On one thread x counts fastest, and the first error stops the rest. A grid with a zero in it does nothing.
///
/// # Errors
///
/// If there is no such function, the grid is too large to count, or a safe function is given unmanaged arguments.
pub fn kernel(
    library: &FunctionLibrary,
    name: &str,
    arguments: KernelArguments,
    workgroups: [usize; 3],
) -> Result<Kernel, Error> {
    let missing = || Error::new(ErrorKind::NotFound, format!("there is no kernel `{name}` in the library {library:?}"));
    let function = library.get(name).ok_or_else(missing)?.clone();
    let total = (workgroups.into_iter().try_fold(1, usize::checked_mul))
        .ok_or_else(|| Error::thunk(format!("a grid of {workgroups:?} workgroups is too large")))?;
    if matches!(function, KernelFunction::Safe(_)) && arguments.kinds().any(|kind| kind == ArgumentKind::Unmanaged) {
        return Err(Error::thunk(format!("the kernel `{name}` is not raw, so it cannot take unmanaged arguments")));
    }
    let raw =
        RawMemory { addresses: arguments.slices().flatten().collect(), arguments: Arc::new(arguments), code: None };
    Ok(Kernel { function, raw, workgroups, total, cost: None, unmanaged: Vec::new() })
}

/// A kernel thunk, made by [`kernel`].
pub struct Kernel {
    function: KernelFunction,
    raw: RawMemory,
    workgroups: [usize; 3],
    total: usize,
    cost: Option<Duration>,
    unmanaged: Vec<Tensor>,
}

impl Kernel {
    /// Says roughly how long all the workgroups take on one thread, so that a cheap grid is not shared.
    #[must_use]
    pub fn cost(self, cost: Duration) -> Self {
        Self { cost: Some(cost), ..self }
    }

    /// Requires every managed argument to be aligned to this many bytes. Building the executable checks the offsets,
    /// and a caller's slice that is less aligned is copied.
    ///
    /// # Errors
    ///
    /// If it is not a power of two.
    pub fn min_alignment(mut self, alignment: usize) -> Result<Self, Error> {
        check_alignment(alignment)?;
        self.raw.arguments = Arc::new(Arc::unwrap_or_clone(self.raw.arguments).aligned_to(alignment));
        Ok(self)
    }

    /// Gives the unmanaged arguments their first values, which are otherwise zeros. Each device of a runner has its
    /// own copies, and they keep their contents from run to run.
    ///
    /// # Errors
    ///
    /// If the values do not have the shapes of the unmanaged arguments.
    pub fn unmanaged_values(self, values: Vec<Tensor>) -> Result<Self, Error> {
        if !self.unmanaged_shapes().eq(values.iter().map(Tensor::shape)) {
            let shapes: Vec<_> = self.unmanaged_shapes().collect();
            return Err(Error::thunk(format!("the kernel's unmanaged arguments need values of {shapes:?}")));
        }
        Ok(Self { unmanaged: values, ..self })
    }

    fn unmanaged_shapes(&self) -> impl Iterator<Item = &crate::tensor::Shape> {
        self.raw.arguments.shapes().skip(self.raw.addresses.len())
    }
}

/// The unmanaged arguments of a [`Kernel`] on one device.
#[derive(Default)]
pub struct KernelState {
    addresses: Vec<Unmanaged>,
    values: Vec<Tensor>,
}

impl Thunk for Kernel {
    type State = KernelState;

    fn kind(&self) -> ThunkKind {
        ThunkKind::Kernel
    }

    fn declare(&self, declaration: &mut Declaration) {
        if matches!(self.function, KernelFunction::Safe(_)) {
            declaration.buffers(&self.raw.arguments.buffers(false), &self.raw.arguments.buffers(true));
        }
        declaration.raw = Some(self.raw.clone());
        declaration.cost = self.cost;
    }

    fn prepare(&self, _: &Device) -> Result<KernelState, Error> {
        let mut values = self.unmanaged.clone();
        for shape in self.unmanaged_shapes().skip(values.len()) {
            values.push(Tensor::zeros(shape.clone())?);
        }
        let addresses = values.iter_mut().map(|value| Unmanaged(value.bytes_mut().as_mut_ptr())).collect();
        Ok(KernelState { addresses, values })
    }

    fn execute(&self, state: &mut KernelState, mut context: ThunkContext<'_>) -> Result<Step, RunError> {
        let unknown = || UNKNOWN_WORKGROUP_COST.saturating_mul(u32::try_from(self.total).unwrap_or(u32::MAX));
        let cost = self.cost.unwrap_or_else(unknown);
        let workgroup = |index| Workgroup { index, counts: self.workgroups };
        match &self.function {
            KernelFunction::Safe(function) => context
                .parallel_for(self.total, cost, |index, reads, writes| function(workgroup(index), reads, writes))?,
            KernelFunction::RawMemory(function) => {
                if !self.unmanaged_shapes().eq(state.values.iter().map(Tensor::shape)) {
                    return Err(RunError::new("a kernel was given the state of another"));
                }
                let arguments =
                    RawArguments::new(&self.raw.arguments, context.raw_pointers(&self.raw)?, &state.addresses);
                if self.total == 1 {
                    return function(workgroup(0), arguments).map(|()| Step::Done);
                }
                context.node.try_parallel_for(self.total, nanoseconds(cost), |mut range, _| {
                    range.try_for_each(|index| function(workgroup(index), arguments))
                })?;
            }
        }
        Ok(Step::Done)
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel").field("workgroups", &self.workgroups).finish_non_exhaustive()
    }
}
