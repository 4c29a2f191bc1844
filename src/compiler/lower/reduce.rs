//! Lowers reductions, whole and windowed.

use super::draft::{Draft, Index};
use super::{DraftId, Lowering};
use crate::compiler::analysis::combiner;
use crate::compiler::legalize::running_dimension;
use crate::diagnostic::Diagnostic;
use crate::ir::Instruction;
use crate::ops::WindowDimension;
use crate::plan::{BufferId, Expr, StoreMode};
use crate::tensor::{BinaryOp, Dims, Scalar, row_major_strides};

/// An axis of a reduction: its extent, and how far a step along it moves in the operands and in the results.
#[derive(Clone, Copy)]
struct Axis {
    extent: usize,
    source: i64,
    /// `None` if the axis is reduced.
    target: Option<i64>,
}

fn positions(draft: &Draft, axes: &[Axis]) -> (Index, Index) {
    let at = draft.point();
    let source = draft.sum(0, at.iter().zip(axes.iter().map(|axis| axis.source)));
    (source, draft.sum(0, at.iter().zip(axes.iter().map(|axis| axis.target.unwrap_or(0)))))
}

type Nests = Result<Vec<DraftId>, Diagnostic>;

impl Lowering<'_> {
    pub(super) fn reduce(&mut self, reduce: &Instruction, dimensions: &[usize], results: &[BufferId]) -> Nests {
        let dims = self.shape(reduce.operands[0]).dims();
        let mut targets = row_major_strides(self.shape(reduce.results[0]).dims()).into_iter();
        let axis = |(dim, source)| Axis {
            extent: dims[dim],
            source,
            target: if dimensions.contains(&dim) { None } else { targets.next() },
        };
        let axes = row_major_strides(dims).into_iter().enumerate().map(axis).collect();
        self.reduce_axes(reduce, axes, results)
    }

    pub(super) fn reduce_window(
        &mut self,
        reduce: &Instruction,
        window: &[WindowDimension],
        results: &[BufferId],
    ) -> Nests {
        let (from, dims) = (self.shape(reduce.operands[0]).dims(), self.shape(reduce.results[0]).dims());
        if let (Some((dimension, backwards)), Some(op)) =
            (running_dimension(window, from), combiner(&reduce.regions[0]))
        {
            return Ok(self.running(reduce, op, dimension, backwards, results[0]));
        }
        let (sources, targets) = (row_major_strides(from), row_major_strides(dims));
        let axis = |extent: usize, step: usize, dim: usize, target| Axis {
            extent,
            source: if extent > 1 { step as i64 * sources[dim] } else { 0 },
            target,
        };
        let both = |(dim, window): (usize, &WindowDimension)| {
            [
                axis(dims[dim], window.stride, dim, Some(targets[dim])),
                axis(window.size, window.window_dilation, dim, None),
            ]
        };
        self.reduce_axes(reduce, window.iter().enumerate().flat_map(both).collect(), results)
    }

    fn reduce_axes(&mut self, reduce: &Instruction, mut axes: Vec<Axis>, results: &[BufferId]) -> Nests {
        let (operands, initials) = reduce.operands.split_at(results.len());
        let shape = self.shape(reduce.results[0]);
        let extents = |axes: &[Axis]| -> Dims { axes.iter().map(|axis| axis.extent).collect() };
        if let Some(op) = combiner(&reduce.regions[0]).filter(|op| op.is_reduction())
            && let Some(draft) = self.new_draft(&extents(&axes), 0)
        {
            let (source, target) = positions(self.draft(draft), &axes);
            let (value, element) = (self.request(draft, operands[0], source), shape.element_type());
            let constant = self.facts.definitions.splat(self.facts.root(initials[0]));
            let initial = constant.unwrap_or(Scalar::identity(op, element));
            self.draft(draft).store(results[0], target, value, StoreMode::Reduce { op, initial });
            let add_initial = |lowering: &mut Self, draft, at: Index| {
                let total = lowering.load_results(draft, reduce, results, &at)[0];
                let initial = lowering.request(draft, initials[0], Index::default());
                lowering.draft(draft).push(element, Expr::Binary(op, initial, total))
            };
            let second = if constant.is_none() { self.fill(results[0], shape.dims(), add_initial) } else { None };
            return Ok([draft].into_iter().chain(second).collect());
        }

        // Any other region is applied in row-major order, with the results as accumulators.
        let fills = results
            .iter()
            .zip(initials)
            .filter_map(|(&result, &initial)| self.fill_with(result, shape.dims(), initial));
        let mut nests: Vec<DraftId> = fills.collect();
        axes.sort_by_key(|axis| axis.target.is_some());
        if let Some(draft) = self.new_draft(&extents(&axes), axes.partition_point(|axis| axis.target.is_none())) {
            let (source, target) = positions(self.draft(draft), &axes);
            let mut arguments = self.load_results(draft, reduce, results, &target);
            arguments.extend(operands.iter().map(|&operand| self.request(draft, operand, source.clone())));
            for (value, &result) in self.apply(draft, &reduce.regions[0], &arguments)?.into_iter().zip(results) {
                self.draft(draft).store(result, target.clone(), value, StoreMode::Assign);
            }
            nests.push(draft);
        }
        Ok(nests)
    }

    /// A running reduction in linear time: each element is made from the one before.
    fn running(
        &mut self,
        reduce: &Instruction,
        op: BinaryOp,
        dimension: usize,
        backwards: bool,
        result: BufferId,
    ) -> Vec<DraftId> {
        let shape = self.shape(reduce.results[0]);
        let (mut extents, mut steps) = (Dims::from(shape.dims()), row_major_strides(shape.dims()));
        let (length, unit) = (extents.remove(dimension), steps.remove(dimension));
        let (first, step) = if backwards { ((length as i64 - 1) * unit, -unit) } else { (0, unit) };
        extents.insert(0, 1);
        steps.insert(0, step);
        let mut nests = Vec::new();
        for (count, start) in [(1, first), (length - 1, first + step)] {
            extents[0] = count;
            let Some(draft) = self.new_draft(&extents, 1) else { continue };
            let at = self.draft(draft).point();
            let [here, before] =
                [start, start - step].map(|offset| self.draft(draft).sum(offset, at.iter().zip(steps.clone())));
            let so_far = match start == first {
                true => self.request(draft, reduce.operands[1], Index::default()),
                false => self.load_results(draft, reduce, &[result], &before)[0],
            };
            let value = self.request(draft, reduce.operands[0], here.clone());
            let total = self.draft(draft).push(shape.element_type(), Expr::Binary(op, so_far, value));
            self.draft(draft).store(result, here, total, StoreMode::Assign);
            nests.push(draft);
        }
        nests
    }
}
