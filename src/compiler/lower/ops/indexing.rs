//! Lowers the operations whose positions come from data: dynamic slices and their updates, gather and scatter.

use super::elementwise::apply_region;
use crate::compiler::analysis::scatter_combiner;
use crate::compiler::lower::builder::{DraftId, PlanBuilder, Request};
use crate::compiler::lower::draft::Index;
use crate::diagnostic::Diagnostic;
use crate::ir::{Gather, Indexing, Instruction, Op, Value};
use crate::plan::{BufferId, Expr, NodeId, StoreMode};
use crate::tensor::{BinaryOp, Comparison, Dims, ElementType, Relation, Scalar, Strides, row_major_strides};

/// An element of an integer tensor as an `i32` or `i64` node, with its type. One that is above `max` stays so.
fn index_node(
    builder: &mut PlanBuilder,
    draft: DraftId,
    indices: Value,
    at: Index,
    max: usize,
) -> (NodeId, ElementType) {
    let (mut node, element) = (builder.request(draft, indices, at), builder.shape(indices).element_type());
    let draft = builder.draft(draft);
    // Narrow indices fill twice as many lanes.
    let is_narrow = element.size() <= 4 && (element != ElementType::U32 || max < i32::MAX as usize);
    let signed = if is_narrow { ElementType::I32 } else { ElementType::I64 };
    if element.is_unsigned() && element.size() == signed.size() {
        let most = Scalar::from_bits(element, Scalar::identity(BinaryOp::Minimum, signed).bits());
        let most = draft.push(element, Expr::Constant(most));
        node = draft.push(element, Expr::Binary(BinaryOp::Minimum, node, most));
    }
    (if element == signed { node } else { draft.push(signed, Expr::Convert(node)) }, signed)
}

/// An element of an integer tensor, clamped to `0..=max`.
fn start_index(builder: &mut PlanBuilder, draft: DraftId, indices: Value, at: Index, max: usize) -> Index {
    match builder.facts().definitions.splat(builder.facts().root(indices)).and_then(Scalar::integer) {
        _ if max == 0 => Index::default(),
        Some(start) => Index::constant(start.clamp(0, max as i128) as i64),
        None => Index::dynamic(index_node(builder, draft, indices, at, max).0, max),
    }
}

/// The position in a tensor of a point of the window that starts at `starts`.
fn in_window(
    builder: &mut PlanBuilder,
    draft: DraftId,
    whole: &[usize],
    window: &[usize],
    starts: &[Value],
    at: &[Index],
) -> Index {
    let start =
        |(dim, &start): (usize, &Value)| start_index(builder, draft, start, Index::default(), whole[dim] - window[dim]);
    let (starts, units): (Vec<Index>, _) = (starts.iter().enumerate().map(start).collect(), row_major_strides(whole));
    builder.draft(draft).sum(0, starts.iter().zip(units.clone()).chain(at.iter().zip(units)))
}

pub(in crate::compiler::lower) fn dynamic_slice_index(
    builder: &mut PlanBuilder,
    slice: &Instruction,
    request: &Request,
) -> Option<Index> {
    let (whole, window) = (builder.shape(slice.operands[0]).dims(), builder.shape(slice.results[0]).dims());
    let at = builder.draft(request.draft).coordinates(&request.index, window)?;
    Some(in_window(builder, request.draft, whole, window, &slice.operands[1..], &at))
}

pub(in crate::compiler::lower) fn lower_update_slice(
    builder: &mut PlanBuilder,
    update: &Instruction,
    result: BufferId,
) -> Vec<DraftId> {
    let (whole, window) = (builder.shape(update.operands[0]).dims(), builder.shape(update.operands[1]).dims());
    let Some(draft) = builder.new_draft(window, 0) else { return Vec::new() };
    let (at, position) = (builder.draft(draft).point(), builder.draft(draft).identity());
    let value = builder.request(draft, update.operands[1], position);
    let target = in_window(builder, draft, whole, window, &update.operands[2..], &at);
    builder.draft(draft).store(result, target, value, StoreMode::Assign);
    vec![draft]
}

pub(in crate::compiler::lower) fn gather_index(
    builder: &mut PlanBuilder,
    instruction: &Instruction,
    gather: &Gather,
    request: &Request,
) -> Option<Index> {
    let (draft, indexing, indices) = (request.draft, &gather.indexing, instruction.operands[1]);
    let (whole, dims) = (builder.shape(instruction.operands[0]).dims(), builder.shape(instruction.results[0]).dims());
    let at = builder.draft(draft).coordinates(&request.index, dims)?;
    let lookup = Lookup::new(indexing, &at, builder.shape(indices).dims(), whole);
    let mut terms = lookup.within_window();
    for (component, &dim) in indexing.index_map.iter().enumerate() {
        let max = whole[dim] - gather.slice_sizes[dim].max(1);
        let start = match evenly_spaced(builder, indices, &lookup, component, max) {
            Some((first, steps)) => builder.draft(draft).sum(first, lookup.batch.iter().zip(steps)),
            None => {
                let position = builder.draft(draft).sum(lookup.component_offset(component), lookup.batch_terms());
                start_index(builder, draft, indices, position, max)
            }
        };
        terms.push((start, lookup.operand_units[dim]));
    }
    Some(builder.draft(draft).sum(0, terms.iter().map(|(index, unit)| (index, *unit))))
}

/// The first value and the step along each batch dimension, if a component of constant indices is affine.
fn evenly_spaced(
    builder: &PlanBuilder,
    indices: Value,
    lookup: &Lookup,
    component: usize,
    max: usize,
) -> Option<(i64, Strides)> {
    let Op::Constant(tensor) = &builder.facts().definitions.get(builder.facts().root(indices))?.op else { return None };
    let read = |position: i64| {
        let position = (position + lookup.component_offset(component)) as usize % tensor.shape().len();
        tensor.scalar_at(position).integer().map_or(0, |index| index.clamp(0, max as i128) as i64)
    };
    let axes = || lookup.batch_dims.iter().zip(&lookup.batch_units);
    let steps: Strides = axes().map(|(&dim, &unit)| if dim > 1 { read(unit) - read(0) } else { 0 }).collect();
    let (first, count) = (read(0), lookup.batch_dims.iter().product::<usize>());
    let fits = |mut rest: usize| {
        let (mut position, mut expected) = (0, first);
        for ((&dim, unit), step) in axes().zip(&steps).rev() {
            (position, expected) = (position + (rest % dim) as i64 * unit, expected + (rest % dim) as i64 * step);
            rest /= dim;
        }
        read(position) == expected
    };
    (tensor.shape().len() > 1 && (0..count).all(fits)).then_some((first, steps))
}

/// As XLA does, this drops a whole window if any of it is out of bounds.
pub(in crate::compiler::lower) fn lower_scatter(
    builder: &mut PlanBuilder,
    scatter: &Instruction,
    indexing: &Indexing,
    results: &[BufferId],
) -> Result<Vec<DraftId>, Diagnostic> {
    let (indices, updates) = (scatter.operands[results.len()], &scatter.operands[results.len() + 1..]);
    let (whole, dims) = (builder.shape(scatter.operands[0]).dims(), builder.shape(updates[0]).dims());
    let batch_dims = (0..dims.len()).filter(|dim| !indexing.window_dims.contains(dim));
    let axes: Dims = batch_dims.chain(indexing.window_dims.iter().copied()).collect();
    let batch_rank = dims.len() - indexing.window_dims.len();
    let extents: Dims = axes.iter().map(|&dim| dims[dim]).collect();

    let region = &scatter.regions[0];
    let simple = scatter_combiner(region).filter(|combine| combine.is_none_or(BinaryOp::is_reduction));
    let combine = simple.flatten();
    let is_plain = simple.is_some() && extents[..batch_rank].iter().any(|&extent| extent > 1);
    let ordered = if is_plain { 0 } else { batch_rank };
    let Some(draft) = builder.new_draft(&extents, ordered) else { return Ok(Vec::new()) };
    let mut at = vec![Index::default(); dims.len()];
    axes.iter().zip(builder.draft(draft).point()).for_each(|(&dim, coordinate)| at[dim] = coordinate);

    let lookup = Lookup::new(indexing, &at, builder.shape(indices).dims(), whole);
    let (mut terms, mut guard) = (lookup.within_window(), None);
    for (component, &dim) in indexing.index_map.iter().enumerate() {
        let max = whole[dim] - lookup.window_dim(dim).map_or(1, |window_dim| dims[window_dim]);
        let position = builder.draft(draft).sum(lookup.component_offset(component), lookup.batch_terms());
        let (start, element) = index_node(builder, draft, indices, position, max);
        let draft = builder.draft(draft);
        // As an unsigned number, a negative start is too large.
        let highest = Scalar::identity(BinaryOp::Minimum, element).integer().unwrap_or(0).min(max as i128);
        let unsigned = if element == ElementType::I32 { ElementType::U32 } else { ElementType::U64 };
        let size = draft.push(unsigned, Expr::Bitcast(start));
        let bound = draft.push(unsigned, Expr::Constant(Scalar::from_integer(unsigned, highest)));
        let at_most = Comparison { relation: Relation::LessOrEqual, total_order: false };
        let holds = draft.push(ElementType::Bool, Expr::Compare(at_most, size, bound));
        let both = |so_far| draft.push(ElementType::Bool, Expr::Binary(BinaryOp::And, so_far, holds));
        guard = Some(guard.map_or(holds, both));
        terms.push((Index::dynamic(start, max), lookup.operand_units[dim]));
    }
    let target = builder.draft(draft).sum(0, terms.iter().map(|(index, unit)| (index, *unit)));
    let position = builder.draft(draft).flatten(&at, dims);
    let values: Vec<NodeId> = updates.iter().map(|&update| builder.request(draft, update, position.clone())).collect();
    if is_plain {
        builder.draft(draft).store(results[0], target, values[0], StoreMode::Scatter { combine, guard });
        return Ok(vec![draft]);
    }
    let held = builder.load_results(draft, scatter, results, &target);
    let combined = apply_region(builder, draft, region, &[&held[..], &values].concat())?;
    for (position, mut value) in combined.into_iter().enumerate() {
        let element = builder.shape(scatter.results[position]).element_type();
        if let Some(guard) = guard {
            value = builder.draft(draft).push(element, Expr::Select(guard, value, held[position]));
        }
        builder.draft(draft).store(results[position], target.clone(), value, StoreMode::Assign);
    }
    Ok(vec![draft])
}

/// Sorts the coordinates of a gather's result, or a scatter's updates, by what they pick.
struct Lookup<'a> {
    indexing: &'a Indexing,
    at: &'a [Index],
    operand_units: Strides,
    /// The coordinates that pick an index vector, and the sizes and strides of the indices' dimensions for them.
    batch: Vec<Index>,
    batch_dims: Dims,
    batch_units: Strides,
    component_unit: i64,
}

impl<'a> Lookup<'a> {
    fn new(indexing: &'a Indexing, at: &'a [Index], indices: &[usize], operand: &[usize]) -> Self {
        let batch =
            (0..at.len()).filter(|dim| !indexing.window_dims.contains(dim)).map(|dim| at[dim].clone()).collect();
        let (mut batch_dims, mut batch_units, mut component_unit) =
            (Dims::from(indices), row_major_strides(indices), 0);
        if indexing.index_vector_dim < indices.len() {
            batch_dims.remove(indexing.index_vector_dim);
            component_unit = batch_units.remove(indexing.index_vector_dim);
        }
        Self { indexing, at, operand_units: row_major_strides(operand), batch, batch_dims, batch_units, component_unit }
    }

    fn component_offset(&self, component: usize) -> i64 {
        component as i64 * self.component_unit
    }

    fn batch_terms(&self) -> impl Iterator<Item = (&Index, i64)> {
        self.batch.iter().zip(self.batch_units.iter().copied())
    }

    /// The dimension of the result or the updates that runs along one of the operand's.
    fn window_dim(&self, operand_dim: usize) -> Option<usize> {
        let is_window = |dim: &usize| {
            !self.indexing.collapsed_dims.contains(dim) && !self.indexing.operand_batching_dims.contains(dim)
        };
        is_window(&operand_dim).then(|| self.indexing.window_dims[(0..operand_dim).filter(is_window).count()])
    }

    /// The terms of the position in the operand, less those that come from the indices.
    fn within_window(&self) -> Vec<(Index, i64)> {
        let Indexing { operand_batching_dims, indices_batching_dims, index_vector_dim, .. } = self.indexing;
        let window = (0..self.operand_units.len()).filter_map(|dim| Some((&self.at[self.window_dim(dim)?], dim)));
        let batching = indices_batching_dims.iter().map(|&dim| &self.batch[dim - usize::from(dim > *index_vector_dim)]);
        let terms = window.chain(batching.zip(operand_batching_dims.iter().copied()));
        terms.map(|(index, dim)| (index.clone(), self.operand_units[dim])).collect()
    }
}
