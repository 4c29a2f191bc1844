//! A linked program, shared by its runners.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::flatten::Flattened;
use super::{
    CompileOptions, ExecutableBuilder, Input, InputKey, Output, OutputKey, Program, Runner, RunnerOptions, Signature,
};
use crate::graph::Picture;
use crate::plan::{self, Devices, Diagnostic, Plan};
use crate::sched::Pool;
use crate::tensor::{ALIGNMENT, Allocation, AllocationKind, Element};
use crate::thunk::{Claim, ThunkSequence, allocation_of};
use crate::{Error, Message};

/// A launch may have no more devices than this.
const MAX_DEVICES: usize = 1 << 16;

/// A program that is ready to run. It is immutable, and cheap to clone and to share between threads.
#[derive(Clone)]
pub struct Executable(pub(super) Arc<Linked>);

pub(super) struct Linked {
    name: String,
    pub signature: Signature,
    pub allocations: Vec<Allocation>,
    /// Whether each allocation is a temporary or an output.
    pub writable: Vec<bool>,
    /// What the thunks need of each allocation's address.
    pub alignments: Vec<usize>,
    /// The allocation of each input, and of each output.
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    thunks: ThunkSequence,
    pub flattened: Flattened,
    pub devices: Devices,
    warnings: Vec<Message>,
    source: Option<(Plan, Vec<Diagnostic>)>,
}

impl Linked {
    /// Checks every thunk's claims against the allocations, which is what makes running them sound.
    pub(super) fn new(
        name: String,
        ports: &plan::Signature,
        allocations: Vec<Allocation>,
        thunks: ThunkSequence,
        devices: Devices,
    ) -> Result<Self, Error> {
        if !matches!(devices.replicas.checked_mul(devices.partitions), Some(1..=MAX_DEVICES)) {
            let Devices { replicas, partitions } = devices;
            return Err(Error::thunk(format!("a launch cannot have {replicas} replicas of {partitions} partitions")));
        }
        check_ports(ports, &allocations)?;
        let numbers = |ports: &[plan::Port]| ports.iter().map(|port| port.allocation).collect::<Vec<_>>();
        let (inputs, outputs) = (numbers(&ports.parameters), numbers(&ports.results));

        let mut writable: Vec<_> =
            allocations.iter().map(|one| matches!(one.kind(), AllocationKind::Temporary)).collect();
        outputs.iter().for_each(|&allocation| writable[allocation] = true);
        let mut alignments = vec![1; allocations.len()];
        let flattened = Flattened::new(&thunks)?;
        for thunk in &flattened.thunks {
            let mut check = |claim: Claim| {
                check_claim(claim, &allocations, &writable)?;
                let alignment = &mut alignments[claim.slice.allocation()];
                *alignment = claim.alignment.max(*alignment);
                Ok(())
            };
            let checked = thunk.checked_claims().and_then(|mut claims| claims.try_for_each(&mut check));
            checked.map_err(|error| Error::thunk(format!("{}: {error}", thunk.info())))?;
        }

        let signature = signature_of(ports, &allocations);
        let (warnings, source) = (Vec::new(), None);
        Ok(Self {
            name,
            signature,
            allocations,
            writable,
            alignments,
            inputs,
            outputs,
            thunks,
            flattened,
            devices,
            warnings,
            source,
        })
    }

    pub(super) fn made_from(self, file: Option<Arc<str>>, plan: Plan, warnings: Vec<Diagnostic>) -> Self {
        Self { warnings: Message::all(file, warnings.clone()), source: Some((plan, warnings)), ..self }
    }
}

pub(super) fn signature_of(ports: &plan::Signature, allocations: &[Allocation]) -> Signature {
    let describe = |port: &plan::Port| (port.name.clone(), port.shape.clone());
    let mut signature = Signature::new(ports.parameters.iter().map(describe), ports.results.iter().map(describe));
    let results: rustc_hash::FxHashMap<_, _> = ports.results.iter().map(|port| port.allocation).zip(0..).collect();
    for (input, port) in signature.inputs.iter_mut().zip(&ports.parameters) {
        input.frozen =
            matches!(allocations.get(port.allocation).map(Allocation::kind), Some(AllocationKind::Constant(_)));
        input.donated_to = results.get(&port.allocation).copied();
        input.donated = input.donated_to.is_some();
    }
    signature
}

/// Checks that each port fills an allocation of the right kind, and shares it only by donation.
fn check_ports(ports: &plan::Signature, allocations: &[Allocation]) -> Result<(), Error> {
    for (side, ports) in [("argument", &ports.parameters), ("result", &ports.results)] {
        let mut used = vec![false; allocations.len()];
        for (index, port) in ports.iter().enumerate() {
            let fits = allocations.get(port.allocation).is_some_and(|allocation| {
                let kind_fits = match allocation.kind() {
                    AllocationKind::Constant(_) => side == "argument",
                    AllocationKind::Temporary => false,
                    AllocationKind::Parameter | AllocationKind::Result => {
                        !std::mem::replace(&mut used[port.allocation], true)
                    }
                };
                kind_fits && allocation.size() == port.shape.byte_len()
            });
            if !fits {
                return Err(Error::thunk(format!("{side} {index} does not fill an allocation of its own")));
            }
        }
    }
    let short =
        |one: &Allocation| matches!(one.kind(), AllocationKind::Constant(value) if value.bytes().len() < one.size());
    match allocations.iter().position(short) {
        Some(number) => Err(Error::thunk(format!("allocation {number} is larger than its constant"))),
        None => Ok(()),
    }
}

fn check_claim(claim: Claim, allocations: &[Allocation], writable: &[bool]) -> Result<(), Error> {
    let (number, offset, alignment) = (claim.slice.allocation(), claim.slice.offset(), claim.alignment);
    let start = match allocation_of(allocations, claim.slice)? {
        AllocationKind::Constant(value) => value.bytes().as_ptr().addr(),
        _ => 0,
    };
    if claim.writes && !writable[number] {
        return Err(Error::thunk(format!(
            "allocation {number} is written, but is a constant or an input that is not donated"
        )));
    }
    if alignment > ALIGNMENT {
        return Err(Error::thunk(format!("memory is aligned to {ALIGNMENT} bytes at most, not {alignment}")));
    }
    if !(start | offset).is_multiple_of(alignment) {
        return Err(Error::thunk(format!(
            "offset {offset} of allocation {number} is not aligned to {alignment} bytes"
        )));
    }
    Ok(())
}

impl Executable {
    /// Reads and compiles a program with the default options. The form is recognised by its content.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or the program is malformed or unsupported.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Program::read(path)?.compile(&CompileOptions::new())
    }

    /// Compiles a program that is already in memory, with the default options.
    ///
    /// # Errors
    ///
    /// If the program is malformed or unsupported.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        Program::parse(bytes)?.compile(&CompileOptions::new())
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
        let total = |wanted: fn(&AllocationKind) -> bool| {
            let sizes = self.0.allocations.iter().filter(|one| wanted(one.kind())).map(Allocation::size);
            sizes.fold(0, usize::saturating_add)
        };
        let Flattened { scratch, width, .. } = self.0.flattened;
        MemoryUse {
            inputs: total(|kind| matches!(kind, AllocationKind::Parameter)),
            outputs: total(|kind| matches!(kind, AllocationKind::Result)),
            constants: total(|kind| matches!(kind, AllocationKind::Constant(_))),
            temporaries: total(|kind| matches!(kind, AllocationKind::Temporary)),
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
    private: usize,
    shared: usize,
    width: usize,
}

impl MemoryUse {
    /// The inputs of each runner, frozen ones aside.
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

    /// The kernels' scratch space in each runner, on a pool of this many threads.
    pub fn scratch(&self, threads: usize) -> usize {
        self.private.saturating_mul(threads).saturating_add(self.shared.saturating_mul(self.width.min(threads)))
    }
}
