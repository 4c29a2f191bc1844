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

/// Fills rows of at least `N` elements in pieces of `N`, the last of which may overlap the one before. `row` gives
/// where a row goes and what `piece` reads it from.
#[inline(always)]
unsafe fn write_rows<T: Copy, S: Copy, const N: usize>(
    Grid { rows, columns }: Grid,
    row: impl Fn(usize) -> (*mut T, S),
    piece: impl Fn(S, usize) -> [T; N],
) {
    let last = columns - N;
    for (target, source) in (0..rows).map(row) {
        let mut start = 0;
        // SAFETY: each piece ends within its row, for which the caller vouches.
        unsafe {
            while start < last {
                target.add(start).cast::<[T; N]>().write_unaligned(piece(source, start));
                // Keeps the loop from becoming a call of `memcpy`, which costs more than a short row does.
                std::hint::black_box(());
                start += N;
            }
            target.add(last).cast::<[T; N]>().write_unaligned(piece(source, last));
        }
    }
}

/// Copies dense rows. `row` gives the target and the source of each.
#[inline(always)]
unsafe fn copy_rows<T: Copy>(grid: Grid, row: impl Fn(usize) -> (*mut T, *const T)) {
    // SAFETY: the caller vouches for the rows on both sides, and each arm stays within them.
    unsafe {
        match grid.columns {
            ..4 => write_rows(grid, row, |source, at| [source.add(at).read_unaligned()]),
            4..16 => write_rows(grid, row, |source, at| source.add(at).cast::<[T; 4]>().read_unaligned()),
            16..=128 => write_rows(grid, row, |source, at| source.add(at).cast::<[T; 16]>().read_unaligned()),
            count => (0..grid.rows)
                .map(row)
                .for_each(|(target, source)| target.cast::<u8>().copy_from(source.cast(), count * size_of::<T>())),
        }
    }
}

unsafe fn gather_as<T: Copy>(tile: *mut T, source: &Place, grid: Grid) {
    let (source, Grid { rows, columns }) = (*source, grid);
    let [down, across] = source.strides;
    // SAFETY: every access is to an element within the grid, for which the caller of `gather` vouches.
    unsafe {
        let at = |row, column| source.element(row, column, size_of::<T>()).cast::<T>().cast_const();
        let repeated = |row| (tile.add(row * columns), at(row, 0).read_unaligned());
        if source.offset_strides[1] != 0 {
            write_rows(grid, |row| (tile.add(row * columns), row), |row, column| [at(row, column).read_unaligned()]);
        } else if columns < 4 && rows > columns && source.offset_strides[0] == 0 {
            for column in 0..columns {
                let first = at(0, column);
                for row in 0..rows {
                    tile.add(row * columns + column)
                        .write_unaligned(first.offset(row as isize * down).read_unaligned());
                }
            }
        } else if across == 1 {
            copy_rows(grid, |row| (tile.add(row * columns), at(row, 0)));
        } else if across == 0 && columns >= 16 {
            write_rows(grid, repeated, |value, _| [value; 16]);
        } else if across == 0 && columns >= 4 {
            write_rows(grid, repeated, |value, _| [value; 4]);
        } else {
            for row in 0..rows {
                let (out, first) = (tile.add(row * columns), at(row, 0));
                for column in 0..columns {
                    out.add(column).write_unaligned(first.offset(column as isize * across).read_unaligned());
                }
            }
        }
    }
}

unsafe fn scatter_as<T: Copy>(target: &Place, tile: *const T, guards: *const u8, grid: Grid) {
    let (target, Grid { rows, columns }) = (*target, grid);
    // SAFETY: every access is to an element within the grid, for which the caller of `scatter` vouches.
    unsafe {
        let at = |row, column| target.element(row, column, size_of::<T>()).cast::<T>();
        if guards.is_null() && target.has_dense_rows() {
            return copy_rows(grid, |row| (at(row, 0), tile.add(row * columns)));
        }
        for row in 0..rows {
            for column in 0..columns {
                if guards.is_null() || *guards.add(row * columns + column) != 0 {
                    at(row, column).write_unaligned(tile.add(row * columns + column).read_unaligned());
                }
            }
        }
    }
}
