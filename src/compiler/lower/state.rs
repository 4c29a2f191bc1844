//! Decides whether a fed-back argument is updated where it lies.
//!
//! That pays only if its result is the argument with some slices changed. A result that is computed whole is better
//! written to a second buffer, because the two then change places at no cost.

use rustc_hash::FxHashMap;

use crate::ir::{Block, Instruction, Op, Value};

/// The instruction that defines each value of a function, and which of its results the value is.
pub(super) struct Definitions<'a>(FxHashMap<Value, (&'a Instruction, usize)>);

impl<'a> Definitions<'a> {
    pub fn of(body: &'a Block) -> Self {
        let (mut definitions, mut blocks) = (FxHashMap::default(), vec![body]);
        while let Some(block) = blocks.pop() {
            for instruction in &block.instructions {
                definitions
                    .extend(instruction.results.iter().enumerate().map(|(at, &value)| (value, (instruction, at))));
                blocks.extend(&instruction.regions);
            }
        }
        Self(definitions)
    }

    /// The value that becomes `value` through updates of slices alone, which may be `value` itself.
    pub fn origin(&self, value: Value) -> Value {
        self.follow(value, &mut FxHashMap::default())
    }

    /// `known` keeps a chain of branches from being followed once for each way through it.
    fn follow(&self, start: Value, known: &mut FxHashMap<Value, Value>) -> Value {
        let (mut value, mut passed) = (start, Vec::new());
        while let Some(&(instruction, at)) = self.0.get(&value) {
            if let Some(&origin) = known.get(&value) {
                value = origin;
                break;
            }
            passed.push(value);
            let Instruction { op, operands, regions, .. } = instruction;
            let earlier = match op {
                Op::DynamicUpdateSlice | Op::Scatter(_) | Op::Reshape | Op::Barrier => Some(operands[at]),
                Op::While | Op::For { .. } => {
                    let body =
                        regions.last().filter(|body| self.follow(body.results[at], known) == body.parameters[at]);
                    body.map(|_| operands[at])
                }
                Op::Case => {
                    let origins: Vec<_> = regions.iter().map(|branch| self.follow(branch.results[at], known)).collect();
                    origins.first().copied().filter(|first| origins.iter().all(|origin| origin == first))
                }
                _ => None,
            };
            let Some(earlier) = earlier else { break };
            value = earlier;
        }
        known.extend(passed.into_iter().map(|passed| (passed, value)));
        value
    }
}
