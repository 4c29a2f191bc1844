//! Aligned, owned memory.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, DerefMut};

use super::TensorError;

/// The alignment of everything that the runtime allocates: a cache line, and the widest vector.
pub(crate) const ALIGNMENT: usize = 64;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct Line([u8; ALIGNMENT]);

/// Bytes that start on a multiple of [`ALIGNMENT`].
#[derive(Clone, Default)]
pub(crate) struct Bytes {
    lines: Vec<Line>,
    len: usize,
}

impl Bytes {
    /// Zeros, with every page touched.
    pub(crate) fn zeroed(len: usize) -> Result<Self, TensorError> {
        let (mut lines, count) = (Vec::new(), len.div_ceil(ALIGNMENT));
        lines.try_reserve_exact(count).map_err(|_| TensorError::OutOfMemory { bytes: len })?;
        // The optimiser must not turn this into a lazily zeroed allocation, whose pages would fault in a run.
        lines.resize(count, Line([std::hint::black_box(0); ALIGNMENT]));
        Ok(Self { lines, len })
    }

    pub(crate) fn copy_of(bytes: &[u8]) -> Result<Self, TensorError> {
        let mut copy = Self::zeroed(bytes.len())?;
        copy.copy_from_slice(bytes);
        Ok(copy)
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.lines)[..self.len]
    }
}

impl DerefMut for Bytes {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.lines)[..self.len]
    }
}

impl PartialEq for Bytes {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Bytes {}

impl Hash for Bytes {
    /// Only a prefix counts, so that hashing a weight costs no more than hashing a bias.
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.len.hash(state);
        self[..self.len.min(256)].hash(state);
    }
}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.len)
    }
}
