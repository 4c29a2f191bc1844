//! A plan under construction. This is all that the lowering of an op can do to it.
//!
//! It has three parts, each of which keeps its own fields: [`storage`] has the buffers, [`timeline`] the tasks, and
//! [`nests`] the drafts and their requests.

mod nests;
mod storage;
mod timeline;

use self::nests::Nests;
pub(super) use self::nests::{DraftId, PlacedDraft, Request};
pub(super) use self::storage::PlannedBuffer;
use self::storage::Storage;
pub(super) use self::timeline::Time;
use self::timeline::Timeline;
use super::draft::{Draft, Index};
use super::facts::Facts;
use super::task::{Job, Task, Transfer};
use crate::compiler::analysis::{is_view, splat};
use crate::diagnostic::Diagnostic;
use crate::ir::{Function, Instruction, Op, Value};
use crate::plan::{BufferId, Expr, NodeId, Origin, StoreMode, View, Work};
use crate::tensor::{AllocationKind, Shape};

pub(super) struct PlanBuilder<'f> {
    function: &'f Function,
    facts: &'f Facts<'f>,
    storage: Storage,
    timeline: Timeline,
    nests: Nests,
    /// How many loops and branches enclose the block that is being lowered.
    depth: usize,
}

// The function, and the walk through it.
impl<'f> PlanBuilder<'f> {
    pub(super) fn new(function: &'f Function, facts: &'f Facts<'f>) -> Self {
        let (storage, nests) = (Storage::new(function.values.len()), Nests::new(function.values.len()));
        Self { function, facts, storage, timeline: Timeline::default(), nests, depth: 0 }
    }

    /// Every buffer, and the finished nest of every draft.
    pub(super) fn finish(self) -> (Vec<PlannedBuffer>, Vec<Work>) {
        (self.storage.into_buffers(), self.nests.finish())
    }

    pub(super) fn function(&self) -> &'f Function {
        self.function
    }

    pub(super) fn facts(&self) -> &'f Facts<'f> {
        self.facts
    }

    pub(super) fn shape(&self, value: Value) -> &'f Shape {
        self.function.shape(value)
    }

    pub(super) fn depth(&self) -> usize {
        self.depth
    }

    /// Lowers the regions of a loop or a branch.
    pub(super) fn nested<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        self.depth += 1;
        let lowered = lower(self);
        self.depth -= 1;
        lowered
    }

    /// The tasks that `lower` adds, in the order in which they run, and what it returns.
    pub(super) fn collect_tasks<T>(
        &mut self,
        lower: impl FnOnce(&mut Self) -> Result<T, Diagnostic>,
    ) -> Result<(Vec<Task>, T), Diagnostic> {
        let enclosing = self.timeline.open_block();
        let lowered = lower(self)?;
        Ok((self.timeline.close_block(enclosing), lowered))
    }

    /// Moves on to a task that runs before all those made so far.
    pub(super) fn step_back(&mut self) {
        self.timeline.step_back();
    }

    /// Makes tasks that run before the current one.
    pub(super) fn just_before<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> T {
        let now = self.timeline.now();
        self.timeline.step_back();
        let made = make(self);
        self.timeline.return_to(now);
        made
    }

    /// Names the instruction that the next tasks come from.
    pub(super) fn name_origin(&mut self, instruction: &Instruction) {
        self.timeline.origin = Origin { op: instruction.op.name(), place: instruction.place.clone() };
    }

    pub(super) fn add_task(&mut self, job: Job, transfers: Vec<Transfer>, has_effects: bool) {
        self.timeline.add(job, transfers, has_effects);
    }

    /// Whether anything that has been lowered so far needs a value.
    pub(super) fn is_wanted(&self, value: Value) -> bool {
        !self.shape(value).is_empty() && (self.storage.buffer_of(value).is_some() || self.nests.is_requested(value))
    }
}

// Buffers.
impl PlanBuilder<'_> {
    pub(super) fn buffers(&self) -> &Storage {
        &self.storage
    }

    pub(super) fn new_buffer(&mut self, shape: &Shape, kind: AllocationKind) -> BufferId {
        self.storage.add(PlannedBuffer { shape: shape.clone(), kind, depth: self.depth })
    }

    pub(super) fn temporary(&mut self, shape: &Shape) -> BufferId {
        self.new_buffer(shape, AllocationKind::Temporary)
    }

    /// Says which buffer holds a block's parameter.
    pub(super) fn bind(&mut self, parameter: Value, buffer: BufferId) {
        self.storage.bind(parameter, buffer);
    }

    /// The buffer that holds a value in row-major order. Asking for it is what makes the value be stored.
    pub(super) fn storage(&mut self, value: Value) -> BufferId {
        let value = self.facts.root(value);
        self.storage.note_need(value, self.timeline.now());
        if let Some(buffer) = self.storage.buffer_of(value) {
            return buffer;
        }
        let shape = self.shape(value);
        let kind = match self.facts.definitions.get(value).map(|definition| &definition.op) {
            Some(Op::Constant(tensor)) if tensor.shape().len() == shape.len() => {
                AllocationKind::Constant(tensor.clone())
            }
            _ => AllocationKind::Temporary,
        };
        let buffer = self.storage.add(PlannedBuffer { shape: shape.clone(), kind, depth: self.facts.get(value).depth });
        self.storage.bind(value, buffer);
        buffer
    }

    /// A value in a buffer of its own.
    pub(super) fn whole_view(&mut self, value: Value) -> View {
        View::dense(self.storage(value), self.shape(value).clone())
    }

    /// Hands a value to the current task, in a buffer that the task may overwrite.
    pub(super) fn transfer(&mut self, value: Value, to: BufferId) -> Transfer {
        let root = self.facts.root(value);
        let op = self.facts.definitions.get(root).map(|definition| &definition.op);
        if !op.is_some_and(|op| is_view(op) || matches!(op, Op::Iota { .. }) || splat(op).is_some()) {
            return Transfer { from: self.storage(value), to };
        }
        // Computing a view afresh for this task costs no more than copying a shared one, and it can then be handed over.
        let (shape, from) = (self.shape(root), self.temporary(self.shape(root)));
        self.just_before(|builder| {
            let nest = builder.fill(from, shape.dims(), |builder, draft, index| builder.request(draft, root, index));
            builder.add_task(Job::Nests(nest.into_iter().collect()), Vec::new(), false);
        });
        Transfer { from, to }
    }
}

// Nests.
impl PlanBuilder<'_> {
    /// A new nest for the current task, unless it would have no points.
    pub(super) fn new_draft(&mut self, extents: &[usize], ordered: usize) -> Option<DraftId> {
        if extents.contains(&0) {
            return None;
        }
        let (time, depth) = (self.timeline.now(), self.depth);
        Some(self.nests.add(PlacedDraft { draft: Draft::new(extents, ordered), time, depth }))
    }

    pub(super) fn draft(&mut self, id: DraftId) -> &mut Draft {
        self.nests.draft(id)
    }

    pub(super) fn placed(&self, id: DraftId) -> &PlacedDraft {
        self.nests.placed(id)
    }

    /// Takes back the newest draft, which must have no request waiting, as a nest that belongs to no task.
    pub(super) fn finish_newest_draft(&mut self) -> Option<Work> {
        self.nests.finish_newest()
    }

    /// A nest that writes all of a buffer, with the node that `element` gives for each position.
    pub(super) fn fill(
        &mut self,
        buffer: BufferId,
        dims: &[usize],
        element: impl FnOnce(&mut Self, DraftId, Index) -> NodeId,
    ) -> Option<DraftId> {
        let draft = self.new_draft(dims, 0)?;
        let index = self.draft(draft).identity();
        let value = element(self, draft, index.clone());
        self.draft(draft).store(buffer, index, value, StoreMode::Assign);
        Some(draft)
    }

    /// A nest that writes a scalar all over a buffer.
    pub(super) fn fill_with(&mut self, buffer: BufferId, dims: &[usize], scalar: Value) -> Option<DraftId> {
        self.fill(buffer, dims, |builder, draft, _| builder.request(draft, scalar, Index::default()))
    }

    /// What the buffers of an instruction's results hold so far at a position.
    pub(super) fn load_results(
        &mut self,
        draft: DraftId,
        instruction: &Instruction,
        buffers: &[BufferId],
        at: &Index,
    ) -> Vec<NodeId> {
        let load = |(&result, &buffer): (&Value, &BufferId)| {
            let element = self.shape(result).element_type();
            self.draft(draft).push(element, Expr::Load(at.clone().within(buffer)))
        };
        instruction.results.iter().zip(buffers).map(load).collect()
    }

    /// A node of a draft that will hold the element of a value at a row-major position.
    pub(super) fn request(&mut self, draft: DraftId, value: Value, index: Index) -> NodeId {
        let node = self.draft(draft).reserve();
        self.pass_on(Request { draft, index, node }, value);
        node
    }

    /// Has a request wait for a value, unless the element that it wants is a known constant.
    pub(super) fn pass_on(&mut self, request: Request, value: Value) {
        let value = self.facts.root(value);
        let constant = match self.facts.definitions.get(value).map(|definition| &definition.op) {
            Some(Op::Constant(tensor)) if tensor.shape().len() == 1 => Some(tensor.scalar_at(0)),
            Some(Op::Constant(tensor)) => {
                request.index.as_constant().map(|position| tensor.scalar_at(position as usize))
            }
            _ => None,
        };
        match constant {
            Some(scalar) => {
                self.draft(request.draft).define(request.node, scalar.element_type(), Expr::Constant(scalar))
            }
            None => self.nests.wait_for(value, request),
        }
    }

    /// The requests that wait for a value, each for a different element or from a different nest.
    pub(super) fn take_requests(&mut self, value: Value) -> Vec<Request> {
        self.nests.take_distinct_requests(value)
    }

    /// Stores a value if any nest waits for it, and has those nests load it.
    pub(super) fn serve_by_loading(&mut self, value: Value) {
        let requests = self.nests.take_requests(value);
        self.load(value, requests);
    }

    pub(super) fn load(&mut self, value: Value, requests: Vec<Request>) {
        for Request { draft, index, node } in requests {
            let (buffer, element) = (self.storage(value), self.shape(value).element_type());
            self.draft(draft).define(node, element, Expr::Load(index.within(buffer)));
        }
    }
}
