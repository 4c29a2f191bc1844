//! Combines the elements of a tile with each other, or with elements in memory.

use std::marker::PhantomData;

use super::blocks::{BLOCK, Block, Body, compile, conjure};
use super::{Grid, Kind, Operation, Place, apply};
use crate::ElementType::{self, Bool, C64, C128, F32, F64, I32, I64, U32, U64};
use crate::Isa;
use crate::maths::Real;
use crate::ops::BinaryOp::{self, Add, And, Maximum, Minimum, Multiply, Or};

/// The most terms that are added to one running total. Each addition to a total that has outgrown its terms loses up to
/// half a unit in the last place, always in the same direction if the terms are alike.
pub const LONGEST_CHAIN: usize = 64;

/// A longer reduction is cut into blocks of this many terms, whose totals are reduced in turn.
pub const BLOCK_TERMS: usize = 32;

/// Which elements of a tile go into one total.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Along {
    /// Each row has a total.
    Rows,
    /// Each column has a total.
    Columns,
}

#[derive(Clone, Copy)]
enum Target {
    Totals(*mut u8, Along),
    /// With a tile of guards, or null.
    Scattered(Place, *const u8),
}

struct Job {
    target: Target,
    tile: *const u8,
    grid: Grid,
}

/// A binary operation with the kernel that folds by it.
#[derive(Clone, Copy, Debug)]
pub struct Fold {
    kernel: unsafe fn(&Job, &Operation),
    operation: Operation,
}

impl Fold {
    /// Chooses the kernel.
    pub fn new(op: BinaryOp, element: ElementType, isa: Isa) -> Self {
        fn with<T: Copy, F: Fn(T, T) -> T + Copy>(isa: Isa, _: F) -> unsafe fn(&Job, &Operation) {
            compile::<Job, Folder<T, F>>(isa)
        }
        let kernel = match (op, element) {
            (Add, F32) => with(isa, |a: f32, b| a + b),
            (Add, F64) => with(isa, |a: f64, b| a + b),
            (Add, C64) => with(isa, |a: [f32; 2], b| [a[0] + b[0], a[1] + b[1]]),
            (Add, C128) => with(isa, |a: [f64; 2], b| [a[0] + b[0], a[1] + b[1]]),
            (Add, I32 | U32) => with(isa, u32::wrapping_add),
            (Add, I64 | U64) => with(isa, u64::wrapping_add),
            (Multiply, F32) => with(isa, |a: f32, b| a * b),
            (Maximum, F32) => with(isa, f32::greater),
            (Maximum, F64) => with(isa, f64::greater),
            (Maximum, I32) => with(isa, i32::max),
            (Minimum, F32) => with(isa, f32::lesser),
            (Minimum, F64) => with(isa, f64::lesser),
            (Minimum, I32) => with(isa, i32::min),
            (And | Minimum | Multiply, Bool) => with(isa, |a: u8, b| u8::from((a != 0) & (b != 0))),
            (Or | Maximum | Add, Bool) => with(isa, |a: u8, b| u8::from(a | b != 0)),
            (BinaryOp::Xor, Bool) => with(isa, |a: u8, b| u8::from((a != 0) != (b != 0))),
            // Collectives fold in the type that they are given, however narrow.
            (Add, ElementType::I8 | ElementType::U8) => with(isa, u8::wrapping_add),
            (Add, ElementType::I16 | ElementType::U16) => with(isa, u16::wrapping_add),
            (Add, ElementType::F16) => with(isa, |a: half::f16, b| a + b),
            (Add, ElementType::BF16) => with(isa, |a: half::bf16, b| a + b),
            (Multiply, F64) => with(isa, |a: f64, b| a * b),
            (Multiply, I32 | U32) => with(isa, u32::wrapping_mul),
            (Maximum, U32) => with(isa, u32::max),
            (Maximum, I64) => with(isa, i64::max),
            (Minimum, U32) => with(isa, u32::min),
            (Minimum, I64) => with(isa, i64::min),
            (And, I32 | U32) => with(isa, |a: u32, b| a & b),
            (Or, I32 | U32) => with(isa, |a: u32, b| a | b),
            (BinaryOp::Xor, I32 | U32) => with(isa, |a: u32, b| a ^ b),
            _ => by_element,
        };
        Self { kernel, operation: Operation { kind: Kind::Binary(op), operand: element, result: element, isa } }
    }

    /// Combines each row or column of a tile into its total, in an order that depends on `grid` alone.
    ///
    /// # Safety
    ///
    /// The tile and the totals are valid, aligned and apart.
    #[inline]
    pub unsafe fn reduce(&self, totals: *mut u8, along: Along, tile: *const u8, grid: Grid) {
        // SAFETY: the kernel was chosen for this CPU and this type, and the caller vouches for the memory.
        unsafe { (self.kernel)(&Job { target: Target::Totals(totals, along), tile, grid }, &self.operation) }
    }

    /// Combines each element of `values` into the same element of `totals`. `values` need not be aligned.
    ///
    /// # Panics
    ///
    /// If the lengths differ, or `totals` is not aligned for the elements.
    pub fn combine(&self, totals: &mut [u8], values: &[u8]) {
        const STAGED_BYTES: usize = 512;
        let element = self.operation.operand;
        let is_aligned = |bytes: &[u8]| bytes.is_empty() || bytes.as_ptr().addr().is_multiple_of(element.real().size());
        assert!(totals.len() == values.len() && is_aligned(totals), "the totals do not suit the values");
        if is_aligned(values) {
            let grid = Grid { rows: 1, columns: totals.len() / element.size() };
            // SAFETY: both slices are aligned and hold a row of the grid, and the borrows keep them apart.
            return unsafe { self.reduce(totals.as_mut_ptr(), Along::Columns, values.as_ptr(), grid) };
        }
        let mut staged = [0_u64; STAGED_BYTES / 8];
        for (totals, values) in totals.chunks_mut(STAGED_BYTES).zip(values.chunks(STAGED_BYTES)) {
            let staged = &mut bytemuck::cast_slice_mut(&mut staged)[..values.len()];
            staged.copy_from_slice(values);
            self.combine(totals, staged);
        }
    }

    /// Like [`scatter`](super::scatter), but combines each element with the one that it replaces.
    ///
    /// # Safety
    ///
    /// As for [`scatter`](super::scatter), and the target can be read. Everything is aligned.
    #[inline]
    pub unsafe fn scatter(&self, target: &Place, tile: *const u8, guards: *const u8, grid: Grid) {
        // SAFETY: the kernel was chosen for this CPU and this type, and the caller vouches for the memory.
        unsafe { (self.kernel)(&Job { target: Target::Scattered(*target, guards), tile, grid }, &self.operation) }
    }
}

unsafe fn by_element(job: &Job, operation: &Operation) {
    let size = operation.operand.size();
    for row in 0..job.grid.rows {
        for column in 0..job.grid.columns {
            let index = row * job.grid.columns + column;
            // SAFETY: these are elements within the grid, for which the caller vouches.
            unsafe {
                let total = match job.target {
                    Target::Totals(totals, along) => totals.add(size * if along == Along::Rows { row } else { column }),
                    Target::Scattered(_, guards) if !guards.is_null() && *guards.add(index) == 0 => continue,
                    Target::Scattered(place, _) => place.element(row, column, size),
                };
                if operation.operand == Bool {
                    *total = u8::from(*total != 0);
                }
                apply(operation, total, total, job.tile.add(index * size), total);
            }
        }
    }
}

struct Folder<T, F>(PhantomData<(T, F)>);

impl<T: Copy, F: Fn(T, T) -> T + Copy> Folder<T, F> {
    #[inline(always)]
    fn combine<const N: usize>(mut totals: [T; N], values: [T; N]) -> [T; N] {
        for lane in 0..N {
            totals[lane] = conjure::<F>()(totals[lane], values[lane]);
        }
        totals
    }

    /// Combines `count` pieces of `N` elements, which start `stride` apart. There is at least one.
    #[inline(always)]
    unsafe fn pieces<const N: usize>(first: *const T, stride: usize, count: usize) -> [T; N] {
        // SAFETY: the caller vouches for each piece.
        unsafe {
            let mut totals = first.cast::<[T; N]>().read();
            let mut index = 1;
            while index < count {
                totals = Self::combine(totals, first.add(index * stride).cast::<[T; N]>().read());
                // Keeps the compiler from vectorising across pieces, when each piece is already a vector.
                std::hint::black_box(());
                index += 1;
            }
            totals
        }
    }

    /// Like [`Self::pieces`], for more pieces than one running total should take.
    #[inline(always)]
    unsafe fn many_pieces<const N: usize>(first: *const T, stride: usize, count: usize) -> [T; N] {
        let mut totals = None;
        for start in (0..count).step_by(BLOCK_TERMS) {
            // SAFETY: these are among the pieces that the caller vouches for, and `start < count` leaves at least one.
            let block = unsafe { Self::pieces(first.add(start * stride), stride, BLOCK_TERMS.min(count - start)) };
            totals = Some(totals.map_or(block, |totals| Self::combine(totals, block)));
        }
        totals.expect("there is at least one piece")
    }

    #[inline(always)]
    fn across(lanes: Block<T>) -> T {
        let half: [T; 8] = Self::combine(std::array::from_fn(|i| lanes[i]), std::array::from_fn(|i| lanes[i + 8]));
        let [a, b, c, d] = Self::combine([half[0], half[1], half[2], half[3]], [half[4], half[5], half[6], half[7]]);
        let [a, b] = Self::combine([a, b], [c, d]);
        conjure::<F>()(a, b)
    }
}

impl<T: Copy, F: Fn(T, T) -> T + Copy> Body<Job> for Folder<T, F> {
    #[inline(always)]
    unsafe fn run(job: &Job) {
        let (combine, tile, Grid { rows, columns }) = (conjure::<F>(), job.tile.cast::<T>(), job.grid);
        let whole = columns - columns % BLOCK;
        // SAFETY: every access is to an element within the grid, or to its total, for which the caller vouches.
        unsafe {
            match job.target {
                Target::Totals(totals, Along::Rows) => {
                    for row in 0..rows {
                        let (values, out) = (tile.add(row * columns), totals.cast::<T>().add(row));
                        let mut total = *out;
                        if whole > 0 {
                            total = combine(total, Self::across(Self::pieces(values, BLOCK, whole / BLOCK)));
                        }
                        *out =
                            (0..columns % BLOCK).fold(total, |total, rest| combine(total, *values.add(whole + rest)));
                    }
                }
                Target::Totals(totals, Along::Columns) => {
                    for column in (0..whole).step_by(BLOCK) {
                        let out = totals.cast::<T>().add(column).cast::<Block<T>>();
                        *out = Self::combine(*out, Self::many_pieces(tile.add(column), columns, rows));
                    }
                    for column in whole..columns {
                        let out = totals.cast::<T>().add(column).cast::<[T; 1]>();
                        *out = Self::combine(*out, Self::many_pieces(tile.add(column), columns, rows));
                    }
                }
                Target::Scattered(place, guards) => {
                    for row in 0..rows {
                        let (first, mut column) = (row * columns, 0);
                        let at = |column| place.element(row, column, size_of::<T>()).cast::<T>();
                        let open =
                            |column| guards.is_null() || *guards.add(first + column).cast::<Block<u8>>() == [1; BLOCK];
                        while column < whole && place.has_dense_rows() && open(column) {
                            let out = at(column).cast::<Block<T>>();
                            *out = Self::combine(*out, *tile.add(first + column).cast());
                            column += BLOCK;
                        }
                        for column in column..columns {
                            if guards.is_null() || *guards.add(first + column) != 0 {
                                *at(column) = combine(*at(column), *tile.add(first + column));
                            }
                        }
                    }
                }
            }
        }
    }
}
