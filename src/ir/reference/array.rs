//! A tensor as a list of scalars.

use std::rc::Rc;

use crate::tensor::{Dims, ElementType, Scalar, Shape, Tensor};

#[derive(Clone)]
pub(in crate::ir) struct Array {
    pub shape: Shape,
    /// In row-major order.
    pub elements: Rc<[Scalar]>,
}

impl Array {
    pub fn scalar(scalar: Scalar) -> Self {
        Self { shape: Shape::scalar(scalar.element_type()), elements: Rc::new([scalar]) }
    }

    pub fn by_position(shape: &Shape, element: impl FnMut(usize) -> Scalar) -> Self {
        Self { shape: shape.clone(), elements: (0..shape.len()).map(element).collect() }
    }

    pub fn by_index(shape: &Shape, element: impl FnMut(Dims) -> Scalar) -> Self {
        Self { shape: shape.clone(), elements: indices(shape.dims()).map(element).collect() }
    }

    pub fn from_tensor(tensor: &Tensor) -> Self {
        Self::by_position(tensor.shape(), |position| match tensor.scalar_at(position) {
            byte if byte.element_type() == ElementType::Bool => {
                Scalar::from_integer(ElementType::Bool, byte.bits() as i128)
            }
            scalar => scalar,
        })
    }

    pub fn bytes(&self) -> Vec<u8> {
        let size = self.shape.element_type().size();
        self.elements.iter().flat_map(|scalar| scalar.to_bytes().into_iter().take(size)).collect()
    }

    #[cfg(feature = "test-oracle")]
    pub fn to_tensor(&self) -> super::Result<Tensor> {
        Ok(Tensor::from_bytes(self.shape.clone(), &self.bytes())?)
    }

    pub fn dims(&self) -> &[usize] {
        self.shape.dims()
    }

    pub fn at(&self, index: &[usize]) -> Scalar {
        self.elements[position(self.dims(), index)]
    }
}

pub(super) fn position(dims: &[usize], index: &[usize]) -> usize {
    assert!(
        index.len() == dims.len() && index.iter().zip(dims).all(|(at, len)| at < len),
        "{index:?} is outside {dims:?}"
    );
    index.iter().zip(dims).fold(0, |position, (at, len)| position * len + at)
}

/// Every index of a tensor, in row-major order.
pub(super) fn indices(dims: &[usize]) -> impl Iterator<Item = Dims> + '_ {
    (0..dims.iter().product()).map(|mut position: usize| {
        let mut index = Dims::from_slice(dims);
        for len in index.iter_mut().rev() {
            (*len, position) = (position % *len, position / *len);
        }
        index
    })
}

/// `values[dimension]` for each of `dimensions`.
pub(super) fn pick(values: &[usize], dimensions: &[usize]) -> Dims {
    dimensions.iter().map(|&dimension| values[dimension]).collect()
}

/// An index of `rank` dimensions, made of parts that each give the coordinates of some. The others are 0.
pub(super) fn assemble(rank: usize, parts: &[(&[usize], &[usize])]) -> Dims {
    let mut index = Dims::from_elem(0, rank);
    for (dimensions, coordinates) in parts {
        for (&dimension, &coordinate) in dimensions.iter().zip(*coordinates) {
            index[dimension] = coordinate;
        }
    }
    index
}

pub(super) fn others(rank: usize, lists: &[&[usize]]) -> Dims {
    (0..rank).filter(|dimension| !lists.iter().any(|list| list.contains(dimension))).collect()
}
