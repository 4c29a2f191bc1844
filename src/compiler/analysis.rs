//! Questions about the IR that several passes ask.

use crate::ir::{Block, Function, Instruction, Op, Value};
use crate::ops::rounds;
use crate::tensor::{BinaryOp, Dims, Scalar};

/// Visits every instruction of a block, each before those nested in it.
pub(super) fn for_each_instruction<'f>(block: &'f Block, visit: &mut impl FnMut(&'f Instruction)) {
    for instruction in &block.instructions {
        visit(instruction);
        instruction.regions.iter().for_each(|region| for_each_instruction(region, visit));
    }
}

/// Visits every use of a value in an instruction and its regions.
pub(super) fn for_each_use(instruction: &Instruction, visit: &mut impl FnMut(Value)) {
    instruction.operands.iter().copied().for_each(&mut *visit);
    for region in &instruction.regions {
        region.instructions.iter().for_each(|nested| for_each_use(nested, visit));
        region.results.iter().copied().for_each(&mut *visit);
    }
}

/// By value: how often it is an operand, or the result of a block.
pub(super) fn count_uses(function: &Function) -> Vec<usize> {
    let mut uses = vec![0; function.values.len()];
    let mut count = |value: Value| uses[value.index()] += 1;
    function.body.instructions.iter().for_each(|instruction| for_each_use(instruction, &mut count));
    function.body.results.iter().copied().for_each(count);
    uses
}

fn any_nested(instruction: &Instruction, test: &impl Fn(&Op) -> bool) -> bool {
    test(&instruction.op)
        || instruction.regions.iter().flat_map(|region| &region.instructions).any(|nested| any_nested(nested, test))
}

/// Whether an instruction must run, and in order, even if nothing uses its results.
pub(super) fn has_effects(instruction: &Instruction) -> bool {
    any_nested(instruction, &|op| {
        matches!(op, Op::External { ordered: true, .. } | Op::Callback { .. } | Op::Fail { .. } | Op::Call(_))
    })
}

/// Whether an instruction always ends, and with results that depend on its operands alone.
pub(super) fn is_pure(instruction: &Instruction) -> bool {
    !any_nested(instruction, &|op| {
        matches!(op, Op::External { .. } | Op::Callback { .. } | Op::Fail { .. } | Op::Call(_)) || op.is_loop()
    })
}

/// Whether each element of the result depends only on the operands' elements at the same position.
pub(super) fn is_elementwise(op: &Op) -> bool {
    use Op::*;
    matches!(
        op,
        Unary(_) | Binary(_) | Compare(_) | Select | Fma | MultiplyAdd(_) | Convert | ReducePrecision { .. } | Barrier
    )
}

/// Whether the op only picks elements of its one operand, by a rule known ahead.
pub(super) fn is_view(op: &Op) -> bool {
    matches!(op, Op::Broadcast { .. } | Op::Reshape | Op::Transpose { .. } | Op::Reverse { .. } | Op::Slice { .. })
}

/// The operation, if all that a region does is to apply one to its two parameters.
pub(super) fn combiner(region: &Block) -> Option<BinaryOp> {
    let (&[left, right], [only]) = (&region.parameters[..], &region.instructions[..]) else { return None };
    let Op::Binary(op) = only.op else { return None };
    let applies = only.operands[..] == [left, right] || (op.is_reduction() && only.operands[..] == [right, left]);
    (applies && only.results[..] == region.results[..]).then_some(op)
}

/// What a scatter's region does with an element and its update, if that is simple: `None` is for taking the update.
pub(super) fn scatter_combiner(region: &Block) -> Option<Option<BinaryOp>> {
    let overwrites = region.parameters.len() == 2 && region.results[0] == region.parameters[1];
    if overwrites { Some(None) } else { combiner(region).map(Some) }
}

/// The permutation that undoes another.
pub(super) fn inverse(permutation: &[usize]) -> Dims {
    let mut inverse = Dims::from_elem(0, permutation.len());
    permutation.iter().enumerate().for_each(|(to, &from)| inverse[from] = to);
    inverse
}

/// Whether a region computes anything that may be rounded, unlike one that only compares and selects.
pub(super) fn region_rounds(function: &Function, region: &Block) -> bool {
    region.instructions.iter().any(|Instruction { op, results, .. }| {
        let element = results.first().map(|&result| function.shape(result).element_type());
        match (op, element) {
            (Op::Binary(op), Some(element)) => rounds(*op, element),
            (Op::Fma | Op::MultiplyAdd(_), _) => true,
            _ => false,
        }
    })
}

/// The value of every element, if the op is a constant with just one.
pub(super) fn splat(op: &Op) -> Option<Scalar> {
    match op {
        Op::Constant(tensor) if tensor.shape().len() == 1 => Some(tensor.scalar_at(0)),
        _ => None,
    }
}

/// The instruction that defines each value of a function.
pub(super) struct Definitions<'f>(Vec<Option<&'f Instruction>>);

impl<'f> Definitions<'f> {
    pub(super) fn of(function: &'f Function) -> Self {
        let mut definitions = vec![None; function.values.len()];
        for_each_instruction(&function.body, &mut |instruction| {
            instruction.results.iter().for_each(|result| definitions[result.index()] = Some(instruction));
        });
        Self(definitions)
    }

    /// `None` for a block's parameter.
    pub(super) fn get(&self, value: Value) -> Option<&'f Instruction> {
        self.0[value.index()]
    }

    pub(super) fn splat(&self, value: Value) -> Option<Scalar> {
        splat(&self.get(value)?.op)
    }
}
