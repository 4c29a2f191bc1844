//! Decides which values are computed inside their consumers, and computes them there.

use smallvec::SmallVec;

use super::builder::{DraftId, PlacedDraft, PlanBuilder, Request};
use super::draft::{Draft, Index};
use super::ops::elementwise::elementwise_expr;
use super::ops::indexing::{dynamic_slice_index, gather_index};
use super::ops::library::product_with_epilogue;
use super::ops::placement::{concatenated_part, lower_concatenate};
use super::task::Job;
use crate::compiler::analysis::{is_elementwise, is_view};
use crate::ir::{Instruction, Op};
use crate::plan::{Expr, StoreMode};
use crate::tensor::{BinaryOp, ElementType, Shape, row_major_strides};

/// A nest takes in no more arithmetic once it has this many nodes, which bounds its registers and its code.
const MAX_NODES: usize = 600;

/// In how many places one operation may be computed.
const MAX_COPIES: usize = 4;

/// A value smaller than this stays in the nearest cache, so nothing is gained by computing it twice.
const MIN_RECOMPUTED_ELEMENTS: usize = 4096;

/// A temporary this large leaves the nearest cache, and shows in the arena.
const MIN_LARGE_ELEMENTS: usize = 16_384;

/// Whether an element of the result can be computed by itself.
pub(super) fn can_fuse(builder: &PlanBuilder, instruction: &Instruction) -> bool {
    let size = |value| builder.shape(value).element_type().size();
    match &instruction.op {
        Op::Constant(_) | Op::Iota { .. } | Op::DynamicSlice | Op::Gather(_) | Op::Concatenate { .. } => true,
        Op::Bitcast => size(instruction.operands[0]) == size(instruction.results[0]),
        op => is_view(op) || is_elementwise(op),
    }
}

pub(super) fn fuse_or_store(builder: &mut PlanBuilder, instruction: &Instruction) {
    let value = instruction.results[0];
    let mut requests = builder.take_requests(value);
    if let Op::Constant(tensor) = &instruction.op
        && tensor.shape().len() == builder.shape(value).len()
    {
        return builder.load(value, requests);
    }
    if is_worth_fusing(builder, instruction, &requests) {
        requests.retain(|request| !compute(builder, instruction, request));
    }
    if requests.is_empty() && builder.buffers().buffer_of(value).is_none() {
        return;
    }
    builder.name_origin(instruction);
    if let Some(product) = product_with_epilogue(builder, instruction) {
        builder.add_task(Job::Works(vec![product]), Vec::new(), false);
    } else if let Some(host) = find_host(builder, instruction, &requests) {
        let request = requests.swap_remove(host);
        compute(builder, instruction, &request);
        let buffer = builder.storage(value);
        builder.draft(request.draft).store(buffer, request.index, request.node, StoreMode::Assign);
    } else {
        let nests = own_nests(builder, instruction);
        builder.add_task(Job::Nests(nests), Vec::new(), false);
    }
    builder.load(value, requests);
}

fn is_worth_fusing(builder: &PlanBuilder, instruction: &Instruction, requests: &[Request]) -> bool {
    let (value, op) = (instruction.results[0], &instruction.op);
    if matches!(op, Op::Broadcast { .. } | Op::Iota { .. }) {
        return true;
    }
    if asks_for_copy(builder, instruction) {
        return false;
    }
    if builder.buffers().buffer_of(value).is_some() || would_outlive_update(builder, instruction, requests) {
        return false;
    }
    let drafts = || requests.iter().map(|request| builder.placed(request.draft));
    let is_local = drafts().all(|placed| placed.depth == builder.depth());
    if is_view(op) || (is_local && matches!(op, Op::DynamicSlice | Op::Concatenate { .. })) {
        return true;
    }
    // Scalar and vector code compute a power in different ways, and a value must not have two roundings.
    if *op == Op::Binary(BinaryOp::Power) && requests.len() > 1 {
        return false;
    }
    let len = builder.shape(value).len();
    // Code generators unroll a short axis, such as a position's three, and compute once what does not vary on it.
    let evaluated = |(placed, request): (&PlacedDraft, &Request)| match placed.draft.repeats(&request.index) {
        repeats @ ..=MAX_COPIES if len >= MIN_LARGE_ELEMENTS => placed.draft.points() / repeats,
        _ => placed.draft.points(),
    };
    let evaluations = drafts().zip(requests).map(evaluated).fold(0, usize::saturating_add);
    let repeats =
        if len >= MIN_RECOMPUTED_ELEMENTS && builder.facts().is_cheap_expansion(value) { MAX_COPIES } else { 1 };
    is_local
        && requests.len() <= MAX_COPIES
        && evaluations <= len * repeats
        && drafts().all(|placed| placed.draft.node_count() < MAX_NODES)
}

/// A barrier after a transposition is how a pass has the tensor stored in its new order.
fn asks_for_copy(builder: &PlanBuilder, instruction: &Instruction) -> bool {
    let source = || builder.facts().definitions.get(instruction.operands[0]);
    instruction.op == Op::Barrier && source().is_some_and(|source| matches!(source.op, Op::Transpose { .. }))
}

/// Whether this is a small part of a tensor that is updated in place before a consumer reads the part. If the part were
/// fused into that consumer, the whole tensor would have to be copied to keep its old contents, so it is stored instead.
fn would_outlive_update(builder: &PlanBuilder, instruction: &Instruction, requests: &[Request]) -> bool {
    if !matches!(instruction.op, Op::Slice { .. } | Op::DynamicSlice | Op::Gather(_)) || requests.is_empty() {
        return false;
    }
    let whole = builder.facts().root(instruction.operands[0]);
    let is_small_part = builder.shape(instruction.results[0]).len() * 4 <= builder.shape(whole).len();
    // Lowering goes backwards, so an update that has already asked for the buffer runs after this instruction.
    let is_read_late = |request: &Request| builder.placed(request.draft).time < builder.buffers().needed_at(whole);
    let is_late = builder.facts().get(instruction.results[0]).follows_update || requests.iter().any(is_read_late);
    is_small_part && builder.facts().get(whole).overwritten && is_late
}

/// The request of a nest that visits the whole value in order before anything else needs it, and so can store it.
fn find_host(builder: &PlanBuilder, instruction: &Instruction, requests: &[Request]) -> Option<usize> {
    let value = instruction.results[0];
    let time = |request: &Request| builder.placed(request.draft).time;
    let (position, first) = requests.iter().enumerate().max_by_key(|(_, request)| time(request))?;
    let placed = builder.placed(first.draft);
    let suits = is_elementwise(&instruction.op)
        && !asks_for_copy(builder, instruction)
        && placed.depth == builder.depth()
        && placed.time > builder.buffers().needed_at(value)
        && requests.iter().filter(|request| time(request) == placed.time).count() == 1
        && placed.draft.takes_more_stores()
        && placed.draft.node_count() < MAX_NODES
        && placed.draft.points() == builder.shape(value).len()
        && placed.draft.identity() == first.index;
    suits.then_some(position)
}

fn own_nests(builder: &mut PlanBuilder, instruction: &Instruction) -> Vec<DraftId> {
    let (shape, buffer) = (builder.shape(instruction.results[0]), builder.storage(instruction.results[0]));
    if let Op::Concatenate { dimension } = instruction.op {
        return lower_concatenate(builder, instruction, dimension, buffer);
    }
    let nest = builder.fill(buffer, shape.dims(), |builder, draft, index| {
        let node = builder.draft(draft).reserve();
        let computed = compute(builder, instruction, &Request { draft, index, node });
        debug_assert!(computed, "a nest over a value's own dimensions knows its coordinates");
        node
    });
    nest.into_iter().collect()
}

/// Defines a request's node from the instruction's operands. It fails if the index cannot be mapped onto them.
fn compute(builder: &mut PlanBuilder, instruction: &Instruction, request: &Request) -> bool {
    let (&Request { draft, ref index, node }, operands) = (request, &instruction.operands);
    let shape = builder.shape(instruction.results[0]);
    let source = match &instruction.op {
        Op::Constant(_) => Some((instruction.results[0], Index::default())),
        Op::Barrier if asks_for_copy(builder, instruction) => Some((operands[0], index.clone())),
        Op::Iota { dimension } => return iota(builder, request, *dimension, shape).is_some(),
        Op::DynamicSlice => dynamic_slice_index(builder, instruction, request).map(|index| (operands[0], index)),
        Op::Gather(_) if builder.shape(operands[0]).is_empty() => {
            let zero = crate::tensor::Scalar::zero(shape.element_type());
            builder.draft(draft).define(node, shape.element_type(), Expr::Constant(zero));
            return true;
        }
        Op::Gather(gather) => gather_index(builder, instruction, gather, request).map(|index| (operands[0], index)),
        Op::Concatenate { dimension } => concatenated_part(builder, instruction, *dimension, request),
        op if is_view(op) => {
            let from = builder.shape(operands[0]);
            viewed_index(builder.draft(draft), op, index, from, shape).map(|index| (operands[0], index))
        }
        op => {
            let nodes: SmallVec<[_; 3]> =
                operands.iter().map(|&operand| builder.request(draft, operand, index.clone())).collect();
            let Some(expr) = elementwise_expr(op, &nodes) else { return false };
            builder.draft(draft).define(node, shape.element_type(), expr);
            return true;
        }
    };
    source.map(|(value, index)| builder.pass_on(Request { draft, index, node }, value)).is_some()
}

fn iota(builder: &mut PlanBuilder, request: &Request, dimension: usize, shape: &Shape) -> Option<()> {
    let draft = builder.draft(request.draft);
    let coordinate = draft.coordinates(&request.index, shape.dims())?.swap_remove(dimension);
    let counter = if i32::try_from(shape.dims()[dimension]).is_ok() { ElementType::I32 } else { ElementType::I64 };
    let mut expr = coordinate.indirect.is_empty().then_some(Expr::Index(coordinate.position))?;
    if shape.element_type() != counter {
        expr = Expr::Convert(draft.push(counter, expr));
    }
    draft.define(request.node, shape.element_type(), expr);
    Some(())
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
