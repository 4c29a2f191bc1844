//! The common functions of complex numbers, in real operations.
//!
//! Zeros, infinities and NaNs come out as they do from the kernels, which take one element at a time.

use super::builder::NestBuilder;
use crate::ops::Signs::{self, Add, Subtract};
use crate::plan::{Expr, NodeId};
use crate::tensor::BinaryOp::{self, And, Divide, Maximum, Multiply, Or};
use crate::tensor::ElementType::{Bool, F64};
use crate::tensor::{Comparison, Relation, UnaryOp};

/// The real and the imaginary part.
pub(super) type Parts = [NodeId; 2];

fn is(out: &mut NestBuilder, value: NodeId, relation: Relation, number: f64) -> NodeId {
    let number = out.float_like(value, number);
    out.compare(relation, value, number)
}

fn number_if(out: &mut NestBuilder, predicate: NodeId, number: f64, otherwise: NodeId) -> NodeId {
    let number = out.float_like(otherwise, number);
    out.select(predicate, number, otherwise)
}

fn sizes(out: &mut NestBuilder, z: Parts) -> Parts {
    z.map(|part| out.unary(UnaryOp::Abs, part))
}

fn larger_size(out: &mut NestBuilder, z: Parts) -> NodeId {
    let [a, b] = sizes(out, z);
    out.binary(Maximum, a, b)
}

/// `a * b` plus or minus `c * d`.
fn two_products(out: &mut NestBuilder, [a, b]: [NodeId; 2], signs: Signs, [c, d]: [NodeId; 2]) -> NodeId {
    let second = out.binary(Multiply, c, d);
    out.multiply_add(signs, a, b, second)
}

/// No product is fused, so that a number times its conjugate is real.
pub(super) fn product(out: &mut NestBuilder, [a, b]: Parts, [c, d]: Parts) -> Parts {
    let [ac, bd, ad, bc] = [[a, c], [b, d], [a, d], [b, c]].map(|[x, y]| out.binary(Multiply, x, y));
    [out.binary(BinaryOp::Subtract, ac, bd), out.binary(BinaryOp::Add, ad, bc)]
}

/// It is computed in `f64`, where the squares of `f32` parts are exact.
pub(super) fn modulus(out: &mut NestBuilder, z: Parts) -> NodeId {
    let element = out.element(z[0]);
    let wide = z.map(|part| out.convert(part, F64));
    let size = if element == F64 { scaled_modulus(out, wide) } else { plain_modulus(out, wide) };
    let size = out.convert(size, element);
    infinite_with_a_part(out, z, size)
}

/// An infinite part makes the size infinite, even beside a NaN.
fn infinite_with_a_part(out: &mut NestBuilder, z: Parts, size: NodeId) -> NodeId {
    let [a, b] = sizes(out, z).map(|part| is(out, part, Relation::Equal, f64::INFINITY));
    let is_infinite = out.binary(Or, a, b);
    number_if(out, is_infinite, f64::INFINITY, size)
}

fn plain_modulus(out: &mut NestBuilder, [a, b]: Parts) -> NodeId {
    let square = two_products(out, [a, a], Add, [b, b]);
    out.unary(UnaryOp::Sqrt, square)
}

fn scaled_modulus(out: &mut NestBuilder, z: Parts) -> NodeId {
    let (scaled, inverse) = in_range(out, z, f64::recip);
    let size = plain_modulus(out, scaled);
    out.binary(Multiply, size, inverse)
}

pub(super) fn exponential(out: &mut NestBuilder, [re, im]: Parts) -> Parts {
    // Above this limit the size overflows although the parts may not, so it is applied in two halves.
    let limit = if out.element(re) == F64 { 709.0 } else { 88.0 };
    let (is_large, one) = (is(out, re, Relation::Greater, limit), out.float_like(re, 1.0));
    let share = number_if(out, is_large, 0.5, one);
    let exponent = out.binary(Multiply, re, share);
    let size = out.unary(UnaryOp::Exp, exponent);
    let rest = out.select(is_large, size, one);
    let [real, imaginary] = [UnaryOp::Cos, UnaryOp::Sin].map(|function| {
        let direction = out.unary(function, im);
        let part = out.binary(Multiply, size, direction);
        out.binary(Multiply, part, rest)
    });
    let is_real = is(out, im, Relation::Equal, 0.0);
    let (imaginary, has_angle) = (out.select(is_real, im, imaginary), out.unary(UnaryOp::IsFinite, im));
    let (is_nothing, lacks_angle) = (is(out, size, Relation::Equal, 0.0), out.unary(UnaryOp::Not, has_angle));
    let vanishes = out.binary(And, is_nothing, lacks_angle);
    [number_if(out, vanishes, 0.0, real), number_if(out, vanishes, 0.0, imaginary)]
}

/// The parts times a power of four that keeps their squares from overflowing, and from losing digits as subnormal numbers.
/// With them comes `of_scale` of that power.
fn in_range(out: &mut NestBuilder, z: Parts, of_scale: fn(f64) -> f64) -> (Parts, NodeId) {
    let (larger, mut chosen) = (larger_size(out, z), [1.0, of_scale(1.0)].map(|number| out.float_like(z[0], number)));
    for (relation, exponent) in [(Relation::Greater, 1), (Relation::Less, -1)] {
        let (is_beyond, scale) = (is(out, larger, relation, 2_f64.powi(450 * exponent)), 4_f64.powi(-300 * exponent));
        chosen =
            [(scale, chosen[0]), (of_scale(scale), chosen[1])].map(|(new, old)| number_if(out, is_beyond, new, old));
    }
    (z.map(|part| out.binary(Multiply, part, chosen[0])), chosen[1])
}

pub(super) fn logarithm(out: &mut NestBuilder, z: Parts) -> Parts {
    let (element, wide) = (out.element(z[0]), z.map(|part| out.convert(part, F64)));
    let ([a, b], large, one) = (sizes(out, wide), larger_size(out, wide), out.float_like(wide[0], 1.0));
    // Near the unit circle the logarithm is small, so it is taken of what the squared size lacks of 1.
    let small = out.binary(BinaryOp::Minimum, a, b);
    let [below, above] = [BinaryOp::Subtract, BinaryOp::Add].map(|op| out.binary(op, large, one));
    let (excess, half) = (two_products(out, [small, small], Add, [below, above]), out.float_like(one, 0.5));
    let doubled = out.unary(UnaryOp::Log1p, excess);
    let near = out.binary(Multiply, doubled, half);

    let (scaled, correction) = in_range(out, wide, f64::ln);
    let size = plain_modulus(out, scaled);
    let size = infinite_with_a_part(out, wide, size);
    let far = out.unary(UnaryOp::Log, size);
    let far = out.binary(BinaryOp::Subtract, far, correction);

    let bounds =
        [(Relation::GreaterOrEqual, 0.5), (Relation::Less, 2.0)].map(|(relation, end)| is(out, large, relation, end));
    let is_near = out.binary(And, bounds[0], bounds[1]);
    let real = out.select(is_near, near, far);
    [out.convert(real, element), out.binary(BinaryOp::Atan2, z[1], z[0])]
}

pub(super) fn root(out: &mut NestBuilder, z: Parts) -> Parts {
    let (element, wide @ [re, im]) = (out.element(z[0]), z.map(|part| out.convert(part, F64)));
    let (largest, (scaled, factor)) = (larger_size(out, wide), in_range(out, wide, f64::sqrt));
    let (size, across, half) =
        (plain_modulus(out, scaled), out.unary(UnaryOp::Abs, scaled[0]), out.float_like(re, 0.5));
    let size = infinite_with_a_part(out, wide, size);
    let sum = out.binary(BinaryOp::Add, across, size);
    let mean = out.binary(Multiply, sum, half);
    let large = out.unary(UnaryOp::Sqrt, mean);
    let large = out.binary(Divide, large, factor);
    let (height, twice) = (out.unary(UnaryOp::Abs, im), out.binary(BinaryOp::Add, large, large));
    let (small, is_zero) = (out.binary(Divide, height, twice), is(out, largest, Relation::Equal, 0.0));
    let small = number_if(out, is_zero, 0.0, small);

    let (is_right, is_steep) =
        (is(out, re, Relation::GreaterOrEqual, 0.0), is(out, height, Relation::Equal, f64::INFINITY));
    let [real, upwards] = [[large, small], [small, large]].map(|[right, left]| {
        let part = out.select(is_right, right, left);
        number_if(out, is_steep, f64::INFINITY, part)
    });
    // In the total order −0 is below zero, and so chooses the lower side of the cut.
    let (zero, downwards) = (out.float_like(re, 0.0), out.unary(UnaryOp::Negate, upwards));
    let is_below = out.push(Bool, Expr::Compare(Comparison { relation: Relation::Less, total_order: true }, im, zero));
    [real, out.select(is_below, downwards, upwards)].map(|part| out.convert(part, element))
}

pub(super) fn quotient(out: &mut NestBuilder, z: Parts, w: Parts) -> Parts {
    let element = out.element(z[0]);
    let [z, w] = [z, w].map(|side| side.map(|part| out.convert(part, F64)));
    let ordinary = if element == F64 { scaled_quotient(out, z, w) } else { plain_quotient(out, z, w) };
    quotient_at_edges(out, z, w, ordinary).map(|part| out.convert(part, element))
}

/// For parts that were `f32`, whose products are exact.
fn plain_quotient(out: &mut NestBuilder, [a, b]: Parts, [c, d]: Parts) -> Parts {
    let square = two_products(out, [c, c], Add, [d, d]);
    let parts = [two_products(out, [a, c], Add, [b, d]), two_products(out, [b, c], Subtract, [a, d])];
    parts.map(|part| out.binary(Divide, part, square))
}

/// Smith's method: the divisor is first divided by its larger part, so nothing overflows unless the result does.
fn scaled_quotient(out: &mut NestBuilder, [a, b]: Parts, w @ [c, d]: Parts) -> Parts {
    let [size_of_c, size_of_d] = sizes(out, w);
    let is_steep = out.compare(Relation::Less, size_of_c, size_of_d);
    let larger = out.select(is_steep, d, c);
    let [p, q] = w.map(|part| out.binary(Divide, part, larger));
    let scale = two_products(out, [c, p], Add, [d, q]);
    let parts = [two_products(out, [a, p], Add, [b, q]), two_products(out, [b, p], Subtract, [a, q])];
    parts.map(|part| out.binary(Divide, part, scale))
}

/// Dividing by zero makes each part infinite, and dividing a finite number by an infinity gives zero.
fn quotient_at_edges(out: &mut NestBuilder, z: Parts, w: Parts, ordinary: Parts) -> Parts {
    let [above, below] = [z, w].map(|side| larger_size(out, side));
    let (by_zero, by_infinity) = (is(out, below, Relation::Equal, 0.0), is(out, below, Relation::Equal, f64::INFINITY));
    let (is_finite, one) = (out.unary(UnaryOp::IsFinite, above), out.float_like(above, 1.0));
    let (vanishes, infinity) = (out.binary(And, is_finite, by_infinity), out.binary(Divide, one, w[0]));
    let mut part = |at: usize| {
        let (infinite, finite) = (out.binary(Multiply, z[at], infinity), number_if(out, vanishes, 0.0, ordinary[at]));
        out.select(by_zero, infinite, finite)
    };
    [part(0), part(1)]
}
