//! Decides which values are computed inside their consumers, and computes them there.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::draft::{Draft, Index};
use super::scalar::elementwise_expr;
use super::task::Job;
use super::{DraftId, Lowering, PlacedDraft, Request};
use crate::compiler::analysis::{is_elementwise, is_view};
use crate::ir::{Instruction, Op, Value};
use crate::plan::{Expr, NodeId, StoreMode};
use crate::tensor::{BinaryOp, ElementType, Shape, row_major_strides};

/// A nest takes in no more arithmetic once it has this many nodes, which bounds its registers and its code.
const MAX_NODES: usize = 600;

/// In how many places one operation may be computed.
const MAX_COPIES: usize = 4;

/// A value smaller than this stays in the nearest cache, so nothing is gained by computing it twice.
const MIN_RECOMPUTED_ELEMENTS: usize = 4096;

/// A temporary this large leaves the nearest cache, and shows in the arena.
const MIN_LARGE_ELEMENTS: usize = 16_384;

impl<'f> Lowering<'f> {
    /// A node of a draft that will hold the element of a value at a row-major position.
    pub(super) fn request(&mut self, draft: DraftId, value: Value, index: Index) -> NodeId {
        let node = self.draft(draft).reserve();
        self.pass_on(Request { draft, index, node }, value);
        node
    }

    fn pass_on(&mut self, request: Request, value: Value) {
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
            None => self.requests[value.index()].push(request),
        }
    }

    /// The requests for a value, with repeats settled.
    fn take_requests(&mut self, value: Value) -> Vec<Request> {
        let mut requests = std::mem::take(&mut self.requests[value.index()]);
        requests.iter_mut().for_each(|request| self.draft(request.draft).update(&mut request.index.position));
        if requests.len() > 1 {
            let mut seen = FxHashMap::default();
            requests.retain(|request| {
                let first = *seen.entry((request.draft, request.index.clone())).or_insert(request.node);
                if first != request.node {
                    self.draft(request.draft).define_as(request.node, first);
                }
                first == request.node
            });
        }
        requests
    }

    pub(super) fn serve_by_loading(&mut self, value: Value) {
        let requests = std::mem::take(&mut self.requests[value.index()]);
        self.load(value, requests);
    }

    fn load(&mut self, value: Value, requests: Vec<Request>) {
        for Request { draft, index, node } in requests {
            let (buffer, element) = (self.storage(value), self.shape(value).element_type());
            self.draft(draft).define(node, element, Expr::Load(index.within(buffer)));
        }
    }

    /// Whether an element of the result can be computed by itself.
    pub(super) fn can_fuse(&self, instruction: &Instruction) -> bool {
        let size = |value| self.shape(value).element_type().size();
        match &instruction.op {
            Op::Constant(_) | Op::Iota { .. } | Op::DynamicSlice | Op::Gather(_) | Op::Concatenate { .. } => true,
            Op::Bitcast => size(instruction.operands[0]) == size(instruction.results[0]),
            op => is_view(op) || is_elementwise(op),
        }
    }

    pub(super) fn fuse_or_store(&mut self, instruction: &'f Instruction) {
        let value = instruction.results[0];
        let mut requests = self.take_requests(value);
        if let Op::Constant(tensor) = &instruction.op
            && tensor.shape().len() == self.shape(value).len()
        {
            return self.load(value, requests);
        }
        if self.is_worth_fusing(instruction, &requests) {
            requests.retain(|request| !self.compute(instruction, request));
        }
        if requests.is_empty() && self.stored[value.index()].is_none() {
            return;
        }
        self.name_origin(instruction);
        if let Some(product) = self.product_with_epilogue(instruction) {
            self.add_task(Job::Works(vec![product]), Vec::new());
        } else if let Some(host) = self.host(instruction, &requests) {
            let request = requests.swap_remove(host);
            self.compute(instruction, &request);
            let buffer = self.storage(value);
            self.draft(request.draft).store(buffer, request.index, request.node, StoreMode::Assign);
        } else {
            let nests = self.own_nests(instruction);
            self.add_task(Job::Nests(nests), Vec::new());
        }
        self.load(value, requests);
    }

    fn is_worth_fusing(&self, instruction: &Instruction, requests: &[Request]) -> bool {
        let (value, op) = (instruction.results[0], &instruction.op);
        if matches!(op, Op::Broadcast { .. } | Op::Iota { .. }) {
            return true;
        }
        if self.stored[value.index()].is_some() || self.would_outlive_update(instruction, requests) {
            return false;
        }
        let drafts = || requests.iter().map(|request| &self.drafts[request.draft.0]);
        let is_local = drafts().all(|placed| placed.depth == self.depth);
        if is_view(op) || (is_local && matches!(op, Op::DynamicSlice | Op::Concatenate { .. })) {
            return true;
        }
        // Scalar and vector code compute a power in different ways, and a value must not have two roundings.
        if *op == Op::Binary(BinaryOp::Power) && requests.len() > 1 {
            return false;
        }
        let len = self.shape(value).len();
        // Code generators unroll a short axis, such as a position's three, and compute once what does not vary on it.
        let evaluated = |(placed, request): (&PlacedDraft, &Request)| match placed.draft.repeats(&request.index) {
            repeats @ ..=MAX_COPIES if len >= MIN_LARGE_ELEMENTS => placed.draft.points() / repeats,
            _ => placed.draft.points(),
        };
        let evaluations = drafts().zip(requests).map(evaluated).fold(0, usize::saturating_add);
        let repeats =
            if len >= MIN_RECOMPUTED_ELEMENTS && self.facts.is_cheap_expansion(value) { MAX_COPIES } else { 1 };
        is_local
            && requests.len() <= MAX_COPIES
            && evaluations <= len * repeats
            && drafts().all(|placed| placed.draft.node_count() < MAX_NODES)
    }

    /// Whether this is a small part of a tensor that is updated in place, which a late consumer would have copied whole.
    fn would_outlive_update(&self, instruction: &Instruction, requests: &[Request]) -> bool {
        if !matches!(instruction.op, Op::Slice { .. } | Op::DynamicSlice | Op::Gather(_)) || requests.is_empty() {
            return false;
        }
        let whole = self.facts.root(instruction.operands[0]);
        let is_small_part = self.shape(instruction.results[0]).len() * 4 <= self.shape(whole).len();
        // An update that has been lowered comes later, and has asked for the buffer.
        let is_read_late = |request: &Request| self.drafts[request.draft.0].time < self.needed_at[whole.index()];
        let is_late = self.facts.get(instruction.results[0]).follows_update || requests.iter().any(is_read_late);
        is_small_part && self.facts.get(whole).overwritten && is_late
    }

    /// The request of a nest that visits the whole value in order before anything else needs it, and so can store it.
    fn host(&self, instruction: &Instruction, requests: &[Request]) -> Option<usize> {
        let value = instruction.results[0];
        let time = |request: &Request| self.drafts[request.draft.0].time;
        let (position, first) = requests.iter().enumerate().max_by_key(|(_, request)| time(request))?;
        let placed = &self.drafts[first.draft.0];
        let suits = is_elementwise(&instruction.op)
            && placed.depth == self.depth
            && placed.time > self.needed_at[value.index()]
            && requests.iter().filter(|request| time(request) == placed.time).count() == 1
            && placed.draft.takes_more_stores()
            && placed.draft.node_count() < MAX_NODES
            && placed.draft.points() == self.shape(value).len()
            && placed.draft.identity() == first.index;
        suits.then_some(position)
    }

    fn own_nests(&mut self, instruction: &'f Instruction) -> Vec<DraftId> {
        let (shape, buffer) = (self.shape(instruction.results[0]), self.storage(instruction.results[0]));
        if let Op::Concatenate { dimension } = instruction.op {
            return self.concatenate(instruction, dimension, buffer);
        }
        let nest = self.fill(buffer, shape.dims(), |lowering, draft, index| {
            let node = lowering.draft(draft).reserve();
            let computed = lowering.compute(instruction, &Request { draft, index, node });
            debug_assert!(computed, "a nest over a value's own dimensions knows its coordinates");
            node
        });
        nest.into_iter().collect()
    }

    /// Defines a request's node from the instruction's operands. It fails if the index cannot be mapped onto them.
    fn compute(&mut self, instruction: &'f Instruction, request: &Request) -> bool {
        let (&Request { draft, ref index, node }, operands) = (request, &instruction.operands);
        let shape = self.shape(instruction.results[0]);
        let source = match &instruction.op {
            Op::Constant(_) => Some((instruction.results[0], Index::default())),
            Op::Iota { dimension } => return self.iota(request, *dimension, shape).is_some(),
            Op::DynamicSlice => self.dynamic_slice_index(instruction, request).map(|index| (operands[0], index)),
            Op::Gather(_) if self.shape(operands[0]).is_empty() => {
                let zero = crate::tensor::Scalar::zero(shape.element_type());
                self.draft(draft).define(node, shape.element_type(), Expr::Constant(zero));
                return true;
            }
            Op::Gather(gather) => self.gather_index(instruction, gather, request).map(|index| (operands[0], index)),
            Op::Concatenate { dimension } => self.concatenated_part(instruction, *dimension, request),
            op if is_view(op) => {
                let from = self.shape(operands[0]);
                viewed_index(self.draft(draft), op, index, from, shape).map(|index| (operands[0], index))
            }
            op => {
                let nodes: SmallVec<[_; 3]> =
                    operands.iter().map(|&operand| self.request(draft, operand, index.clone())).collect();
                let Some(expr) = elementwise_expr(op, &nodes) else { return false };
                self.draft(draft).define(node, shape.element_type(), expr);
                return true;
            }
        };
        source.map(|(value, index)| self.pass_on(Request { draft, index, node }, value)).is_some()
    }

    fn iota(&mut self, request: &Request, dimension: usize, shape: &Shape) -> Option<()> {
        let draft = self.draft(request.draft);
        let coordinate = draft.coordinates(&request.index, shape.dims())?.swap_remove(dimension);
        let counter = if i32::try_from(shape.dims()[dimension]).is_ok() { ElementType::I32 } else { ElementType::I64 };
        let mut expr = coordinate.indirect.is_empty().then_some(Expr::Index(coordinate.position))?;
        if shape.element_type() != counter {
            expr = Expr::Convert(draft.push(counter, expr));
        }
        draft.define(request.node, shape.element_type(), expr);
        Some(())
    }
}

/// Where the element at `index` of a view is in the view's operand.
pub(super) fn viewed_index(draft: &mut Draft, op: &Op, index: &Index, from: &Shape, view: &Shape) -> Option<Index> {
    match op {
        Op::Reshape => return Some(index.clone()),
        _ if from.len() == 1 => return Some(Index::default()),
        _ => {}
    }
    let (at, units) = (draft.coordinates(index, view.dims())?, row_major_strides(from.dims()));
    Some(match op {
        Op::Broadcast { dimensions } => {
            let kept = (0..from.rank()).filter(|&dim| from.dims()[dim] != 1);
            draft.sum(0, kept.map(|dim| (&at[dimensions[dim]], units[dim])))
        }
        Op::Transpose { permutation } => draft.sum(0, at.iter().zip(permutation.iter().map(|&dim| units[dim]))),
        Op::Reverse { dimensions } => {
            let last = dimensions.iter().map(|&dim| (from.dims()[dim] as i64 - 1) * units[dim]).sum();
            let step = |dim| if dimensions.contains(&dim) { -units[dim] } else { units[dim] };
            draft.sum(last, at.iter().zip((0..from.rank()).map(step)))
        }
        Op::Slice { starts, strides } => {
            let first = starts.iter().zip(&units).map(|(&start, unit)| start as i64 * unit).sum();
            let step = |dim: usize| if view.dims()[dim] > 1 { strides[dim] as i64 * units[dim] } else { 0 };
            draft.sum(first, at.iter().zip((0..from.rank()).map(step)))
        }
        _ => return None,
    })
}
