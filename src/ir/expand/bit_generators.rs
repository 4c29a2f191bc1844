//! Counter-based generators of random bits, as integer arithmetic that gives XLA's bits.
//!
//! They are Threefry-2x32-20 and Philox-4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3"
//! (2011). How counters are laid over a tensor is XLA's choice.

use smallvec::smallvec;

use super::Result;
use crate::ir::{Emitter, Value, Values};
use crate::tensor::BinaryOp::{Add, Multiply, Or, ShiftLeft, ShiftRightLogical, Xor};
use crate::tensor::ElementType::{U32, U64};
use crate::tensor::{Dims, Relation, Shape};

/// The lower and the upper 32 bits, spread to `dims` if they are scalars.
fn halves(emitter: &mut Emitter, word: Value, dims: &[usize]) -> Result<[Value; 2]> {
    let upper = emitter.with_integer(ShiftRightLogical, word, 32)?;
    let [lower, upper] = [word, upper].map(|half| emitter.convert(half, U32));
    Ok([emitter.spread(lower, dims)?, emitter.spread(upper, dims)?])
}

/// The `u64` with this lower and this upper half.
fn joined(emitter: &mut Emitter, halves: [Value; 2]) -> Result<Value> {
    let [lower, upper] = halves.map(|half| emitter.convert(half, U64));
    let upper = emitter.with_integer(ShiftLeft, upper, 32)?;
    Ok(emitter.binary(Or, lower, upper))
}

/// Returns the bits, of a `u32` or `u64` shape, and the next counter.
pub(super) fn threefry_bits(
    emitter: &mut Emitter,
    key: Value,
    counter: Value,
    shape: &Shape,
) -> Result<(Value, Values)> {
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
pub(super) fn philox_bits(
    emitter: &mut Emitter,
    key: Value,
    counter: [Value; 2],
    shape: &Shape,
) -> Result<(Value, Values)> {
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
