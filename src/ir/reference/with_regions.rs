//! The ops that apply a region to elements.

use super::array::{Array, assemble, indices, others, pick, position};
use super::movement::{locate, under_window, window_in_operand};
use super::{CallFrame, Result};
use crate::ir::{Block, Indexing};
use crate::ops::WindowDimension;
use crate::tensor::{Dims, Scalar, Shape};

/// One array for each shape, from the elements of all at each position.
fn unzip<'s>(shapes: impl IntoIterator<Item = &'s Shape>, rows: &[Vec<Scalar>]) -> Vec<Array> {
    shapes
        .into_iter()
        .enumerate()
        .map(|(which, shape)| Array::by_position(shape, |position| rows[position][which]))
        .collect()
}

fn elements_at(arrays: &[Array], index: &[usize]) -> Vec<Scalar> {
    arrays.iter().map(|array| array.at(index)).collect()
}

fn sizes(window: &[WindowDimension]) -> Dims {
    window.iter().map(|window| window.size).collect()
}

impl CallFrame<'_> {
    /// Folds, for each result index, the inputs at `source(index, offset)` for every offset in a box.
    fn fold(
        &mut self,
        operands: &[Array],
        region: &Block,
        shapes: &[&Shape],
        offsets: &[usize],
        source: impl Fn(&[usize], &[usize]) -> Option<Dims>,
    ) -> Result<Vec<Array>> {
        let (inputs, initial) = operands.split_at(shapes.len());
        let initial = elements_at(initial, &[]);
        let mut rows = Vec::new();
        for index in indices(shapes[0].dims()) {
            rows.push(indices(offsets).try_fold(initial.clone(), |accumulators, offset| {
                let next =
                    source(&index, &offset).map_or_else(|| initial.clone(), |source| elements_at(inputs, &source));
                self.apply(region, accumulators.into_iter().chain(next))
            })?);
        }
        Ok(unzip(shapes.iter().copied(), &rows))
    }

    pub(super) fn reduce(
        &mut self,
        operands: &[Array],
        reduced: &[usize],
        region: &Block,
        shapes: &[&Shape],
    ) -> Result<Vec<Array>> {
        let dims = operands[0].dims();
        let kept = others(dims.len(), &[reduced]);
        let reduced = others(dims.len(), &[&kept]);
        self.fold(operands, region, shapes, &pick(dims, &reduced), |index, offset| {
            Some(assemble(dims.len(), &[(&kept, index), (&reduced, offset)]))
        })
    }

    pub(super) fn reduce_window(
        &mut self,
        operands: &[Array],
        window: &[WindowDimension],
        region: &Block,
        shapes: &[&Shape],
    ) -> Result<Vec<Array>> {
        self.fold(operands, region, shapes, &sizes(window), |index, offset| {
            under_window(window, operands[0].dims(), index, offset)
        })
    }

    pub(super) fn select_and_scatter(
        &mut self,
        operands: &[Array],
        window: &[WindowDimension],
        regions: &[Block],
    ) -> Result<Vec<Array>> {
        let (input, source, initial) = (&operands[0], &operands[1], operands[2].elements[0]);
        let mut result = vec![initial; input.shape.len()];
        for index in indices(source.dims()) {
            let mut best: Option<usize> = None;
            for candidate in
                indices(&sizes(window)).filter_map(|offset| under_window(window, input.dims(), &index, &offset))
            {
                let stays = best
                    .map_or(Ok(false), |best| self.holds(&regions[0], [input.elements[best], input.at(&candidate)]))?;
                best = if stays { best } else { Some(position(input.dims(), &candidate)) };
            }
            if let Some(best) = best {
                result[best] = self.apply(&regions[1], [result[best], source.at(&index)])?[0];
            }
        }
        Ok(vec![Array { shape: input.shape.with_element(initial.element_type()), elements: result.into() }])
    }

    /// As in XLA, a window that is partly out of bounds is dropped whole.
    pub(super) fn scatter(&mut self, operands: &[Array], indexing: &Indexing, region: &Block) -> Result<Vec<Array>> {
        let count = operands.len() / 2;
        let (inputs, starts, updates) = (&operands[..count], &operands[count], &operands[count + 1..]);
        let (dims, update_dims) = (inputs[0].dims(), updates[0].dims());
        let sizes = window_in_operand(indexing, dims.len(), update_dims);
        let mut rows: Vec<_> = indices(dims).map(|index| elements_at(inputs, &index)).collect();
        let (batch_dims, window_dims) = (others(update_dims.len(), &[&indexing.window_dims]), &indexing.window_dims);
        for batch in indices(&pick(update_dims, &batch_dims)) {
            for offset in indices(&pick(update_dims, window_dims)) {
                let index = assemble(update_dims.len(), &[(&batch_dims, &batch), (window_dims, &offset)]);
                let (start, offset) = locate(indexing, dims.len(), starts, &index);
                if (0..dims.len()).all(|d| start[d] >= 0 && start[d] + sizes[d].max(1) as i128 <= dims[d] as i128) {
                    let target: Dims =
                        start.iter().zip(offset).map(|(&start, offset)| start as usize + offset).collect();
                    let row = &mut rows[position(dims, &target)];
                    *row = self.apply(region, row.iter().copied().chain(elements_at(updates, &index)))?;
                }
            }
        }
        Ok(unzip(inputs.iter().map(|input| &input.shape), &rows))
    }

    /// A binary insertion sort, which is stable, and ends whatever the comparator says.
    pub(super) fn sort(&mut self, operands: &[Array], dimension: usize, region: &Block) -> Result<Vec<Array>> {
        let dims = operands[0].dims();
        let across = others(dims.len(), &[&[dimension]]);
        let mut rows = vec![Vec::new(); operands[0].shape.len()];
        for line in indices(&pick(dims, &across)) {
            let index = |along| assemble(dims.len(), &[(&across, &line), (&[dimension], &[along])]);
            let mut sorted: Vec<Vec<Scalar>> = Vec::new();
            for along in 0..dims[dimension] {
                let (next, mut low, mut high) = (elements_at(operands, &index(along)), 0, sorted.len());
                while low < high {
                    let middle = low.midpoint(high);
                    let precedes = self.holds(region, next.iter().zip(&sorted[middle]).flat_map(|(&a, &b)| [a, b]))?;
                    (low, high) = if precedes { (low, middle) } else { (middle + 1, high) };
                }
                sorted.insert(low, next);
            }
            for (along, row) in sorted.into_iter().enumerate() {
                rows[position(dims, &index(along))] = row;
            }
        }
        Ok(unzip(operands.iter().map(|operand| &operand.shape), &rows))
    }
}
