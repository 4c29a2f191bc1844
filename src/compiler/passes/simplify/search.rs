//! Turns `argmax` and `argmin`, which compare pairs one after another, into two reductions that run in vectors.

use smallvec::smallvec;

use super::Simplifier;
use super::emit::Emitted;
use crate::diagnostic::Diagnostic;
use crate::ir::{Block, Emitter, Instruction, Op, Value};
use crate::tensor::{BinaryOp, Comparison, Dims, Relation, Scalar, Shape};

/// A shorter search is over before two passes would have begun.
const MIN_LENGTH: usize = 16;

impl Simplifier<'_> {
    /// The position that a reduction of values and their positions finds, if it is the first of the extreme values.
    pub(super) fn position_of_extreme(
        &mut self,
        old: &Instruction,
        operands: &[Value],
        reduced: &[usize],
    ) -> Result<Option<Value>, Diagnostic> {
        let (&[values, positions, initial, first], &[dimension]) = (operands, reduced) else { return Ok(None) };
        let (shape, index) = (self.shape(values).clone(), self.shape(positions).element_type());
        let Some(op) = self.extreme_sought(&old.regions[0]) else { return Ok(None) };
        let (length, nowhere) = (shape.dims()[dimension], Scalar::identity(BinaryOp::Minimum, index));
        if length < MIN_LENGTH
            || shape.element_type().is_complex()
            || nowhere.integer().is_none_or(|most| most < length as i128)
            || self.definition(positions).map(|iota| &iota.op) != Some(&Op::Iota { dimension })
            || self.splat_of(initial) != Some(Scalar::identity(op, shape.element_type()))
            || self.splat_of(first) != Some(Scalar::zero(index))
        {
            return Ok(None);
        }
        let result = self.old.shape(old.results[0]);
        let extreme = self.reduction(op, values, dimension, result.clone())?;
        let extreme =
            self.broadcast(extreme, (0..shape.rank()).filter(|&dim| dim != dimension).collect(), shape.dims())?;
        let (is_equal, is_nan) =
            (self.compare(Relation::Equal, values, extreme)?, self.compare(Relation::NotEqual, values, values)?);
        let (is_extreme, nowhere) = (self.binary(BinaryOp::Or, is_equal, is_nan)?, self.splat(nowhere, shape.dims())?);
        let candidates = self.select(is_extreme, positions, nowhere)?;
        self.reduction(BinaryOp::Minimum, candidates, dimension, result.with_element(index)).map(Some)
    }

    fn reduction(&mut self, op: BinaryOp, operand: Value, dimension: usize, result: Shape) -> Emitted {
        let initial = self.splat(Scalar::identity(op, result.element_type()), &[])?;
        let region = Emitter::rewrite(&mut self.new, |out, _| {
            out.place = self.place.clone();
            out.combiner(op, result.element_type())
        })?;
        // The region's values are never looked up, but each value has a site.
        self.sites.resize(self.new.values.len(), self.sites[initial.index()]);
        let dimensions: Dims = smallvec![dimension];
        Ok(self.insert(Op::Reduce { dimensions }, smallvec![operand, initial], vec![region], &[result])[0])
    }

    /// Maximum or minimum, if a region keeps the held pair when its value is better or NaN, or ties and comes first.
    fn extreme_sought(&self, region: &Block) -> Option<BinaryOp> {
        let (&[held, held_at, offered, offered_at], &[value, position]) = (&region.parameters[..], &region.results[..])
        else {
            return None;
        };
        let operands = |value: Value, op: Op| {
            self.old_definitions
                .get(value)
                .filter(|definition| definition.op == op)
                .map(|definition| &definition.operands[..])
        };
        let compares = |value, relation, pair: [Value; 2]| {
            operands(value, Op::Compare(Comparison { relation, total_order: false })) == Some(&pair[..])
        };
        let &[keeps, kept, taken] = operands(value, Op::Select)? else { return None };
        let &[keeps_position, kept_at, taken_at] = operands(position, Op::Select)? else { return None };
        let &[is_better, is_nan] = operands(keeps, Op::Binary(BinaryOp::Or))? else { return None };
        let &[keeps_too, wins_tie] = operands(keeps_position, Op::Binary(BinaryOp::Or))? else { return None };
        let &[ties, is_earlier] = operands(wins_tie, Op::Binary(BinaryOp::And))? else { return None };
        let matches = [kept, taken, kept_at, taken_at, keeps_too] == [held, offered, held_at, offered_at, keeps]
            && compares(is_nan, Relation::NotEqual, [held, held])
            && compares(ties, Relation::Equal, [held, offered])
            && compares(is_earlier, Relation::Less, [held_at, offered_at]);
        let extremes = [(Relation::Greater, BinaryOp::Maximum), (Relation::Less, BinaryOp::Minimum)];
        extremes
            .into_iter()
            .find(|&(relation, _)| matches && compares(is_better, relation, [held, offered]))
            .map(|(_, op)| op)
    }
}
