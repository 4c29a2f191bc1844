//! A tensor that owns its elements.

#[cfg(feature = "compiler")]
use super::Scalar;
use super::{Bytes, Element, Shape, TensorError, is_viewed_as};

/// A shape and its elements, in row-major order. Two tensors are equal when their bits are.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tensor {
    shape: Shape,
    data: Bytes,
}

impl Tensor {
    /// A tensor of zeros.
    ///
    /// # Errors
    ///
    /// If memory runs out.
    pub fn zeros(shape: Shape) -> Result<Self, TensorError> {
        Ok(Self { data: Bytes::zeroed(shape.byte_len())?, shape })
    }

    /// A copy of `elements`, with these dimensions.
    ///
    /// # Errors
    ///
    /// If the dimensions do not multiply to the number of elements, or memory runs out.
    pub fn from_slice<T: Element>(dims: &[usize], elements: &[T]) -> Result<Self, TensorError> {
        Self::from_bytes(Shape::new(T::TYPE, dims)?, bytemuck::cast_slice(elements))
    }

    /// A copy of elements given as bytes, in the machine's byte order.
    ///
    /// # Errors
    ///
    /// If there are more or fewer bytes than the shape holds, or memory runs out.
    pub fn from_bytes(shape: Shape, bytes: &[u8]) -> Result<Self, TensorError> {
        Self::holding(shape, Bytes::copy_of(bytes)?)
    }

    pub(crate) fn holding(shape: Shape, data: Bytes) -> Result<Self, TensorError> {
        if data.len() != shape.byte_len() {
            return Err(TensorError::WrongLength { expected: shape.byte_len(), found: data.len() });
        }
        Ok(Self { shape, data })
    }

    /// The element type and dimensions.
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// The elements as bytes.
    pub fn bytes(&self) -> &[u8] {
        &self.data
    }

    /// The elements as bytes, to be changed.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.data
    }

    /// The elements. Predicates and the [small](super::ElementType::is_small) types are viewed as `u8`.
    ///
    /// # Errors
    ///
    /// If they are not of type `T`.
    pub fn elements<T: Element>(&self) -> Result<&[T], TensorError> {
        self.check_type::<T>().map(|()| bytemuck::cast_slice(&self.data))
    }

    /// The elements, to be changed.
    ///
    /// # Errors
    ///
    /// If they are not of type `T`.
    pub fn elements_mut<T: Element>(&mut self) -> Result<&mut [T], TensorError> {
        self.check_type::<T>().map(|()| bytemuck::cast_slice_mut(&mut self.data))
    }

    fn check_type<T: Element>(&self) -> Result<(), TensorError> {
        let (actual, requested) = (self.shape.element_type(), T::TYPE);
        if is_viewed_as(actual, requested) { Ok(()) } else { Err(TensorError::WrongType { actual, requested }) }
    }

    #[cfg(feature = "compiler")]
    pub(crate) fn from_scalar(scalar: Scalar) -> Result<Self, TensorError> {
        let element = scalar.element_type();
        Self::from_bytes(Shape::scalar(element), &scalar.to_bytes()[..element.size()])
    }

    /// The element at a row-major position.
    #[cfg(feature = "compiler")]
    pub(crate) fn scalar_at(&self, position: usize) -> Scalar {
        let element = self.shape.element_type();
        Scalar::from_bytes(element, &self.data[position * element.size()..])
    }
}
