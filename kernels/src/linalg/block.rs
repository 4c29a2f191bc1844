//! A strided view of a real matrix.

use std::ops::Range;

use super::field::Real;

/// Some elements of a matrix. Like a slice of cells, it can be copied, and views may overlap.
#[derive(Clone, Copy)]
pub(super) struct Block<R> {
    start: *mut R,
    rows: usize,
    columns: usize,
    /// The steps between rows and between columns, in elements.
    down: isize,
    across: isize,
}

impl<R: Real> Block<R> {
    /// The elements of a cache line, which is a whole number of vectors on every instruction set.
    pub const LINE: usize = crate::dot::LINE / size_of::<R>();

    /// A row-major matrix.
    ///
    /// # Safety
    ///
    /// The elements stay valid while this view and those made from it are used. No other thread writes an element that
    /// is read through them, and nothing else reads one that is written.
    #[inline(always)]
    pub unsafe fn new(start: *mut R, rows: usize, columns: usize) -> Self {
        Self { start, rows, columns, down: columns as isize, across: 1 }
    }

    #[inline(always)]
    pub fn rows(self) -> usize {
        self.rows
    }

    #[inline(always)]
    pub fn columns(self) -> usize {
        self.columns
    }

    /// The steps between rows and between columns, in elements.
    #[inline(always)]
    pub fn strides(self) -> (isize, isize) {
        (self.down, self.across)
    }

    /// Where an element is, or would be.
    #[inline(always)]
    pub fn address(self, row: usize, column: usize) -> *mut R {
        self.start.wrapping_offset(row as isize * self.down + column as isize * self.across)
    }

    #[inline(always)]
    pub fn part(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        assert!(rows.start <= rows.end && rows.end <= self.rows);
        assert!(columns.start <= columns.end && columns.end <= self.columns);
        Self { start: self.address(rows.start, columns.start), rows: rows.len(), columns: columns.len(), ..self }
    }

    #[inline(always)]
    pub fn with_rows(self, rows: Range<usize>) -> Self {
        self.part(rows, 0..self.columns)
    }

    #[inline(always)]
    pub fn with_columns(self, columns: Range<usize>) -> Self {
        self.part(0..self.rows, columns)
    }

    #[inline(always)]
    pub fn row(self, row: usize) -> Self {
        self.with_rows(row..row + 1)
    }

    #[inline(always)]
    pub fn transposed(self) -> Self {
        Self { rows: self.columns, columns: self.rows, down: self.across, across: self.down, ..self }
    }

    #[inline(always)]
    pub fn transposed_if(self, transposed: bool) -> Self {
        if transposed { self.transposed() } else { self }
    }

    #[inline(always)]
    pub fn upside_down(self) -> Self {
        Self { start: self.address(self.rows.saturating_sub(1), 0), down: -self.down, ..self }
    }

    /// Seen from its last element, which makes an upper triangle a lower one.
    #[inline(always)]
    pub fn reversed(self) -> Self {
        self.upside_down().transposed().upside_down().transposed()
    }

    #[inline(always)]
    pub fn get(self, row: usize, column: usize) -> R {
        assert!(row < self.rows && column < self.columns);
        // SAFETY: the element is in the view.
        unsafe { self.address(row, column).read() }
    }

    #[inline(always)]
    pub fn set(self, row: usize, column: usize, value: R) {
        assert!(row < self.rows && column < self.columns);
        // SAFETY: the element is in the view.
        unsafe { self.address(row, column).write(value) }
    }

    /// All the elements, which must be adjacent.
    ///
    /// # Safety
    ///
    /// No view is used for them while the slice lives.
    #[inline(always)]
    pub unsafe fn elements<'a>(self) -> &'a mut [R] {
        // SAFETY: the elements are in the view, and the caller lends them.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.adjacent_len()) }
    }

    /// The same, only to be read.
    ///
    /// # Safety
    ///
    /// Nothing writes to them while the slice lives.
    #[inline(always)]
    pub unsafe fn read<'a>(self) -> &'a [R] {
        // SAFETY: the elements are in the view, and stay as they are.
        unsafe { std::slice::from_raw_parts(self.start, self.adjacent_len()) }
    }

    #[inline(always)]
    pub fn adjacent_len(self) -> usize {
        assert!(self.across == 1 && (self.rows <= 1 || self.down == self.columns as isize));
        self.rows * self.columns
    }

    /// Zeroes a view whose columns are adjacent.
    pub fn clear(self) {
        let whole = self.down == self.columns as isize;
        for row in 0..if whole { self.rows.min(1) } else { self.rows * self.columns.min(1) } {
            // SAFETY: the slice is gone before any view is used again.
            unsafe { if whole { self } else { self.row(row) }.elements() }.fill(R::zero());
        }
    }

    /// Exchanges two rows whose columns are adjacent.
    #[inline(always)]
    pub fn swap_rows(self, first: usize, second: usize) {
        if first != second {
            // SAFETY: the rows differ, and the slices are gone before any view is used again.
            unsafe { self.row(first).elements().swap_with_slice(self.row(second).elements()) }
        }
    }
}
