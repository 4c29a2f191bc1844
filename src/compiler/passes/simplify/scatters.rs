//! Scatters whose constant indices only spell out a slice.

use smallvec::smallvec;

use super::Simplifier;
use super::arithmetic::Simpler;
use crate::compiler::analysis::scatter_combiner;
use crate::ir::{Indexing, Instruction, Op, Value, Values};
use crate::tensor::{Dims, ElementType, Tensor};

/// A box of an operand's elements.
struct Window {
    starts: Dims,
    sizes: Dims,
}

impl Simplifier<'_> {
    /// The elements of a constant, in row-major order. One stands for all if they are the same.
    fn constant_behind(&self, mut value: Value) -> Option<&Tensor> {
        loop {
            match self.definition(value)? {
                Instruction { op: Op::Constant(tensor), .. } => return Some(tensor),
                Instruction { op: Op::Reshape, operands, .. } => value = operands[0],
                _ => return None,
            }
        }
    }

    /// Turns `x.at[constant].set(y)` and its kin into a slice update. So it does with `x[:, 2:4] = y`, for which
    /// PyTorch exports the coordinates of every element.
    pub(super) fn scatter_as_update(&mut self, old: &Instruction, operands: &[Value], indexing: &Indexing) -> Simpler {
        let &[operand, indices, updates] = operands else { return Ok(None) };
        let Some(combine) = scatter_combiner(&old.regions[0]) else { return Ok(None) };
        let Some(Window { starts, sizes }) = self.scattered_window([operand, indices, updates], indexing) else {
            return Ok(None);
        };
        let starts = starts.iter().map(|&start| self.integer(ElementType::I64, start as i128));
        let (starts, values) = (starts.collect::<Result<Values, _>>()?, self.reshape(updates, &sizes)?);
        self.update_slice(operand, values, &starts, combine).map(Some)
    }

    /// The box inside the operand that a scatter's updates fill in row-major order, if there is one.
    fn scattered_window(&self, [operand, indices, updates]: [Value; 3], indexing: &Indexing) -> Option<Window> {
        let (tensor, map) = (self.constant_behind(indices)?, &indexing.index_map);
        let (dims, updates) = (self.shape(operand).dims(), self.shape(updates));
        let count = self.shape(indices).len().checked_div(map.len()).filter(|&count| count > 0)?;
        let mut window = indexing.window_dims.iter().map(|&dim| updates.dims()[dim]);
        let size = |dim| if indexing.collapsed_dims.contains(&dim) { 1 } else { window.next().unwrap_or(1) };
        let (mut starts, mut sizes): (Dims, Dims) = (smallvec![0; dims.len()], (0..dims.len()).map(size).collect());
        // Several places come in the operand's order if they index neighbouring axes, and stand there in the updates too.
        let ahead = (0..map[0]).filter(|dim| !indexing.collapsed_dims.contains(dim)).count();
        let places = updates.rank() - indexing.window_dims.len();
        let is_in_order = map.iter().enumerate().all(|(at, &dim)| dim == map[0] + at && sizes[dim] == 1)
            && indexing.index_vector_dim + 1 >= self.shape(indices).rank()
            && indexing
                .window_dims
                .iter()
                .enumerate()
                .all(|(at, &dim)| dim == if at < ahead { at } else { at + places });
        if !indexing.operand_batching_dims.is_empty() || (count > 1 && !is_in_order) {
            return None;
        }
        let coordinate = |place: usize, part: usize| position_in(tensor, place * map.len() + part);
        let mut run: usize = 1;
        for (part, &dim) in map.iter().enumerate().rev() {
            starts[dim] = coordinate(0, part)?;
            let len = coordinate(count - 1, part)?.checked_sub(starts[dim])?.checked_add(1)?;
            let is_in_turn = |place| coordinate(place, part) == Some(starts[dim] + place / run % len);
            run = run.checked_mul(len).filter(|_| (0..count).all(is_in_turn))?;
            sizes[dim] *= len;
        }
        let is_inside = (0..dims.len()).all(|dim| starts[dim].saturating_add(sizes[dim]) <= dims[dim]);
        (run == count && is_inside).then_some(Window { starts, sizes })
    }
}

/// An element of some indices, unless it is negative.
fn position_in(indices: &Tensor, position: usize) -> Option<usize> {
    indices.scalar_at(position % indices.shape().len()).integer()?.try_into().ok()
}
