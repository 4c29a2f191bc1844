//! What fusion knows about each value before it starts.

use super::elementwise_expr;
use crate::compiler::analysis::{Definitions, is_elementwise, is_view, splat};
use crate::ir::{Block, Function, Instruction, Op, Value};
use crate::plan::NodeId;

/// How many cheap operations are worth repeating to spare a large temporary.
const MAX_REPEATED_OPS: usize = 4;

#[derive(Clone, Copy, Default)]
pub(super) struct Fact {
    /// How many blocks enclose the definition.
    pub depth: usize,
    pub uses: usize,
    /// Whether something would like to update it in place.
    pub overwritten: bool,
    /// Whether it reads from a tensor that an earlier instruction would like to update in place.
    pub follows_update: bool,
    /// Whether it is read after something would like to update it in place.
    pub is_read_late: bool,
    /// How many stored elements it takes to compute the value, and how many operations for each of its elements.
    sources: usize,
    ops: usize,
}

pub(super) struct Facts<'f> {
    pub definitions: Definitions<'f>,
    function: &'f Function,
    facts: Vec<Fact>,
}

impl<'f> Facts<'f> {
    pub(super) fn of(function: &'f Function) -> Self {
        let fact = |shape: &crate::tensor::Shape| Fact { sources: shape.len(), ..Fact::default() };
        let mut facts = Self {
            definitions: Definitions::of(function),
            function,
            facts: function.values.iter().map(fact).collect(),
        };
        facts.survey(&function.body, 0);
        facts
    }

    pub(super) fn get(&self, value: Value) -> Fact {
        self.facts[value.index()]
    }

    /// The value whose buffer this one shares.
    pub(super) fn root(&self, mut value: Value) -> Value {
        while let Some(Instruction { op: Op::Reshape, operands, .. }) = self.definitions.get(value) {
            value = operands[0];
        }
        value
    }

    /// Whether a value is much larger than what it is made from, and cheap to make again, as `x[:, None] - x` is.
    pub(super) fn is_cheap_expansion(&self, value: Value) -> bool {
        let fact = self.get(value);
        fact.ops <= MAX_REPEATED_OPS && fact.sources.saturating_mul(8) <= self.function.shape(value).len()
    }

    fn survey(&mut self, block: &Block, depth: usize) {
        block.parameters.iter().for_each(|parameter| self.facts[parameter.index()].depth = depth);
        for instruction in &block.instructions {
            instruction.operands.iter().for_each(|operand| self.facts[operand.index()].uses += 1);
            instruction.results.iter().for_each(|result| self.facts[result.index()].depth = depth);
            instruction.regions.iter().for_each(|region| self.survey(region, depth + 1));
            if let (Some(&source), [result]) = (instruction.operands.first(), &instruction.results[..]) {
                self.facts[result.index()].follows_update = self.get(self.root(source)).overwritten;
            }
            for &operand in &instruction.operands {
                let root = self.root(operand);
                self.facts[root.index()].is_read_late |= self.get(root).overwritten;
            }
            let updated = match instruction.op {
                Op::DynamicUpdateSlice | Op::Scatter(_) | Op::While | Op::For { .. } => {
                    &instruction.operands[..instruction.results.len()]
                }
                _ => &[],
            };
            for &value in updated {
                let root = self.root(value);
                self.facts[root.index()].overwritten = true;
            }
            self.weigh(instruction);
        }
        block.results.iter().for_each(|result| self.facts[result.index()].uses += 1);
    }

    fn weigh(&mut self, instruction: &Instruction) {
        let (op, operands) = (&instruction.op, &instruction.operands);
        let (sources, ops) = if matches!(op, Op::Iota { .. }) || splat(op).is_some() {
            (0, 0)
        } else if matches!(op, Op::Broadcast { .. }) {
            (self.function.shape(operands[0]).len(), 0)
        } else if is_view(op) || (is_elementwise(op) && is_cheap(op)) {
            let distinct = operands.iter().enumerate().filter(|&(at, operand)| !operands[..at].contains(operand));
            distinct
                .map(|(_, &operand)| self.get(operand))
                .fold((0, usize::from(!is_view(op))), |(sources, ops), fact| {
                    (fact.sources.saturating_add(sources), fact.ops.saturating_add(ops))
                })
        } else {
            return;
        };
        let fact = &mut self.facts[instruction.results[0].index()];
        (fact.sources, fact.ops) = (sources, ops);
    }
}

/// Whether an element-wise op is better repeated than stored.
fn is_cheap(op: &Op) -> bool {
    let cost = elementwise_expr(op, &[NodeId(0); 3]).and_then(|expr| expr.cost());
    cost.is_none_or(|cost| cost.is_worth_repeating)
}
