//! What the scheduler calls: a runner's thunks, each with its state and its resolved addresses.

use std::sync::Arc;

use super::arena::Arena;
use super::profile::Timers;
use crate::Error;
use crate::codegen::{Memory, Routine};
use crate::runtime::Executable;
use crate::sched::{Entry, NodeContext, Nodes, RunError, Step, contain};
use crate::sync::{AddressCell, Guarded};
use crate::tensor::Slice;
use crate::thunk::{
    Code, Device, FailedRun, Implementation, Instance, Pointers, ScratchSpace, SequencedThunk, ThunkContext,
};

pub(super) struct NodeTable {
    nodes: Box<[Node]>,
    /// Every node's addresses, one node after another. They change only between runs.
    pointers: Box<[AddressCell]>,
    scratch: ScratchSpace,
    pub timers: Timers,
    pub devices: Vec<Device>,
    /// Whether any thunk is given its device. Compiled code is not, so it leaves nothing there to commit.
    reaches_devices: bool,
    pub executable: Executable,
    _arenas: [Arena; 2],
}

struct Node {
    action: Action,
    first_pointer: usize,
}

enum Action {
    /// A routine that runs whole on this thread. Its shared scratch space is at this offset in the private one.
    Inline(Arc<dyn Routine>, usize),
    Code {
        code: Arc<Code>,
        needs_lane: bool,
    },
    Thunk(Box<Stateful>),
    /// Runs one device's copy of the program.
    EnterDevice,
}

struct Stateful {
    instance: Guarded<Box<dyn Instance>>,
    thunk: SequencedThunk,
    device: usize,
}

impl NodeTable {
    /// `resolve(device, slice, slot)` gives the address for a slot of the pointer table. Those addresses and `scratch`
    /// lie in the arenas, in the executable's constants, or in memory that the runner keeps.
    pub(super) fn new(
        executable: &Executable,
        mut devices: Vec<Device>,
        arenas: [Arena; 2],
        scratch: ScratchSpace,
        mut resolve: impl FnMut(usize, Slice, usize) -> *mut u8,
    ) -> Result<Self, Error> {
        let launches = if devices.len() == 1 { 0 } else { devices.len() };
        let mut nodes: Vec<_> = (0..launches).map(|_| Node { action: Action::EnterDevice, first_pointer: 0 }).collect();
        let mut pointers = Vec::new();
        for device in &devices {
            for thunk in &executable.0.flattened.thunks {
                nodes.push(Node { action: Action::new(thunk, device)?, first_pointer: pointers.len() });
                for slice in thunk.addresses() {
                    pointers.push(AddressCell::new(resolve(device.ordinal(), slice, pointers.len())));
                }
            }
        }
        for device in &mut devices {
            device.collectives.seal();
        }
        let reaches_devices = nodes.iter().any(|node| matches!(node.action, Action::Thunk(_)));
        let (timers, executable) = (Timers::new(nodes.len()), executable.clone());
        Ok(Self {
            nodes: nodes.into(),
            pointers: pointers.into(),
            scratch,
            timers,
            devices,
            reaches_devices,
            executable,
            _arenas: arenas,
        })
    }

    pub(super) fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Changes an address, between runs.
    #[inline]
    pub(super) fn patch(&self, slot: usize, address: *mut u8) {
        self.pointers[slot].set(address);
    }

    /// The position in the executable's flat list of the thunk that a node runs.
    pub(super) fn thunk_of(&self, node: usize) -> Option<usize> {
        let thunks = self.executable.0.flattened.thunks.len();
        let launches = self.nodes.len() - thunks * self.devices.len();
        node.checked_sub(launches)?.checked_rem(thunks)
    }

    /// What a trace calls a node.
    pub(super) fn describe(&self, node: usize) -> Option<Arc<str>> {
        let thunks = &self.executable.0.flattened.thunks;
        let Some(position) = self.thunk_of(node) else { return Some(format!("{:?}", self.devices.get(node)?).into()) };
        let (info, kind) = (thunks[position].info(), thunks[position].kind());
        let mut name = format!("{info} ({kind})");
        if !info.module().is_empty() {
            name += &format!(" in {} #{}", info.module(), info.module_id());
        }
        if self.devices.len() > 1 {
            name += &format!(" on device {}", self.devices[(node - self.devices.len()) / thunks.len()].id());
        }
        Some(name.into())
    }

    /// Makes what a good run did to the devices final.
    #[inline]
    pub(super) fn commit(&self) {
        if self.reaches_devices {
            self.devices.iter().for_each(Device::commit);
        }
    }

    /// Undoes what a failed run did to the devices, and tells every thunk that it has failed.
    ///
    /// # Safety
    ///
    /// No run is in progress, and no other thread calls this.
    #[cold]
    pub(super) unsafe fn recover(&self, error: &RunError) {
        for device in &self.devices {
            device.roll_back();
            // SAFETY: there is no run and no other caller, and this loop reaches every device.
            unsafe { device.collectives.reset() };
        }
        for node in &self.nodes {
            if let Action::Thunk(stateful) = &node.action {
                // The other thunks must hear of the failure even if this one panics.
                let recover = |instance: &mut Box<dyn Instance>| contain(|| instance.recover(&FailedRun(error)));
                // SAFETY: with no run, nothing else reaches the state.
                unsafe { stateful.instance.update(recover) };
            }
        }
    }

    #[inline(always)]
    fn execute(&self, node: u32, context: &NodeContext<'_>) -> Result<Step, RunError> {
        let Node { action, first_pointer } = &self.nodes[node as usize];
        // A cell is laid out as a pointer, and nothing stores to the table during a run.
        let pointers = Pointers(self.pointers.as_ptr().wrapping_add(*first_pointer).cast());
        match action {
            Action::Inline(routine, shared) => {
                let private = self.scratch.private(context.participant());
                // SAFETY: the executable checked the routine's uses of memory, and the graph keeps conflicting nodes
                // apart. This thread's scratch block was sized for both parts.
                unsafe {
                    routine.run_all(Memory { buffers: pointers.0, shared: private.wrapping_add(*shared), private })
                };
                Ok(Step::Done)
            }
            _ => self.execute_general(action, pointers, context),
        }
    }

    #[inline(never)]
    fn execute_general(
        &self,
        action: &Action,
        pointers: Pointers,
        context: &NodeContext<'_>,
    ) -> Result<Step, RunError> {
        match action {
            // SAFETY: the pointers are this code's, the executable checked its uses of memory, and the graph keeps
            // conflicting nodes apart. The scratch space was sized for every thunk.
            Action::Code { code, needs_lane } => unsafe { code.run(context, pointers, &self.scratch, *needs_lane) },
            Action::Thunk(stateful) => {
                let Stateful { instance, thunk, device } = &**stateful;
                // SAFETY: the table was laid out from this thunk's checked declaration, and the graph keeps
                // conflicting nodes apart.
                let call =
                    unsafe { ThunkContext::new(context, thunk, pointers, &self.scratch, &self.devices[*device]) };
                // SAFETY: one node is never run by two threads at once.
                unsafe { instance.update(|instance| instance.execute(call)) }
            }
            Action::EnterDevice if matches!(context.entry(), Entry::Start) => Ok(Step::Enter(0)),
            Action::EnterDevice | Action::Inline(..) => Ok(Step::Done),
        }
    }

    #[inline(never)]
    fn execute_timed(&self, node: u32, context: &NodeContext<'_>) -> Result<Step, RunError> {
        self.timers.time(node as usize, matches!(context.entry(), Entry::Start), || self.execute(node, context))
    }
}

impl Action {
    fn new(thunk: &SequencedThunk, device: &Device) -> Result<Self, Error> {
        Ok(match thunk.implementation() {
            Implementation::Code(code) => match code.inline() {
                Some((routine, shared)) => Self::Inline(routine.clone(), shared),
                None => Self::Code { code: code.clone(), needs_lane: code.scratch().shared != 0 },
            },
            Implementation::Dyn(erased) => {
                let placed = |error: Error| Error::new(error.kind(), format!("{}: {error}", thunk.info()));
                let instance = Guarded::new(erased.clone().instantiate(device).map_err(placed)?);
                Self::Thunk(Box::new(Stateful { instance, thunk: thunk.clone(), device: device.ordinal() }))
            }
        })
    }
}

impl Nodes for NodeTable {
    #[inline]
    fn run(&self, node: u32, context: &NodeContext<'_>) -> Result<Step, RunError> {
        if self.timers.are_on() { self.execute_timed(node, context) } else { self.execute(node, context) }
    }

    fn name(&self, node: u32) -> Option<Arc<str>> {
        Some(self.executable.0.flattened.thunks[self.thunk_of(node as usize)?].label().clone())
    }
}
