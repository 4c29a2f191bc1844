//! Element-wise functions that are made of several ops.

use super::Result;
use super::precision::widen_half;
use crate::ir::{Emitter, Op, Value, ensure};
use crate::tensor::{BinaryOp, Dims, ElementType, Relation, Shape, UnaryOp};

/// Selects with a predicate that has `dims` or is a scalar.
pub(crate) fn select(
    emitter: &mut Emitter,
    [predicate, on_true, on_false]: [Value; 3],
    dims: &[usize],
) -> Result<Value> {
    let predicate = emitter.spread(predicate, dims)?;
    Ok(emitter.select(predicate, on_true, on_false))
}

/// `min(max(x, low), high)`. Each bound has `dims` or is a scalar.
pub(crate) fn clamp(emitter: &mut Emitter, [low, x, high]: [Value; 3], dims: &[usize]) -> Result<Value> {
    let (low, high) = (emitter.spread(low, dims)?, emitter.spread(high, dims)?);
    let raised = emitter.binary(BinaryOp::Maximum, x, low);
    Ok(emitter.binary(BinaryOp::Minimum, raised, high))
}

pub(crate) fn exp2(emitter: &mut Emitter, x: Value) -> Result<Value> {
    let two = emitter.float_like(x, 2.0)?;
    Ok(emitter.binary(BinaryOp::Power, two, x))
}

pub(crate) fn conjugate(emitter: &mut Emitter, x: Value) -> Value {
    if !emitter.element(x).is_complex() {
        return x;
    }
    let [real, imaginary] = [UnaryOp::Real, UnaryOp::Imag].map(|part| emitter.unary(part, x));
    let negated = emitter.unary(UnaryOp::Negate, imaginary);
    emitter.binary(BinaryOp::Complex, real, negated)
}

/// Whether each element equals `constant`.
pub(crate) fn equals(emitter: &mut Emitter, x: Value, constant: f64) -> Result<Value> {
    // A small float may not hold the constant.
    let x = if emitter.element(x).is_small() { widen_half(emitter, x) } else { x };
    let constant = emitter.float_like(x, constant)?;
    Ok(emitter.compare(Relation::Equal, x, constant))
}

/// Whether each element is an infinity of either sign.
pub(crate) fn is_infinite(emitter: &mut Emitter, x: Value) -> Result<Value> {
    let size = emitter.unary(UnaryOp::Abs, x);
    equals(emitter, size, f64::INFINITY)
}

/// The real part of a complex square is factored, so that it does not cancel or overflow needlessly.
pub(crate) fn square(emitter: &mut Emitter, x: Value) -> Result<Value> {
    if !emitter.element(x).is_complex() {
        return Ok(emitter.binary(BinaryOp::Multiply, x, x));
    }
    let [a, b] = [UnaryOp::Real, UnaryOp::Imag].map(|part| emitter.unary(part, x));
    let [difference, sum, product] =
        [BinaryOp::Subtract, BinaryOp::Add, BinaryOp::Multiply].map(|op| emitter.binary(op, a, b));
    let real = emitter.binary(BinaryOp::Multiply, difference, sum);
    let [size_a, size_b] = [a, b].map(|part| emitter.unary(UnaryOp::Abs, part));
    let (equal, finite) = (emitter.compare(Relation::Equal, size_a, size_b), emitter.unary(UnaryOp::IsFinite, a));
    let (cancels, zero) = (emitter.binary(BinaryOp::And, equal, finite), emitter.float_like(a, 0.0)?);
    let (real, imaginary) = (emitter.select(cancels, zero, real), emitter.binary(BinaryOp::Add, product, product));
    Ok(emitter.binary(BinaryOp::Complex, real, imaginary))
}

/// The narrowest unsigned type that has as many bits, or `u64` for a larger one.
pub(super) fn unsigned(element: ElementType) -> ElementType {
    use ElementType::*;
    [U2, U4, U8, U16, U32].into_iter().find(|unsigned| unsigned.bits() >= element.bits()).unwrap_or(U64)
}

/// Reads the bits of `x` as a tensor of another type. A predicate counts as one bit here, and a small type as the bits
/// that it uses, although each is stored in a byte.
pub(crate) fn bitcast(emitter: &mut Emitter, x: Value, result: &Shape) -> Result<Value> {
    let operand = emitter.shape(x).clone();
    let width = |shape: &Shape| if shape.element_type() == ElementType::Bool { 1 } else { shape.element_type().bits() };
    let packs = width(&operand) < width(result);
    let (fields, words) = if packs { (&operand, result) } else { (result, &operand) };
    if width(fields) == width(words) || width(fields) >= 8 {
        return Ok(emitter.one(Op::Bitcast, &[x], result.clone()));
    }
    let (count, word) = ((width(words) / width(fields)) as usize, unsigned(words.element_type()));
    let fits = width(words) % width(fields) == 0 && fields.dims() == [words.dims(), &[count]].concat();
    ensure!(fits, "{fields} does not hold the bits of {words}");
    let (field, is_bool) = (unsigned(fields.element_type()), fields.element_type() == ElementType::Bool);
    let places = emitter.iota(word, &[count], 0)?;
    let positions = emitter.with_integer(BinaryOp::Multiply, places, width(fields).into())?;
    let positions = emitter.broadcast(positions, fields.dims(), &[words.rank()])?;
    if packs {
        let codes = if is_bool { x } else { emitter.retyped(Op::Bitcast, &[x], field) };
        let wide = emitter.convert(codes, word);
        let placed = emitter.binary(BinaryOp::ShiftLeft, wide, positions);
        let packed = emitter.reduce(BinaryOp::Or, placed, &[words.rank()])?;
        return Ok(emitter.one(Op::Bitcast, &[packed], result.clone()));
    }
    let packed = emitter.retyped(Op::Bitcast, &[x], word);
    let copies = emitter.broadcast(packed, fields.dims(), &(0..words.rank()).collect::<Dims>())?;
    let shifted = emitter.binary(BinaryOp::ShiftRightLogical, copies, positions);
    if is_bool {
        let lowest = emitter.with_integer(BinaryOp::And, shifted, 1)?;
        return Ok(emitter.convert(lowest, ElementType::Bool));
    }
    let codes = emitter.convert(shifted, field);
    Ok(emitter.one(Op::Bitcast, &[codes], result.clone()))
}
