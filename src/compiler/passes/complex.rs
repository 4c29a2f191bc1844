//! Spells out the common functions of complex numbers in real operations, which run in vectors and in native code.
//!
//! Zeros, infinities and NaNs come out as they do from the kernels, which take one element at a time.

use crate::diagnostic::Diagnostic;
use crate::ir::{Emitter, Instruction, Op, Value};
use crate::tensor::BinaryOp::{self, Add, And, Divide, Maximum, Multiply, Or, Subtract};
use crate::tensor::ElementType::{C64, C128, F64};
use crate::tensor::{Relation, UnaryOp};

type Result<T> = std::result::Result<T, Diagnostic>;

/// The real and the imaginary part.
type Parts = [Value; 2];

/// What replaces an instruction's result, if it is one of those functions.
pub(super) fn in_real_terms(out: &mut Emitter, instruction: &Instruction) -> Result<Option<Value>> {
    let Some(&z) = instruction.operands.first() else { return Ok(None) };
    let element = out.element(z);
    let split = |out: &mut Emitter, z| [UnaryOp::Real, UnaryOp::Imag].map(|part| out.unary(part, z));
    let parts = match (&instruction.op, element) {
        (Op::Unary(UnaryOp::Abs), C128) => {
            let z = split(out, z);
            return modulus(out, z).map(Some);
        }
        (Op::Unary(UnaryOp::Exp), C64 | C128) => {
            let z = split(out, z);
            exponential(out, z, if element == C64 { 88.0 } else { 709.0 })?
        }
        (Op::Binary(Divide), C64 | C128) => {
            let [z, w] = [z, instruction.operands[1]].map(|side| split(out, side).map(|part| out.convert(part, F64)));
            let ordinary = if element == C64 { plain_quotient(out, z, w) } else { scaled_quotient(out, z, w) };
            quotient_at_edges(out, z, w, ordinary)?.map(|part| out.convert(part, element.real()))
        }
        _ => return Ok(None),
    };
    Ok(Some(out.binary(BinaryOp::Complex, parts[0], parts[1])))
}

fn is(out: &mut Emitter, value: Value, relation: Relation, number: f64) -> Result<Value> {
    let number = out.float_like(value, number)?;
    Ok(out.compare(relation, value, number))
}

fn number_if(out: &mut Emitter, predicate: Value, number: f64, otherwise: Value) -> Result<Value> {
    let number = out.float_like(otherwise, number)?;
    Ok(out.select(predicate, number, otherwise))
}

fn sizes(out: &mut Emitter, z: Parts) -> Parts {
    z.map(|part| out.unary(UnaryOp::Abs, part))
}

fn larger_size(out: &mut Emitter, z: Parts) -> Value {
    let [a, b] = sizes(out, z);
    out.binary(Maximum, a, b)
}

/// `a * b` plus or minus `c * d`.
fn two_products(out: &mut Emitter, [a, b]: [Value; 2], op: BinaryOp, [c, d]: [Value; 2]) -> Value {
    let (left, right) = (out.binary(Multiply, a, b), out.binary(Multiply, c, d));
    out.binary(op, left, right)
}

/// Of `f64` parts, which are scaled by a power of two if their squares would leave the range.
fn modulus(out: &mut Emitter, z: Parts) -> Result<Value> {
    let (larger, mut scale) = (larger_size(out, z), out.float_like(z[0], 1.0)?);
    for (relation, exponent) in [(Relation::Greater, 1), (Relation::Less, -1)] {
        let is_beyond = is(out, larger, relation, 2_f64.powi(450 * exponent))?;
        scale = number_if(out, is_beyond, 2_f64.powi(-600 * exponent), scale)?;
    }
    let [a, b] = z.map(|part| out.binary(Multiply, part, scale));
    let square = two_products(out, [a, a], Add, [b, b]);
    let root = out.unary(UnaryOp::Sqrt, square);
    let (size, [a, b]) = (out.binary(Divide, root, scale), sizes(out, z));
    let infinite = [is(out, a, Relation::Equal, f64::INFINITY)?, is(out, b, Relation::Equal, f64::INFINITY)?];
    let is_infinite = out.binary(Or, infinite[0], infinite[1]);
    number_if(out, is_infinite, f64::INFINITY, size)
}

/// Above `limit` the size overflows although the parts may not, so it is applied in two halves.
fn exponential(out: &mut Emitter, [re, im]: Parts, limit: f64) -> Result<Parts> {
    let (is_large, one) = (is(out, re, Relation::Greater, limit)?, out.float_like(re, 1.0)?);
    let share = number_if(out, is_large, 0.5, one)?;
    let exponent = out.binary(Multiply, re, share);
    let size = out.unary(UnaryOp::Exp, exponent);
    let rest = out.select(is_large, size, one);
    let [real, imaginary] = [UnaryOp::Cos, UnaryOp::Sin].map(|function| {
        let direction = out.unary(function, im);
        let part = out.binary(Multiply, size, direction);
        out.binary(Multiply, part, rest)
    });
    let is_real = is(out, im, Relation::Equal, 0.0)?;
    let (imaginary, has_angle) = (out.select(is_real, im, imaginary), out.unary(UnaryOp::IsFinite, im));
    let (is_nothing, lacks_angle) = (is(out, size, Relation::Equal, 0.0)?, out.unary(UnaryOp::Not, has_angle));
    let vanishes = out.binary(And, is_nothing, lacks_angle);
    Ok([number_if(out, vanishes, 0.0, real)?, number_if(out, vanishes, 0.0, imaginary)?])
}

/// For parts that were `f32`, whose products are exact.
fn plain_quotient(out: &mut Emitter, [a, b]: Parts, [c, d]: Parts) -> Parts {
    let square = two_products(out, [c, c], Add, [d, d]);
    let parts = [two_products(out, [a, c], Add, [b, d]), two_products(out, [b, c], Subtract, [a, d])];
    parts.map(|part| out.binary(Divide, part, square))
}

/// Smith's method: the divisor is first divided by its larger part, so nothing overflows unless the result does.
fn scaled_quotient(out: &mut Emitter, [a, b]: Parts, w @ [c, d]: Parts) -> Parts {
    let [size_of_c, size_of_d] = sizes(out, w);
    let is_steep = out.compare(Relation::Less, size_of_c, size_of_d);
    let larger = out.select(is_steep, d, c);
    let [p, q] = w.map(|part| out.binary(Divide, part, larger));
    let scale = two_products(out, [c, p], Add, [d, q]);
    let parts = [two_products(out, [a, p], Add, [b, q]), two_products(out, [b, p], Subtract, [a, q])];
    parts.map(|part| out.binary(Divide, part, scale))
}

/// Zero makes each part infinite, and an infinity makes a finite number zero.
fn quotient_at_edges(out: &mut Emitter, z: Parts, w: Parts, ordinary: Parts) -> Result<Parts> {
    let [above, below] = [z, w].map(|side| larger_size(out, side));
    let (by_zero, by_infinity) =
        (is(out, below, Relation::Equal, 0.0)?, is(out, below, Relation::Equal, f64::INFINITY)?);
    let (is_finite, one) = (out.unary(UnaryOp::IsFinite, above), out.float_like(above, 1.0)?);
    let (vanishes, infinity) = (out.binary(And, is_finite, by_infinity), out.binary(Divide, one, w[0]));
    let mut part = |at: usize| {
        let (infinite, finite) = (out.binary(Multiply, z[at], infinity), number_if(out, vanishes, 0.0, ordinary[at])?);
        Ok::<_, Diagnostic>(out.select(by_zero, infinite, finite))
    };
    Ok([part(0)?, part(1)?])
}
