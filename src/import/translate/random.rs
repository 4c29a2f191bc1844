//! Random numbers, as integer arithmetic that gives XLA's bits.
//!
//! The generators are Threefry-2x32-20 and Philox-4x32-10, from Salmon et al., "Parallel random numbers: as easy as
//! 1, 2, 3" (2011). How counters are laid over a tensor is XLA's choice.

use smallvec::smallvec;

use super::elementwise::unsigned;
use super::ops::external;
use super::{Node, Translator};
use crate::diagnostic::Diagnostic;
use crate::import::Result;
use crate::ir::{Emitter, Op, Value, Values, ensure};
use crate::ops::External;
use crate::tensor::BinaryOp::{Add, Maximum, Multiply, Or, Remainder, ShiftLeft, ShiftRightLogical, Subtract, Xor};
use crate::tensor::ElementType::{U32, U64};
use crate::tensor::{Dims, ElementType, Relation, Scalar, Shape, UnaryOp};

impl<'p> Translator<'p> {
    pub(super) fn rng_bit_generator(&mut self, node: &Node<'p>) -> Result<Values> {
        let ([state], emitter) = (node.operands()?, &mut self.emitter);
        let [_, shape] = &node.shapes[..] else { return Err(Diagnostic::new("it has two results")) };
        let is_threefry =
            node.choice("rng_algorithm", &[("THREE_FRY", true), ("PHILOX", false), ("DEFAULT", false)])?;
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

    /// Draws from the runner's own counter, so each run gives new numbers.
    pub(super) fn rng(&mut self, node: &Node<'p>) -> Result<Value> {
        ensure!(matches!(node.operands.len(), 2 | 3), "it takes two parameters and a shape");
        let is_normal = node.choice("rng_distribution", &[("UNIFORM", false), ("NORMAL", true)])?;
        let (shape, emitter) = (node.shape()?, &mut self.emitter);
        let (element, dims) = (shape.element_type(), shape.dims());
        ensure!(element.is_float() || !is_normal && !element.is_complex(), "it cannot generate {element}");
        let state = external(External::RngState { delta: shape.len() as i64 }, true);
        let state = emitter.one(state, &[], Shape::new(U64, &[2])?);
        let (counter, key) =
            (scalars(emitter, state)?, emitter.splat(Scalar::from_bits(U64, 0x9E37_79B9_7F4A_7C15), &[])?);
        let (bits, _) = philox_bits(emitter, key, [counter[0], counter[1]], &shape.with_element(U64))?;
        let (a, b) = (emitter.spread(node.operands[0], dims)?, emitter.spread(node.operands[1], dims)?);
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
}

fn scaled(emitter: &mut Emitter, x: Value, factor: f64) -> Result<Value> {
    let factor = emitter.float_like(x, factor)?;
    Ok(emitter.binary(Multiply, x, factor))
}

fn scalars(emitter: &mut Emitter, vector: Value) -> Result<Values> {
    let len = emitter.shape(vector).len();
    let element = |position| emitter.narrow(vector, 0, position, 1).and_then(|element| emitter.reshape(element, &[]));
    (0..len).map(element).collect()
}

/// The lower and the upper 32 bits, spread to `dims` if they are scalars.
fn halves(emitter: &mut Emitter, word: Value, dims: &[usize]) -> Result<[Value; 2]> {
    let upper = emitter.with_integer(ShiftRightLogical, word, 32)?;
    let [lower, upper] = [word, upper].map(|half| emitter.convert(half, U32));
    Ok([emitter.spread(lower, dims)?, emitter.spread(upper, dims)?])
}

fn joined(emitter: &mut Emitter, halves: [Value; 2]) -> Result<Value> {
    let [lower, upper] = halves.map(|half| emitter.convert(half, U64));
    let upper = emitter.with_integer(ShiftLeft, upper, 32)?;
    Ok(emitter.binary(Or, lower, upper))
}

/// Returns the bits, of a `u32` or `u64` shape, and the next counter.
fn threefry_bits(emitter: &mut Emitter, key: Value, counter: Value, shape: &Shape) -> Result<(Value, Values)> {
    let mut dims = if shape.rank() == 0 { smallvec![1] } else { Dims::from_slice(shape.dims()) };
    // A block gives two 32-bit words. They go side by side along the first even dimension, or else the first largest.
    let largest = dims.iter().position(|len| Some(len) == dims.iter().max());
    let split = dims.iter().position(|len| len % 2 == 0).or(largest).unwrap_or(0);
    let (whole, is_wide) = (dims[split], shape.element_type() == U64);
    if !is_wide {
        dims[split] = whole.div_ceil(2);
    }
    let blocks = dims.iter().product();
    let (first, steps) = (emitter.spread(counter, &[blocks])?, emitter.iota(U64, &[blocks], 0)?);
    let counters = emitter.binary(Add, first, steps);
    let (input, key) = (halves(emitter, counters, &[blocks])?, halves(emitter, key, &[blocks])?);
    let words = threefry(emitter, input, key)?;
    let bits = if is_wide {
        joined(emitter, words)?
    } else {
        let sides = [dims[..=split].iter().product(), 1, dims[split + 1..].iter().product()];
        let words = [emitter.reshape(words[0], &sides)?, emitter.reshape(words[1], &sides)?];
        let pairs = emitter.concatenate(&words, 1)?;
        dims[split] *= 2;
        let rounded_up = emitter.reshape(pairs, &dims)?;
        emitter.narrow(rounded_up, split, 0, whole)?
    };
    Ok((emitter.reshape(bits, shape.dims())?, smallvec![emitter.with_integer(Add, counter, blocks as i128)?]))
}

fn threefry(emitter: &mut Emitter, input: [Value; 2], key: [Value; 2]) -> Result<[Value; 2]> {
    const ROTATIONS: [[i128; 4]; 2] = [[13, 15, 26, 6], [17, 29, 16, 24]];
    let parity = emitter.binary(Xor, key[0], key[1]);
    let schedule = [key[0], key[1], emitter.with_integer(Xor, parity, 0x1BD1_1BDA)?];
    let [mut x, mut y] = [0, 1].map(|word| emitter.binary(Add, input[word], key[word]));
    for group in 1..=5 {
        for rotation in ROTATIONS[(group - 1) % 2] {
            x = emitter.binary(Add, x, y);
            let (up, down) = (
                emitter.with_integer(ShiftLeft, y, rotation)?,
                emitter.with_integer(ShiftRightLogical, y, 32 - rotation)?,
            );
            let rotated = emitter.binary(Or, up, down);
            y = emitter.binary(Xor, x, rotated);
        }
        x = emitter.binary(Add, x, schedule[group % 3]);
        y = emitter.binary(Add, y, schedule[(group + 1) % 3]);
        y = emitter.with_integer(Add, y, group as i128)?;
    }
    Ok([x, y])
}

/// Returns the bits, of a `u32` or `u64` shape, and the two words of the next counter.
fn philox_bits(emitter: &mut Emitter, key: Value, counter: [Value; 2], shape: &Shape) -> Result<(Value, Values)> {
    let blocks = shape.byte_len().div_ceil(16);
    let dims = [blocks, 1];
    let (first, steps) =
        ([emitter.spread(counter[0], &dims)?, emitter.spread(counter[1], &dims)?], emitter.iota(U64, &dims, 0)?);
    let [lower, upper] = add_with_carry(emitter, first, steps);
    let ([a, b], [c, d]) = (halves(emitter, lower, &dims)?, halves(emitter, upper, &dims)?);
    let key = halves(emitter, key, &dims)?;
    let [a, b, c, d] = philox(emitter, [a, b, c, d], key)?;
    let columns = if shape.element_type() == U64 {
        vec![joined(emitter, [a, b])?, joined(emitter, [c, d])?]
    } else {
        vec![a, b, c, d]
    };
    let table = emitter.concatenate(&columns, 1)?;
    let all = emitter.reshape(table, &[blocks * columns.len()])?;
    let (bits, used) = (emitter.narrow(all, 0, 0, shape.len())?, emitter.integer_like(counter[0], blocks as i128)?);
    Ok((emitter.reshape(bits, shape.dims())?, Values::from_slice(&add_with_carry(emitter, counter, used))))
}

fn add_with_carry(emitter: &mut Emitter, [lower, upper]: [Value; 2], step: Value) -> [Value; 2] {
    let sum = emitter.binary(Add, lower, step);
    let carry = emitter.compare(Relation::Less, sum, lower);
    let carry = emitter.convert(carry, U64);
    [sum, emitter.binary(Add, upper, carry)]
}

fn philox(emitter: &mut Emitter, mut x: [Value; 4], mut key: [Value; 2]) -> Result<[Value; 4]> {
    for _ in 0..10 {
        let mut product = |word, factor| {
            let wide = emitter.convert(word, U64);
            emitter.with_integer(Multiply, wide, factor).and_then(|product| halves(emitter, product, &[]))
        };
        let (first, second) = (product(x[0], 0xD251_1F53)?, product(x[2], 0xCD9E_8D57)?);
        let mut mix = |upper, word, key| {
            let partial = emitter.binary(Xor, upper, word);
            emitter.binary(Xor, partial, key)
        };
        x = [mix(second[1], x[1], key[0]), second[0], mix(first[1], x[3], key[1]), first[0]];
        key = [emitter.with_integer(Add, key[0], 0x9E37_79B9)?, emitter.with_integer(Add, key[1], 0xBB67_AE85)?];
    }
    Ok(x)
}
