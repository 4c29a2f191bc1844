//! Any contraction, seen as a batch of products of matrices whose axes may each span several dimensions.

use std::cmp::Reverse;
use std::ops::Range;

use crate::ElementType;

/// The positions of the four tensors in a [`Dimension`]'s strides and a [`Contraction`]'s types.
pub(crate) const LHS: usize = 0;
pub(crate) const RHS: usize = 1;
pub(crate) const BIAS: usize = 2;
pub(crate) const OUTPUT: usize = 3;

/// One loop of a contraction, with each tensor's stride in bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dimension {
    pub size: usize,
    pub strides: [isize; 4],
}

/// `output[batch, row, column] = Σ lhs[batch, row, depth] × rhs[batch, depth, column]`.
#[derive(Clone, Debug)]
pub(crate) struct Contraction {
    pub batch: Vec<Dimension>,
    pub rows: Vec<Dimension>,
    pub columns: Vec<Dimension>,
    pub depth: Vec<Dimension>,
    pub types: [ElementType; 4],
}

fn count(dimensions: &[Dimension]) -> usize {
    dimensions.iter().fold(1, |count, dimension| count.saturating_mul(dimension.size))
}

impl Contraction {
    /// Turns a batch that shares an operand into a larger product, and orders the dimensions of each axis as the
    /// larger of its two matrices stores them. A `constant` operand can be packed ahead in any order of depth.
    pub fn normalise(&mut self, constant: [bool; 2]) {
        for dimension in std::mem::take(&mut self.batch) {
            match dimension.strides {
                [_, 0, ..] => self.rows.push(dimension),
                [0, ..] => self.columns.push(dimension),
                _ => self.batch.push(dimension),
            }
        }
        let (m, n, k) = (count(&self.rows), count(&self.columns), count(&self.depth));
        let order = |dimensions: &mut Vec<Dimension>, first: usize, second: usize, keep: bool| {
            let tensors = if keep { [first, second] } else { [second, first] };
            dimensions.sort_by_key(|dimension| Reverse(tensors.map(|tensor| dimension.strides[tensor].unsigned_abs())));
        };
        order(&mut self.batch, OUTPUT, LHS, true);
        order(&mut self.rows, OUTPUT, LHS, n >= k);
        order(&mut self.columns, OUTPUT, RHS, m >= k);
        order(&mut self.depth, LHS, RHS, if constant[LHS] == constant[RHS] { m >= n } else { constant[RHS] });
    }

    /// `swapped` gives the transposed problem, in which `a` is the right operand.
    pub fn matrices(&self, swapped: bool) -> Matrices {
        let (a, b) = if swapped { (RHS, LHS) } else { (LHS, RHS) };
        let (rows, columns) = if swapped { (&self.columns, &self.rows) } else { (&self.rows, &self.columns) };
        let matrix = |tensor, rows, columns| Matrix {
            element: self.types[tensor],
            batch: Axis::of(&self.batch, tensor),
            rows: Axis::of(rows, tensor),
            columns: Axis::of(columns, tensor),
        };
        Matrices {
            a: matrix(a, rows, &self.depth),
            b: matrix(b, &self.depth, columns),
            bias: matrix(BIAS, rows, columns),
            c: matrix(OUTPUT, rows, columns),
        }
    }
}

/// `c = a × b`, and a bias of the shape of `c`.
#[derive(Clone, Debug)]
pub(crate) struct Matrices {
    pub a: Matrix,
    pub b: Matrix,
    pub bias: Matrix,
    pub c: Matrix,
}

impl Matrices {
    /// The rows and columns of `c`, and the depth.
    pub fn sizes(&self) -> (usize, usize, usize) {
        (self.c.rows.len, self.c.columns.len, self.a.columns.len)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Matrix {
    pub element: ElementType,
    pub batch: Axis,
    pub rows: Axis,
    pub columns: Axis,
}

impl Matrix {
    /// Whether a kernel that works in `accumulator` can use the matrix where it is.
    pub fn is_usable(&self, accumulator: ElementType) -> bool {
        accumulator.has_the_bits_of(self.element) && self.rows.is_even() && self.columns.is_even()
    }

    /// Whether neighbours along `axis`, which is one of this matrix's, are adjacent in memory.
    pub fn is_contiguous(&self, axis: &Axis) -> bool {
        axis.len <= 1 || axis.stride == self.element.size() as isize
    }
}

impl ElementType {
    /// Integers wrap, so their sign makes no difference to a product of their own width.
    pub(crate) fn has_the_bits_of(self, other: Self) -> bool {
        self == other || (self.is_integer() && other.is_integer() && self.size() == other.size())
    }
}

/// A row-major walk over some dimensions of one tensor. It is a series of runs, each of one stride.
#[derive(Clone, Debug)]
pub(crate) struct Axis {
    pub len: usize,
    /// The length of a run, which is at least 1.
    pub run: usize,
    /// The bytes between neighbours in a run.
    pub stride: isize,
    /// The sizes and strides of the dimensions around a run, innermost first.
    outer: Vec<(usize, isize)>,
}

impl Axis {
    /// Takes sizes and strides, outermost first, and merges those that are evenly spaced.
    pub fn new(dimensions: impl DoubleEndedIterator<Item = (usize, isize)>) -> Self {
        let mut merged: Vec<(usize, isize)> = Vec::new();
        for (size, stride) in dimensions.rev().filter(|&(size, _)| size != 1) {
            match merged.last_mut() {
                _ if size == 0 => return Self::even(0, 0),
                Some(inner) if inner.1.checked_mul(inner.0 as isize) == Some(stride) => inner.0 *= size,
                _ => merged.push((size, stride)),
            }
        }
        let len = merged.iter().map(|&(size, _)| size).product();
        let (run, stride) = if merged.is_empty() { (1, 0) } else { merged.remove(0) };
        Self { len, run, stride, outer: merged }
    }

    pub fn even(len: usize, stride: isize) -> Self {
        Self { len, run: len.max(1), stride, outer: Vec::new() }
    }

    fn of(dimensions: &[Dimension], tensor: usize) -> Self {
        Self::new(dimensions.iter().map(|dimension| (dimension.size, dimension.strides[tensor])))
    }

    /// Whether the axis is a single run.
    #[inline]
    pub fn is_even(&self) -> bool {
        self.outer.is_empty()
    }

    /// The bytes from the first element to this one.
    #[inline]
    pub fn offset(&self, index: usize) -> isize {
        let Some(((_, last), middle)) = self.outer.split_last() else { return index as isize * self.stride };
        let (mut offset, mut rest) = ((index % self.run) as isize * self.stride, index / self.run);
        for &(size, stride) in middle {
            offset += (rest % size) as isize * stride;
            rest /= size;
        }
        offset + rest as isize * last
    }

    /// Cuts `range` into the fewest groups of evenly spaced runs. A part of a run is a group of its own.
    #[inline]
    pub fn groups(&self, range: Range<usize>) -> impl Iterator<Item = Group> {
        let mut start = range.start;
        std::iter::from_fn(move || {
            let left = range.end.checked_sub(start).filter(|&left| left > 0)?;
            let mut group = Group { start, offset: self.offset(start), len: left, count: 1, step: 0 };
            if let Some(&(size, step)) = self.outer.first() {
                group.len = left.min(self.run - start % self.run);
                if group.len == self.run {
                    (group.count, group.step) = ((left / self.run).min(size - start / self.run % size), step);
                }
            }
            start += group.len * group.count;
            Some(group)
        })
    }

    /// How many groups the whole axis is.
    pub fn group_count(&self) -> usize {
        self.outer.iter().skip(1).map(|&(size, _)| size).product()
    }
}

/// `count` runs of `len` elements, `step` bytes apart. The first element has index `start`, and lies at `offset`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Group {
    pub start: usize,
    pub offset: isize,
    pub len: usize,
    pub count: usize,
    pub step: isize,
}

/// Cuts `range` into pieces of `size`, the last of which may be shorter.
#[inline]
pub(crate) fn pieces(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let mut start = range.start;
    std::iter::from_fn(move || {
        let piece = start..range.end.min(start.saturating_add(size));
        start = piece.end;
        (!piece.is_empty()).then_some(piece)
    })
}
