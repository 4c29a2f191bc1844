//! Removes instructions, carried values and branch results that nothing needs.

use crate::compiler::analysis::has_effects;
use crate::ir::{Block, Function, Instruction, Op, Value};

pub(super) fn remove_dead_code(function: &mut Function) {
    let mut liveness = Liveness {
        sources: vec![Source::Outside; function.values.len()],
        live: vec![false; function.values.len()],
        pending: function.body.results.clone(),
    };
    liveness.survey(&function.body);
    while let Some(value) = liveness.pending.pop() {
        liveness.mark(value);
    }
    let live = liveness.live;
    sweep(&mut function.body, &live);
}

#[derive(Clone, Copy)]
enum Source<'f> {
    Outside,
    /// An instruction's result, or the parameter of a loop's region that stands for it.
    Result(&'f Instruction, usize),
}

struct Liveness<'f> {
    sources: Vec<Source<'f>>,
    live: Vec<bool>,
    pending: Vec<Value>,
}

impl<'f> Liveness<'f> {
    fn survey(&mut self, block: &'f Block) {
        for instruction in &block.instructions {
            let carried = instruction.regions.iter().filter(|_| instruction.op.is_loop());
            for values in carried.map(|region| &region.parameters[..]).chain([&instruction.results[..]]) {
                // A counted loop's last parameter, the trip's number, is no part of the state.
                for (position, value) in values.iter().enumerate().take(instruction.results.len()) {
                    self.sources[value.index()] = Source::Result(instruction, position);
                }
            }
            instruction.regions.iter().for_each(|region| self.survey(region));
            if has_effects(instruction) {
                self.keep(instruction);
            }
        }
    }

    /// Notes what an instruction needs if it runs at all.
    fn keep(&mut self, instruction: &Instruction) {
        match instruction.op {
            Op::While => self.pending.extend(&instruction.regions[0].results),
            Op::For { .. } => {}
            Op::Case => self.pending.extend(&instruction.operands),
            _ => {
                self.pending.extend(&instruction.operands);
                self.pending.extend(instruction.regions.iter().flat_map(|region| &region.results));
            }
        }
    }

    fn mark(&mut self, value: Value) {
        let Source::Result(instruction, position) = self.sources[value.index()] else { return };
        if std::mem::replace(&mut self.live[instruction.results[position].index()], true) {
            return;
        }
        self.keep(instruction);
        match instruction.op {
            Op::While | Op::For { .. } => {
                let body = &instruction.regions[instruction.regions.len() - 1];
                self.pending.extend([instruction.operands[position], body.results[position]]);
            }
            Op::Case => self.pending.extend(instruction.regions.iter().map(|branch| branch.results[position])),
            _ => instruction.results.iter().for_each(|result| self.live[result.index()] = true),
        }
    }
}

fn sweep(block: &mut Block, live: &[bool]) {
    block.instructions.retain_mut(|instruction| {
        let is_live = |result: &Value| live[result.index()];
        if !instruction.results.iter().any(is_live) && !has_effects(instruction) {
            return false;
        }
        instruction.regions.iter_mut().for_each(|region| sweep(region, live));
        if instruction.op.is_loop() || instruction.op == Op::Case {
            let results = instruction.results.clone();
            let kept = |values: &[Value]| -> Vec<Value> {
                let is_kept = |&(position, _): &(usize, &Value)| results.get(position).is_none_or(is_live);
                values.iter().enumerate().filter(is_kept).map(|(_, &value)| value).collect()
            };
            for (position, region) in instruction.regions.iter_mut().enumerate() {
                region.parameters = kept(&region.parameters);
                let is_condition = instruction.op == Op::While && position == 0;
                if !is_condition {
                    region.results = kept(&region.results);
                }
            }
            if instruction.op.is_loop() {
                instruction.operands = kept(&instruction.operands).into();
            }
            instruction.results = kept(&results).into();
        }
        true
    });
}
