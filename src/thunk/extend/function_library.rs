//! The functions that kernels call, and what each call is given.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crate::sched::RunError;
use crate::thunk::views::Pointers;
use crate::thunk::{KernelArguments, Reads, Writes};

/// A point in a kernel's three-dimensional grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Workgroup {
    pub(super) index: usize,
    pub(super) counts: [usize; 3],
}

impl Workgroup {
    /// The position along x, y and z.
    pub fn id(&self) -> [usize; 3] {
        let [x, y, _] = self.counts;
        [self.index % x, self.index / x % y, self.index / x / y]
    }

    /// The size of the grid along x, y and z.
    pub fn counts(&self) -> [usize; 3] {
        self.counts
    }

    /// The position when x counts fastest, then y, then z.
    pub fn index(&self) -> usize {
        self.index
    }
}

/// The addresses that a raw kernel works on, in the order of its [`KernelArguments`].
#[derive(Clone, Copy)]
pub struct RawArguments<'a> {
    arguments: &'a KernelArguments,
    managed: Pointers,
    unmanaged: &'a [Unmanaged],
}

impl<'a> RawArguments<'a> {
    /// `managed` has an address for each managed argument, and `unmanaged` one for each of the others.
    pub(super) fn new(arguments: &'a KernelArguments, managed: &'a [*mut u8], unmanaged: &'a [Unmanaged]) -> Self {
        assert_eq!(managed.len() + unmanaged.len(), arguments.len());
        Self { arguments, managed: Pointers(managed.as_ptr()), unmanaged }
    }

    /// The shapes and properties of the arguments.
    pub fn arguments(&self) -> &'a KernelArguments {
        self.arguments
    }

    /// The memory of an argument, with its size in bytes. It may be written only if the argument is `written`.
    ///
    /// # Panics
    ///
    /// If there is no such argument.
    pub fn get(&self, index: usize) -> *mut [u8] {
        let size = self.arguments[index].shape().byte_len();
        let start = match index.checked_sub(self.arguments.len() - self.unmanaged.len()) {
            Some(number) => self.unmanaged[number].0,
            // SAFETY: `new` has checked that there is an address for each managed argument, and those come first.
            None => unsafe { *self.managed.0.add(index) },
        };
        std::ptr::slice_from_raw_parts_mut(start, size)
    }
}

/// The address of an unmanaged argument.
#[derive(Clone, Copy)]
pub(super) struct Unmanaged(pub *mut u8);

// SAFETY: the address is of a tensor on the heap, which belongs to no thread.
unsafe impl Send for Unmanaged {}
// SAFETY: only a raw function follows the address, and `add_raw` requires its workgroups not to race.
unsafe impl Sync for Unmanaged {}

type SafeFunction = dyn Fn(Workgroup, Reads<'_>, Writes<'_>) -> Result<(), RunError> + Send + Sync;
type RawFunction = dyn Fn(Workgroup, RawArguments<'_>) -> Result<(), RunError> + Send + Sync;

#[derive(Clone)]
pub(super) enum KernelFunction {
    Safe(Arc<SafeFunction>),
    RawMemory(Arc<RawFunction>),
}

/// Kernel functions by name. A later one replaces an earlier one of the same name.
#[derive(Clone, Default)]
pub struct FunctionLibrary(BTreeMap<String, KernelFunction>);

impl FunctionLibrary {
    pub(super) fn get(&self, name: &str) -> Option<&KernelFunction> {
        self.0.get(name)
    }

    /// No functions.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a function that reads all of each operand and writes its workgroup's share of each result. An operand
    /// that is also a result is reached only as the result.
    pub fn add(
        &mut self,
        name: impl Into<String>,
        function: impl Fn(Workgroup, Reads<'_>, Writes<'_>) -> Result<(), RunError> + Send + Sync + 'static,
    ) -> &mut Self {
        self.0.insert(name.into(), KernelFunction::Safe(Arc::new(function)));
        self
    }

    /// Adds a function on raw pointers, such as generated code. Its arguments may overlap.
    ///
    /// # Safety
    ///
    /// For any arguments and grid that it is used with, the function stays within its arguments, writes only those
    /// that are `written`, keeps no pointer past its return, and has no data race between workgroups.
    pub unsafe fn add_raw(
        &mut self,
        name: impl Into<String>,
        function: impl Fn(Workgroup, RawArguments<'_>) -> Result<(), RunError> + Send + Sync + 'static,
    ) -> &mut Self {
        self.0.insert(name.into(), KernelFunction::RawMemory(Arc::new(function)));
        self
    }
}

impl fmt::Debug for FunctionLibrary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
