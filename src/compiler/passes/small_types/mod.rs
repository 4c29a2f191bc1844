//! Takes all computation off the [small](ElementType::is_small) types, which only store numbers.
//!
//! First [`widen_arithmetic`] puts each operation between conversions, as XLA does. The other passes see those, and can
//! tell what a tensor of weights is made of. Just before lowering, [`spell_out_conversions`] writes each conversion in
//! operations on 32-bit lanes. What is left only moves bytes, so no code generator knows these types.

mod conversions;
mod widen;

pub(in crate::compiler) use conversions::spell_out_conversions;
pub(super) use widen::widen_arithmetic;

use crate::diagnostic::Diagnostic;
use crate::ir::{Block, Emitter, Function, Instruction, Op, Value, Values};
use crate::tensor::ElementType;

type Result<T> = std::result::Result<T, Diagnostic>;

/// The narrowest type that holds every value of `element` and that the kernels of products take.
pub(super) fn for_products(element: ElementType) -> ElementType {
    match element {
        _ if !element.is_small() => element,
        _ if element.is_float() => ElementType::BF16,
        _ => ElementType::I8,
    }
}

pub(super) fn has_small_types(function: &Function) -> bool {
    function.values.iter().any(|shape| shape.element_type().is_small())
}

/// Offers each instruction to `replace`, which may change its operands, or emit the values that take the place of its
/// results. The regions of one that stays are offered next.
pub(super) fn replace_instructions(
    function: &mut Function,
    mut replace: impl FnMut(&mut Emitter, &mut Instruction) -> Result<Option<Values>>,
) -> Result<()> {
    let mut renamed: Vec<Value> = (0..function.values.len() as u32).map(Value).collect();
    Emitter::rewrite(function, |out, body| replace_in_block(out, body, &mut renamed, &mut replace))
}

fn replace_in_block(
    out: &mut Emitter,
    block: &mut Block,
    renamed: &mut [Value],
    replace: &mut impl FnMut(&mut Emitter, &mut Instruction) -> Result<Option<Values>>,
) -> Result<()> {
    let start = out.open_block();
    for mut instruction in std::mem::take(&mut block.instructions) {
        instruction.operands.iter_mut().for_each(|operand| *operand = renamed[operand.index()]);
        out.place = instruction.place.clone();
        if let Some(values) = replace(out, &mut instruction).map_err(|error| error.or_at(&instruction.place))? {
            instruction.results.iter().zip(values).for_each(|(old, new)| renamed[old.index()] = new);
            continue;
        }
        instruction.regions.iter_mut().try_for_each(|region| replace_in_block(out, region, renamed, replace))?;
        out.keep(instruction);
    }
    block.results.iter_mut().for_each(|result| *result = renamed[result.index()]);
    block.instructions = out.close_block(start);
    Ok(())
}

/// The same bytes as another type of their size.
fn reinterpret(out: &mut Emitter, value: Value, element: ElementType) -> Value {
    if out.element(value) == element { value } else { out.retyped(Op::Bitcast, &[value], element) }
}
