//! Lowers a function to a plan in which every buffer has an allocation of its own.
//!
//! Instructions are visited last to first. A nest *requests* the elements that it needs, so by the time a value's
//! definition is reached all its consumers are known, and it is either computed inside them or stored. Every stored
//! value has a new buffer; `in_place` then merges those that an update, a loop or a branch can share.

mod alternate;
mod control;
mod draft;
mod facts;
mod fuse;
mod in_place;
mod indexing;
mod library;
mod merges;
mod order;
mod reduce;
mod scalar;
mod scan;
mod sort;
mod task;
mod tidy;

use std::sync::Arc;

use self::draft::{Draft, Index};
use self::facts::Facts;
pub(super) use self::scalar::elementwise_expr;
use self::task::{Body, Job, Task, Transfer};
use super::analysis::{has_effects, is_view, splat};
use crate::diagnostic::Diagnostic;
use crate::ir::{Block, Donation, Function, Instruction, Op, Parameter, Value};
use crate::ops::Devices;
use crate::plan::{BufferId, NodeId, Origin, Plan, Port, Signature, StoreMode, Target};
use crate::tensor::{Allocation, AllocationKind, Shape, Slice, Tensor};

/// `parameters` may be shorter than the function's list. Frozen arguments must have no uses left.
pub(super) fn lower_function(
    function: &Function,
    parameters: &[Parameter],
    frozen: &[(usize, Arc<Tensor>)],
    target: Target,
) -> Result<Plan, Diagnostic> {
    let mut lowering = Lowering::new(function);
    let mut signature = Signature::default();
    let mut donations = Vec::new();
    for (number, &value) in function.body.parameters.iter().enumerate() {
        let Parameter { name, donation } = parameters.get(number).cloned().unwrap_or_default();
        let tensor = frozen.iter().find(|(listed, _)| *listed == number).map(|(_, tensor)| tensor.clone());
        let is_frozen = tensor.is_some();
        let buffer = lowering
            .new_buffer(function.shape(value), tensor.map_or(AllocationKind::Parameter, AllocationKind::Constant));
        lowering.stored[value.index()] = Some(buffer);
        donations.extend(donation.filter(|_| !is_frozen).map(|donation| (donation, buffer)));
        signature.parameters.push(Port { name, shape: function.shape(value).clone(), allocation: buffer.index() });
    }
    donations.sort_by_key(|(donation, _)| *donation == Donation::ToAny);
    let (mut outputs, mut donated) = (Vec::new(), Vec::new());
    for (number, &value) in function.body.results.iter().enumerate() {
        let shape = function.shape(value);
        let donor = donations.iter().position(|&(donation, buffer)| {
            [Donation::ToResult(number), Donation::ToAny].contains(&donation)
                && lowering.buffers[buffer.index()].shape == *shape
        });
        let donor = donor.map(|position| donations.remove(position).1);
        let buffer = donor.unwrap_or_else(|| lowering.new_buffer(shape, AllocationKind::Result));
        donated.extend(donor);
        outputs.push(buffer);
        signature.results.push(Port { name: None, shape: shape.clone(), allocation: buffer.index() });
    }

    let body = lowering.block(&function.body, &outputs)?;
    let Lowering { mut buffers, drafts, .. } = lowering;
    let nests = drafts.into_iter().map(|placed| Some(placed.draft.finish())).collect();
    let steps = in_place::resolve(body, &donated, nests, &mut buffers, target)?;
    let allocations: Vec<_> =
        buffers.into_iter().map(|buffer| Allocation::new(buffer.shape.byte_len(), buffer.kind)).collect();
    let buffers = allocations.iter().enumerate().map(|(number, allocation)| Slice::new(number, 0, allocation.size()));
    Ok(Plan {
        name: function.name.clone(),
        signature,
        buffers: buffers.collect(),
        allocations,
        steps,
        devices: Devices::default(),
    })
}

struct Buffer {
    shape: Shape,
    kind: AllocationKind,
    /// How many blocks enclose its definition.
    depth: usize,
}

/// An index into [`Lowering::drafts`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct DraftId(usize);

/// When a task runs. It counts up as lowering moves back through the program, so a greater time is earlier.
type Time = usize;

struct PlacedDraft {
    draft: Draft,
    time: Time,
    depth: usize,
}

/// A nest's need for the element of a value at an index, in a node that it has reserved.
struct Request {
    draft: DraftId,
    index: Index,
    node: NodeId,
}

struct Lowering<'f> {
    function: &'f Function,
    facts: Facts<'f>,
    buffers: Vec<Buffer>,
    drafts: Vec<PlacedDraft>,
    /// By value: the requests that wait for it.
    requests: Vec<Vec<Request>>,
    /// By value: its buffer, once something needs it stored.
    stored: Vec<Option<BufferId>>,
    /// By value: the earliest task that needs its buffer.
    needed_at: Vec<Time>,
    /// The tasks of the block in hand, in no order.
    tasks: Vec<Task>,
    depth: usize,
    /// The time of the task in hand, and the greatest so far.
    now: Time,
    clock: Time,
    origin: Origin,
}

impl<'f> Lowering<'f> {
    fn new(function: &'f Function) -> Self {
        let count = function.values.len();
        Self {
            function,
            facts: Facts::of(function),
            buffers: Vec::new(),
            drafts: Vec::new(),
            requests: std::iter::repeat_with(Vec::new).take(count).collect(),
            stored: vec![None; count],
            needed_at: vec![0; count],
            tasks: Vec::new(),
            depth: 0,
            now: 0,
            clock: 0,
            origin: Origin::default(),
        }
    }

    fn shape(&self, value: Value) -> &'f Shape {
        self.function.shape(value)
    }

    fn new_buffer(&mut self, shape: &Shape, kind: AllocationKind) -> BufferId {
        self.buffers.push(Buffer { shape: shape.clone(), kind, depth: self.depth });
        BufferId(self.buffers.len() as u32 - 1)
    }

    fn temporary(&mut self, shape: &Shape) -> BufferId {
        self.new_buffer(shape, AllocationKind::Temporary)
    }

    /// The buffer that holds a value in row-major order. Asking for it is what makes the value be stored.
    fn storage(&mut self, value: Value) -> BufferId {
        let value = self.facts.root(value);
        self.needed_at[value.index()] = self.needed_at[value.index()].max(self.now);
        self.stored[value.index()].unwrap_or_else(|| {
            let shape = self.shape(value);
            let kind = match self.facts.definitions.get(value).map(|definition| &definition.op) {
                Some(Op::Constant(tensor)) if tensor.shape().len() == shape.len() => {
                    AllocationKind::Constant(tensor.clone())
                }
                _ => AllocationKind::Temporary,
            };
            let buffer = self.new_buffer(shape, kind);
            self.buffers[buffer.index()].depth = self.facts.get(value).depth;
            *self.stored[value.index()].insert(buffer)
        })
    }

    /// Hands a value to the task in hand, in a buffer that the task may overwrite.
    fn transfer(&mut self, value: Value, to: BufferId) -> Transfer {
        let root = self.facts.root(value);
        let op = self.facts.definitions.get(root).map(|definition| &definition.op);
        if !op.is_some_and(|op| is_view(op) || matches!(op, Op::Iota { .. }) || splat(op).is_some()) {
            return Transfer { from: self.storage(value), to };
        }
        // Spelling a view out where it is wanted is no dearer than copying it from where it was spelled out before.
        let (shape, from) = (self.shape(root), self.temporary(self.shape(root)));
        self.just_before(|lowering| {
            let nests =
                lowering.fill(from, shape.dims(), |lowering, draft, index| lowering.request(draft, root, index));
            lowering.add_task(Job::Nests(nests.into_iter().collect()), Vec::new());
        });
        Transfer { from, to }
    }

    /// Makes tasks that run before the one in hand.
    fn just_before<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> T {
        let now = self.now;
        self.tick();
        let made = make(self);
        self.now = now;
        made
    }

    fn tick(&mut self) {
        self.clock += 1;
        self.now = self.clock;
    }

    fn add_task(&mut self, job: Job, transfers: Vec<Transfer>) {
        self.tasks.push(Task { job, transfers, time: self.now, origin: self.origin.clone(), has_effects: false });
    }

    /// A new nest for the task in hand, unless it would have no points.
    fn new_draft(&mut self, extents: &[usize], ordered: usize) -> Option<DraftId> {
        (!extents.contains(&0)).then(|| {
            self.drafts.push(PlacedDraft { draft: Draft::new(extents, ordered), time: self.now, depth: self.depth });
            DraftId(self.drafts.len() - 1)
        })
    }

    fn draft(&mut self, id: DraftId) -> &mut Draft {
        &mut self.drafts[id.0].draft
    }

    /// A nest that writes all of a buffer, with the node that `element` gives for each position.
    fn fill(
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
    fn fill_with(&mut self, buffer: BufferId, dims: &[usize], scalar: Value) -> Option<DraftId> {
        self.fill(buffer, dims, |lowering, draft, _| lowering.request(draft, scalar, Index::default()))
    }

    /// Lowers a block whose results go to `destinations`. Its parameters must have their buffers.
    fn block(&mut self, block: &'f Block, destinations: &[BufferId]) -> Result<Body, Diagnostic> {
        self.block_ending(block, |lowering| {
            block.results.iter().zip(destinations).map(|(&result, &to)| lowering.transfer(result, to)).collect()
        })
    }

    fn block_ending(
        &mut self,
        block: &'f Block,
        end: impl FnOnce(&mut Self) -> Vec<Transfer>,
    ) -> Result<Body, Diagnostic> {
        let outer = (std::mem::take(&mut self.tasks), self.now, self.origin.clone());
        self.tick();
        self.origin.op = "copy".to_owned();
        let moves = end(self);
        for instruction in block.instructions.iter().rev() {
            self.tick();
            self.instruction(instruction).map_err(|error| error.or_at(&instruction.place))?;
        }
        block.parameters.iter().for_each(|&parameter| self.serve_by_loading(parameter));
        let mut tasks = std::mem::take(&mut self.tasks);
        tasks.sort_by_key(|task| std::cmp::Reverse(task.time));
        (self.tasks, self.now, self.origin) = outer;
        Ok(Body { tasks, moves })
    }

    fn instruction(&mut self, instruction: &'f Instruction) -> Result<(), Diagnostic> {
        let is_wanted = |result: &Value| {
            !self.shape(*result).is_empty()
                && (self.stored[result.index()].is_some() || !self.requests[result.index()].is_empty())
        };
        let has_effects = has_effects(instruction);
        if !instruction.results.iter().any(is_wanted) && !has_effects {
            return Ok(());
        }
        if self.can_fuse(instruction) {
            self.fuse_or_store(instruction);
            return Ok(());
        }
        self.name_origin(instruction);
        let results: Vec<BufferId> = instruction.results.iter().map(|&result| self.storage(result)).collect();
        let (job, transfers) = self.stored_instruction(instruction, &results)?;
        self.tasks.push(Task { job, transfers, time: self.now, origin: self.origin.clone(), has_effects });
        instruction.results.iter().for_each(|&result| self.serve_by_loading(result));
        Ok(())
    }

    fn name_origin(&mut self, instruction: &Instruction) {
        self.origin = Origin { op: instruction.op.name().to_owned(), place: instruction.place.clone() };
    }

    /// Lowers an instruction whose results are always stored.
    fn stored_instruction(
        &mut self,
        instruction: &'f Instruction,
        results: &[BufferId],
    ) -> Result<(Job, Vec<Transfer>), Diagnostic> {
        let nests = match &instruction.op {
            Op::While | Op::For { .. } => return self.repeat(instruction, results),
            Op::Case => return self.case(instruction, results),
            Op::Sort { dimension, stable } => return self.sort(instruction, *dimension, *stable, results),
            Op::DynamicUpdateSlice => self.update_slice(instruction, results[0]),
            Op::Scatter(indexing) => self.scatter(instruction, indexing, results)?,
            Op::Pad { low, interior } => self.pad(instruction, low, interior, results[0]),
            Op::Reduce { dimensions } => self.reduce(instruction, dimensions, results)?,
            Op::ReduceWindow(window) => self.reduce_window(instruction, window, results)?,
            _ => return Ok((Job::Works(vec![self.library_call(instruction)?]), Vec::new())),
        };
        let updates = matches!(instruction.op, Op::DynamicUpdateSlice | Op::Scatter(_));
        let updated = instruction.operands.iter().zip(results).filter(|_| updates);
        Ok((Job::Nests(nests), updated.map(|(&operand, &result)| self.transfer(operand, result)).collect()))
    }
}
