//! Moves blocks between a tensor, with whatever type and strides it has, and dense memory in the accumulator's type.

use std::ops::Range;

use super::calls::{Buffer, Place, Sink};
use super::matrix::{Axis, Matrix, pieces};
use super::micro::{Call, KernelFn, Kernels, Repeat, Strides, converter};
use crate::{ElementType, Isa};

/// A matrix in memory that kernels can use directly.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Block {
    pub start: Place,
    pub strides: Strides,
}

impl Block {
    #[inline]
    pub fn at(self, row: usize, column: usize) -> Place {
        self.start.plus(row as isize * self.strides.row + column as isize * self.strides.column)
    }

    #[inline]
    pub fn from(self, row: usize, column: usize) -> Self {
        Self { start: self.at(row, column), ..self }
    }
}

/// A tensor's matrix, with the kernel that moves it to or from the accumulator's type.
#[derive(Clone, Debug)]
pub(crate) struct Mover {
    pub matrix: Matrix,
    kernel: KernelFn,
    /// Whether the tensor is the destination.
    writes: bool,
}

impl Mover {
    pub fn reader(matrix: Matrix, isa: Isa, accumulator: ElementType) -> Self {
        Self { kernel: moving_kernel(isa, matrix.element, accumulator, accumulator), matrix, writes: false }
    }

    pub fn writer(matrix: Matrix, isa: Isa, accumulator: ElementType) -> Self {
        Self { kernel: moving_kernel(isa, accumulator, matrix.element, accumulator), matrix, writes: true }
    }

    /// The matrix where it is. That is only of use if [`Matrix::is_usable`] allows it.
    #[inline]
    pub fn in_place(&self, buffer: Buffer) -> Block {
        let stride = |axis: &Axis| if axis.len == 1 { self.matrix.element.size() as isize } else { axis.stride };
        let strides = Strides { row: self.matrix.rows.stride, column: stride(&self.matrix.columns) };
        Block { start: buffer.at(0), strides }
    }

    /// Moves some rows and columns of the matrix that starts at `tensor` to or from the start of `block`.
    pub fn transfer(
        &self,
        sink: &mut impl Sink,
        tensor: Place,
        rows: Range<usize>,
        columns: Range<usize>,
        block: Block,
    ) {
        let (row_axis, column_axis) = (&self.matrix.rows, &self.matrix.columns);
        let strides = Strides { row: row_axis.stride, column: column_axis.stride };
        let (a, c) = if self.writes { (block.strides, strides) } else { (strides, block.strides) };
        let mut call = Call { a, c, ..Call::default() };
        for row_run in row_axis.runs(rows.clone()) {
            let tensor = tensor.plus(row_axis.offset(row_run.start));
            for column_run in column_axis.runs(columns.clone()) {
                let tensor = tensor.plus(column_axis.offset(column_run.start));
                let block = block.at(row_run.start - rows.start, column_run.start - columns.start);
                (call.rows, call.columns) = (row_run.len(), column_run.len());
                sink.call(
                    self.kernel,
                    &call,
                    if self.writes { [block, block, tensor] } else { [tensor, tensor, block] },
                );
            }
        }
    }

    /// Reads some rows and columns into panels.
    pub fn pack(&self, sink: &mut impl Sink, tensor: Place, rows: Range<usize>, columns: Range<usize>, to: Panels) {
        /// Reading so many rows side by side, across every panel, keeps the hardware's prefetchers running.
        const STREAMS: usize = 8;
        let (row_axis, column_axis) = (&self.matrix.rows, &self.matrix.columns);
        let mut done = 0;
        if columns.len() >= 2 * to.width && column_axis.is_even() && self.matrix.is_contiguous(column_axis) {
            done = columns.len() / to.width;
            let a = Strides { row: row_axis.stride, column: column_axis.stride };
            let inner = Repeat { count: done, a: to.width as isize * a.column, b: 0, c: to.step };
            let mut call = Call { columns: to.width, a, c: to.first.strides, inner, ..Call::default() };
            for run in row_axis.runs(rows.clone()) {
                let whole = run.len() / STREAMS;
                for (start, height, count) in [(0, STREAMS, whole), (whole * STREAMS, run.len() % STREAMS, 1)] {
                    if height * count > 0 {
                        let from = tensor.plus(row_axis.offset(run.start + start) + column_axis.offset(columns.start));
                        call.rows = height;
                        call.outer =
                            Repeat { count, a: height as isize * a.row, b: 0, c: height as isize * call.c.row };
                        sink.call(self.kernel, &call, [from, from, to.first.at(run.start + start - rows.start, 0)]);
                    }
                }
            }
        }
        for (index, columns) in pieces(columns, to.width).enumerate().skip(done) {
            self.transfer(sink, tensor, rows.clone(), columns, to.panel(index));
        }
    }
}

/// The kernel that copies `a` to `c`, one of which has the type of the accumulator.
pub(crate) fn moving_kernel(isa: Isa, from: ElementType, to: ElementType, accumulator: ElementType) -> KernelFn {
    if from.has_the_bits_of(to) {
        Kernels::get(isa, accumulator).copy
    } else {
        converter(isa, from, to).expect("the accumulator was chosen to hold every type")
    }
}

/// A matrix cut into panels of `width` columns, which start `step` bytes apart.
///
/// ```text
///  columns 0..width     width..2×width
///  ┌──────────┐         ┌──────────┐
///  │ row 0    │         │ row 0    │      Packed, a panel's rows follow one another, so a tile reads
///  │ row 1    │  step → │ row 1    │      it as one stream. A matrix used in place is described the
///  │ …        │         │ …        │      same way, with its own strides.
///  └──────────┘         └──────────┘
/// ```
#[derive(Clone, Copy, Debug)]
pub(crate) struct Panels {
    pub first: Block,
    pub width: usize,
    pub step: isize,
}

impl Panels {
    #[inline]
    pub fn panel(self, index: usize) -> Block {
        Block { start: self.first.start.plus(index as isize * self.step), ..self.first }
    }
}
