//! A tensor laid over a slice of an allocation.

#![forbid(unsafe_code)]

use std::ops::Range;

use crate::Error;
use crate::plan::View;
use crate::tensor::{Dims, ElementType, Shape, Slice, Strides};

/// A slice of an allocation, with the shape and layout of the tensor that fills it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Buffer {
    slice: Slice,
    shape: Shape,
    minor_to_major: Dims,
}

impl Buffer {
    /// A row-major tensor at the start of `slice`.
    ///
    /// # Errors
    ///
    /// If the slice is too small for the shape, or is not aligned for its elements.
    pub fn new(slice: Slice, shape: Shape) -> Result<Self, Error> {
        let (size, alignment) = (shape.byte_len(), element_alignment(shape.element_type()));
        if slice.size() < size {
            return Err(Error::thunk(format!("{shape} needs {size} bytes, but its slice has {}", slice.size())));
        }
        if slice.offset().checked_add(size).is_none() {
            return Err(Error::thunk(format!("{shape} at offset {} ends beyond any allocation", slice.offset())));
        }
        if size != 0 && !slice.offset().is_multiple_of(alignment) {
            let offset = slice.offset();
            return Err(Error::thunk(format!("{shape} must start on a multiple of {alignment} bytes, not {offset}")));
        }
        Ok(Self::row_major(Slice::new(slice.allocation(), slice.offset(), size), shape))
    }

    /// The slice must be as large as the shape.
    pub(crate) fn row_major(slice: Slice, shape: Shape) -> Self {
        Self { slice, minor_to_major: (0..shape.rank()).rev().collect(), shape }
    }

    /// The same memory with another order of dimensions, fastest first. A column-major matrix is `[0, 1]`.
    ///
    /// # Errors
    ///
    /// If the order is not a permutation of the dimensions.
    pub fn with_layout(&self, minor_to_major: &[usize]) -> Result<Self, Error> {
        if !is_permutation(minor_to_major, self.shape.rank()) {
            return Err(Error::thunk(format!("{minor_to_major:?} does not order the dimensions of {}", self.shape)));
        }
        Ok(Self { minor_to_major: minor_to_major.into(), ..self.clone() })
    }

    /// The buffer that a view fills, if its elements are contiguous in some order. Broadcast dimensions become 1.
    pub(super) fn of_view(slice: Slice, view: &View) -> Option<Self> {
        let kept = |(&dim, &stride): (&usize, &i64)| if stride == 0 { dim.min(1) } else { dim };
        let dims: Dims = view.shape.dims().iter().zip(&view.strides).map(kept).collect();
        let mut minor_to_major: Dims = (0..dims.len()).rev().collect();
        minor_to_major.sort_by_key(|&axis| if dims[axis] == 1 { 0 } else { view.strides[axis] });
        let buffer = Self { slice, shape: Shape::new(view.shape.element_type(), &dims).ok()?, minor_to_major };
        let agrees = (buffer.strides().iter().zip(&view.strides).zip(&dims)).all(|((a, b), &dim)| a == b || dim == 1);
        let buffer = if buffer.is_row_major() { Self::row_major(slice, buffer.shape) } else { buffer };
        (agrees && slice.size() == buffer.shape.byte_len()).then_some(buffer)
    }

    /// Some consecutive elements, in memory order, as a vector.
    ///
    /// # Errors
    ///
    /// If the range is not within the buffer.
    pub fn elements(&self, range: Range<usize>) -> Result<Self, Error> {
        if range.start > range.end || range.end > self.shape.len() {
            return Err(Error::thunk(format!("{} has no elements {range:?}", self.shape)));
        }
        let shape = Shape::new(self.shape.element_type(), &[range.len()])?;
        let offset = self.slice.offset() + range.start * shape.element_type().size();
        Ok(Self::row_major(Slice::new(self.slice.allocation(), offset, shape.byte_len()), shape))
    }

    /// The bytes that the tensor fills.
    pub fn slice(&self) -> Slice {
        self.slice
    }

    /// The element type and the logical dimensions.
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// The dimensions in memory order, fastest first.
    pub fn layout(&self) -> &[usize] {
        &self.minor_to_major
    }

    pub(crate) fn alignment(&self) -> usize {
        element_alignment(self.shape.element_type())
    }

    pub(super) fn strides(&self) -> Strides {
        let (mut strides, mut stride) = (Strides::from_elem(0, self.shape.rank()), 1);
        for &axis in &self.minor_to_major {
            strides[axis] = stride;
            stride *= self.shape.dims()[axis].max(1) as i64;
        }
        strides
    }

    /// The same elements with the dimensions renumbered so that `other`, of the same rank, would be row-major.
    pub(super) fn in_order_of(&self, other: &Self) -> Result<Self, Error> {
        let dims: Dims = other.minor_to_major.iter().rev().map(|&axis| self.shape.dims()[axis]).collect();
        let minor_to_major = self.minor_to_major.iter().map(|&axis| other.depth_of(axis)).collect();
        Ok(Self { slice: self.slice, shape: Shape::new(self.shape.element_type(), &dims)?, minor_to_major })
    }

    /// How many dimensions are more major than `axis`.
    pub(super) fn depth_of(&self, axis: usize) -> usize {
        self.minor_to_major.iter().rev().take_while(|&&other| other != axis).count()
    }

    pub(super) fn is_row_major(&self) -> bool {
        self.minor_to_major.iter().rev().filter(|&&axis| self.shape.dims()[axis] != 1).is_sorted()
    }

    /// Checks that the buffer is row-major and has this shape. `role` names it in the error.
    pub(super) fn expect_dense(&self, role: &str, expected: &Shape) -> Result<(), Error> {
        if !self.is_row_major() {
            return Err(Error::thunk(format!("{role} must be row-major, not {:?}", self.layout())));
        }
        self.expect(role, expected)
    }

    pub(super) fn expect(&self, role: &str, expected: &Shape) -> Result<(), Error> {
        if self.shape != *expected {
            return Err(Error::thunk(format!("{role} must be {expected}, not {}", self.shape)));
        }
        Ok(())
    }

    /// Checks that the buffer holds one element, of one of these types.
    pub(super) fn expect_scalar(&self, role: &str, types: &[ElementType]) -> Result<(), Error> {
        if self.shape.len() != 1 || !types.contains(&self.shape.element_type()) {
            let names: Vec<_> = types.iter().map(|element| element.name()).collect();
            return Err(Error::thunk(format!("{role} must be one {}, not {}", names.join(" or "), self.shape)));
        }
        Ok(())
    }
}

fn element_alignment(element: ElementType) -> usize {
    element.real().size()
}

/// Whether the list holds each number below `count` once.
pub(super) fn is_permutation(list: &[usize], count: usize) -> bool {
    list.len() == count && (0..count).all(|number| list.contains(&number))
}
