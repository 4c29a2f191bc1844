//! `PJRT_Layouts_MemoryLayout`: the order of a dense array's dimensions in memory, and copies between orders.

use std::fmt;

use serde::Deserialize;
use thunkrt::tensor::Shape;

use crate::abi::Handle;
use crate::abi::arguments::MemoryLayout;
use crate::error::{Code, Error, Result};

/// The dimensions, from the one whose elements are adjacent to the outermost.
#[derive(Clone, PartialEq, Deserialize)]
pub struct Layout(Vec<usize>);

impl Layout {
    pub fn row_major(rank: usize) -> Self {
        Self((0..rank).rev().collect())
    }

    /// The layout that the caller has described for an array of this shape, if it has.
    pub fn given(layout: &Handle<MemoryLayout>, shape: &Shape) -> Result<Option<Self>> {
        let Some(layout) = layout.optional() else { return Ok(None) };
        let list = layout.minor_to_major_or_strides.get();
        if layout.is_strides == 0 {
            if layout.tile_count != 0 {
                return Err(Error::new(Code::Unimplemented, "thunkrt does not support a layout with tiling"));
            }
            let order = Self(list.iter().map(|&dimension| dimension as usize).collect());
            return order.check(shape).map(|()| Some(order));
        }
        let mut order = Self::row_major(list.len());
        order.0.sort_by_key(|&dimension| list[dimension]);
        order.check(shape)?;
        if order
            .strides(shape)
            .iter()
            .zip(list)
            .zip(shape.dims())
            .any(|((dense, given), &dim)| dim > 1 && dense != given)
        {
            return Err(Error::new(
                Code::Unimplemented,
                format!("the strides {list:?} do not lay {shape} out densely"),
            ));
        }
        Ok(Some(order))
    }

    pub fn check(&self, shape: &Shape) -> Result<()> {
        if self.0.len() != shape.rank() || !(0..shape.rank()).all(|dimension| self.0.contains(&dimension)) {
            return Err(Error::invalid(format!("{self} is not a layout of {shape}")));
        }
        Ok(())
    }

    pub fn is_row_major(&self) -> bool {
        self.0.is_sorted_by(|minor, major| minor > major)
    }

    /// The distance in bytes between neighbours along each dimension.
    pub fn strides(&self, shape: &Shape) -> Vec<i64> {
        let (mut strides, mut stride) = (vec![0; shape.rank()], shape.element_type().size() as i64);
        for &dimension in &self.0 {
            strides[dimension] = stride;
            // Only an empty array can overflow, and its strides are never followed.
            stride = stride.saturating_mul(shape.dims()[dimension] as i64);
        }
        strides
    }
}

/// XLA's notation, such as `{1,0}`.
impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{{{}}}", self.0.iter().map(usize::to_string).collect::<Vec<_>>().join(","))
    }
}

/// Copies an array of this shape. Each side starts at its first element, and has strides that are not negative.
pub fn copy(shape: &Shape, target: (&mut [u8], &[i64]), source: (&[u8], &[i64])) {
    assert!(fits(shape, source.0.len(), source.1), "{shape} reaches beyond its source");
    // SAFETY: that has just been checked.
    unsafe { copy_from_address(shape, target, (source.0.as_ptr(), source.1)) }
}

/// As [`copy`], from a source with any strides.
///
/// # Safety
///
/// Every element that the shape and the source's strides reach is readable, and is no part of the target.
pub unsafe fn copy_from_address(shape: &Shape, target: (&mut [u8], &[i64]), source: (*const u8, &[i64])) {
    assert!(fits(shape, target.0.len(), target.1), "{shape} reaches beyond its target");
    if shape.is_empty() {
        return;
    }
    let axis = |dimension: usize| Axis {
        len: shape.dims()[dimension],
        target: target.1[dimension] as isize,
        source: source.1[dimension] as isize,
    };
    let mut axes: Vec<_> = (0..shape.rank()).map(axis).filter(|axis| axis.len > 1).collect();
    axes.sort_by_key(|axis| -axis.target);
    let mut piece = shape.element_type().size();
    while let Some(axis) = axes.pop_if(|axis| [axis.target, axis.source] == [piece as isize; 2]) {
        piece *= axis.len;
    }
    // SAFETY: the pieces are made of the array's elements, which lie within both sides.
    unsafe { copy_pieces(target.0.as_mut_ptr(), source.0, &axes, piece) }
}

fn fits(shape: &Shape, bytes: usize, strides: &[i64]) -> bool {
    let end = || {
        let mut reaches = shape.dims().iter().zip(strides);
        reaches.try_fold(shape.element_type().size(), |end, (dim, &stride)| {
            end.checked_add((dim - 1).checked_mul(stride.try_into().ok()?)?)
        })
    };
    strides.len() == shape.rank() && (shape.is_empty() || end().is_some_and(|end| end <= bytes))
}

/// A dimension, with its stride on each side.
struct Axis {
    len: usize,
    target: isize,
    source: isize,
}

/// # Safety
///
/// Every piece that the axes reach is readable in the source and writable in the target, and the two are apart.
unsafe fn copy_pieces(target: *mut u8, source: *const u8, axes: &[Axis], piece: usize) {
    let Some((axis, inner)) = axes.split_first() else {
        // SAFETY: this is one of the pieces.
        return unsafe { source.copy_to_nonoverlapping(target, piece) };
    };
    for index in 0..axis.len as isize {
        // SAFETY: each address is that of a piece, or of the first piece of a smaller array of them.
        unsafe {
            let (target, source) = (target.offset(index * axis.target), source.offset(index * axis.source));
            match (inner, piece) {
                // The commonest piece gets a copy of constant size, which is a plain move.
                ([], 4) => source.copy_to_nonoverlapping(target, 4),
                _ => copy_pieces(target, source, inner, piece),
            }
        }
    }
}
