//! Computes in a wider type whatever would compute on a small one, and converts the result back.
//!
//! The region of a reduction is treated like any other code, so a sum of small floats is rounded at every step, as on XLA.

use smallvec::smallvec;

use super::{Result, for_products, has_small_types, reinterpret, replace_instructions};
use crate::compiler::analysis::combiner;
use crate::ir::{Block, Emitter, Function, Instruction, Op, Value, Values};
use crate::ops::{CollectiveKind, External, LibraryOp, rounds};
use crate::tensor::ElementType::{F16, F32, I2, I4, I8, I32, U2, U4, U8};
use crate::tensor::{BinaryOp, ElementType, Relation, Shape, SmallFloat, Specials, UnaryOp};

pub(in crate::compiler) fn widen_arithmetic(function: &mut Function) -> Result<()> {
    if has_small_types(function) { replace_instructions(function, widen) } else { Ok(()) }
}

fn for_arithmetic(element: ElementType) -> ElementType {
    match element {
        _ if !element.is_small() => element,
        _ if element.is_float() => F32,
        _ if element.is_signed() => I8,
        _ => U8,
    }
}

fn fits_in_f16(element: ElementType) -> bool {
    SmallFloat::of(element).is_some_and(|format| !format.is_exponent_only())
}

fn widen(out: &mut Emitter, instruction: &mut Instruction) -> Result<Option<Values>> {
    let mut values = instruction.operands.iter().chain(&instruction.results);
    let Some(small) = values.find_map(|&value| Some(out.element(value)).filter(|element| element.is_small())) else {
        return Ok(None);
    };
    let (operands, mut regions) = (instruction.operands.clone(), Vec::new());
    match &instruction.op {
        &Op::Unary(op) if op.depends_on_width() => return Ok(Some(smallvec![count_bits(out, op, operands[0])?])),
        &Op::Binary(op) if op.depends_on_width() => {
            return Ok(Some(smallvec![by_width(out, op, [operands[0], operands[1]])?]));
        }
        Op::Dot(_) | Op::Convolution(_) => {
            let has_floats = operands.iter().any(|&operand| out.element(operand).real().is_float());
            let result = |element: ElementType| match element {
                _ if !element.is_small() => element,
                _ if element.is_float() || has_floats => F32,
                _ => I32,
            };
            return Ok(Some(in_types(out, instruction, regions, for_products, result)));
        }
        Op::DynamicSlice | Op::Gather(_) | Op::DynamicUpdateSlice | Op::Scatter(_) => {
            let indices = match instruction.op {
                Op::Scatter(_) => instruction.results.len()..instruction.results.len() + 1,
                Op::DynamicUpdateSlice => 2..operands.len(),
                _ => 1..operands.len(),
            };
            for index in &mut instruction.operands[indices] {
                *index = out.convert(*index, for_arithmetic(out.element(*index)));
            }
            return Ok(None);
        }
        // If no step rounds, converting once at the end gives the same.
        Op::Reduce { .. } | Op::ReduceWindow(_) => match combiner(&instruction.regions[0]) {
            Some(op) if op.is_reduction() && !rounds(op, small) => {
                regions.push(out.combiner(op, for_arithmetic(small))?);
            }
            _ => return Ok(None),
        },
        &Op::Compare(comparison) if comparison.total_order => {
            let [a, b] = [operands[0], operands[1]].map(|x| for_total_order(out, x));
            return Ok(Some(smallvec![out.retyped(Op::Compare(comparison), &[a?, b?], ElementType::Bool)]));
        }
        Op::External { op, .. } if is_reduction(op) => {}
        // XLA computes in `f16`. Rounding twice makes no difference to a sum, a product or a quotient, but may to these.
        Op::Unary(_) | Op::Binary(BinaryOp::Power | BinaryOp::Atan2) if fits_in_f16(small) => {
            let half = |element: ElementType| if element.is_small() { F16 } else { element };
            return Ok(Some(in_types(out, instruction, regions, half, half)));
        }
        Op::Unary(_) | Op::Binary(_) | Op::Compare(_) | Op::Fma | Op::ReducePrecision { .. } => {}
        Op::Iota { .. } | Op::Library(LibraryOp::TopK) => {}
        _ => return Ok(None),
    }
    Ok(Some(in_types(out, instruction, regions, for_arithmetic, for_arithmetic)))
}

/// A NaN that has the code of −0 converts to a positive one, but its sign bit puts it first in the total order.
fn for_total_order(out: &mut Emitter, x: Value) -> Result<Value> {
    let (element, wide) = (out.element(x), out.convert(x, for_arithmetic(out.element(x))));
    if SmallFloat::of(element).is_none_or(|format| format.specials != Specials::NegativeZeroIsNan) {
        return Ok(wide);
    }
    let (is_nan, lowest) = (out.compare(Relation::NotEqual, wide, wide), out.float_like(wide, f64::NEG_INFINITY)?);
    Ok(out.select(is_nan, lowest, wide))
}

fn is_reduction(op: &External) -> bool {
    let External::Collective(collective) = op else { return false };
    matches!(collective.kind, CollectiveKind::AllReduce(_) | CollectiveKind::ReduceScatter(_))
}

/// Emits the same op on operands and results of other types, between conversions.
fn in_types(
    out: &mut Emitter,
    instruction: &Instruction,
    regions: Vec<Block>,
    of_operand: impl Fn(ElementType) -> ElementType,
    of_result: impl Fn(ElementType) -> ElementType,
) -> Values {
    let operands: Values = instruction.operands.iter().map(|&x| out.convert(x, of_operand(out.element(x)))).collect();
    let shapes: Vec<Shape> =
        instruction.results.iter().map(|&x| out.shape(x).with_element(of_result(out.element(x)))).collect();
    let wide = out.push(instruction.op.clone(), &operands, shapes, regions);
    wide.into_iter().zip(&instruction.results).map(|(wide, &result)| out.convert(wide, out.element(result))).collect()
}

/// The bits of a small integer as a whole byte, which is filled with their sign if `signed`, and else with zeros.
fn extended(out: &mut Emitter, x: Value, signed: bool) -> Value {
    let view = [[U2, I2], [U4, I4]][usize::from(out.element(x).bits() == 4)][usize::from(signed)];
    let viewed = reinterpret(out, x, view);
    out.convert(viewed, for_arithmetic(view))
}

fn count_bits(out: &mut Emitter, op: UnaryOp, x: Value) -> Result<Value> {
    let (element, byte) = (out.element(x), extended(out, x, false));
    let spare = if op == UnaryOp::CountLeadingZeros { 8 - element.bits() } else { 0 };
    let count = out.unary(op, byte);
    let count = out.with_integer(BinaryOp::Subtract, count, spare.into())?;
    Ok(out.convert(count, element))
}

fn by_width(out: &mut Emitter, op: BinaryOp, operands: [Value; 2]) -> Result<Value> {
    let element = out.element(operands[0]);
    if let Some(format) = SmallFloat::of(element) {
        return next_after(out, format, operands);
    }
    let signed = op == BinaryOp::ShiftRightArithmetic || op == BinaryOp::MultiplyHigh && element.is_signed();
    let [a, b] = operands.map(|x| extended(out, x, signed));
    let wide = if op == BinaryOp::MultiplyHigh {
        // The whole product fits in the byte.
        let product = out.binary(BinaryOp::Multiply, a, b);
        out.with_integer(BinaryOp::ShiftRightLogical, product, element.bits().into())?
    } else {
        out.binary(op, a, b)
    };
    Ok(out.convert(wide, element))
}

fn next_after(out: &mut Emitter, format: SmallFloat, [x, towards]: [Value; 2]) -> Result<Value> {
    let (element, code) = (out.element(x), reinterpret(out, x, U8));
    let [from, to] = [x, towards].map(|value| out.convert(value, F32));
    let (zero, sign) = (out.float_like(from, 0.0)?, i128::from(format.sign_mask()));
    let code_of = |out: &mut Emitter, number: i128| out.integer_like(code, number);

    let (rises, is_positive) = (out.compare(Relation::Less, from, to), out.compare(Relation::Greater, from, zero));
    let grows = out.compare(Relation::Equal, rises, is_positive);
    let (up, down) = (code_of(out, 1)?, code_of(out, -1)?);
    let step = out.select(grows, up, down);
    let mut next = out.binary(BinaryOp::Add, code, step);
    if format.specials == Specials::NegativeZeroIsNan {
        let (nan, positive_zero) = (code_of(out, sign)?, code_of(out, 0)?);
        let is_nan = out.compare(Relation::Equal, next, nan);
        next = out.select(is_nan, positive_zero, next);
    }
    let least_negative = code_of(out, sign | 1)?;
    let (least, is_zero) = (out.select(rises, up, least_negative), out.compare(Relation::Equal, from, zero));
    let next = out.select(is_zero, least, next);

    let (next, falls) = (reinterpret(out, next, element), out.compare(Relation::Greater, from, to));
    let (moves, is_equal) = (out.binary(BinaryOp::Or, rises, falls), out.compare(Relation::Equal, from, to));
    let nan = out.float_like(x, f64::NAN)?;
    let unmoved = out.select(is_equal, towards, nan);
    Ok(out.select(moves, next, unmoved))
}
