//! Products, copies and triangular solves of [`Block`]s, on the kernels of `dot`.

use super::block::Block;
use super::field::Real;
use super::loops::{Diagonal, Loops, STRIP};
use super::vectors::Vectors;
use crate::dot::matrix::pieces;
use crate::dot::micro::{Call, Kernels, Repeat, Strides};
use crate::dot::strip::even_heights;

/// The kernels for one real type, on an instruction set that this CPU has.
#[derive(Clone, Copy)]
pub(super) struct Products<R: Real> {
    tiles: &'static Kernels,
    /// The vectors across the tile that does most of a product.
    widest: usize,
    pub loops: &'static Loops<R>,
    pub vectors: Vectors,
}

impl<R: Real> Products<R> {
    pub fn new(vectors: Vectors) -> Self {
        let tiles = Kernels::get(vectors.isa(), R::TYPE);
        Self { tiles, widest: if tiles.tile_rows(3) > 0 { 3 } else { 2 }, loops: R::loops(vectors), vectors }
    }

    /// `to = from`, where the two do not overlap.
    pub fn copy(&self, to: Block<R>, from: Block<R>) {
        let (rows, columns) = (to.rows(), to.columns());
        assert_eq!((from.rows(), from.columns()), (rows, columns));
        if rows > 0 && columns > 0 {
            let call = Call { rows, columns, a: strides(from), c: strides(to), ..Call::default() };
            // SAFETY: `Vectors` vouches for the CPU, and the kernel touches only the elements of the views.
            unsafe { (self.tiles.copy)(&call, start(from), start(from), start(to)) }
        }
    }

    /// `c = a b`. The columns of `b` and of `c` are adjacent, and `c` overlaps neither operand.
    pub fn multiply(&self, c: Block<R>, a: Block<R>, b: Block<R>) {
        self.cover(c, a, b, false);
    }

    /// `c -= a b`, on the same terms.
    #[inline]
    pub fn subtract(&self, c: Block<R>, a: Block<R>, b: Block<R>) {
        if a.columns() > 0 {
            self.cover(c, a, b, true);
        }
    }

    /// Replaces `x` with `l⁻¹ x`, reading the lower triangle of `l`. The columns of `x` are adjacent.
    pub fn solve(&self, l: Block<R>, diagonal: Diagonal, x: Block<R>) {
        for rows in pieces(0..x.rows(), STRIP) {
            let (strip, earlier) = (x.with_rows(rows.clone()), 0..rows.start);
            self.subtract(strip, l.part(rows.clone(), earlier.clone()), x.with_rows(earlier));
            self.loops.substitute(l.part(rows.clone(), rows), diagonal, strip);
        }
    }

    fn cover(&self, c: Block<R>, a: Block<R>, b: Block<R>, subtract: bool) {
        let (rows, columns, depth, lanes) = (c.rows(), c.columns(), a.columns(), self.tiles.lanes);
        assert!(
            (a.rows(), b.rows(), b.columns()) == (rows, depth, columns) && b.strides().1 == 1 && c.strides().1 == 1
        );
        if rows == 0 || columns == 0 {
            return;
        }
        let mut call = Call {
            depth,
            a: strides(a),
            b: strides(b),
            c: strides(c),
            accumulate: subtract,
            subtract,
            ..Call::default()
        };
        for (first, vectors, count) in even_heights(columns.div_ceil(lanes), self.widest) {
            for column in (0..count).map(|tile| (first + tile * vectors) * lanes) {
                call.columns = (vectors * lanes).min(columns - column);
                // Up to four vectors, a width is its own class.
                let class = if call.columns < lanes { 0 } else { vectors };
                let common = call.columns == vectors * lanes && a.strides().1 == 1;
                for (row, height, count) in even_heights(rows, self.tiles.tile_rows(class)) {
                    call.rows = height;
                    call.outer =
                        Repeat { count, a: height as isize * call.a.row, b: 0, c: height as isize * call.c.row };
                    let (a, b, c) = (a.address(row, 0), b.address(0, column), c.address(row, column));
                    // SAFETY: `Vectors` vouches for the CPU, and these tiles lie within the views.
                    unsafe { self.tiles.tile(class, height, common)(&call, a.cast(), b.cast(), c.cast()) }
                }
            }
        }
    }
}

fn start<R: Real>(block: Block<R>) -> *mut u8 {
    block.address(0, 0).cast()
}

fn strides<R: Real>(block: Block<R>) -> Strides {
    let (down, across) = block.strides();
    Strides { row: down * size_of::<R>() as isize, column: across * size_of::<R>() as isize }
}
