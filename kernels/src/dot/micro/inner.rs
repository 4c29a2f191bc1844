//! The inner-product microkernels, for a few rows against a matrix whose columns are contiguous.
//!
//! Vectors run along the depth, which is contiguous in both `a` and `b`. The columns of `c` are adjacent.

use std::marker::PhantomData;

use super::convert::{Same, Source};
use super::{Call, INNER_WIDTH, Pointers};
use crate::simd::{Kernel, Scalar, Vector, opaque, prefetch};

/// `ROWS` rows against every column. The inner repeat runs for each group of columns, while that is in cache.
pub(super) struct Inner<V, const PARTS: usize, const ROWS: usize, S = Same>(PhantomData<(V, S)>);

impl<V: Vector, const PARTS: usize, const ROWS: usize, S: Source<V>> Kernel for Inner<V, PARTS, ROWS, S> {
    type Call = Call;

    #[inline(always)]
    unsafe fn run(call: &Call, a: *const u8, b: *const u8, c: *mut u8) {
        let mut outer = (a, b, c);
        for _ in 0..call.outer.count {
            let (a, mut b, mut c) = outer;
            let width = INNER_WIDTH / PARTS;
            for (columns, groups) in [(width, call.columns / width), (call.columns % width, 1)] {
                // A short group repeats its last column, and stores it once.
                let mut starts = [0; INNER_WIDTH];
                for column in 1..width {
                    starts[column] = opaque(column.min(columns.wrapping_sub(1)) as isize * call.b.column);
                }
                for _ in 0..if columns > 0 { groups } else { 0 } {
                    let mut inner = (a, b, c);
                    for _ in 0..call.inner.count {
                        group::<V, PARTS, ROWS, S>(call, columns, starts, inner);
                        inner = call.inner.advance(inner);
                    }
                    b = b.wrapping_offset(width as isize * call.b.column);
                    c = c.wrapping_add(size_of::<[V::Scalar; INNER_WIDTH]>());
                }
            }
            outer = call.outer.advance(outer);
        }
    }
}

#[inline(always)]
unsafe fn group<V: Vector, const PARTS: usize, const ROWS: usize, S: Source<V>>(
    call: &Call,
    columns: usize,
    starts: [isize; INNER_WIDTH],
    (a, b, c): Pointers,
) {
    let mut sums = [[V::zeroed(); INNER_WIDTH]; ROWS];
    macro_rules! step {
        ($at:expr, $load:ident $(, $count:expr)?) => {
            let mut factors = [[V::zeroed(); PARTS]; ROWS];
            for row in 0..ROWS {
                factors[row] = spread(Same::$load(a.offset(row as isize * call.a.row), $at $(, $count)?));
            }
            for column in 0..INNER_WIDTH / PARTS {
                let vector = S::$load(b.offset(starts[column]), $at $(, $count)?);
                for row in 0..ROWS {
                    for part in 0..PARTS {
                        let sum = &mut sums[row][column * PARTS + part];
                        *sum = factors[row][part].mul_add(vector, *sum);
                    }
                }
            }
        };
    }
    let scalars = call.depth * PARTS;
    let mut ahead = b.wrapping_offset(call.prefetch.offset);
    for index in 0..scalars / V::LANES {
        prefetch(ahead);
        prefetch(ahead.wrapping_offset(call.prefetch.per_line));
        ahead = ahead.wrapping_offset(call.prefetch.per_depth);
        step!(index * V::LANES, load);
    }
    if !scalars.is_multiple_of(V::LANES) {
        step!(scalars / V::LANES * V::LANES, load_first, scalars % V::LANES);
    }

    for row in 0..ROWS {
        let (totals, c) = (V::sum_each(sums[row]), c.offset(row as isize * call.c.row));
        if columns * PARTS == INNER_WIDTH {
            put(c, totals, call.accumulate);
        } else {
            put_first(c, totals, columns * PARTS, call.accumulate);
        }
    }
}

/// One real row of `WHOLE` vectors and a part, which stays in registers, against every column. It never accumulates.
pub(super) struct Short<V, const WHOLE: usize>(PhantomData<V>);

impl<V: Vector, const WHOLE: usize> Kernel for Short<V, WHOLE> {
    type Call = Call;

    #[inline(always)]
    unsafe fn run(call: &Call, a: *const u8, b: *const u8, c: *mut u8) {
        let (rest, end) = (call.depth % V::LANES, WHOLE * size_of::<V>());
        let mut outer = (a, b, c);
        for _ in 0..call.outer.count {
            let (a, mut b, mut c) = outer;
            let mut factors = [V::zeroed(); WHOLE];
            for index in 0..WHOLE {
                factors[index] = V::load(a.add(index * size_of::<V>()));
            }
            let last = V::load_first(a.add(end), rest);
            macro_rules! totals {
                ($columns:expr) => {{
                    let mut sums = [V::zeroed(); INNER_WIDTH];
                    for column in 0..INNER_WIDTH {
                        let b = b.offset(column.min($columns - 1) as isize * call.b.column);
                        for index in 0..WHOLE {
                            sums[column] = factors[index].mul_add(V::load(b.add(index * size_of::<V>())), sums[column]);
                        }
                    }
                    if WHOLE == 0 || rest > 0 {
                        for column in 0..INNER_WIDTH {
                            let b = b.offset(column.min($columns - 1) as isize * call.b.column);
                            sums[column] = last.mul_add(V::load_first(b.add(end), rest), sums[column]);
                        }
                    }
                    V::sum_each(sums)
                }};
            }
            for _ in 0..call.columns / INNER_WIDTH {
                put(c, totals!(INNER_WIDTH), false);
                b = b.wrapping_offset(INNER_WIDTH as isize * call.b.column);
                c = c.add(size_of::<[V::Scalar; INNER_WIDTH]>());
            }
            let columns = call.columns % INNER_WIDTH;
            if columns > 0 {
                put_first(c, totals!(columns), columns, false);
            }
            outer = call.outer.advance(outer);
        }
    }
}

/// One row against one column, in four chains so that no multiply-add waits for the last.
pub(super) struct Single<V, const PARTS: usize>(PhantomData<V>);

impl<V: Vector, const PARTS: usize> Kernel for Single<V, PARTS> {
    type Call = Call;

    #[inline(always)]
    unsafe fn run(call: &Call, a: *const u8, b: *const u8, c: *mut u8) {
        const CHAINS: usize = 4;
        let scalars = call.depth * PARTS;
        let vectors = scalars / V::LANES;
        let mut outer = (a, b, c);
        for _ in 0..call.outer.count {
            let (a, b, c) = outer;
            let mut sums = [[V::zeroed(); PARTS]; CHAINS];
            macro_rules! step {
                ($chain:expr, $index:expr, $load:ident $(, $count:expr)?) => {
                    let factors: [V; PARTS] = spread(V::$load(a.add($index * size_of::<V>()) $(, $count)?));
                    let vector = V::$load(b.add($index * size_of::<V>()) $(, $count)?);
                    for part in 0..PARTS {
                        sums[$chain][part] = factors[part].mul_add(vector, sums[$chain][part]);
                    }
                };
            }
            for round in 0..vectors / CHAINS {
                for chain in 0..CHAINS {
                    step!(chain, round * CHAINS + chain, load);
                }
            }
            for index in vectors / CHAINS * CHAINS..vectors {
                step!(0, index, load);
            }
            if !scalars.is_multiple_of(V::LANES) {
                step!(1, vectors, load_first, scalars % V::LANES);
            }
            let mut parts = [V::zeroed(); 4];
            for part in 0..PARTS {
                parts[part] = sums[0][part].add(sums[1][part]).add(sums[2][part].add(sums[3][part]));
            }
            put_first(c, V::sum_each(parts), PARTS, call.accumulate);
            outer = call.outer.advance(outer);
        }
    }
}

/// The vectors whose products with `b` sum to each part of the result: `(re, −im)` and `(im, re)` if complex.
#[inline(always)]
unsafe fn spread<V: Vector, const PARTS: usize>(a: V) -> [V; PARTS] {
    let mut factors = [a; PARTS];
    if const { PARTS == 2 } {
        factors[0] = a.mul(V::alternate(1.0, -1.0));
        factors[PARTS - 1] = a.swap_pairs();
    }
    factors
}

#[inline(always)]
unsafe fn put<S: Scalar, const N: usize>(to: *mut u8, mut values: [S; N], accumulate: bool) {
    if accumulate {
        let earlier = to.cast::<[S; N]>().read_unaligned();
        for index in 0..N {
            values[index] = values[index].plus(earlier[index]);
        }
    }
    to.cast::<[S; N]>().write_unaligned(values);
}

#[inline(always)]
unsafe fn put_first<S: Scalar>(to: *mut u8, values: [S; INNER_WIDTH], count: usize, accumulate: bool) {
    for index in 0..INNER_WIDTH - 1 {
        if index < count {
            put(to.add(index * size_of::<S>()), [values[index]], accumulate);
        }
    }
}
