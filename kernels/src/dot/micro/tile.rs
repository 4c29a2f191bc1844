//! The outer-product microkernel: a tile of `c` stays in registers while `a` is broadcast against vectors of `b`.

use std::marker::PhantomData;

use super::{Call, KernelFn, Pointers, combine, entry, lines_per_step};
use crate::simd::{Kernel, Target, Vector, opaque, prefetch};

/// A tile of `ROWS` rows, and `WIDTH` vectors or, if that is zero, part of one.
///
/// `a` has any strides, so it rarely needs packing. The columns of `b` and `c` are adjacent. A ragged last vector
/// moves back to end at the last column, where it computes again what its neighbour does. Every element is one chain
/// of multiply-adds in order of depth, so the shape of the tile never changes its bits.
///
/// Tiles of one vector are all that the smallest products need, so they are lean: no inner repeat and no prefetch.
pub(super) struct Tile<V, const PARTS: usize, const ROWS: usize, const WIDTH: usize, const TUNED: bool>(PhantomData<V>);

impl<V: Vector, const PARTS: usize, const ROWS: usize, const WIDTH: usize, const TUNED: bool>
    Tile<V, PARTS, ROWS, WIDTH, TUNED>
{
    /// The kernel, if its sums fit in the registers.
    pub const ENTRY: Option<KernelFn> = {
        let rows = match (TUNED, V::Target::REGISTERS, WIDTH) {
            (false, _, 0..=2) => 4,
            (false, _, _) => 0,
            (true, _, 8) => 1,
            (true, 16, 2) | (true, 32, 4) => 6,
            (true, 16, 3) => 4,
            (true, 16, 4) => 2,
            (true, _, _) => 8,
        };
        if ROWS * PARTS <= rows { Some(entry::<V, Self>()) } else { None }
    };
}

impl<V: Vector, const PARTS: usize, const ROWS: usize, const WIDTH: usize, const TUNED: bool> Kernel
    for Tile<V, PARTS, ROWS, WIDTH, TUNED>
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
            if const { WIDTH == 0 } {
                tile::<V, PARTS, ROWS, 1, true>(call, rows, outer, b);
            } else if const { WIDTH == 1 } {
                tile::<V, PARTS, ROWS, 1, false>(call, rows, outer, b);
            } else {
                let mut inner = outer;
                for _ in 0..call.inner.count {
                    let ahead = row_ahead.wrapping_offset(tiles as isize * call.prefetch.per_tile);
                    tile::<V, PARTS, ROWS, WIDTH, false>(call, rows, inner, ahead);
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
unsafe fn tile<V: Vector, const PARTS: usize, const ROWS: usize, const WIDTH: usize, const NARROW: bool>(
    call: &Call,
    rows: [isize; ROWS],
    (mut a, mut b, mut c): Pointers,
    mut ahead: *const u8,
) {
    let scalars = call.columns * PARTS;
    let last = if WIDTH == 1 { 0 } else { (scalars - V::LANES) * size_of::<V::Scalar>() };
    macro_rules! load {
        ($row:expr) => {{
            let mut vectors = [V::zeroed(); WIDTH];
            for index in 0..WIDTH - 1 {
                vectors[index] = V::load($row.add(index * size_of::<V>()));
            }
            vectors[WIDTH - 1] = if const { NARROW } { V::load_first($row, scalars) } else { V::load($row.add(last)) };
            vectors
        }};
    }

    let mut sums = [[[V::zeroed(); PARTS]; WIDTH]; ROWS];
    for _ in 0..call.depth {
        for line in 0..const { if WIDTH > 1 { lines_per_step(WIDTH * size_of::<V>()) } else { 0 } } {
            prefetch(ahead.wrapping_offset(line as isize * call.prefetch.per_line));
        }
        let vectors = load!(b);
        for row in 0..ROWS {
            for part in 0..PARTS {
                let factor = V::broadcast(a.offset(rows[row]).add(part * size_of::<V::Scalar>()));
                for index in 0..WIDTH {
                    sums[row][index][part] = factor.mul_add(vectors[index], sums[row][index][part]);
                }
            }
        }
        a = a.wrapping_offset(call.a.column);
        b = b.wrapping_offset(call.b.row);
        ahead = ahead.wrapping_offset(call.prefetch.per_depth);
    }

    let mut totals = [[V::zeroed(); WIDTH]; ROWS];
    for row in 0..ROWS {
        for index in 0..WIDTH {
            totals[row][index] = combine(sums[row][index]);
        }
    }
    if call.accumulate {
        for row in 0..ROWS {
            let earlier = load!(c.offset(row as isize * call.c.row));
            for index in 0..WIDTH {
                totals[row][index] = totals[row][index].add(earlier[index]);
            }
        }
    }
    for row in 0..ROWS {
        for index in 0..WIDTH - 1 {
            totals[row][index].store(c.add(index * size_of::<V>()));
        }
        if const { NARROW } {
            totals[row][0].store_first(c, scalars);
        } else {
            totals[row][WIDTH - 1].store(c.add(last));
        }
        c = c.wrapping_offset(call.c.row);
    }
}
