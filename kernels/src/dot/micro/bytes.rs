//! Copies a matrix of bytes between any two layouts, in the form that the narrow tiles take.

use std::marker::PhantomData;

use bytemuck::Pod;
use wide::u8x16;

use super::{Call, KernelFn, Strides};
use crate::Isa;
use crate::simd::portable::Portable;
use crate::simd::{Kernel, Target, opaque};

/// What happens to each byte on its way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    None,
    /// The top bit is flipped.
    #[allow(dead_code, reason = "only x86-64 and aarch64 have instructions that need it")]
    Flip,
    /// To 16 bits.
    WidenSigned,
    WidenUnsigned,
}

/// The kernel that copies `a` to `c`.
pub(crate) fn mover(isa: Isa, change: Change) -> KernelFn {
    fn on<T: Target>(change: Change) -> KernelFn {
        match change {
            Change::None => T::enter::<Mover<u8>>,
            Change::Flip => T::enter::<Mover<i8>>,
            Change::WidenSigned => T::enter::<Mover<i16>>,
            Change::WidenUnsigned => T::enter::<Mover<u16>>,
        }
    }
    match isa {
        #[cfg(target_arch = "x86_64")]
        Isa::Avx2 | Isa::Avx512 => on::<crate::simd::x86::Avx2>(change),
        _ => on::<Portable>(change),
    }
}

/// The type that stands for a [`Change`].
trait Changed: Pod {
    fn from_byte(byte: u8) -> Self;
}

macro_rules! changes {
    ($($to:ty: |$byte:ident| $changed:expr;)*) => {$(
        impl Changed for $to {
            #[inline(always)]
            fn from_byte($byte: u8) -> Self {
                $changed
            }
        }
    )*};
}

changes! {
    u8: |byte| byte;
    i8: |byte| (byte ^ 0x80) as i8;
    i16: |byte| (byte as i8).into();
    u16: |byte| byte.into();
}

/// The side of the squares that are transposed.
const SIDE: usize = 16;

struct Mover<D>(PhantomData<D>);

impl<D: Changed> Kernel for Mover<D> {
    type Call = Call;

    #[inline(always)]
    unsafe fn run(call: &Call, a: *const u8, _: *const u8, c: *mut u8) {
        let (rows, columns, from, to) = call.along_destination(size_of::<D>());
        macro_rules! repeat {
            ($copy:expr) => {
                each_repeat!(call, a, c, |a, c| $copy(rows, columns, a, from, c, to))
            };
        }
        let adjacent = to.column == size_of::<D>() as isize;
        match if adjacent && from.column == 1 { columns } else { 0 } {
            32.. => repeat!(straight::<D, 32>),
            16.. => repeat!(straight::<D, 16>),
            8.. => repeat!(straight::<D, 8>),
            4.. => repeat!(straight::<D, 4>),
            _ if adjacent && from.row == 1 && rows.min(columns) >= SIDE => repeat!(squares::<D>),
            _ if columns < rows.min(8) => {
                let [from, to] = [from, to].map(|strides| Strides { row: strides.column, column: strides.row });
                each_repeat!(call, a, c, |a, c| elements::<D>(columns, rows, a, from, c, to))
            }
            _ => repeat!(elements::<D>),
        }
    }
}

#[inline(always)]
unsafe fn put<D: Changed, const N: usize>(bytes: [u8; N], to: *mut u8) {
    let mut changed = [D::zeroed(); N];
    for index in 0..N {
        changed[index] = D::from_byte(bytes[index]);
    }
    to.cast::<[D; N]>().write_unaligned(changed);
}

/// Copies rows of at least `N` adjacent bytes. The last `N` of a row may overlap those before.
#[inline(always)]
unsafe fn straight<D: Changed, const N: usize>(
    rows: usize,
    columns: usize,
    a: *const u8,
    from: Strides,
    c: *mut u8,
    to: Strides,
) {
    for row in 0..rows as isize {
        let (a, c) = (a.offset(row * from.row), c.offset(row * to.row));
        put::<D, N>(a.cast::<[u8; N]>().read(), c);
        for piece in 1..if N == 32 { (columns - 1) / N } else { 0 } {
            // Hiding the index keeps the loop from becoming a call of `memcpy`.
            let at = opaque((piece * N) as isize) as usize;
            put::<D, N>(a.add(at).cast::<[u8; N]>().read(), c.add(at * size_of::<D>()));
        }
        put::<D, N>(a.add(columns - N).cast::<[u8; N]>().read(), c.add((columns - N) * size_of::<D>()));
    }
}

/// Transposes square by square. Squares at the edges overlap their neighbours.
#[inline(always)]
unsafe fn squares<D: Changed>(rows: usize, columns: usize, a: *const u8, from: Strides, c: *mut u8, to: Strides) {
    for row in 0..rows.div_ceil(SIDE) {
        let row = (row * SIDE).min(rows - SIDE) as isize;
        for column in 0..columns.div_ceil(SIDE) {
            let column = (column * SIDE).min(columns - SIDE) as isize;
            let (a, c) = (a.offset(row + column * from.column), c.offset(row * to.row + column * to.column));
            let mut lines = [u8x16::ZERO; SIDE];
            for index in 0..SIDE {
                lines[index] = a.offset(index as isize * from.column).cast::<u8x16>().read_unaligned();
            }
            for _ in 0..SIDE.ilog2() {
                let before = lines;
                for index in 0..SIDE / 2 {
                    lines[2 * index] = before[index].interleave_low(before[index + SIDE / 2]);
                    lines[2 * index + 1] = before[index].interleave_high(before[index + SIDE / 2]);
                }
            }
            for index in 0..SIDE {
                put::<D, SIDE>(lines[index].to_array(), c.offset(index as isize * to.row));
            }
        }
    }
}

#[inline(always)]
unsafe fn elements<D: Changed>(rows: usize, columns: usize, a: *const u8, from: Strides, c: *mut u8, to: Strides) {
    for row in 0..rows as isize {
        let (a, c) = (a.offset(row * from.row), c.offset(row * to.row));
        for column in 0..columns as isize {
            put::<D, 1>([*a.offset(column * from.column)], c.offset(column * to.column));
        }
    }
}
