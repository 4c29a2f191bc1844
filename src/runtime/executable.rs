//! A linked program, shared by its runners.

#![forbid(unsafe_code)]

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::link::flatten::Flattened;
use super::link::linked::Linked;
use super::link::state::{Protection, Slide};
use super::{
    CompileOptions, ExecutableBuilder, Input, InputKey, Output, OutputKey, Program, Runner, RunnerOptions, Signature,
};
use crate::codegen::StepInfo;
use crate::diagnostic::Diagnostic;
use crate::graph::Picture;
use crate::plan::Plan;
use crate::sched::Pool;
use crate::stack::with_room;
use crate::tensor::{Allocation, AllocationKind, Element};
use crate::thunk::ThunkSequence;
use crate::{Error, Message};

/// A program that is ready to run. It is immutable, and cheap to clone and to share between threads.
#[derive(Clone)]
pub struct Executable(pub(super) Arc<Linked>);

impl Executable {
    /// Reads and compiles a program with the default options. The form is recognised by its content.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or the program is malformed or unsupported.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        with_room(|| Program::read(path)?.compile(&CompileOptions::new()))
    }

    /// Compiles a program that is already in memory, with the default options.
    ///
    /// # Errors
    ///
    /// If the program is malformed or unsupported.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        with_room(|| Program::parse(bytes)?.compile(&CompileOptions::new()))
    }

    /// Starts an executable whose allocations and thunks you give by hand.
    pub fn builder(name: impl Into<String>) -> ExecutableBuilder {
        ExecutableBuilder::new(name.into())
    }

    /// The module's name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The inputs and outputs.
    pub fn signature(&self) -> &Signature {
        &self.0.signature
    }

    /// What loading found worth saying, such as a Python callback that would end a run if it were reached.
    pub fn warnings(&self) -> &[Message] {
        &self.0.warnings
    }

    /// The outermost sequence of thunks.
    pub fn thunks(&self) -> &ThunkSequence {
        &self.0.thunks
    }

    /// How each computing step runs: on a kernel, as generated code, or in the interpreter. An executable that was built by
    /// hand lists none.
    pub fn steps(&self) -> &[StepInfo] {
        &self.0.report.steps
    }

    /// Writes a line for each function of generated code, with its address and its operation. Linux's `perf` names them
    /// if the lines are in `/tmp/perf-PID.map`.
    ///
    /// # Errors
    ///
    /// If the writer fails.
    pub fn write_perf_map(&self, mut writer: impl std::io::Write) -> std::io::Result<()> {
        self.0.report.write_perf_map(&mut writer)
    }

    /// The graph of thunks with their estimated costs, to be drawn.
    ///
    /// # Errors
    ///
    /// If the graph is too large.
    pub fn picture(&self) -> Result<Picture, Error> {
        Picture::new(&self.0.name, &self.0.thunks).map_err(|error| Error::thunk(error.to_string()))
    }

    /// How many devices make one launch: replicas times partitions.
    pub fn device_count(&self) -> usize {
        self.0.devices.replicas * self.0.devices.partitions
    }

    /// The memory that the program needs on one device.
    pub fn memory(&self) -> MemoryUse {
        let Linked { allocations, protections, slides, .. } = &*self.0;
        let mut sizes: Vec<_> = allocations.iter().map(Allocation::size).collect();
        protections.values().filter_map(Protection::allocation).for_each(|backup| sizes[backup] = 0);
        let total = |wanted: fn(&AllocationKind) -> bool| {
            let sizes = allocations.iter().zip(&sizes).filter(|(one, _)| wanted(one.kind()));
            sizes.fold(0, |total: usize, (_, &size)| total.saturating_add(size))
        };
        let Flattened { scratch, width, .. } = self.0.flattened;
        MemoryUse {
            inputs: total(|kind| matches!(kind, AllocationKind::Parameter))
                .saturating_add(Slide::total_extra_bytes(slides)),
            outputs: total(|kind| matches!(kind, AllocationKind::Result)),
            constants: total(|kind| matches!(kind, AllocationKind::Constant(_))),
            temporaries: total(|kind| matches!(kind, AllocationKind::Temporary)),
            backups: protections.values().map(|one| one.bytes(allocations)).fold(0, usize::saturating_add),
            private: scratch.private,
            shared: scratch.shared,
            width,
        }
    }

    /// Finds an input once, for use in a loop.
    ///
    /// # Errors
    ///
    /// If there is no such input, or its elements are not `T`.
    pub fn input<T: Element>(&self, key: impl InputKey<T>) -> Result<Input<T>, Error> {
        self.0.signature.typed_input(key).map(Input::new)
    }

    /// Finds an output once, for use in a loop.
    ///
    /// # Errors
    ///
    /// If there is no such output, or its elements are not `T`.
    pub fn output<T: Element>(&self, key: impl OutputKey<T>) -> Result<Output<T>, Error> {
        self.0.signature.typed_output(key).map(Output::new)
    }

    /// Allocates and touches everything that runs need. All the devices of a launch run in this process.
    ///
    /// # Errors
    ///
    /// If memory runs out, or a thunk cannot prepare its state.
    pub fn runner(&self, pool: &Pool) -> Result<Runner, Error> {
        self.runner_with(pool, RunnerOptions::new())
    }

    /// As [`Self::runner`], with a device assignment, a communicator or a user context.
    ///
    /// # Errors
    ///
    /// Also if the options do not fit the program.
    pub fn runner_with(&self, pool: &Pool, options: RunnerOptions) -> Result<Runner, Error> {
        Runner::new(self, pool, options)
    }

    /// The plan and its warnings, unless the executable was built by hand.
    pub(crate) fn plan(&self) -> Option<(&Plan, &[Diagnostic])> {
        self.0.source.as_ref().map(|(plan, warnings)| (plan, &warnings[..]))
    }
}

impl fmt::Debug for Executable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Executable");
        fields.field("name", &self.0.name).field("thunks", &self.0.flattened.thunks.len()).finish_non_exhaustive()
    }
}

/// The memory that a program needs, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryUse {
    inputs: usize,
    outputs: usize,
    constants: usize,
    temporaries: usize,
    backups: usize,
    private: usize,
    shared: usize,
    width: usize,
}

impl MemoryUse {
    /// The inputs of each runner, frozen ones aside. A fed-back cache that slides along a ring counts twice.
    pub fn inputs(&self) -> usize {
        self.inputs
    }

    /// The outputs of each runner, without those that replace a donated input.
    pub fn outputs(&self) -> usize {
        self.outputs
    }

    /// The constants and frozen inputs, which runners share. Packed copies that kernels keep are not counted.
    pub fn constants(&self) -> usize {
        self.constants
    }

    /// The intermediate values of each runner.
    pub fn temporaries(&self) -> usize {
        self.temporaries
    }

    /// What each runner takes to [keep its donated inputs](RunnerOptions::keep_donated) through a failed run.
    pub fn backups(&self) -> usize {
        self.backups
    }

    /// The kernels' scratch space in each runner, on a pool of this many threads.
    pub fn scratch(&self, threads: usize) -> usize {
        self.private.saturating_mul(threads).saturating_add(self.shared.saturating_mul(self.width.min(threads)))
    }
}
