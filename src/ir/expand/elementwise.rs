//! Element-wise functions that are made of several ops.

use super::Result;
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

/// The unsigned type of the same size, or `u64` for a larger one.
pub(super) fn unsigned(element: ElementType) -> ElementType {
    [ElementType::U8, ElementType::U16, ElementType::U32, ElementType::U64][element.size().min(8).ilog2() as usize]
}

/// Reads the bits of `x` as a tensor of another type. A predicate counts as one bit here, although it is stored in a
/// byte.
pub(crate) fn bitcast(emitter: &mut Emitter, x: Value, result: &Shape) -> Result<Value> {
    let operand = emitter.shape(x).clone();
    let packs = operand.element_type() == ElementType::Bool;
    if packs == (result.element_type() == ElementType::Bool) {
        return Ok(emitter.one(Op::Bitcast, &[x], result.clone()));
    }
    let (bits, words) = if packs { (&operand, result) } else { (result, &operand) };
    let word = unsigned(words.element_type());
    ensure!(bits.dims() == [words.dims(), &[8 * word.size()]].concat(), "{bits} does not hold the bits of {words}");
    let positions = emitter.iota(word, bits.dims(), words.rank())?;
    if packs {
        let wide = emitter.convert(x, word);
        let placed = emitter.binary(BinaryOp::ShiftLeft, wide, positions);
        let packed = emitter.reduce(BinaryOp::Or, placed, &[words.rank()])?;
        return Ok(emitter.one(Op::Bitcast, &[packed], result.clone()));
    }
    let packed = emitter.retyped(Op::Bitcast, &[x], word);
    let copies = emitter.broadcast(packed, bits.dims(), &(0..words.rank()).collect::<Dims>())?;
    let shifted = emitter.binary(BinaryOp::ShiftRightLogical, copies, positions);
    let lowest = emitter.with_integer(BinaryOp::And, shifted, 1)?;
    Ok(emitter.convert(lowest, ElementType::Bool))
}
