//! Copies of the buffers that a handler wants in another form than the program has them in.
//!
//! That is a layout other than row-major, or elements of under a byte, which XLA packs and we do not.

use thunkrt_kernels::transpose::StridedCopy;

use crate::codegen::{Memory, Routine, SCRATCH_ALIGNMENT, current_isa};
use crate::tensor::{Dims, Shape, Tensor};
use crate::thunk::Buffer;
use crate::{Error, ErrorKind};

pub(super) struct Staging {
    /// The number of the thunk's buffer, counting the operands first.
    pub buffer: usize,
    shape: Shape,
    /// The copy from the buffer, if the handler reads it.
    before: Option<StridedCopy>,
    /// The copy to the buffer, if the handler writes it.
    after: Option<StridedCopy>,
}

impl Staging {
    /// `None` if the handler can be given the buffer itself. `wanted` is the buffer in the handler's layout.
    pub(super) fn new(
        number: usize,
        buffer: &Buffer,
        wanted: &Buffer,
        [is_read, is_written]: [bool; 2],
    ) -> Result<Option<Self>, Error> {
        let shape = buffer.shape().clone();
        if shape.is_empty() || buffer.in_order_of(wanted)?.is_row_major() && shape.element_type().bits() >= 8 {
            return Ok(None);
        }
        let before = is_read.then(|| relayout(buffer, wanted)).transpose()?;
        let after = is_written.then(|| relayout(wanted, buffer)).transpose()?;
        Ok(Some(Self { buffer: number, shape, before, after }))
    }

    /// The memory for one runner's copy.
    pub(super) fn allocate(&self) -> Result<Tensor, Error> {
        let mut tensor = Tensor::zeros(self.shape.clone())?;
        // The first run must not be the one to fault its pages in.
        std::hint::black_box(tensor.bytes_mut()).fill(0);
        Ok(tensor)
    }

    /// # Safety
    ///
    /// `buffer` is the address of the buffer, which nothing else is writing, and `copy` came from [`Self::allocate`].
    pub(super) unsafe fn fill(&self, copy: &mut Tensor, buffer: *mut u8) {
        if let Some(before) = &self.before {
            // SAFETY: the caller vouches that these are what the copy was planned for.
            unsafe { run(before, buffer, copy.bytes_mut().as_mut_ptr()) };
            pack(copy.bytes_mut(), self.shape.element_type().bits());
        }
    }

    /// # Safety
    ///
    /// As for [`Self::fill`], and nothing else is reading the buffer if it is a result.
    pub(super) unsafe fn write_back(&self, copy: &mut Tensor, buffer: *mut u8) {
        if let Some(after) = &self.after {
            unpack(copy.bytes_mut(), self.shape.element_type().bits());
            // SAFETY: the caller vouches that these are what the copy was planned for.
            unsafe { run(after, copy.bytes_mut().as_mut_ptr(), buffer) };
        }
    }
}

/// Plans a copy between two layouts of one shape.
fn relayout(source: &Buffer, target: &Buffer) -> Result<StridedCopy, Error> {
    let source = source.in_order_of(target)?;
    let strides: Dims = source.strides().iter().map(|&stride| stride as usize).collect();
    let isa = current_isa().map_err(|problem| Error::program(None, vec![problem]))?;
    StridedCopy::new(source.shape().element_type(), source.shape().dims(), &strides, isa)
        .map_err(|error| Error::new(ErrorKind::Unavailable, error.to_string()))
}

/// # Safety
///
/// The source and the target are as large as the copy was planned for, are aligned, and do not overlap.
unsafe fn run(copy: &StridedCopy, source: *mut u8, target: *mut u8) {
    let (buffers, unused) = ([source, target], std::ptr::without_provenance_mut(SCRATCH_ALIGNMENT));
    // SAFETY: the caller vouches for the buffers, and a copy needs no scratch space.
    unsafe { copy.run_all(Memory { buffers: buffers.as_ptr(), shared: unused, private: unused }) };
}

/// Moves elements of under a byte together at the start, with the first in the lowest bits.
fn pack(bytes: &mut [u8], bits: u32) {
    let per_byte @ 2.. = 8 / bits as usize else { return };
    for target in 0..bytes.len().div_ceil(per_byte) {
        let elements = bytes[target * per_byte..].iter().take(per_byte);
        bytes[target] = elements.rev().fold(0, |packed, element| packed << bits | element & ((1 << bits) - 1));
    }
}

/// Undoes [`pack`]. It goes backwards, so that no byte is overwritten before it has been read.
fn unpack(bytes: &mut [u8], bits: u32) {
    let per_byte @ 2.. = 8 / bits as usize else { return };
    for element in (0..bytes.len()).rev() {
        bytes[element] = bytes[element / per_byte] >> (element % per_byte * bits as usize) & ((1 << bits) - 1);
    }
}
