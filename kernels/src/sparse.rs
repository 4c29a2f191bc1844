//! The product of a matrix in compressed sparse rows with a dense one.
//!
//! The structure is data, so nothing in it is trusted: a row ends where the entries do, and an entry whose column is
//! outside the matrix counts for nothing.

use std::num::Wrapping;
use std::ops::{Add, Mul, Range};

use num_complex::{Complex32, Complex64};
use num_traits::Zero;

use crate::batch::{Batch, operand, result};
use crate::routine::{Memory, Routine, Scratch, Stage};
use crate::{ElementType, Isa};

/// The sizes of a [`SparseProduct`].
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    /// The rows of the sparse matrix.
    pub rows: usize,
    /// Its columns.
    pub depth: usize,
    /// The room that it has for entries.
    pub entries: usize,
    /// The columns of the dense matrix.
    pub columns: usize,
}

/// A planned `values[entries], starts[rows + 1], positions[entries], dense[depth, columns] -> product[rows, columns]`.
/// Row `i` has the entries `starts[i]..starts[i + 1]`, which may come in any order and may repeat a position.
#[derive(Debug)]
pub struct SparseProduct {
    sizes: Sizes,
    kernel: Kernel,
    batch: Batch,
}

/// Computes some rows, under the conditions of [`Routine::run`], on a CPU that has the instructions it was chosen for.
type Kernel = unsafe fn(Sizes, Range<usize>, Memory);

trait Number: Copy + Zero + Add<Output = Self> + Mul<Output = Self> {}

impl<T: Copy + Zero + Mul<Output = T>> Number for T {}

impl SparseProduct {
    /// `None` unless the indices are `i32` or `i64`, and the elements are those, `f32`, `f64` or complex.
    pub fn new(element: ElementType, index: ElementType, sizes: Sizes, isa: Isa) -> Option<Self> {
        let wide = cfg!(target_arch = "x86_64") && matches!(isa.supported(), Ok(Isa::Avx2 | Isa::Avx512));
        // The numbers of elements in 128 bytes, and in 32.
        let kernel = match element {
            ElementType::I32 => choose::<Wrapping<i32>, 32, 8>(index, wide),
            ElementType::I64 => choose::<Wrapping<i64>, 16, 4>(index, wide),
            ElementType::F32 => choose::<f32, 32, 8>(index, wide),
            ElementType::F64 => choose::<f64, 16, 4>(index, wide),
            ElementType::C64 => choose::<Complex32, 16, 4>(index, wide),
            ElementType::C128 => choose::<Complex64, 8, 2>(index, wide),
            _ => None,
        }?;
        let each = (sizes.entries.div_ceil(sizes.rows.max(1)) as u64 + 2)
            .saturating_mul(1 + (sizes.columns * element.size()) as u64 / 64);
        Some(Self { sizes, kernel, batch: Batch::new(if sizes.columns == 0 { 0 } else { sizes.rows }, each) })
    }
}

fn choose<T: Number, const LONG: usize, const SHORT: usize>(index: ElementType, wide: bool) -> Option<Kernel> {
    Some(match (index, wide) {
        (ElementType::I32, false) => multiply::<T, i32, LONG, SHORT>,
        (ElementType::I64, false) => multiply::<T, i64, LONG, SHORT>,
        (ElementType::I32, true) => multiply_with_avx2::<T, i32, LONG, SHORT>,
        (ElementType::I64, true) => multiply_with_avx2::<T, i64, LONG, SHORT>,
        _ => return None,
    })
}

/// # Safety
///
/// See [`Kernel`].
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
unsafe fn multiply_with_avx2<T: Number, I: Copy + Into<i64>, const LONG: usize, const SHORT: usize>(
    sizes: Sizes,
    rows: Range<usize>,
    memory: Memory,
) {
    // SAFETY: the conditions are the caller's.
    unsafe { multiply::<T, I, LONG, SHORT>(sizes, rows, memory) }
}

/// # Safety
///
/// See [`Kernel`].
#[inline(always)]
unsafe fn multiply<T: Number, I: Copy + Into<i64>, const LONG: usize, const SHORT: usize>(
    sizes: Sizes,
    rows: Range<usize>,
    memory: Memory,
) {
    let Sizes { entries, depth, columns, .. } = sizes;
    // SAFETY: these are the documented operands.
    let (values, starts, positions, dense) = unsafe {
        let (starts, positions) = (operand::<I>(memory, 1, 0, sizes.rows + 1), operand::<I>(memory, 2, 0, entries));
        (operand::<T>(memory, 0, 0, entries), starts, positions, operand::<T>(memory, 3, 0, depth * columns))
    };
    for i in rows {
        let end = starts[i + 1].into().clamp(0, entries as i64);
        let own = starts[i].into().clamp(0, end) as usize..end as usize;
        let row = Row { values: &values[own.clone()], positions: &positions[own], dense, depth, columns };
        // SAFETY: this row of the result is this thread's.
        let product = unsafe { result::<T>(memory, 4, i, columns) };
        match columns {
            1 => product[0] = row.times_vector(),
            _ if columns >= LONG => row.times_matrix::<LONG>(product),
            _ if columns >= SHORT => row.times_matrix::<SHORT>(product),
            _ => row.times_matrix::<2>(product),
        }
    }
}

/// The entries of one sparse row, and the matrix that they multiply.
struct Row<'a, T, I> {
    values: &'a [T],
    positions: &'a [I],
    dense: &'a [T],
    depth: usize,
    columns: usize,
}

impl<T: Number, I: Copy + Into<i64>> Row<'_, T, I> {
    #[inline(always)]
    fn times_vector(&self) -> T {
        let term = |value: T, position: I| {
            usize::try_from(position.into()).ok().and_then(|at| self.dense.get(at)).map_or(T::zero(), |&x| value * x)
        };
        // Four sums, so that a long row does not wait for each addition.
        let ((values, last_values), (positions, last_positions)) =
            (self.values.as_chunks::<4>(), self.positions.as_chunks::<4>());
        let mut sums = [T::zero(); 4];
        for (values, positions) in values.iter().zip(positions) {
            for lane in 0..4 {
                sums[lane] = sums[lane] + term(values[lane], positions[lane]);
            }
        }
        let mut sum = (sums[0] + sums[2]) + (sums[1] + sums[3]);
        for (&value, &position) in last_values.iter().zip(last_positions) {
            sum = sum + term(value, position);
        }
        sum
    }

    /// Sums `W` columns at a time in registers. There are at least so many, and the last window reaches back.
    #[inline(always)]
    fn times_matrix<const W: usize>(&self, product: &mut [T]) {
        for window in 0..self.columns.div_ceil(W) {
            let (start, mut sums) = ((window * W).min(self.columns - W), [T::zero(); W]);
            for (&value, &position) in self.values.iter().zip(self.positions) {
                if (position.into() as u64) < self.depth as u64 {
                    let line = &self.dense[position.into() as usize * self.columns + start..][..W];
                    for lane in 0..W {
                        sums[lane] = sums[lane] + value * line[lane];
                    }
                }
            }
            product[start..][..W].copy_from_slice(&sums);
        }
    }
}

impl Routine for SparseProduct {
    fn stages(&self) -> &[Stage] {
        self.batch.stages()
    }

    fn scratch(&self) -> Scratch {
        Scratch::default()
    }

    unsafe fn run(&self, _: usize, chunks: Range<usize>, memory: Memory) {
        // SAFETY: `new` chose the kernel for this CPU, and the other conditions are the caller's.
        unsafe { (self.kernel)(self.sizes, self.batch.jobs_of(chunks), memory) }
    }
}
