//! The clean-ups that are made on a finished function.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::{Function, Inst, InstBuilder, InstructionData, Opcode, Value};

/// Subtracts instead of negating, removes what nothing uses and, if `fuses`, merges each multiplication into the one sum that uses it.
pub(super) fn remove_dead_code_and_fuse(function: &mut Function, fuses: bool) {
    let layout = &function.layout;
    let instructions: Vec<Inst> = layout.blocks().flat_map(|block| layout.block_insts(block)).collect();
    instructions.iter().for_each(|&instruction| absorb_negation(function, instruction));
    let mut uses = SecondaryMap::<Value, u32>::new();
    let mut sums = Vec::new();
    // Blocks are laid out as they were filled, so every use comes after its definition.
    for &instruction in instructions.iter().rev() {
        let (opcode, results) = (function.dfg.insts[instruction].opcode(), function.dfg.inst_results(instruction));
        if !results.is_empty() && !opcode.is_call() && results.iter().all(|&result| uses[result] == 0) {
            function.layout.remove_inst(instruction);
            continue;
        }
        function.dfg.inst_values(instruction).for_each(|value| uses[value] += 1);
        sums.extend((fuses && matches!(opcode, Opcode::Fadd | Opcode::Fsub)).then_some(instruction));
    }
    sums.into_iter().for_each(|sum| _ = fuse(function, sum, &uses));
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

fn fuse(function: &mut Function, sum: Inst, uses: &SecondaryMap<Value, u32>) -> Option<()> {
    let dfg = &function.dfg;
    let (terms, subtracts) = (dfg.inst_args(sum), dfg.insts[sum].opcode() == Opcode::Fsub);
    let product = |side: usize| {
        let product =
            dfg.value_def(terms[side]).inst().filter(|&product| dfg.insts[product].opcode() == Opcode::Fmul)?;
        (uses[terms[side]] == 1).then_some((product, side))
    };
    // The product that was made last is likelier to be the one that the sum waits for.
    let (product, side) = [product(0), product(1)].into_iter().flatten().max()?;
    let (mut factor, other_factor, mut addend) =
        (dfg.inst_args(product)[0], dfg.inst_args(product)[1], terms[1 - side]);
    function.layout.remove_inst(product);
    if subtracts {
        let negated = if side == 0 { &mut addend } else { &mut factor };
        let definition = function.dfg.value_def(*negated).inst().map(|definition| function.dfg.insts[definition]);
        let mut cursor = FuncCursor::new(function).at_inst(sum);
        *negated = match definition {
            Some(InstructionData::UnaryIeee32 { imm, .. }) => cursor.ins().f32const(-imm),
            Some(InstructionData::UnaryIeee64 { imm, .. }) => cursor.ins().f64const(-imm),
            _ => cursor.ins().fneg(*negated),
        };
    }
    function.replace(sum).fma(factor, other_factor, addend);
    Some(())
}
