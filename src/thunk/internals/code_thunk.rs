//! The thunk that every computing kind shares: compiled code, with the memory that it declares.

#![forbid(unsafe_code)]

use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashSet;

use super::code::Code;
use super::failure::Failure;
use crate::codegen::{Address, LinkedRoutine, Linker, Routine};
use crate::diagnostic::Diagnostic;
use crate::graph::ResourceUse;
use crate::ops::LibraryOp;
use crate::plan::{BufferId, Plan, Work};
use crate::sched::{RunError, Step};
use crate::tensor::{Allocation, ElementType, Shape, Slice};
use crate::thunk::declaration::RawMemory;
use crate::thunk::{Alignments, Buffer, Declaration, KernelArguments, Thunk, ThunkContext, ThunkKind, effects_token};

/// A thunk that does nothing but run its code.
///
/// It is `pub` only because [`Thunk::as_code`] names it. No path leads to it from outside the crate.
#[derive(Clone)]
pub struct CodeThunk {
    kind: ThunkKind,
    raw: RawMemory,
}

impl CodeThunk {
    pub(in crate::thunk) fn code(&self) -> Option<&Arc<Code>> {
        self.raw.code.as_ref()
    }

    /// Links a computing step or a region of a plan.
    pub(crate) fn link(plan: &Plan, linker: &mut Linker<'_>, step: &crate::plan::Step) -> Result<Self, Diagnostic> {
        let work = &step.work;
        if let Work::Region(region) = work {
            let region = linker.region(region, &step.origin)?;
            let (addresses, failures) = (region.addresses.clone(), region.failures.iter().map(Failure::new).collect());
            return Self::new(plan, work, Code::Region(Box::new(region), failures), &addresses);
        }
        let LinkedRoutine { routine, addresses } = linker.step(step)?;
        Self::new(plan, work, Code::Routine(routine), &addresses)
    }

    /// The thunk for a routine that was planned for these buffers, and takes the first element of each operand and then
    /// of each result. The caller has checked that they overlap only where the routine allows.
    pub(in crate::thunk) fn of_routine(
        kind: ThunkKind,
        routine: Arc<dyn Routine>,
        operands: &[Buffer],
        results: &[Buffer],
    ) -> Self {
        let addresses = operands.iter().chain(results).map(Buffer::slice).collect();
        let arguments = Arc::new(KernelArguments::unplaced(operands, results));
        Self { kind, raw: RawMemory { arguments, addresses, code: Some(Arc::new(Code::Routine(routine))) } }
    }

    fn new(plan: &Plan, work: &Work, code: Code, addresses: &[Address]) -> Result<Self, Diagnostic> {
        let mut touched = Touched { plan, seen: FxHashSet::default(), operands: Vec::new(), results: Vec::new() };
        touched.add_work(work)?;
        let Touched { operands, results, .. } = touched;
        let arguments = KernelArguments::new(&plan.allocations, Alignments::default(), &operands, &results)?;
        let address = |address: &Address| {
            let buffer = plan.buffers[address.buffer.index()];
            // The address may be the end of its buffer, or lie in an empty one, and must still be a real address.
            let size = plan.allocations.get(buffer.allocation()).map_or(0, Allocation::size);
            Slice::new(buffer.allocation(), buffer.offset().wrapping_add(address.byte_offset), size)
        };
        let addresses = addresses.iter().map(address).collect();
        let raw = RawMemory { arguments: Arc::new(arguments), addresses, code: Some(Arc::new(code)) };
        Ok(Self { kind: kind_of(work), raw })
    }
}

pub(super) fn kind_of(work: &Work) -> ThunkKind {
    match work {
        Work::Copy { .. } | Work::Save(_) => ThunkKind::Copy,
        Work::Dot(dot) if dot.epilogue == Default::default() => ThunkKind::Dot,
        Work::Convolution(convolution) if convolution.epilogue == Default::default() => ThunkKind::Convolution,
        Work::Dot(_) | Work::Convolution(_) => ThunkKind::LibraryFusion,
        Work::Sort(_) => ThunkKind::Sort,
        Work::Library(call) => match call.op {
            LibraryOp::TopK => ThunkKind::TopK,
            LibraryOp::PackedDot => ThunkKind::Dot,
            LibraryOp::Fft { .. } => ThunkKind::Fft,
            LibraryOp::Linalg(_) | LibraryOp::SparseProduct => ThunkKind::LinearAlgebra,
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
        Code::run_wrapped(&self.raw, context)
    }
}

/// Gathers the distinct runs of elements that a step reads and writes.
struct Touched<'a> {
    plan: &'a Plan,
    seen: FxHashSet<(Slice, ElementType, bool)>,
    operands: Vec<Buffer>,
    results: Vec<Buffer>,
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
            let side = if writes { &mut self.results } else { &mut self.operands };
            side.push(Buffer::row_major(slice, shape));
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
