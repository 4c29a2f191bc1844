//! The element type and dimensions of a tensor.

use std::fmt;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::ElementType;

/// Dimension sizes, or a list of dimension numbers.
pub(crate) type Dims = SmallVec<[usize; 4]>;

/// How far apart neighbours along each dimension are, in elements.
pub(crate) type Strides = SmallVec<[i64; 4]>;

/// No tensor spans more bytes, even counting its empty dimensions as 1. That leaves room for sums of offsets.
const MAX_BYTES: u64 = if usize::BITS < 64 { 1 << 30 } else { 1 << 48 };

/// Why a shape or a tensor could not be made or viewed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TensorError {
    /// The dimensions multiply to more than can be addressed.
    #[error("a tensor of {element} with dimensions {dims:?} is too large to address")]
    #[non_exhaustive]
    TooLarge {
        /// The element type asked for.
        element: ElementType,
        /// The dimensions asked for.
        dims: Vec<usize>,
    },
    /// The system refused the memory.
    #[error("out of memory: could not allocate {bytes} bytes")]
    #[non_exhaustive]
    OutOfMemory {
        /// The size of the request.
        bytes: usize,
    },
    /// The data is not as long as the shape.
    #[error("expected {expected} bytes of data, found {found}")]
    #[non_exhaustive]
    WrongLength {
        /// The size of the shape in bytes.
        expected: usize,
        /// The size of the data in bytes.
        found: usize,
    },
    /// The elements were viewed as another type.
    #[error("the elements are {actual}, not {requested}")]
    #[non_exhaustive]
    WrongType {
        /// The tensor's element type.
        actual: ElementType,
        /// The type that it was viewed as.
        requested: ElementType,
    },
}

/// An element type and dimensions. Its size in bytes never overflows.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Shape {
    element: ElementType,
    dims: Dims,
}

impl Shape {
    /// A shape with these dimensions, outermost first.
    ///
    /// # Errors
    ///
    /// If the tensor would be too large to address.
    pub fn new(element: ElementType, dims: &[usize]) -> Result<Self, TensorError> {
        let bytes = dims.iter().try_fold(element.size() as u64, |bytes, &dim| bytes.checked_mul(dim.max(1) as u64));
        match bytes {
            Some(..=MAX_BYTES) => Ok(Self { element, dims: Dims::from_slice(dims) }),
            _ => Err(TensorError::TooLarge { element, dims: dims.to_vec() }),
        }
    }

    /// The shape of one element.
    pub fn scalar(element: ElementType) -> Self {
        Self { element, dims: Dims::new() }
    }

    /// The type of the elements.
    pub fn element_type(&self) -> ElementType {
        self.element
    }

    /// The dimensions, outermost first.
    pub fn dims(&self) -> &[usize] {
        &self.dims
    }

    /// The number of dimensions.
    pub fn rank(&self) -> usize {
        self.dims.len()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.dims.iter().product()
    }

    /// Whether some dimension is zero.
    pub fn is_empty(&self) -> bool {
        self.dims.contains(&0)
    }

    /// The size of the elements in bytes.
    pub fn byte_len(&self) -> usize {
        self.len() * self.element.size()
    }

    /// The same dimensions with another element type. `MAX_BYTES` is small enough that a wider one cannot overflow.
    pub(crate) fn with_element(&self, element: ElementType) -> Self {
        Self { element, dims: self.dims.clone() }
    }
}

/// The strides of a dense tensor whose last dimension is contiguous.
pub(crate) fn row_major_strides(dims: &[usize]) -> Strides {
    let mut strides = Strides::from_elem(1, dims.len());
    for axis in (1..dims.len()).rev() {
        strides[axis - 1] = strides[axis] * dims[axis].max(1) as i64;
    }
    strides
}

impl Serialize for Shape {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.element, &self.dims).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Shape {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (element, dims) = <(ElementType, Dims)>::deserialize(deserializer)?;
        Self::new(element, &dims).map_err(serde::de::Error::custom)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}[", self.element)?;
        for (axis, dim) in self.dims.iter().enumerate() {
            write!(f, "{}{dim}", if axis == 0 { "" } else { "," })?;
        }
        f.write_str("]")
    }
}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_that_overflow_are_refused_even_beside_an_empty_dimension() {
        assert!(Shape::new(ElementType::F32, &[usize::MAX, 2]).is_err());
        assert!(Shape::new(ElementType::F32, &[0, usize::MAX, usize::MAX]).is_err());
        assert_eq!(Shape::new(ElementType::C64, &[3, 0]).unwrap().byte_len(), 0);
    }

    #[test]
    fn shapes_print_as_jax_prints_them() {
        assert_eq!(Shape::new(ElementType::F32, &[1, 48]).unwrap().to_string(), "f32[1,48]");
        assert_eq!(Shape::scalar(ElementType::Bool).to_string(), "bool[]");
    }
}
