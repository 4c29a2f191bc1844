//! Moves blocks between a tensor, with whatever type and strides it has, and dense memory in the accumulator's type.

use std::ops::Range;

use super::Settings;
use super::calls::{Buffer, Place, Sink};
use super::matrix::{Axis, Group, Matrix, pieces};
use super::micro::bytes::{self, Change};
use super::micro::{Call, KernelFn, Repeat, Strides};
use crate::ElementType;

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
    pub fn reader(matrix: Matrix, settings: &Settings) -> Self {
        Self { kernel: moving_kernel(matrix.element, settings.accumulator, settings), matrix, writes: false }
    }

    pub fn writer(matrix: Matrix, settings: &Settings) -> Self {
        Self { kernel: moving_kernel(settings.accumulator, matrix.element, settings), matrix, writes: true }
    }

    /// A reader with a kernel of its own.
    pub fn with_kernel(matrix: Matrix, kernel: KernelFn) -> Self {
        Self { matrix, kernel, writes: false }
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
        let repeat = |group: Group, stride: isize| {
            let (tensor, block) = (group.step, group.len as isize * stride);
            let (a, c) = if self.writes { (block, tensor) } else { (tensor, block) };
            Repeat { count: group.count, a, b: 0, c }
        };
        for down in row_axis.groups(rows.clone()) {
            (call.rows, call.outer) = (down.len, repeat(down, block.strides.row));
            for across in column_axis.groups(columns.clone()) {
                (call.columns, call.inner) = (across.len, repeat(across, block.strides.column));
                let tensor = tensor.plus(down.offset + across.offset);
                let block = block.at(down.start - rows.start, across.start - columns.start);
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
        let even = row_axis.is_even() && column_axis.is_even();
        if columns.len() >= 2 * to.width && even && self.matrix.is_contiguous(column_axis) {
            done = columns.len() / to.width;
            let a = Strides { row: row_axis.stride, column: column_axis.stride };
            let inner = Repeat { count: done, a: to.width as isize * a.column, b: 0, c: to.step };
            let mut call = Call { columns: to.width, a, c: to.first.strides, inner, ..Call::default() };
            let whole = rows.len() / STREAMS;
            for (start, height, count) in [(0, STREAMS, whole), (whole * STREAMS, rows.len() % STREAMS, 1)] {
                if height * count > 0 {
                    let from = tensor.plus(row_axis.offset(rows.start + start) + column_axis.offset(columns.start));
                    call.rows = height;
                    call.outer = Repeat { count, a: height as isize * a.row, b: 0, c: height as isize * call.c.row };
                    sink.call(self.kernel, &call, [from, from, to.first.at(start, 0)]);
                }
            }
        }
        for (index, columns) in pieces(columns, to.width).enumerate().skip(done) {
            self.transfer(sink, tensor, rows.clone(), columns, to.panel(index));
        }
    }
}

/// The kernel that copies `a` to `c`, which both hold bytes, or one of which has the type of the accumulator.
pub(crate) fn moving_kernel(from: ElementType, to: ElementType, settings: &Settings) -> KernelFn {
    if from.has_the_bits_of(to) && to.size() == 1 {
        bytes::mover(settings.isa, Change::None)
    } else if from.has_the_bits_of(to) {
        settings.kernels().copy
    } else {
        (settings.catalogue.converter)(settings.isa, from, to).expect("the accumulator was chosen to hold every type")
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
