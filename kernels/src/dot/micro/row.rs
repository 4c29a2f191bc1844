//! One row against a matrix whose rows are contiguous. A tile would have too few sums to keep the multipliers busy
//! when the matrix is narrow, and would read it out of order when it is wide.

use std::marker::PhantomData;

use super::convert::{Same, Source};
use super::{Call, combine};
use crate::simd::{Kernel, Vector, opaque};

/// For a narrow matrix, of `WIDTH` vectors as in a tile. Rows take turns at several chains of sums.
pub(super) struct Chains<V, const PARTS: usize, const WIDTH: usize, const NARROW: bool>(PhantomData<V>);

impl<V: Vector, const PARTS: usize, const WIDTH: usize, const NARROW: bool> Kernel for Chains<V, PARTS, WIDTH, NARROW> {
    type Call = Call;

    #[inline(always)]
    unsafe fn run(call: &Call, a: *const u8, b: *const u8, c: *mut u8) {
        let chains = const { if WIDTH * PARTS <= 2 { 4 } else { 2 } };
        let scalars = call.columns * PARTS;
        let last = if WIDTH == 1 { 0 } else { (scalars - V::LANES) * size_of::<V::Scalar>() };
        let at = |index: usize| if index == WIDTH - 1 { last } else { index * size_of::<V>() };
        macro_rules! load {
            ($from:expr) => {
                if const { NARROW } { V::load_first($from, scalars) } else { V::load($from) }
            };
        }
        let mut outer = (a, b, c);
        for _ in 0..call.outer.count {
            let (mut a, mut b, c) = outer;
            let mut sums = [[[V::zeroed(); PARTS]; WIDTH]; 4];
            macro_rules! step {
                ($chain:expr) => {
                    for part in 0..PARTS {
                        let factor = V::broadcast(a.add(part * size_of::<V::Scalar>()));
                        for index in 0..WIDTH {
                            sums[$chain][index][part] =
                                factor.mul_add(load!(b.add(at(index))), sums[$chain][index][part]);
                        }
                    }
                    (a, b) = (a.wrapping_offset(call.a.column), b.wrapping_offset(call.b.row));
                };
            }
            for _ in 0..call.depth / chains {
                for chain in 0..chains {
                    step!(chain);
                }
            }
            for _ in 0..call.depth % chains {
                step!(0);
            }
            let mut totals = [V::zeroed(); WIDTH];
            for index in 0..WIDTH {
                totals[index] = combine(sums[0][index]).add(combine(sums[1][index]));
                if chains == 4 {
                    totals[index] = totals[index].add(combine(sums[2][index]).add(combine(sums[3][index])));
                }
                if call.accumulate {
                    totals[index] = totals[index].add(load!(c.add(at(index))));
                }
            }
            for index in 0..WIDTH {
                if const { NARROW } { totals[0].store_first(c, scalars) } else { totals[index].store(c.add(at(index))) }
            }
            outer = call.outer.advance(outer);
        }
    }
}

/// For a wide matrix. It adds a few rows at a time to the whole of `c`, so the matrix is read as a few long streams.
pub(super) struct Sweep<V, const PARTS: usize, S = Same>(PhantomData<(V, S)>);

impl<V: Vector, const PARTS: usize, S: Source<V>> Kernel for Sweep<V, PARTS, S> {
    type Call = Call;

    #[inline(always)]
    unsafe fn run(call: &Call, a: *const u8, b: *const u8, c: *mut u8) {
        let streams = const { if PARTS == 1 { 8 } else { 4 } };
        let mut outer = (a, b, c);
        for _ in 0..call.outer.count {
            let (a, b, c) = outer;
            if !call.accumulate {
                c.write_bytes(0, call.columns * PARTS * size_of::<V::Scalar>());
            }
            let rows = |row: usize| (a.offset(row as isize * call.a.column), b.offset(row as isize * call.b.row));
            // Neighbouring rows of bytes may share a page, in which the hardware's prefetcher follows just one stream. So
            // each stream takes a share of the rows instead.
            let groups = call.depth / streams;
            let (next, apart) = if const { S::BYTES == 1 } { (1, groups as isize) } else { (streams, 1) };
            for group in 0..groups {
                if const { PARTS == 1 } {
                    sweep::<V, PARTS, 8, S>(call, rows(group * next), apart, c);
                } else {
                    sweep::<V, PARTS, 4, S>(call, rows(group * next), apart, c);
                }
            }
            for row in call.depth / streams * streams..call.depth {
                sweep::<V, PARTS, 1, S>(call, rows(row), 1, c);
            }
            outer = call.outer.advance(outer);
        }
    }
}

#[inline(always)]
unsafe fn sweep<V: Vector, const PARTS: usize, const ROWS: usize, S: Source<V>>(
    call: &Call,
    (a, b): (*const u8, *const u8),
    apart: isize,
    c: *mut u8,
) {
    let (mut factors, mut rows) = ([[V::zeroed(); PARTS]; ROWS], [b; ROWS]);
    for row in 0..ROWS {
        rows[row] = b.offset(opaque(row as isize * apart * call.b.row));
        for part in 0..PARTS {
            factors[row][part] =
                V::broadcast(a.offset(row as isize * apart * call.a.column).add(part * size_of::<V::Scalar>()));
        }
    }
    macro_rules! total {
        ($at:expr, $load:ident $(, $count:expr)?) => {{
            let mut sums = [V::zeroed(); PARTS];
            for row in 0..ROWS {
                let vector = S::$load(rows[row], $at $(, $count)?);
                for part in 0..PARTS {
                    let factor = factors[row][part];
                    sums[part] = if row == 0 { factor.mul(vector) } else { factor.mul_add(vector, sums[part]) };
                }
            }
            combine(sums).add(Same::$load(c, $at $(, $count)?))
        }};
    }
    let scalars = call.columns * PARTS;
    let (vectors, rest) = (scalars / V::LANES, scalars % V::LANES);
    let output = |at: usize| c.add(at * size_of::<V::Scalar>());
    for pair in 0..vectors / 2 {
        let (first, second) = (2 * pair * V::LANES, (2 * pair + 1) * V::LANES);
        let totals = [total!(first, load), total!(second, load)];
        totals[0].store(output(first));
        totals[1].store(output(second));
    }
    if vectors % 2 == 1 {
        let at = (vectors - 1) * V::LANES;
        total!(at, load).store(output(at));
    }
    if rest > 0 {
        let at = vectors * V::LANES;
        total!(at, load_first, rest).store_first(output(at), rest);
    }
}
