//! The outer-product microkernel: a tile of `c` stays in registers while `a` is broadcast against vectors of `b`.

use std::marker::PhantomData;

use super::{Call, KernelFn, Pointers, UNROLL, combine, entry, lines_per_step};
use crate::simd::{Kernel, Target, Vector, opaque, prefetch};

/// The kernel for a tile, if its sums fit in the registers.
pub(super) const fn choose<
    V: Vector,
    const PARTS: usize,
    const ROWS: usize,
    const WIDTH: usize,
    const TUNED: bool,
    const UNROLLED: bool,
>() -> Option<KernelFn> {
    if const {
        let tallest = match (TUNED, V::Target::REGISTERS, WIDTH) {
            (false, _, 0..=2) => 4,
            (false, _, _) => 0,
            (true, _, 8) => 1,
            (true, 16, 2) | (true, 32, 4) => 6,
            (true, 16, 3) => 4,
            (true, 16, 4) => 2,
            (true, _, _) => 8,
        };
        // Only the tiles that nearly fill the registers do enough of a large product to earn more code.
        let large = TUNED && 8 * ROWS * PARTS * WIDTH >= 5 * V::Target::REGISTERS;
        ROWS * PARTS <= tallest && (large || !UNROLLED)
    } {
        Some(entry::<V, Tile<V, PARTS, ROWS, WIDTH, UNROLLED>>())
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
struct Tile<V, const PARTS: usize, const ROWS: usize, const WIDTH: usize, const UNROLLED: bool>(PhantomData<V>);

impl<V: Vector, const PARTS: usize, const ROWS: usize, const WIDTH: usize, const UNROLLED: bool> Kernel
    for Tile<V, PARTS, ROWS, WIDTH, UNROLLED>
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
                tile::<V, PARTS, ROWS, WIDTH, 1, false>(call, rows, outer, b);
            } else {
                let mut inner = outer;
                for _ in 0..call.inner.count {
                    let ahead = row_ahead.wrapping_offset(tiles as isize * call.prefetch.per_tile);
                    tile::<V, PARTS, ROWS, WIDTH, WIDTH, UNROLLED>(call, rows, inner, ahead);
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
    let last = if WIDTH == 0 { 0 } else { (scalars - V::LANES) * size_of::<V::Scalar>() };
    macro_rules! load {
        ($row:expr) => {{
            let mut vectors = [V::zeroed(); VECTORS];
            for index in 0..VECTORS - 1 {
                vectors[index] = V::load($row.add(index * size_of::<V>()));
            }
            vectors[VECTORS - 1] =
                if const { WIDTH == 0 } { V::load_first($row, scalars) } else { V::load($row.add(last)) };
            vectors
        }};
    }
    let mut sums = [[[V::zeroed(); PARTS]; VECTORS]; ROWS];
    macro_rules! step {
        () => {
            let vectors = load!(b);
            for row in 0..ROWS {
                for part in 0..PARTS {
                    let factor = V::broadcast(a.offset(rows[row]).add(part * size_of::<V::Scalar>()));
                    for index in 0..VECTORS {
                        sums[row][index][part] = factor.mul_add(vectors[index], sums[row][index][part]);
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
        for line in 0..const { if WIDTH > 1 && !UNROLLED { lines_per_step(WIDTH * size_of::<V>()) } else { 0 } } {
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
    if call.accumulate {
        for row in 0..ROWS {
            let earlier = load!(c.offset(row as isize * call.c.row));
            for index in 0..VECTORS {
                totals[row][index] = totals[row][index].add(earlier[index]);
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
            totals[row][VECTORS - 1].store(c.add(last));
        }
        c = c.wrapping_offset(call.c.row);
    }
}
