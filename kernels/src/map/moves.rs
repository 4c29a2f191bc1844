//! Moves between a dense tile and elements anywhere in memory.

/// The shape of a tile, which is stored row by row with no gaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    /// The number of rows.
    pub rows: usize,
    /// The length of a row.
    pub columns: usize,
}

/// Where the elements of a tile are in memory. Strides and offsets count elements.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    /// The element at row 0 and column 0, before its offset is added.
    pub start: *mut u8,
    /// From one row to the next, and from one column to the next.
    pub strides: [isize; 2],
    /// A further offset for each element.
    pub offsets: *const i64,
    /// The strides of `offsets`. With both zero, one offset serves every element.
    pub offset_strides: [usize; 2],
}

impl Place {
    /// A place with no further offsets.
    #[inline]
    pub fn strided(start: *mut u8, strides: [isize; 2]) -> Self {
        Self { start, strides, offsets: &0, offset_strides: [0, 0] }
    }

    /// Whether the elements of a row lie side by side.
    #[inline(always)]
    pub(super) fn has_dense_rows(&self) -> bool {
        self.strides[1] == 1 && self.offset_strides[1] == 0
    }

    /// # Safety
    ///
    /// `offsets` holds an offset for this row and column.
    #[inline(always)]
    pub(super) unsafe fn element(&self, row: usize, column: usize, size: usize) -> *mut u8 {
        // SAFETY: the caller vouches for the offset.
        let offset = unsafe { *self.offsets.add(row * self.offset_strides[0] + column * self.offset_strides[1]) };
        let position = offset as isize + row as isize * self.strides[0] + column as isize * self.strides[1];
        self.start.wrapping_offset(position * size as isize)
    }
}

macro_rules! by_size {
    ($size:expr, $function:ident($($argument:expr),*)) => {
        match $size {
            1 => $function::<u8>($($argument),*),
            2 => $function::<u16>($($argument),*),
            4 => $function::<u32>($($argument),*),
            8 => $function::<u64>($($argument),*),
            _ => $function::<u128>($($argument),*),
        }
    };
}

/// Copies elements of `size` bytes from `source` into a tile.
///
/// # Safety
///
/// Every element of `source` within `grid` can be read, and the tile can be written and overlaps none of them.
#[inline]
pub unsafe fn gather(size: usize, tile: *mut u8, source: &Place, grid: Grid) {
    // SAFETY: the caller vouches for the memory.
    unsafe { by_size!(size, gather_as(tile.cast(), source, grid)) }
}

/// Copies a tile's elements of `size` bytes to `target`, in order. Unless `guards` is null, it is a tile of
/// predicates that says which.
///
/// # Safety
///
/// Every element of `target` within `grid` can be written, and the tiles can be read. Rows of the tile overlap the
/// target only by being the same elements.
#[inline]
pub unsafe fn scatter(size: usize, target: &Place, tile: *const u8, guards: *const u8, grid: Grid) {
    // SAFETY: the caller vouches for the memory.
    unsafe { by_size!(size, scatter_as(target, tile.cast(), guards, grid)) }
}

/// Writes a row in pieces of `N`, the last of which may overlap the one before. It has at least `N` elements.
#[inline(always)]
unsafe fn write_pieces<T: Copy, const N: usize>(target: *mut T, count: usize, piece: impl Fn(usize) -> [T; N]) {
    let mut start = 0;
    // SAFETY: each piece ends at or before `count`, for which the caller vouches.
    unsafe {
        while start + N < count {
            target.add(start).cast::<[T; N]>().write_unaligned(piece(start));
            // Keeps the loop from becoming a call of `memcpy`, which costs more than a short row does.
            std::hint::black_box(());
            start += N;
        }
        target.add(count - N).cast::<[T; N]>().write_unaligned(piece(count - N));
    }
}

#[inline(always)]
unsafe fn copy_row<T: Copy>(target: *mut T, source: *const T, count: usize) {
    // SAFETY: the caller vouches for `count` elements on both sides, and each arm stays within them.
    unsafe {
        match count {
            ..4 => write_pieces::<T, 1>(target, count, |at| [source.add(at).read_unaligned()]),
            4..16 => write_pieces::<T, 4>(target, count, |at| source.add(at).cast::<[T; 4]>().read_unaligned()),
            16..=64 => write_pieces::<T, 16>(target, count, |at| source.add(at).cast::<[T; 16]>().read_unaligned()),
            _ => target.cast::<u8>().copy_from(source.cast(), count * size_of::<T>()),
        }
    }
}

unsafe fn gather_as<T: Copy>(tile: *mut T, source: &Place, Grid { rows, columns }: Grid) {
    let source = *source;
    // SAFETY: every access is to an element within the grid, for which the caller of `gather` vouches.
    unsafe {
        let at = |row, column| source.element(row, column, size_of::<T>()).cast::<T>();
        if columns < 8 && rows > columns && source.offset_strides == [0, 0] {
            for column in 0..columns {
                let first = at(0, column);
                for row in 0..rows {
                    let value = first.offset(row as isize * source.strides[0]).read_unaligned();
                    tile.add(row * columns + column).write_unaligned(value);
                }
            }
            return;
        }
        for row in 0..rows {
            let (out, first) = (tile.add(row * columns), at(row, 0));
            if source.offset_strides[1] != 0 {
                (0..columns).for_each(|column| out.add(column).write_unaligned(at(row, column).read_unaligned()));
            } else if source.strides[1] == 1 {
                copy_row(out, first, columns);
            } else if source.strides[1] == 0 && columns >= 16 {
                let piece = [first.read_unaligned(); 16];
                write_pieces(out, columns, |_| piece);
            } else {
                for column in 0..columns {
                    out.add(column).write_unaligned(first.offset(column as isize * source.strides[1]).read_unaligned());
                }
            }
        }
    }
}

unsafe fn scatter_as<T: Copy>(target: &Place, tile: *const T, guards: *const u8, Grid { rows, columns }: Grid) {
    let target = *target;
    // SAFETY: every access is to an element within the grid, for which the caller of `scatter` vouches.
    unsafe {
        let at = |row, column| target.element(row, column, size_of::<T>()).cast::<T>();
        for row in 0..rows {
            let first = row * columns;
            if guards.is_null() && target.has_dense_rows() {
                copy_row(at(row, 0), tile.add(first), columns);
                continue;
            }
            for column in 0..columns {
                if guards.is_null() || *guards.add(first + column) != 0 {
                    at(row, column).write_unaligned(tile.add(first + column).read_unaligned());
                }
            }
        }
    }
}
