//! Leaves narrow weights as they are stored, for a product that is bound by reading them. Its kernel widens them.

use smallvec::smallvec;

use super::Simplifier;
use super::arithmetic::Simpler;
use crate::compiler::passes::legalize::widens_in_kernel;
use crate::compiler::passes::pack::LEAST_WEIGHTS;
use crate::compiler::passes::small_types::for_products;
use crate::ir::{Instruction, Op, Value};
use crate::ops::DotDimensions;
use crate::tensor::{BinaryOp, Dims, ElementType, Shape};

/// With more rows, a product waits on its arithmetic, and widening in the kernel would add to that.
const MOST_ROWS: usize = 16;

impl Simplifier<'_> {
    /// Takes `x · (widen(w) * scale)` to `(x · w) * scale`, if the scale is the same for all the terms of each sum.
    pub(super) fn with_narrow_weights(&mut self, roles: &DotDimensions, operands: &[Value], shape: &Shape) -> Simpler {
        let side = usize::from(self.shape(operands[1]).len() >= self.shape(operands[0]).len());
        let (weights, summed) = (self.shape(operands[side]), [&roles.lhs_contracting, &roles.rhs_contracting][side]);
        let (&[first, second], &[summed]) = (weights.dims(), &summed[..]) else { return Ok(None) };
        let is_single = |value: &Value| self.shape(*value).element_type() == ElementType::F32;
        let is_bound = weights.len() >= LEAST_WEIGHTS && shape.len() <= MOST_ROWS * [second, first][summed];
        if !is_bound
            || !roles.lhs_batch.is_empty()
            || shape.element_type() != ElementType::F32
            || !operands.iter().all(is_single)
        {
            return Ok(None);
        }
        let (stored, summed) = match self.definition(operands[side]) {
            Some(Instruction { op: Op::Transpose { permutation }, operands, .. }) => (operands[0], permutation[summed]),
            _ => (operands[side], summed),
        };
        let factors = match self.definition(stored) {
            Some(Instruction { op: Op::Binary(BinaryOp::Multiply), operands, .. }) => {
                vec![(operands[0], Some(operands[1])), (operands[1], Some(operands[0]))]
            }
            _ => vec![(stored, None)],
        };
        let found = factors.into_iter().find_map(|(wide, scale)| {
            let narrow = self.definition(wide).filter(|widening| widening.op == Op::Convert)?.operands[0];
            let element = self.shape(narrow).element_type();
            let can_be_packed = element.is_small() && element.is_integer() && self.sites[narrow.index()].constant;
            let fits = widens_in_kernel(for_products(element))
                && !can_be_packed
                && scale.is_none_or(|scale| self.is_uniform(scale, summed));
            fits.then_some((narrow, scale))
        });
        let Some((narrow, scale)) = found else { return Ok(None) };

        let (mut roles, mut operands) = (roles.clone(), [operands[0], operands[1]]);
        *[&mut roles.lhs_contracting, &mut roles.rhs_contracting][side] = smallvec![summed];
        let stored = self.shape(narrow).with_element(for_products(self.shape(narrow).element_type()));
        operands[side] = self.emit(Op::Convert, &[narrow], stored)?;
        let product = self.emit(Op::Dot(Box::new(roles)), &operands, shape.clone())?;
        let Some(scale) = scale else { return Ok(Some(product)) };
        let mut line = Dims::from_slice(self.shape(scale).dims());
        line[summed] = 1;
        let scale = self.slice(scale, smallvec![0; 2], &line)?;
        let scale = self.reshape(scale, &[line[1 - summed]])?;
        let scale = self.broadcast(scale, smallvec![side * (shape.rank() - 1)], shape.dims())?;
        self.binary(BinaryOp::Multiply, product, scale).map(Some)
    }

    /// Whether a value is plainly the same all along an axis.
    fn is_uniform(&self, value: Value, axis: usize) -> bool {
        match self.definition(value) {
            Some(Instruction { op: Op::Broadcast { dimensions }, operands, .. }) => {
                dimensions.iter().zip(self.shape(operands[0]).dims()).all(|(&dim, &len)| dim != axis || len == 1)
            }
            _ => self.splat_of(value).is_some(),
        }
    }
}
