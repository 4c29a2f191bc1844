//! Which ops are needed, and where their values and words are used.

use smallvec::SmallVec;

use super::instructions::{MachineCode, Op, Read};
use crate::codegen::vector::program::{Address, Value};

#[derive(Clone, Debug, Default)]
pub(super) struct Uses {
    /// The positions in [`Usage::order`] that read the value, the last first.
    pub positions: SmallVec<[u32; 4]>,
    /// Whether single lanes of it are read, from memory.
    pub by_lane: bool,
    /// Whether it is a load that each user does for itself, if it can as a memory operand.
    pub deferred: bool,
}

pub(super) struct Usage {
    /// The program's order, without what is unused.
    pub order: Vec<Value>,
    pub values: Vec<Uses>,
    /// For each word, an estimate of how often it is used.
    pub words: Vec<u64>,
}

impl MachineCode {
    /// Visits the values that an op reads whole.
    pub(super) fn for_each_operand(&self, op: Op, mut visit: impl FnMut(Value)) {
        let distinct = |[a, b, c]: [Value; 3]| [Some(a), (b != a).then_some(b), (c != a && c != b).then_some(c)];
        match op {
            Op::Compute(_, operands) => distinct(operands).into_iter().flatten().for_each(visit),
            Op::Load(Read::Masked(value), _) | Op::Store(_, value, _) => visit(value),
            Op::Call(_, operands, shortcut) => {
                shortcut.iter().flat_map(|shortcut| [shortcut.usual, shortcut.value]).for_each(&mut visit);
                distinct(operands).into_iter().flatten().for_each(visit);
            }
            Op::Begin(index) => self.loops[index as usize].carried.iter().for_each(|carried| visit(carried.initial)),
            Op::End(index) => self.loops[index as usize].carried.iter().for_each(|carried| visit(carried.next)),
            Op::Constant(_) | Op::Load(..) | Op::Repeat(_) | Op::Word(_) | Op::Carried => {}
        }
    }
}

fn address(op: Op) -> Option<Address> {
    match op {
        Op::Load(_, address) | Op::Store(.., address) => Some(address),
        _ => None,
    }
}

impl Usage {
    pub(super) fn new(program: &MachineCode) -> Self {
        let mut values = vec![Uses::default(); program.ops.len()];
        let mut words = vec![0_u64; program.words.len()];
        let mut order = Vec::with_capacity(program.order.len());
        // Positions count from the end until the length is known.
        let mut next_barrier = 0;
        for &value in program.order.iter().rev() {
            let (op, position) = (program.ops[value.index()], order.len() as u32);
            let mut depth = program.depths[value.index()];
            let uses = &mut values[value.index()];
            if matches!(op, Op::Store(..) | Op::Begin(_) | Op::End(_)) {
                next_barrier = position;
            } else if uses.positions.is_empty() && !uses.by_lane {
                continue;
            } else if matches!(op, Op::Load(Read::Whole, _)) && !uses.by_lane {
                // What was hoisted is never stored to. Anything else must be read before the next store.
                let depths = uses
                    .positions
                    .iter()
                    .map(|&at| program.depths[order.get(at as usize).map_or(0, |user: &Value| user.index())]);
                let shallowest = depths.min().unwrap_or(0);
                let hoisted = shallowest > depth
                    && uses
                        .positions
                        .iter()
                        .all(|&at| !matches!(program.ops[order[at as usize].index()], Op::Begin(_)));
                uses.deferred = hoisted || matches!(uses.positions[..], [only] if only >= next_barrier);
                depth = shallowest.max(depth);
            }
            order.push(value);
            program.for_each_operand(op, |operand| values[operand.index()].positions.push(position));
            let address = address(op);
            let lane = if let Op::Repeat(lane) = op {
                Some(lane)
            } else {
                address.and_then(|address| Some(address.dynamic?.0))
            };
            if let Some(lane) = lane {
                values[lane.value.index()].by_lane = true;
            }
            let used = match op {
                Op::Word(word) => [Some(word), None],
                Op::End(index) => [Some(program.loops[index as usize].counter); 2],
                _ => [address.map(|address| address.base), address.and_then(|address| address.cursor)],
            };
            used.into_iter().flatten().for_each(|word| words[word as usize] += 1 << (3 * depth.min(12)));
        }
        order.reverse();
        let last = order.len() as u32;
        values.iter_mut().flat_map(|uses| &mut uses.positions).for_each(|position| *position = last - 1 - *position);
        Self { order, values, words }
    }
}
