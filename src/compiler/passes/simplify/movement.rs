//! Identities of the operations that move elements.

use smallvec::smallvec;

use super::arithmetic::Simpler;
use super::{ScopeKind, Simplifier};
use crate::compiler::analysis::{combiner, inverse, is_view};
use crate::diagnostic::Diagnostic;
use crate::ir::{Instruction, Op, Value};
use crate::ops::DotDimensions;
use crate::tensor::{Dims, Shape};

/// A reduction of this few elements, such as the three of a position, fuses better as element-wise operations.
const SHORT_REDUCTION: usize = 4;

/// A matrix row shorter than this wastes much of the vectors that hold it.
const SHORT_ROW: usize = 24;

impl Simplifier<'_> {
    pub(super) fn simplify_movement(&mut self, op: &Op, operands: &[Value], shape: &Shape) -> Simpler {
        let Some(&operand) = operands.first() else { return Ok(None) };
        let (from, dims) = (self.shape(operand).clone(), shape.dims());
        if let Some(scalar) = self.splat_of(operand)
            && (is_view(op) || matches!(op, Op::DynamicSlice | Op::Gather(_)))
        {
            return self.splat(scalar, dims).map(Some);
        }
        let keeps_order = match op {
            Op::Broadcast { dimensions } => from.len() == shape.len() && is_ascending(dimensions, from.dims()),
            Op::Transpose { permutation } => is_ascending(permutation, dims),
            Op::Reverse { dimensions } => dimensions.iter().all(|&dim| dims[dim] == 1),
            Op::Slice { .. } | Op::DynamicSlice | Op::Concatenate { .. } => from.len() == shape.len(),
            Op::Pad { low, interior } => {
                from == *shape && low.iter().all(|&low| low == 0) && interior.iter().all(|&gap| gap == 0)
            }
            Op::Bitcast => from == *shape,
            _ => false,
        };
        if keeps_order && !shape.is_empty() {
            return self.reshape(operand, dims).map(Some);
        }
        let inner = self.definition(operand).filter(|inner| is_view(&inner.op));
        let composed = match (op, inner.map(|inner| &inner.op)) {
            (Op::Reshape, _) if from == *shape => return Ok(Some(operand)),
            (Op::Reshape, Some(Op::Reshape)) => Some(Op::Reshape),
            (Op::Broadcast { dimensions: outer }, Some(Op::Broadcast { dimensions })) => {
                Some(Op::Broadcast { dimensions: dimensions.iter().map(|&dim| outer[dim]).collect() })
            }
            (Op::Transpose { permutation: outer }, Some(Op::Transpose { permutation })) => {
                Some(Op::Transpose { permutation: outer.iter().map(|&dim| permutation[dim]).collect() })
            }
            (Op::Transpose { permutation }, Some(Op::Broadcast { dimensions })) => {
                let back = inverse(permutation);
                Some(Op::Broadcast { dimensions: dimensions.iter().map(|&dim| back[dim]).collect() })
            }
            _ => None,
        };
        if let (Some(op), Some(source)) = (composed, inner.map(|inner| inner.operands[0])) {
            return self.emit(op, &[source], shape.clone()).map(Some);
        }
        match op {
            Op::Broadcast { .. } if from.len() == 1 && from.rank() > 0 => {
                let scalar = self.reshape(operand, &[])?;
                self.broadcast(scalar, Dims::new(), dims).map(Some)
            }
            Op::DynamicUpdateSlice if self.shape(operands[1]) == shape => Ok(Some(operands[1])),
            Op::DynamicSlice => {
                let start = |(dim, &start): (usize, &Value)| self.known_start(start, from.dims()[dim] - dims[dim]);
                let starts: Option<Dims> = operands[1..].iter().enumerate().map(start).collect();
                starts.map(|starts| self.slice(operand, starts, dims)).transpose()
            }
            Op::Slice { starts, strides } => match self.slice_of_update(operand, starts, strides, dims)? {
                None => self.slice_of_parts(op, operand, dims, 1),
                found => Ok(found),
            },
            Op::Dot(roles) => self.with_narrow_weights(roles, operands, shape),
            Op::Convolution(roles) => self.without_gaps(roles, operands, shape),
            _ => Ok(None),
        }
    }

    /// Swaps the sides of a product whose only use is a transposition, if its rows then need only be moved whole.
    pub(super) fn with_sides_swapped(&mut self, old: &Instruction, permutation: &[usize]) -> Simpler {
        let Some(Instruction { op: Op::Dot(roles), operands, .. }) = self.old_definitions.get(old.operands[0]) else {
            return Ok(None);
        };
        let (product, shape) = (self.old.shape(old.operands[0]), self.old.shape(old.results[0]));
        let (batch, left) = (roles.lhs_batch.len(), self.old.shape(operands[0]).rank() - roles.lhs_contracting.len());
        let order: Dims = (0..batch).chain(left..product.rank()).chain(batch..left).collect();
        let inner = |order: &[usize]| order.iter().copied().rfind(|&axis| product.dims()[axis] > 1);
        let is_long = |axis: &usize| (batch..left).contains(axis) && product.dims()[*axis] >= SHORT_ROW;
        let is_matrix = product.dims()[left..].iter().any(|&len| len > 1);
        if !is_matrix
            || inner(permutation).filter(is_long).is_none_or(|axis| Some(axis) != inner(&order))
            || self.old_uses[old.operands[0].index()] > 1
            || self.sites[self.renamed[old.operands[0].index()].index()].depth + 1 < self.scopes.len()
        {
            return Ok(None);
        }
        let swapped = DotDimensions {
            lhs_batch: roles.rhs_batch.clone(),
            rhs_batch: roles.lhs_batch.clone(),
            lhs_contracting: roles.rhs_contracting.clone(),
            rhs_contracting: roles.lhs_contracting.clone(),
        };
        let dims: Dims = order.iter().map(|&axis| product.dims()[axis]).collect();
        let operands = self.renamed(&[operands[1], operands[0]]);
        let product = self.emit(Op::Dot(Box::new(swapped)), &operands, Shape::new(shape.element_type(), &dims)?)?;
        let back = inverse(&order);
        let permutation = permutation.iter().map(|&axis| back[axis]).collect();
        self.emit(Op::Transpose { permutation }, &[product], shape.clone()).map(Some)
    }

    /// Has a tall matrix that a loop multiplies by vectors stored by columns, since short rows fill no vector.
    pub(super) fn lay_out_invariant_matrix(&mut self, operands: &mut [Value]) -> Result<(), Diagnostic> {
        for (side, other) in [(0, 1), (1, 0)] {
            let (matrix, shape) = (operands[side], self.shape(operands[side]).clone());
            let &[rows, columns] = shape.dims() else { continue };
            let inner_scopes = &self.scopes[self.sites[matrix.index()].depth + 1..];
            if (2..SHORT_ROW).contains(&columns)
                && rows >= 2 * SHORT_ROW
                && self.shape(operands[other]).len() <= rows
                && inner_scopes.first().is_some_and(|scope| scope.kind == ScopeKind::Loop)
                && !self.definition(matrix).is_some_and(|definition| matches!(definition.op, Op::Transpose { .. }))
            {
                let transpose = Op::Transpose { permutation: smallvec![1, 0] };
                let transposed = self.rearrange(transpose.clone(), &[matrix], &[columns, rows])?;
                let stored = self.rearrange(Op::Barrier, &[transposed], &[columns, rows])?;
                operands[side] = self.emit(transpose, &[stored], shape)?;
            }
        }
        Ok(())
    }

    pub(super) fn short_reduction(&mut self, old: &Instruction, operands: &[Value], reduced: &[usize]) -> Simpler {
        let (from, result) = (self.shape(operands[0]).clone(), self.old.shape(old.results[0]));
        let long: Dims = reduced.iter().copied().filter(|&dim| from.dims()[dim] != 1).collect();
        let (dimension, count) = match long[..] {
            [] => (None, 1),
            [dimension] => (Some(dimension), from.dims()[dimension]),
            _ => return Ok(None),
        };
        let Some(op) =
            combiner(&old.regions[0]).filter(|_| count == 1 || (count <= SHORT_REDUCTION && result.len() > 16))
        else {
            return Ok(None);
        };
        let mut total = self.broadcast(operands[1], Dims::new(), result.dims())?;
        for step in 0..count {
            let (mut starts, mut dims): (Dims, Dims) = (smallvec![0; from.rank()], from.dims().into());
            if let Some(dimension) = dimension {
                (starts[dimension], dims[dimension]) = (step, 1);
            }
            let part = self.slice(operands[0], starts, &dims)?;
            let part = self.reshape(part, result.dims())?;
            total = self.binary(op, total, part)?;
        }
        Ok(Some(total))
    }
}

/// Whether the numbers rise, leaving out those whose size is 1.
fn is_ascending(numbers: &[usize], sizes: &[usize]) -> bool {
    numbers.iter().zip(sizes).filter(|(_, size)| **size != 1).map(|(number, _)| number).is_sorted()
}
