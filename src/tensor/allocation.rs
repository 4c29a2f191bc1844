//! The blocks of memory that a program works on, and ranges of them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Tensor;

/// A block of memory that a program's thunks address by number.
#[derive(Clone, Debug)]
pub struct Allocation {
    size: usize,
    kind: AllocationKind,
}

#[derive(Clone, Debug)]
pub(crate) enum AllocationKind {
    /// Holds an argument. Only a donated one is written.
    Parameter,
    /// Holds a result.
    Result,
    /// Read-only, and shared by every runner.
    Constant(Arc<Tensor>),
    /// Private to a runner. Nothing in it is carried from one run to the next.
    Temporary,
}

impl Allocation {
    pub(crate) fn new(size: usize, kind: AllocationKind) -> Self {
        Self { size, kind }
    }

    /// The size in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    pub(crate) fn kind(&self) -> &AllocationKind {
        &self.kind
    }
}

/// A range of bytes in an allocation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Slice {
    allocation: usize,
    offset: usize,
    size: usize,
}

impl Slice {
    /// The `size` bytes that start at `offset` in the allocation with this number.
    pub fn new(allocation: usize, offset: usize, size: usize) -> Self {
        Self { allocation, offset, size }
    }

    /// The allocation's number.
    pub fn allocation(self) -> usize {
        self.allocation
    }

    /// Where the slice starts, in bytes.
    pub fn offset(self) -> usize {
        self.offset
    }

    /// The size in bytes.
    pub fn size(self) -> usize {
        self.size
    }

    /// Whether the two share a byte. An empty slice shares none.
    pub fn overlaps(self, other: Self) -> bool {
        let end = |slice: Self| slice.offset.saturating_add(slice.size);
        self.allocation == other.allocation && self.offset.max(other.offset) < end(self).min(end(other))
    }
}
