//! The clean-ups that are made on a finished function.

use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::{Function, Inst, InstBuilder, InstructionData, Opcode, Value};

/// Subtracts instead of negating, and removes what nothing uses.
pub(super) fn clean_up(function: &mut Function) {
    let layout = &function.layout;
    let instructions: Vec<Inst> = layout.blocks().flat_map(|block| layout.block_insts(block)).collect();
    instructions.iter().for_each(|&instruction| absorb_negation(function, instruction));
    let mut uses = SecondaryMap::<Value, u32>::new();
    // Blocks are laid out as they were filled, so every use comes after its definition.
    for &instruction in instructions.iter().rev() {
        let (opcode, results) = (function.dfg.insts[instruction].opcode(), function.dfg.inst_results(instruction));
        if !results.is_empty() && !opcode.is_call() && results.iter().all(|&result| uses[result] == 0) {
            function.layout.remove_inst(instruction);
            continue;
        }
        function.dfg.inst_values(instruction).for_each(|value| uses[value] += 1);
    }
}

/// A negation takes three instructions on x86, and none as the sign of a sum.
fn absorb_negation(function: &mut Function, sum: Inst) {
    let dfg = &function.dfg;
    let InstructionData::Binary { opcode: opcode @ (Opcode::Fadd | Opcode::Fsub), args: [left, right] } =
        dfg.insts[sum]
    else {
        return;
    };
    let negated = |value| match dfg.insts[dfg.value_def(value).inst()?] {
        InstructionData::Unary { opcode: Opcode::Fneg, arg } => Some(arg),
        _ => None,
    };
    match (opcode, negated(left), negated(right)) {
        (Opcode::Fadd, _, Some(right)) => function.replace(sum).fsub(left, right),
        (Opcode::Fadd, Some(left), None) => function.replace(sum).fsub(right, left),
        (_, _, Some(right)) => function.replace(sum).fadd(left, right),
        _ => return,
    };
}
