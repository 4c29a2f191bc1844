//! What an executable holds, and the checks that make running it sound.

use std::mem::take;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::flatten::Flattened;
use super::state::{self, Protection, Protections, Slide};
use crate::codegen::Report;
use crate::diagnostic::Diagnostic;
use crate::diagnostic::limits::MAX_LAUNCH_DEVICES;
use crate::ops::Devices;
use crate::plan::{self, Plan};
use crate::runtime::Signature;
use crate::stack::with_room;
use crate::tensor::{ALIGNMENT, Allocation, AllocationKind};
use crate::thunk::{SliceUse, ThunkSequence, allocation_of};
use crate::{Error, Message};

pub(in crate::runtime) struct Linked {
    pub name: String,
    pub signature: Signature,
    pub allocations: Vec<Allocation>,
    /// Whether each allocation is a temporary or an output.
    pub writable: Vec<bool>,
    /// What the thunks need of each allocation's address.
    pub alignments: Vec<usize>,
    /// The allocation of each input, and of each output.
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    /// There is one for each donated input.
    pub protections: Protections,
    /// The fed-back inputs that a runner has to shift, since the thunks write only what is new in their outputs.
    pub slides: Vec<Slide>,
    pub thunks: ThunkSequence,
    pub report: Report,
    pub flattened: Flattened,
    pub devices: Devices,
    /// Whether it is a compiled program for one device that calls nothing of the user's, so that no run waits.
    pub only_computes: bool,
    /// Whether it is also free of choices and of loops without a count, so that every good run does the same work.
    pub is_steady: bool,
    pub warnings: Vec<Message>,
    pub source: Option<(Plan, Vec<Diagnostic>)>,
}

impl Linked {
    /// Checks every thunk's uses of memory against the allocations, which is what makes running them sound.
    pub(in crate::runtime) fn new(
        name: String,
        ports: &plan::Signature,
        allocations: Vec<Allocation>,
        mut protections: Protections,
        thunks: ThunkSequence,
        devices: Devices,
    ) -> Result<Self, Error> {
        if !matches!(devices.replicas.checked_mul(devices.partitions), Some(1..=MAX_LAUNCH_DEVICES)) {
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
        let signature = signature_of(ports, &allocations);
        check_feeds(&signature)?;
        let donated = inputs.iter().zip(&signature.inputs).filter(|(_, port)| port.donated).map(|(&input, _)| input);
        let mut copied: FxHashMap<_, _> =
            donated.filter(|input| !protections.contains_key(input)).map(|input| (input, Vec::new())).collect();
        let aliases = aliases(&protections);
        let flattened = Flattened::new(&thunks, &aliases)?;
        for thunk in &flattened.thunks {
            let mut check = |usage: SliceUse| {
                check_slice_use(usage, &allocations, &writable)?;
                let (number, offset) = (usage.slice.allocation(), usage.slice.offset());
                let alignment = &mut alignments[*aliases.get(&number).unwrap_or(&number)];
                *alignment = usage.alignment.max(*alignment);
                if usage.writes
                    && let Some(written) = copied.get_mut(&number)
                {
                    written.push(offset..offset + usage.slice.size());
                }
                Ok(())
            };
            let checked = thunk.checked_slice_uses().and_then(|mut uses| uses.try_for_each(&mut check));
            checked.map_err(|error| Error::thunk(format!("{}: {error}", thunk.info())))?;
        }

        protections.extend(copied.into_iter().map(|(input, written)| (input, state::copy_of(written))));
        let (warnings, source) = (Vec::new(), None);
        Ok(Self {
            name,
            signature,
            allocations,
            writable,
            alignments,
            inputs,
            outputs,
            protections,
            slides: Vec::new(),
            thunks,
            report: Report::default(),
            flattened,
            devices,
            only_computes: false,
            is_steady: false,
            warnings,
            source,
        })
    }

    pub(super) fn made_from(mut self, file: Option<Arc<str>>, plan: Plan, warnings: Vec<Diagnostic>) -> Self {
        let is_external = |work: &plan::Work| matches!(work, plan::Work::External { .. });
        self.only_computes = self.devices.replicas * self.devices.partitions == 1
            && !plan.steps.iter().any(|step| step.work.any(&is_external));
        self.is_steady = self.only_computes && !plan.steps.iter().any(|step| step.work.any(&depends_on_data));
        self.warnings = Message::all(file, warnings.clone());
        self.source = Some((plan, warnings));
        self
    }
}

/// Whether two good runs can do different work here. Those that pass a check all take the same branch.
fn depends_on_data(work: &plan::Work) -> bool {
    let fails = |branch: &[plan::Step]| branch.iter().any(|step| matches!(step.work, plan::Work::Fail { .. }));
    match work {
        plan::Work::While(repeat) => matches!(repeat.test, plan::LoopTest::Condition { .. }),
        plan::Work::Conditional { branches, .. } => branches.iter().filter(|branch| !fails(branch)).count() > 1,
        _ => false,
    }
}

/// Steps, thunks and the attributes of custom calls all nest.
impl Drop for Linked {
    fn drop(&mut self) {
        with_room(|| drop((take(&mut self.thunks), take(&mut self.flattened), self.source.take())));
    }
}

/// The allocations that a runner may lay over a donated input, each with that input's.
pub(in crate::runtime) fn aliases(protections: &Protections) -> FxHashMap<usize, usize> {
    let alias = |(&input, protection): (&usize, &Protection)| match *protection {
        Protection::Alternate { before } => Some((before, input)),
        _ => None,
    };
    protections.iter().filter_map(alias).collect()
}

pub(in crate::runtime) fn signature_of(ports: &plan::Signature, allocations: &[Allocation]) -> Signature {
    let describe = |port: &plan::Port| (port.name.clone(), port.shape.clone());
    let mut signature = Signature::new(ports.parameters.iter().map(describe), ports.results.iter().map(describe));
    let results: FxHashMap<_, _> = ports.results.iter().map(|port| port.allocation).zip(0..).collect();
    for (input, port) in signature.inputs.iter_mut().zip(&ports.parameters) {
        input.frozen =
            matches!(allocations.get(port.allocation).map(Allocation::kind), Some(AllocationKind::Constant(_)));
        input.donated_to = results.get(&port.allocation).copied();
        input.donated = input.donated_to.is_some();
        input.fed_by = port.fed_by;
    }
    signature
}

/// A saved executable could state any feeds.
fn check_feeds(signature: &Signature) -> Result<(), Error> {
    let mut feeds =
        signature.inputs.iter().enumerate().filter_map(|(input, port)| Some((port.fed_by?, input))).peekable();
    if feeds.peek().is_none() {
        return Ok(());
    }
    let mut checked = signature.clone();
    checked.inputs.iter_mut().for_each(|port| port.fed_by = None);
    feeds.try_for_each(|(output, input)| checked.add_feed(output, input))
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

fn check_slice_use(usage: SliceUse, allocations: &[Allocation], writable: &[bool]) -> Result<(), Error> {
    let (number, offset, alignment) = (usage.slice.allocation(), usage.slice.offset(), usage.alignment);
    let start = match allocation_of(allocations, usage.slice)? {
        AllocationKind::Constant(value) => value.bytes().as_ptr().addr(),
        _ => 0,
    };
    if usage.writes && !writable[number] {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::{BufferId, Origin, Step, View, Work};
    use crate::tensor::{ElementType, Shape};

    #[test]
    fn a_branch_that_only_fails_is_no_choice() {
        let selector = View::dense(BufferId(0), Shape::scalar(ElementType::Bool));
        let beside_nothing = |branch| Work::Conditional { selector: selector.clone(), branches: vec![vec![], branch] };
        let failure = Step { work: Work::Fail { message: "out of range".to_owned() }, origin: Origin::default() };
        assert!(!depends_on_data(&beside_nothing(vec![failure])));
        assert!(depends_on_data(&beside_nothing(vec![])));
    }
}
