//! The part that every computing kind shares: running a linked routine or region on resolved addresses.

use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashSet;

use super::scratch::ScratchSpace;
use crate::codegen::{Address, Exit, Linked, LinkedRegion, Linker, Memory, Routine, SCRATCH_ALIGNMENT, Scratch};
use crate::diagnostic::Diagnostic;
use crate::graph::ResourceUse;
use crate::ops::LibraryOp;
use crate::plan::{BufferId, Plan, Work};
use crate::sched::{NodeContext, RunError, Step};
use crate::tensor::{Allocation, ElementType, Shape, Slice};
use crate::thunk::declaration::Raw;
use crate::thunk::views::{Pointers, invalid};
use crate::thunk::{
    Alignments, Buffer, Declaration, KernelArguments, Thunk, ThunkContext, ThunkInfo, ThunkKind, effects_token,
};

/// A routine that takes less time than this is never worth offering to other threads.
const INLINE_NANOSECONDS: u64 = 1_000;

/// An inline routine takes its shared scratch space from its thread's, which every thread has, so it must be small.
const INLINE_SHARED_BYTES: usize = 64 << 10;

pub(crate) enum Code {
    Routine(Arc<dyn Routine>),
    Region(Box<LinkedRegion>, Vec<Failure>),
}

/// An error that a run can return without allocating, however long its text.
pub(crate) struct Failure {
    message: Arc<str>,
    place: Option<Arc<str>>,
}

impl Failure {
    pub(crate) fn new(diagnostic: &Diagnostic) -> Self {
        let place = ThunkInfo::new("").at(diagnostic.place.clone()).location();
        Self { message: diagnostic.message.as_str().into(), place: place.map(Arc::from) }
    }

    pub(in crate::thunk) fn error(&self) -> RunError {
        self.place.iter().cloned().fold(RunError::shared(self.message.clone()), RunError::at)
    }
}

impl Code {
    /// If the code is best run whole on one thread: its routine, and where in the thread's scratch space its shared
    /// part starts.
    pub(crate) fn inline(&self) -> Option<(&Arc<dyn Routine>, usize)> {
        let Self::Routine(routine) = self else { return None };
        let scratch = routine.scratch();
        let whole =
            routine.nanoseconds() < INLINE_NANOSECONDS || matches!(routine.stages(), [stage] if stage.chunks == 1);
        (whole && scratch.shared <= INLINE_SHARED_BYTES).then(|| (routine, round_up(scratch.private)))
    }

    /// The scratch space that [`Self::run`] needs.
    pub(crate) fn scratch(&self) -> Scratch {
        let scratch = match self {
            Self::Routine(routine) => routine.scratch(),
            Self::Region(region, _) => region.scratch(),
        };
        Scratch { shared: round_up(scratch.shared), private: round_up(scratch.private) }
    }

    fn nanoseconds(&self) -> u64 {
        match self {
            Self::Routine(routine) => routine.nanoseconds(),
            Self::Region(region, _) => region.nanoseconds(),
        }
    }

    /// # Safety
    ///
    /// `pointers` holds the addresses that the code was linked with, and nothing else touches what it claimed.
    /// `scratch` was sized for it. `needs_lane` is true if it has shared scratch space.
    #[inline]
    pub(crate) unsafe fn run(
        &self,
        node: &NodeContext<'_>,
        pointers: Pointers,
        scratch: &ScratchSpace,
        needs_lane: bool,
    ) -> Result<Step, RunError> {
        let lane = needs_lane.then(|| scratch.lane(node.participant()));
        let memory = |participant| {
            let (private, pointers) = (scratch.private(participant), &pointers);
            Memory { buffers: pointers.0, shared: lane.as_ref().map_or(private, |lane| lane.address()), private }
        };
        match self {
            Self::Routine(routine) => {
                for (index, stage) in routine.stages().iter().enumerate().filter(|(_, stage)| stage.chunks != 0) {
                    node.parallel_for(stage.chunks, stage.nanoseconds, |chunks, participant| {
                        // SAFETY: the caller vouches for the memory. A loop gives each chunk to one thread, and ends
                        // before the next starts. No two threads are the same participant.
                        unsafe { routine.run(index, chunks, memory(participant)) }
                    })?;
                }
            }
            Self::Region(region, failures) => {
                // SAFETY: the caller vouches for the memory, and the private block is this thread's.
                match unsafe { region.run(memory(node.participant()), &|| node.should_stop()) } {
                    Exit::Done => {}
                    Exit::Stopped => node.stop_signal().check()?,
                    Exit::Failed(index) => return Err(failures[index].error()),
                }
            }
        }
        Ok(Step::Done)
    }
}

fn round_up(bytes: usize) -> usize {
    bytes.checked_next_multiple_of(SCRATCH_ALIGNMENT).unwrap_or(usize::MAX)
}

/// A thunk that does nothing but run its code.
///
/// It is `pub` only because [`Thunk::as_code`] names it. No path leads to it from outside the crate.
#[derive(Clone)]
pub struct CodeThunk {
    kind: ThunkKind,
    raw: Raw,
}

impl CodeThunk {
    pub(in crate::thunk) fn code(&self) -> Option<&Arc<Code>> {
        self.raw.code.as_ref()
    }

    /// Links a computing step or a region of a plan.
    pub(crate) fn link(plan: &Plan, linker: &mut Linker<'_>, work: &Work) -> Result<Self, Diagnostic> {
        if let Work::Region(region) = work {
            let region = linker.region(region)?;
            let (addresses, failures) = (region.addresses.clone(), region.failures.iter().map(Failure::new).collect());
            return Self::new(plan, work, Code::Region(Box::new(region), failures), &addresses);
        }
        let Linked { routine, addresses } = linker.routine(work)?;
        Self::new(plan, work, Code::Routine(routine), &addresses)
    }

    /// A routine that takes the first element of each operand and then of each result. The caller answers for that,
    /// and for any overlap between them.
    pub(in crate::thunk) fn of_routine(
        kind: ThunkKind,
        routine: Arc<dyn Routine>,
        operands: &[Buffer],
        results: &[Buffer],
    ) -> Self {
        let addresses = operands.iter().chain(results).map(Buffer::slice).collect();
        let arguments = Arc::new(KernelArguments::unplaced(operands, results));
        Self { kind, raw: Raw { arguments, addresses, code: Some(Arc::new(Code::Routine(routine))) } }
    }

    fn new(plan: &Plan, work: &Work, code: Code, addresses: &[Address]) -> Result<Self, Diagnostic> {
        let mut touched = Touched { plan, seen: FxHashSet::default(), sides: Default::default() };
        touched.add_work(work)?;
        let [operands, results] = touched.sides;
        let arguments = KernelArguments::new(&plan.allocations, Alignments::default(), &operands, &results)?;
        let address = |address: &Address| {
            let buffer = plan.buffers[address.buffer.index()];
            let size = plan.allocations.get(buffer.allocation()).map_or(0, Allocation::size);
            Slice::new(buffer.allocation(), buffer.offset().wrapping_add(address.byte_offset), size)
        };
        let addresses = addresses.iter().map(address).collect();
        let raw = Raw { arguments: Arc::new(arguments), addresses, code: Some(Arc::new(code)) };
        Ok(Self { kind: kind_of(work), raw })
    }
}

pub(super) fn kind_of(work: &Work) -> ThunkKind {
    match work {
        Work::Copy { .. } => ThunkKind::Copy,
        Work::Dot(dot) if dot.epilogue == Default::default() => ThunkKind::Dot,
        Work::Convolution(convolution) if convolution.epilogue == Default::default() => ThunkKind::Convolution,
        Work::Dot(_) | Work::Convolution(_) => ThunkKind::LibraryFusion,
        Work::Sort(_) => ThunkKind::Sort,
        Work::Library(call) => match call.op {
            LibraryOp::TopK => ThunkKind::TopK,
            LibraryOp::Fft { .. } => ThunkKind::Fft,
            LibraryOp::Linalg(_) => ThunkKind::LinearAlgebra,
        },
        _ => ThunkKind::Kernel,
    }
}

impl Thunk for CodeThunk {
    type State = ();

    fn kind(&self) -> ThunkKind {
        self.kind
    }

    fn declare(&self, declaration: &mut Declaration) {
        declaration.raw = Some(self.raw.clone());
        if matches!(self.raw.code.as_deref(), Some(Code::Region(_, failures)) if !failures.is_empty()) {
            declaration.resource(ResourceUse::write(effects_token()));
        }
        declaration.cost = self.raw.code.as_ref().map(|code| Duration::from_nanos(code.nanoseconds()));
    }

    fn as_code(&self) -> Option<&CodeThunk> {
        Some(self)
    }

    /// Runners call the code directly. This serves a thunk of the user's that wraps a built-in one.
    fn execute(&self, (): &mut (), context: ThunkContext<'_>) -> Result<Step, RunError> {
        let pointers = Pointers(context.raw_pointers(&self.raw)?.as_ptr());
        let code = self.raw.code.as_deref().ok_or_else(|| invalid(format_args!("the thunk has no code")))?;
        // SAFETY: `raw_pointers` has checked that the table and the scratch space were made for this code, and the
        // context is consumed, so none of its views is alive.
        unsafe { code.run(context.node, pointers, context.scratch, code.scratch().shared != 0) }
    }
}

/// Gathers the distinct runs of elements that a step reads and writes.
struct Touched<'a> {
    plan: &'a Plan,
    seen: FxHashSet<(Slice, ElementType, bool)>,
    /// Operands, then results.
    sides: [Vec<Buffer>; 2],
}

impl Touched<'_> {
    fn add_work(&mut self, work: &Work) -> Result<(), Diagnostic> {
        for (nest, buffers) in work.nests() {
            for (access, element, writes) in nest.accesses() {
                self.add(buffers[access.slot], access.span(&nest.extents, element), element, writes)?;
            }
        }
        for (view, writes) in work.views() {
            self.add(view.buffer, view.span(), view.shape.element_type(), writes)?;
        }
        work.sequences().into_iter().flatten().try_for_each(|step| self.add_work(&step.work))
    }

    fn add(
        &mut self,
        buffer: BufferId,
        bytes: std::ops::Range<usize>,
        element: ElementType,
        writes: bool,
    ) -> Result<(), Diagnostic> {
        let slice = slice_of(self.plan, buffer, bytes)?;
        if slice.size() != 0 && self.seen.insert((slice, element, writes)) {
            let shape = Shape::new(element, &[slice.size() / element.size()])?;
            self.sides[usize::from(writes)].push(Buffer::row_major(slice, shape));
        }
        Ok(())
    }
}

/// Where some bytes of a plan's buffer are.
pub(crate) fn slice_of(plan: &Plan, buffer: BufferId, bytes: std::ops::Range<usize>) -> Result<Slice, Diagnostic> {
    match plan.buffers.get(buffer.index()) {
        Some(whole) if bytes.end <= whole.size() => {
            Ok(Slice::new(whole.allocation(), whole.offset().saturating_add(bytes.start), bytes.len()))
        }
        _ => Err(Diagnostic::new(format!("the plan reaches bytes {bytes:?}, outside buffer {}", buffer.index()))),
    }
}
