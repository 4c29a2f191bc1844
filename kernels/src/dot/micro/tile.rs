//! The outer-product microkernel: a tile of `c` stays in registers while `a` is broadcast against vectors of `b`.

use std::marker::PhantomData;

use super::convert::{Same, Source};
use super::{Call, KernelFn, Pointers, UNROLL, WIDTHS, combine, lines_per_step};
use crate::simd::{Kernel, Scalar, Target, Vector, opaque, prefetch};

/// The tiles by position in [`WIDTHS`], and then by rows less one.
pub(super) const fn table<
    T: Target,
    V: Vector,
    S: Source<V>,
    const PARTS: usize,
    const TUNED: bool,
    const UNROLLED: bool,
>() -> [[Option<KernelFn>; 8]; WIDTHS.len()] {
    macro_rules! tiles {
        ($($width:literal)*) => { [$(tiles!($width: 1 2 3 4 5 6 7 8)),*] };
        ($width:literal: $($rows:literal)*) => { [$(choose::<T, V, S, PARTS, $rows, $width, TUNED, UNROLLED>()),*] };
    }
    tiles!(0 1 2 3 4 8)
}

/// The kernel for a tile, if its sums fit in the registers.
const fn choose<
    T: Target,
    V: Vector,
    S: Source<V>,
    const PARTS: usize,
    const ROWS: usize,
    const WIDTH: usize,
    const TUNED: bool,
    const UNROLLED: bool,
>() -> Option<KernelFn> {
    if const {
        let tallest = match (TUNED, T::REGISTERS, WIDTH) {
            (false, _, 0..=2) => 4,
            (false, _, _) => 0,
            // There are many sets of narrow tiles, so each has few, which keeps the build short.
            (true, _, 8) if S::NARROW => 0,
            (true, 16, 3..) if S::NARROW => 1,
            (true, _, _) if S::NARROW => 6,
            (true, _, 8) => 1,
            (true, 16, 2) | (true, 32, 4) => 6,
            (true, 16, 3) => 4,
            (true, 16, 4) => 2,
            (true, _, _) => 8,
        };
        // Only the tiles that nearly fill the registers do enough of a large product to earn more code.
        let large = TUNED && T::UNROLLS && 8 * ROWS * PARTS * WIDTH >= 5 * T::REGISTERS;
        ROWS * PARTS <= tallest && (large || !UNROLLED)
    } {
        Some(T::enter::<Tile<V, S, PARTS, ROWS, WIDTH, UNROLLED>>)
    } else {
        None
    }
}

/// A tile of `ROWS` rows, and `WIDTH` vectors or, if that is zero, part of one.
///
/// `a` has any strides, so it rarely needs packing. The columns of `b` and `c` are adjacent. A ragged last vector
/// moves back to end at the last column, where it computes again what its neighbour does. Every element is one chain
/// of multiply-adds in order of depth, so the shape of the tile never changes its bits.
///
/// Tiles of one vector are all that the smallest products need, so they are lean: no inner repeat and no prefetch.
/// An `UNROLLED` tile has whole vectors and adjacent columns of `a`, and makes two prefetches in [`UNROLL`] steps. It
/// runs a sixth fewer instructions, which counts when another thread shares the core.
struct Tile<V, S, const PARTS: usize, const ROWS: usize, const WIDTH: usize, const UNROLLED: bool>(PhantomData<(V, S)>);

impl<V: Vector, S: Source<V>, const PARTS: usize, const ROWS: usize, const WIDTH: usize, const UNROLLED: bool> Kernel
    for Tile<V, S, PARTS, ROWS, WIDTH, UNROLLED>
{
    type Call = Call;

    #[inline(always)]
    unsafe fn run(call: &Call, a: *const u8, b: *const u8, c: *mut u8) {
        let mut rows = [0; ROWS];
        for row in 1..ROWS {
            rows[row] = opaque(row as isize * call.a.row);
        }
        let mut outer = (a, b, c);
        let (mut row_ahead, mut tiles) = (b.wrapping_offset(call.prefetch.offset), 0);
        for _ in 0..call.outer.count {
            if const { WIDTH <= 1 } {
                tile::<V, S, PARTS, ROWS, WIDTH, 1, false>(call, rows, outer, b);
            } else {
                let mut inner = outer;
                for _ in 0..call.inner.count {
                    let ahead = row_ahead.wrapping_offset(tiles as isize * call.prefetch.per_tile);
                    tile::<V, S, PARTS, ROWS, WIDTH, WIDTH, UNROLLED>(call, rows, inner, ahead);
                    inner = call.inner.advance(inner);
                    tiles += 1;
                    if tiles == call.prefetch.tiles_per_row {
                        (row_ahead, tiles) = (row_ahead.wrapping_offset(call.prefetch.per_row), 0);
                    }
                }
            }
            outer = call.outer.advance(outer);
        }
    }
}

#[inline(always)]
unsafe fn tile<
    V: Vector,
    S: Source<V>,
    const PARTS: usize,
    const ROWS: usize,
    const WIDTH: usize,
    const VECTORS: usize,
    const UNROLLED: bool,
>(
    call: &Call,
    rows: [isize; ROWS],
    (mut a, mut b, mut c): Pointers,
    mut ahead: *const u8,
) {
    let scalars = if UNROLLED || WIDTH == 1 { WIDTH * V::LANES } else { call.columns * PARTS };
    let last = if WIDTH == 0 { 0 } else { scalars - V::LANES };
    macro_rules! load {
        ($source:ty, $row:expr) => {{
            let mut vectors = [V::zeroed(); VECTORS];
            for index in 0..VECTORS - 1 {
                vectors[index] = <$source>::load($row, index * V::LANES);
            }
            vectors[VECTORS - 1] = if const { WIDTH == 0 } {
                <$source>::load_first($row, 0, scalars)
            } else {
                <$source>::load($row, last)
            };
            vectors
        }};
    }
    let mut sums = [[[V::zeroed(); PARTS]; VECTORS]; ROWS];
    macro_rules! step {
        () => {
            let vectors = load!(S, b);
            for row in 0..ROWS {
                for part in 0..PARTS {
                    let factor = V::broadcast(a.offset(rows[row]).add(part * size_of::<V::Scalar>()));
                    for index in 0..VECTORS {
                        sums[row][index][part] = S::mul_add(factor, vectors[index], sums[row][index][part]);
                    }
                }
            }
            a = a.wrapping_offset(if UNROLLED { size_of::<[V::Scalar; PARTS]>() as isize } else { call.a.column });
            b = b.wrapping_offset(call.b.row);
        };
    }

    let mut steps = call.depth;
    if const { UNROLLED } {
        let half = call.prefetch.per_depth * UNROLL as isize / 2;
        for _ in 0..steps / UNROLL {
            prefetch(ahead);
            step!();
            step!();
            prefetch(ahead.wrapping_offset(half));
            step!();
            step!();
            ahead = ahead.wrapping_offset(2 * half);
        }
        steps %= UNROLL;
    }
    for _ in 0..steps {
        // One row waits on its loads alone, which a prefetch for each would double. It asks only for a line some pages
        // on, since the hardware's prefetcher stops at the end of a page.
        if const { WIDTH > 1 && ROWS == 1 } {
            prefetch(b.wrapping_add(16 << 10));
        }
        let prefetches = const { WIDTH > 1 && ROWS > 1 && !UNROLLED };
        for line in 0..if prefetches { lines_per_step(WIDTH * V::LANES * S::BYTES) } else { 0 } {
            prefetch(ahead.wrapping_offset(line as isize * call.prefetch.per_line));
        }
        step!();
        ahead = ahead.wrapping_offset(call.prefetch.per_depth);
    }

    let mut totals = [[V::zeroed(); VECTORS]; ROWS];
    for row in 0..ROWS {
        for index in 0..VECTORS {
            totals[row][index] = combine(sums[row][index]);
        }
    }
    if const { S::OFFSETS } && call.offsets {
        let offsets = load!(S, b);
        for row in 0..ROWS {
            for index in 0..VECTORS {
                totals[row][index] = totals[row][index].add(offsets[index]);
            }
        }
    }
    if call.accumulate {
        let sign = V::splat(Scalar::from_f64(if call.subtract { -1.0 } else { 1.0 }));
        for row in 0..ROWS {
            let earlier = load!(Same, c.offset(row as isize * call.c.row));
            for index in 0..VECTORS {
                let total = totals[row][index];
                totals[row][index] =
                    if const { S::NARROW } { total.add(earlier[index]) } else { total.mul_add(sign, earlier[index]) };
            }
        }
    }
    if const { WIDTH == 0 } && scalars == V::LANES / 2 {
        // With the count known, half a vector is one plain store.
        for row in 0..ROWS {
            totals[row][0].store_first(c.offset(row as isize * call.c.row), V::LANES / 2);
        }
        return;
    }
    for row in 0..ROWS {
        for index in 0..VECTORS - 1 {
            totals[row][index].store(c.add(index * size_of::<V>()));
        }
        if const { WIDTH == 0 } {
            totals[row][0].store_first(c, scalars);
        } else {
            totals[row][VECTORS - 1].store(c.add(last * size_of::<V::Scalar>()));
        }
        c = c.wrapping_offset(call.c.row);
    }
}
