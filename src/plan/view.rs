//! Buffers, and tensors laid over them.

use std::ops::Range;

use crate::tensor::{Shape, Strides, row_major_strides};

/// An index into [`super::Plan::buffers`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct BufferId(pub u32);

impl BufferId {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// A tensor whose element at `index` is element `offset + index · strides` of a buffer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct View {
    pub buffer: BufferId,
    pub shape: Shape,
    pub offset: usize,
    /// Never negative. Zero repeats an element, and only where the view is read.
    pub strides: Strides,
}

impl View {
    /// The whole buffer, in row-major order.
    pub(crate) fn dense(buffer: BufferId, shape: Shape) -> Self {
        Self { buffer, strides: row_major_strides(shape.dims()), shape, offset: 0 }
    }

    /// Whether the elements are contiguous and in row-major order.
    pub(crate) fn is_dense(&self) -> bool {
        let dims = self.shape.dims();
        self.shape.is_empty()
            || (dims.iter().zip(&self.strides).zip(row_major_strides(dims)))
                .all(|((&dim, &stride), dense)| dim == 1 || stride == dense)
    }

    /// The bytes of the buffer from the first element to the last. It saturates where a damaged view would overflow.
    pub(crate) fn span(&self) -> Range<usize> {
        if self.shape.is_empty() {
            return 0..0;
        }
        let last = (self.shape.dims().iter().zip(&self.strides))
            .fold(self.offset, |last, (dim, &stride)| last.saturating_add((dim - 1).saturating_mul(stride as usize)));
        let size = self.shape.element_type().size();
        self.offset.saturating_mul(size)..last.saturating_add(1).saturating_mul(size)
    }
}
