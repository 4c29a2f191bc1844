//! Kernels that copy one tile. They move bits, so each serves every type of its width, at any alignment.

use wide::{f32x4, f64x2, u8x16, u16x8};

use crate::Isa;

/// A matrix to copy, with strides in bytes. The rows of the target are contiguous.
#[derive(Clone, Copy)]
pub(super) struct Tile {
    pub source: *const u8,
    pub target: *mut u8,
    pub rows: usize,
    pub columns: usize,
    pub source_row: usize,
    pub source_column: usize,
    pub target_row: usize,
}

/// The caller must own the tile's target, which overlaps no element of its source.
pub(super) type Kernel = unsafe fn(&Tile);

macro_rules! by_width {
    ($kernel:ident, $width:expr) => {
        match $width {
            1 => $kernel::<u8>,
            2 => $kernel::<u16>,
            4 => $kernel::<u32>,
            8 => $kernel::<u64>,
            _ => $kernel::<u128>,
        }
    };
}

/// For a source whose rows are contiguous.
pub(super) fn contiguous(width: usize) -> Kernel {
    by_width!(copy_rows, width)
}

/// For any source.
pub(super) fn strided(width: usize) -> Kernel {
    by_width!(copy_elements, width)
}

/// For a source whose columns are contiguous. The CPU must support `isa`.
pub(super) fn transposing(width: usize, isa: Isa) -> Kernel {
    match (width, isa) {
        #[cfg(target_arch = "x86_64")]
        (4, Isa::Avx2 | Isa::Avx512) => x86::transpose_32,
        #[cfg(target_arch = "x86_64")]
        (8, Isa::Avx2 | Isa::Avx512) => x86::transpose_64,
        (1, _) => transpose_8,
        (2, _) => transpose_16,
        (4, _) => transpose_32,
        (8, _) => transpose_64,
        _ => copy_elements::<u128>,
    }
}

unsafe fn copy_rows<T>(tile: &Tile) {
    let bytes = tile.columns * size_of::<T>();
    for row in 0..tile.rows {
        // SAFETY: the row is in the tile, and contiguous on both sides.
        unsafe {
            tile.target
                .add(row * tile.target_row)
                .copy_from_nonoverlapping(tile.source.add(row * tile.source_row), bytes)
        }
    }
}

unsafe fn copy_elements<T: Copy>(tile: &Tile) {
    let Tile { source, target, rows, columns, source_row, source_column, target_row } = *tile;
    // SAFETY: it is only given rows and columns of the tile.
    let read =
        |row, column| unsafe { source.add(row * source_row + column * source_column).cast::<T>().read_unaligned() };
    // SAFETY: likewise.
    let write =
        |row, column, value| unsafe { target.add(row * target_row).cast::<T>().add(column).write_unaligned(value) };
    if columns < rows.min(4) {
        for column in 0..columns {
            (0..rows).for_each(|row| write(row, column, read(row, column)));
        }
    } else if source_column == 0 {
        for row in 0..rows {
            let value = read(row, 0);
            (0..columns).for_each(|column| write(row, column, value));
        }
    } else {
        for row in 0..rows {
            (0..columns).for_each(|column| write(row, column, read(row, column)));
        }
    }
}

/// Transposes squares of `N` vectors. The last square of each side overlaps its neighbour, so there is no ragged edge.
/// A tile narrower than a square goes to `narrow`.
#[inline(always)]
unsafe fn in_squares<V: Copy, const N: usize>(tile: &Tile, transpose: impl Fn([V; N]) -> [V; N], narrow: Kernel) {
    let Tile { source, target, rows, columns, source_column, target_row, .. } = *tile;
    if rows < N || columns < N {
        // SAFETY: it is the caller's tile.
        return unsafe { narrow(tile) };
    }
    let width = size_of::<V>() / N;
    for row in (0..rows.div_ceil(N)).map(|square| (square * N).min(rows - N)) {
        for column in (0..columns.div_ceil(N)).map(|square| (square * N).min(columns - N)) {
            // SAFETY: the square is inside the tile, and contiguous down the source and across the target.
            unsafe {
                let from = source.add(row * width + column * source_column);
                let to = target.add(row * target_row + column * width);
                let square = std::array::from_fn(|line| from.add(line * source_column).cast::<V>().read_unaligned());
                for (line, vector) in transpose(square).into_iter().enumerate() {
                    to.add(line * target_row).cast::<V>().write_unaligned(vector);
                }
            }
        }
    }
}

macro_rules! transposers {
    ($($(#[$attribute:meta])* $name:ident: $transpose:expr, else $narrow:expr;)*) => {$(
        $(#[$attribute])*
        pub(super) unsafe fn $name(tile: &Tile) {
            // SAFETY: it is the caller's tile.
            unsafe { in_squares(tile, $transpose, $narrow) }
        }
    )*};
}

transposers! {
    transpose_8: u8x16::transpose, else copy_elements::<u8>;
    transpose_16: u16x8::transpose, else copy_elements::<u16>;
    transpose_32: f32x4::transpose, else copy_elements::<u32>;
    transpose_64: f64x2::transpose, else copy_elements::<u64>;
}

/// `wide` chooses its shuffles when it is compiled, so a default build needs these to reach 256 bits.
#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{Tile, in_squares};

    transposers! {
        #[target_feature(enable = "avx2")]
        transpose_32: |square| square_32(square), else super::transpose_32;
        #[target_feature(enable = "avx2")]
        transpose_64: |square| square_64(square), else super::transpose_64;
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn square_32([a, b, c, d, e, f, g, h]: [__m256i; 8]) -> [__m256i; 8] {
        let zip = |x, y| (_mm256_unpacklo_epi32(x, y), _mm256_unpackhi_epi32(x, y));
        let ((ab0, ab1), (cd0, cd1), (ef0, ef1), (gh0, gh1)) = (zip(a, b), zip(c, d), zip(e, f), zip(g, h));
        let [r0, r1, r4, r5] = square_64([ab0, cd0, ef0, gh0]);
        let [r2, r3, r6, r7] = square_64([ab1, cd1, ef1, gh1]);
        [r0, r1, r2, r3, r4, r5, r6, r7]
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn square_64([a, b, c, d]: [__m256i; 4]) -> [__m256i; 4] {
        let zip = |x, y| (_mm256_unpacklo_epi64(x, y), _mm256_unpackhi_epi64(x, y));
        let ((ab0, ab1), (cd0, cd1)) = (zip(a, b), zip(c, d));
        [
            _mm256_permute2x128_si256::<0x20>(ab0, cd0),
            _mm256_permute2x128_si256::<0x20>(ab1, cd1),
            _mm256_permute2x128_si256::<0x31>(ab0, cd0),
            _mm256_permute2x128_si256::<0x31>(ab1, cd1),
        ]
    }
}
