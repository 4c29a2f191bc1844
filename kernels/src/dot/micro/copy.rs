//! Copies a matrix between any two layouts. All packing comes down to this.

use std::marker::PhantomData;

use super::{Call, Strides};
use crate::simd::{Kernel, Transpose, Vector};

/// Copies `a` to `c`. An element is `SCALARS` of the vector's scalars, whatever its type.
pub(super) struct Copier<V, const SCALARS: usize>(PhantomData<V>);

impl<V: Transpose, const SCALARS: usize> Kernel for Copier<V, SCALARS> {
    type Call = Call;

    #[inline(always)]
    unsafe fn run(call: &Call, a: *const u8, _: *const u8, c: *mut u8) {
        let size = size_of::<[V::Scalar; SCALARS]>();
        let (rows, columns, from, to) = call.along_destination(size);
        macro_rules! repeat {
            ($copy:expr) => {
                each_repeat!(call, a, c, |a, c| $copy(rows, columns, a, from, c, to))
            };
        }
        let adjacent = to.column == size as isize;
        let (straight, across) = (adjacent && from.column == to.column, adjacent && from.row == to.column);
        if straight && columns * size > 2 * size_of::<V>() {
            repeat!(long_rows::<V, SCALARS>)
        } else if straight && columns * size >= size_of::<V>() {
            repeat!(short_rows::<V, SCALARS>)
        } else if straight {
            repeat!(partial_rows::<V, SCALARS>)
        } else if across && SCALARS == 1 && rows.min(columns) >= V::SIDE {
            repeat!(squares::<V>)
        } else if across && SCALARS == 1 && rows.min(columns) >= V::Smaller::SIDE {
            repeat!(squares::<V::Smaller>)
        } else {
            repeat!(elements::<[V::Scalar; SCALARS]>)
        }
    }
}

impl Call {
    /// The sizes and the strides of `a` and `c`, transposed if that makes the columns of `c` adjacent.
    #[inline(always)]
    pub(super) fn along_destination(&self, size: usize) -> (usize, usize, Strides, Strides) {
        let Self { rows, columns, a, c, .. } = *self;
        if rows > 1 && (columns == 1 || c.row == size as isize) {
            (columns, rows, Strides { row: a.column, column: a.row }, Strides { row: c.column, column: c.row })
        } else {
            (rows, columns, a, c)
        }
    }
}

macro_rules! for_each_row {
    ($rows:ident, $a:ident + $from:ident, $c:ident + $to:ident, $body:block) => {
        let (mut $a, mut $c) = ($a, $c);
        for _ in 0..$rows {
            $body($a, $c) = ($a.wrapping_offset($from.row), $c.wrapping_offset($to.row));
        }
    };
}

#[inline(always)]
unsafe fn long_rows<V: Vector, const SCALARS: usize>(
    rows: usize,
    columns: usize,
    a: *const u8,
    from: Strides,
    c: *mut u8,
    to: Strides,
) {
    let last = columns * size_of::<[V::Scalar; SCALARS]>() - size_of::<[V; 2]>();
    for_each_row!(rows, a + from, c + to, {
        // Clamping the offset ends the row with an overlap, and keeps this from becoming a call of `memcpy`.
        let mut at = 0;
        loop {
            V::load(a.add(at)).store(c.add(at));
            V::load(a.add(at + size_of::<V>())).store(c.add(at + size_of::<V>()));
            if at == last {
                break;
            }
            at = last.min(at + size_of::<[V; 2]>());
        }
    });
}

#[inline(always)]
unsafe fn short_rows<V: Vector, const SCALARS: usize>(
    rows: usize,
    columns: usize,
    a: *const u8,
    from: Strides,
    c: *mut u8,
    to: Strides,
) {
    let last = columns * size_of::<[V::Scalar; SCALARS]>() - size_of::<V>();
    for_each_row!(rows, a + from, c + to, {
        V::load(a).store(c);
        V::load(a.add(last)).store(c.add(last));
    });
}

#[inline(always)]
unsafe fn partial_rows<V: Vector, const SCALARS: usize>(
    rows: usize,
    columns: usize,
    a: *const u8,
    from: Strides,
    c: *mut u8,
    to: Strides,
) {
    for_each_row!(rows, a + from, c + to, {
        V::load_first(a, columns * SCALARS).store_first(c, columns * SCALARS);
    });
}

/// Transposes square by square, along the rows of the source. Squares at the edges overlap their neighbours.
#[inline(always)]
unsafe fn squares<V: Transpose>(rows: usize, columns: usize, a: *const u8, from: Strides, c: *mut u8, to: Strides) {
    for column in 0..columns.div_ceil(V::SIDE) {
        let column = (column * V::SIDE).min(columns - V::SIDE) as isize;
        let (a, c) = (a.offset(column * from.column), c.offset(column * to.column));
        for row in 0..rows.div_ceil(V::SIDE) {
            let row = (row * V::SIDE).min(rows - V::SIDE) as isize;
            V::transpose(a.offset(row * from.row), from.column, c.offset(row * to.row), to.row);
        }
    }
}

#[inline(always)]
unsafe fn elements<E>(rows: usize, columns: usize, a: *const u8, from: Strides, c: *mut u8, to: Strides) {
    for_each_row!(rows, a + from, c + to, {
        for column in 0..columns as isize {
            let element = a.offset(column * from.column).cast::<E>().read_unaligned();
            c.offset(column * to.column).cast::<E>().write_unaligned(element);
        }
    });
}
