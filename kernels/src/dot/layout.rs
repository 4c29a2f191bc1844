//! How a tensor lies in a slice.

use super::ProductError;
use crate::{Element, ElementType};

/// The element type, dimensions and strides of a tensor. Element 0 is the first of its slice.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub(crate) element: ElementType,
    pub(crate) dims: Vec<usize>,
    strides: Vec<usize>,
}

impl Layout {
    /// A tensor with any strides, counted in elements. A stride of zero repeats an operand along a dimension.
    pub fn strided(element: ElementType, dims: &[usize], strides: &[usize]) -> Self {
        Self { element, dims: dims.to_vec(), strides: strides.to_vec() }
    }

    /// A dense tensor whose last dimension is contiguous.
    pub fn row_major(element: ElementType, dims: &[usize]) -> Self {
        let mut layout = Self::column_major(element, &dims.iter().rev().copied().collect::<Vec<_>>());
        layout.dims.reverse();
        layout.strides.reverse();
        layout
    }

    /// A dense tensor whose first dimension is contiguous.
    pub fn column_major(element: ElementType, dims: &[usize]) -> Self {
        let strides = dims.iter().scan(1usize, |next, &dim| Some(std::mem::replace(next, next.saturating_mul(dim))));
        Self { element, dims: dims.to_vec(), strides: strides.collect() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.dims.contains(&0)
    }

    /// The stride of a dimension in bytes, or zero where it is never stepped. The layout has been checked.
    pub(crate) fn stride(&self, dimension: usize) -> isize {
        if self.dims[dimension] <= 1 || self.is_empty() {
            0
        } else {
            (self.strides[dimension] * self.element.size()) as isize
        }
    }

    /// Checks that no arithmetic on the layout can overflow, and returns what a slice must hold.
    pub(crate) fn check(&self, name: &'static str) -> Result<Extent, ProductError> {
        if self.dims.len() != self.strides.len() {
            let (dims, strides) = (self.dims.len(), self.strides.len());
            return Err(ProductError::Shape(format!("the {name} has {dims} dimensions but {strides} strides")));
        }
        // This leaves room for padding, and for the widest accumulator.
        let fits = |count: &usize| *count <= isize::MAX as usize >> 8;
        self.dims
            .iter()
            .try_fold(1usize, |count, &dim| count.checked_mul(dim.max(1)))
            .filter(fits)
            .ok_or(ProductError::TooLarge)?;
        let reach = |len: usize, (&dim, &stride): (&usize, &usize)| len.checked_add(stride.checked_mul(dim - 1)?);
        let len = if self.is_empty() { Some(0) } else { self.dims.iter().zip(&self.strides).try_fold(1, reach) };
        Ok(Extent { name, element: self.element, len: len.filter(fits).ok_or(ProductError::TooLarge)? })
    }

    /// Checks that each element has an address of its own.
    pub(crate) fn check_output(&self) -> Result<Extent, ProductError> {
        let extent = self.check("output")?;
        let mut steps: Vec<_> =
            self.strides.iter().zip(&self.dims).filter(|&(_, &dim)| dim > 1 && extent.len > 0).collect();
        steps.sort_unstable();
        let nested =
            steps.into_iter().try_fold(1, |len, (&stride, &dim)| (stride >= len).then(|| len + stride * (dim - 1)));
        let overlap = || format!("the output's strides {:?} overlap at its dimensions {:?}", self.strides, self.dims);
        nested.map(|_| extent).ok_or_else(|| ProductError::Shape(overlap()))
    }
}

/// What the slice of a tensor must hold.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extent {
    name: &'static str,
    element: ElementType,
    len: usize,
}

impl Extent {
    #[inline(always)]
    pub fn check(&self, element: ElementType, len: usize) -> Result<(), ProductError> {
        let (tensor, expected) = (self.name, self.element);
        if element != expected && (element, expected) != (ElementType::U8, ElementType::Bool) {
            return Err(ProductError::SliceType { tensor, expected, found: element });
        }
        if len < self.len { Err(ProductError::SliceLength { tensor, expected: self.len, found: len }) } else { Ok(()) }
    }
}

/// The contents of a tensor, of any element type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Contents<'a> {
    pub element: ElementType,
    pub bytes: &'a [u8],
}

impl<'a> Contents<'a> {
    pub fn new<T: Element>(slice: &'a [T]) -> Self {
        Self { element: T::TYPE, bytes: bytemuck::cast_slice(slice) }
    }

    /// The address of element 0, if the contents are what `extent` needs.
    pub fn address(&self, extent: &Extent) -> Result<*const u8, ProductError> {
        extent.check(self.element, self.bytes.len() / self.element.size())?;
        Ok(self.bytes.as_ptr())
    }
}
