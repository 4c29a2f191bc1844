//! Lowers reductions, whole and windowed.

use super::elementwise::apply_region;
use super::scan::lower_scan;
use crate::compiler::analysis::{combiner, region_rounds};
use crate::compiler::lower::builder::{DraftId, PlanBuilder};
use crate::compiler::lower::draft::{Draft, Index};
use crate::compiler::passes::running_dimension;
use crate::diagnostic::Diagnostic;
use crate::ir::Instruction;
use crate::ops::{BLOCK_TERMS, LONGEST_CHAIN, WindowDimension};
use crate::plan::{BufferId, Expr, NodeId, StoreMode};
use crate::tensor::{Dims, Scalar, Shape, row_major_strides};

/// An axis of a reduction: its extent, and how far a step along it moves in the operands and in the results.
#[derive(Clone, Copy)]
struct Axis {
    extent: usize,
    source: i64,
    /// `None` if the axis is reduced.
    target: Option<i64>,
}

/// What is reduced: the instruction's own operands, or totals that earlier nests have stored.
pub(super) enum Terms {
    Operands,
    Stored(Vec<BufferId>),
}

fn extents(axes: &[Axis]) -> Dims {
    axes.iter().map(|axis| axis.extent).collect()
}

/// How many terms go into each result.
fn count_terms(axes: &[Axis]) -> usize {
    axes.iter().filter(|axis| axis.target.is_none()).fold(1, |terms, axis| terms.saturating_mul(axis.extent))
}

/// Where a point is in the operands and in the results, given where the first point is.
fn positions(draft: &Draft, axes: &[Axis], [source, target]: [i64; 2]) -> [Index; 2] {
    let at = draft.point();
    let source = draft.sum(source, at.iter().zip(axes.iter().map(|axis| axis.source)));
    [source, draft.sum(target, at.iter().zip(axes.iter().map(|axis| axis.target.unwrap_or(0))))]
}

pub(in crate::compiler::lower) type Drafted = Result<Vec<DraftId>, Diagnostic>;

pub(in crate::compiler::lower) fn lower_reduce(
    builder: &mut PlanBuilder,
    reduce: &Instruction,
    dimensions: &[usize],
    results: &[BufferId],
) -> Drafted {
    let dims = builder.shape(reduce.operands[0]).dims();
    let mut targets = row_major_strides(builder.shape(reduce.results[0]).dims()).into_iter();
    let axis = |(dim, source)| Axis {
        extent: dims[dim],
        source,
        target: if dimensions.contains(&dim) { None } else { targets.next() },
    };
    let axes = row_major_strides(dims).into_iter().enumerate().map(axis).collect();
    reduce_axes(builder, reduce, axes, results)
}

pub(in crate::compiler::lower) fn lower_reduce_window(
    builder: &mut PlanBuilder,
    reduce: &Instruction,
    window: &[WindowDimension],
    results: &[BufferId],
) -> Drafted {
    let (from, dims) = (builder.shape(reduce.operands[0]).dims(), builder.shape(reduce.results[0]).dims());
    if let Some((dimension, backwards)) = running_dimension(window, from) {
        return lower_scan(builder, reduce, dimension, backwards, results);
    }
    let (sources, targets) = (row_major_strides(from), row_major_strides(dims));
    let axis = |extent: usize, step: usize, dim: usize, target| Axis {
        extent,
        source: if extent > 1 { step as i64 * sources[dim] } else { 0 },
        target,
    };
    let both = |(dim, window): (usize, &WindowDimension)| {
        [axis(dims[dim], window.stride, dim, Some(targets[dim])), axis(window.size, window.window_dilation, dim, None)]
    };
    reduce_axes(builder, reduce, window.iter().enumerate().flat_map(both).collect(), results)
}

fn reduce_axes(builder: &mut PlanBuilder, reduce: &Instruction, mut axes: Vec<Axis>, results: &[BufferId]) -> Drafted {
    let (operands, initials) = reduce.operands.split_at(results.len());
    let shape = builder.shape(reduce.results[0]);
    if let Some(op) = combiner(&reduce.regions[0]).filter(|op| op.is_reduction())
        && let Some(draft) = builder.new_draft(&extents(&axes), 0)
    {
        let [source, target] = positions(builder.draft(draft), &axes, [0, 0]);
        let (value, element) = (builder.request(draft, operands[0], source), shape.element_type());
        let constant = builder.facts().definitions.splat(builder.facts().root(initials[0]));
        let initial = constant.unwrap_or(Scalar::identity(op, element));
        builder.draft(draft).store(results[0], target, value, StoreMode::Reduce { op, initial });
        let add_initial = |builder: &mut PlanBuilder, draft, at: Index| {
            let total = builder.load_results(draft, reduce, results, &at)[0];
            let initial = builder.request(draft, initials[0], Index::default());
            builder.draft(draft).push(element, Expr::Binary(op, initial, total))
        };
        let second = if constant.is_none() { builder.fill(results[0], shape.dims(), add_initial) } else { None };
        return Ok([draft].into_iter().chain(second).collect());
    }

    // Any other region is applied in row-major order, with the results as accumulators.
    let (mut nests, mut terms) = (Vec::new(), Terms::Operands);
    let rounds = region_rounds(builder.function(), &reduce.regions[0]) && axes.iter().all(|axis| axis.extent > 0);
    while rounds && count_terms(&axes) > LONGEST_CHAIN {
        terms = Terms::Stored(reduce_blocks(builder, reduce, &terms, &mut axes, &mut nests)?);
    }
    for (&result, &initial) in results.iter().zip(initials) {
        nests.extend(builder.fill_with(result, shape.dims(), initial));
    }
    nests.extend(accumulate(builder, reduce, &terms, axes, [0, 0], results)?);
    Ok(nests)
}

/// Reduces each block of the innermost reduced axis by itself, and leaves `axes` describing the blocks' totals.
/// A block starts from its first term, so the initial value is still taken in only once, and the order is kept.
fn reduce_blocks(
    builder: &mut PlanBuilder,
    reduce: &Instruction,
    terms: &Terms,
    axes: &mut [Axis],
    nests: &mut Vec<DraftId>,
) -> Result<Vec<BufferId>, Diagnostic> {
    let cut = axes.iter().rposition(|axis| axis.target.is_none() && axis.extent > 1).expect("there are many terms");
    let Axis { extent, source: step, .. } = axes[cut];
    let block = if extent > LONGEST_CHAIN { BLOCK_TERMS } else { extent };
    let (blocks, rest) = (extent / block, extent % block);
    axes[cut] = Axis { extent: blocks, source: step * block as i64, target: None };

    let dims = extents(axes);
    let mut totals = Vec::new();
    for &result in &reduce.results {
        totals.push(builder.temporary(&Shape::new(builder.shape(result).element_type(), &dims)?));
    }
    let strides = row_major_strides(&dims);
    let mut kept: Vec<Axis> =
        axes.iter().zip(&strides).map(|(&axis, &stride)| Axis { target: Some(stride), ..axis }).collect();
    if let Some(draft) = builder.new_draft(&dims, 0) {
        let [source, target] = positions(builder.draft(draft), &kept, [0, 0]);
        let first = terms_at(builder, draft, reduce, terms, &source);
        assign_all(builder, draft, &totals, &target, first);
        nests.push(draft);
    }
    let along = |kept: &[Axis], extent| [kept, &[Axis { extent, source: step, target: None }]].concat();
    nests.extend(accumulate(builder, reduce, terms, along(&kept, block - 1), [step, 0], &totals)?);
    // What is left over goes into the last block.
    kept[cut].extent = 1;
    let starts = [step * (blocks * block) as i64, strides[cut] * (blocks - 1) as i64];
    nests.extend(accumulate(builder, reduce, terms, along(&kept, rest), starts, &totals)?);

    axes.iter_mut().zip(strides).for_each(|(axis, stride)| axis.source = stride);
    Ok(totals)
}

/// A nest that takes terms into `totals` one after another. `starts` are the first positions in both.
fn accumulate(
    builder: &mut PlanBuilder,
    reduce: &Instruction,
    terms: &Terms,
    mut axes: Vec<Axis>,
    starts: [i64; 2],
    totals: &[BufferId],
) -> Result<Option<DraftId>, Diagnostic> {
    axes.sort_by_key(|axis| axis.target.is_some());
    let ordered = axes.partition_point(|axis| axis.target.is_none());
    let Some(draft) = builder.new_draft(&extents(&axes), ordered) else { return Ok(None) };
    let [source, target] = positions(builder.draft(draft), &axes, starts);
    let mut arguments = builder.load_results(draft, reduce, totals, &target);
    arguments.extend(terms_at(builder, draft, reduce, terms, &source));
    let values = apply_region(builder, draft, &reduce.regions[0], &arguments)?;
    assign_all(builder, draft, totals, &target, values);
    Ok(Some(draft))
}

/// One node for each of a reduction's operands.
pub(super) fn terms_at(
    builder: &mut PlanBuilder,
    draft: DraftId,
    reduce: &Instruction,
    terms: &Terms,
    at: &Index,
) -> Vec<NodeId> {
    let operands = &reduce.operands[..reduce.results.len()];
    match terms {
        Terms::Operands => operands.iter().map(|&operand| builder.request(draft, operand, at.clone())).collect(),
        Terms::Stored(buffers) => builder.load_results(draft, reduce, buffers, at),
    }
}

pub(super) fn assign_all(
    builder: &mut PlanBuilder,
    draft: DraftId,
    buffers: &[BufferId],
    at: &Index,
    values: Vec<NodeId>,
) {
    for (&buffer, value) in buffers.iter().zip(values) {
        builder.draft(draft).store(buffer, at.clone(), value, StoreMode::Assign);
    }
}
