//! Tensors of random bits, and samples of distributions.

use smallvec::smallvec;

use super::Result;
use super::bit_generators::{philox_bits, threefry_bits};
use super::elementwise::unsigned;
use crate::ir::{Emitter, Op, Value, Values, ensure};
use crate::ops::External;
use crate::tensor::BinaryOp::{Add, Maximum, Multiply, Or, Remainder, ShiftRightLogical, Subtract};
use crate::tensor::ElementType::{U32, U64};
use crate::tensor::{ElementType, Relation, Scalar, Shape, UnaryOp};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum BitGenerator {
    Threefry,
    Philox,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Distribution {
    /// Its parameters are the lower bound and the upper bound, which is excluded.
    Uniform,
    /// Its parameters are the mean and the standard deviation.
    Normal,
}

/// Returns the next state, and a tensor of random bits. A state is a key and then a counter.
pub(crate) fn bits(emitter: &mut Emitter, generator: BitGenerator, state: Value, shape: &Shape) -> Result<Values> {
    let is_threefry = generator == BitGenerator::Threefry;
    let len = emitter.shape(state).len();
    let is_state =
        emitter.element(state) == U64 && emitter.shape(state).rank() == 1 && (len == 2 || len == 3 && !is_threefry);
    ensure!(is_state, "the state must be u64[2], or u64[3] for Philox");
    let element = shape.element_type();
    ensure!(element.is_integer() || element.is_float(), "it cannot generate {element}");
    let words = scalars(emitter, state)?;
    let wide = if element.size() == 8 { U64 } else { U32 };
    let (bits, counter) = match is_threefry {
        true => threefry_bits(emitter, words[0], words[1], &shape.with_element(wide))?,
        // With no word of its own, the counter's upper half is the key.
        false => philox_bits(emitter, words[0], [words[1], words[2 % len]], &shape.with_element(wide))?,
    };
    let words = std::iter::once(words[0]).chain(counter).take(len);
    let words = words.map(|word| emitter.reshape(word, &[1])).collect::<Result<Values>>()?;
    let bits = emitter.convert(bits, unsigned(element));
    let output = if element.is_unsigned() { bits } else { emitter.retyped(Op::Bitcast, &[bits], element) };
    Ok(smallvec![emitter.concatenate(&words, 0)?, output])
}

/// Draws from the runner's own counter, so each run gives new numbers. A parameter has `shape` or is a scalar.
pub(crate) fn sample(
    emitter: &mut Emitter,
    distribution: Distribution,
    [a, b]: [Value; 2],
    shape: &Shape,
) -> Result<Value> {
    let is_normal = distribution == Distribution::Normal;
    let (element, dims) = (shape.element_type(), shape.dims());
    ensure!(element.is_float() || !is_normal && !element.is_complex(), "it cannot generate {element}");
    let state = Op::external(External::RngState { delta: shape.len() as i64 }, true);
    let state = emitter.one(state, &[], Shape::new(U64, &[2])?);
    let (counter, key) = (scalars(emitter, state)?, emitter.splat(Scalar::from_bits(U64, 0x9E37_79B9_7F4A_7C15), &[])?);
    let (bits, _) = philox_bits(emitter, key, [counter[0], counter[1]], &shape.with_element(U64))?;
    let (a, b) = (emitter.spread(a, dims)?, emitter.spread(b, dims)?);
    if !element.is_float() {
        let [a, b] = [a, b].map(|bound| emitter.convert(bound, U64));
        let range = emitter.binary(Subtract, b, a);
        let range = emitter.with_integer(Maximum, range, 1)?;
        let offset = emitter.binary(Remainder, bits, range);
        let sample = emitter.binary(Add, a, offset);
        return Ok(emitter.convert(sample, element));
    }
    // Odd multiples of 2⁻⁵³ lie strictly between 0 and 1, so a normal sample is finite.
    let bits = emitter.with_integer(ShiftRightLogical, bits, 11)?;
    let odd = emitter.with_integer(Or, bits, 1)?;
    let odd = emitter.convert(odd, ElementType::F64);
    let unit = scaled(emitter, odd, 0.5f64.powi(53))?;
    let [start, wide_b] = [a, b].map(|parameter| emitter.convert(parameter, ElementType::F64));
    let offset = if is_normal {
        let doubled = scaled(emitter, unit, 2.0)?;
        let centred = emitter.with_integer(Subtract, doubled, 1)?;
        let quantile = emitter.unary(UnaryOp::ErfInv, centred);
        let standard = scaled(emitter, quantile, std::f64::consts::SQRT_2)?;
        emitter.binary(Multiply, standard, wide_b)
    } else {
        let range = emitter.binary(Subtract, wide_b, start);
        emitter.binary(Multiply, unit, range)
    };
    let sample = emitter.binary(Add, start, offset);
    let sample = emitter.convert(sample, element);
    if is_normal {
        return Ok(sample);
    }
    // Rounding may reach the upper bound, which is excluded.
    let inside = emitter.compare(Relation::Less, sample, b);
    Ok(emitter.select(inside, sample, a))
}

fn scaled(emitter: &mut Emitter, x: Value, factor: f64) -> Result<Value> {
    let factor = emitter.float_like(x, factor)?;
    Ok(emitter.binary(Multiply, x, factor))
}

/// Each element of a vector, as a scalar.
fn scalars(emitter: &mut Emitter, vector: Value) -> Result<Values> {
    let len = emitter.shape(vector).len();
    let element = |position| emitter.narrow(vector, 0, position, 1).and_then(|element| emitter.reshape(element, &[]));
    (0..len).map(element).collect()
}
