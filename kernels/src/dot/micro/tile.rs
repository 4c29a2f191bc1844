//! The outer-product microkernel: a tile of `c` stays in registers while `a` is broadcast against vectors of `b`.

use std::marker::PhantomData;

use super::{Call, KernelFn, Pointers, combine, entry};
use crate::simd::{Kernel, Target, Vector, opaque, prefetch};

/// A tile of `ROWS` rows, and `WIDTH` vectors or, if that is zero, part of one.
///
/// `a` has any strides, so it rarely needs packing. The columns of `b` and `c` are adjacent. A ragged last vector
/// moves back to end at the last column, where it computes again what its neighbour does. Every element is one chain
/// of multiply-adds in order of depth, so the shape of the tile never changes its bits.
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
        for _ in 0..call.outer.count {
            let mut inner = outer;
            let mut ahead = if call.prefetch.from_a { outer.0 } else { outer.1 }.wrapping_offset(call.prefetch.offset);
            for _ in 0..call.inner.count {
                if const { WIDTH == 0 } {
                    tile::<V, PARTS, ROWS, 1, true>(call, rows, inner, ahead);
                } else {
                    tile::<V, PARTS, ROWS, WIDTH, false>(call, rows, inner, ahead);
                }
                inner = call.inner.advance(inner);
                ahead = ahead.wrapping_offset(call.prefetch.per_inner);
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
    let last = if NARROW { 0 } else { (scalars - V::LANES) * size_of::<V::Scalar>() };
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
        prefetch(ahead);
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
