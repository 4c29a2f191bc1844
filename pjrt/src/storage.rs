//! The memory of buffers.

use std::alloc::{self, Layout};
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::error::{Code, Error, Result};

/// A runner copies an argument that is less aligned than its kernels need, and none needs more than this.
const ALIGNMENT: usize = 64;

// These are statistics, which order nothing.
static IN_USE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

/// The bytes of all live buffers, and the most that there have been.
pub fn usage() -> (usize, usize) {
    (IN_USE.load(Relaxed), PEAK.load(Relaxed))
}

/// Aligned bytes. Unlike a `Tensor`'s, large ones are not touched before their first use.
pub struct Storage {
    block: NonNull<u8>,
    layout: Layout,
}

// SAFETY: it owns its bytes, as a `Vec` does.
unsafe impl Send for Storage {}
// SAFETY: a shared reference can only read the bytes.
unsafe impl Sync for Storage {}

impl Storage {
    pub fn zeroed(len: usize) -> Result<Self> {
        let refused = || Error::new(Code::ResourceExhausted, format!("out of memory: could not allocate {len} bytes"));
        // Aligning by hand lets the allocator use `calloc`, which need not clear fresh pages.
        let layout = Layout::array::<u8>(len.saturating_add(ALIGNMENT)).map_err(|_| refused())?;
        // SAFETY: the size is not zero.
        let block = NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).ok_or_else(refused)?;
        let in_use = IN_USE.fetch_add(len, Relaxed) + len;
        if in_use > PEAK.load(Relaxed) {
            PEAK.fetch_max(in_use, Relaxed);
        }
        Ok(Self { block, layout })
    }

    pub fn copy_of(bytes: &[u8]) -> Result<Self> {
        let mut copy = Self::zeroed(bytes.len())?;
        copy.copy_from_slice(bytes);
        Ok(copy)
    }

    fn aligned(&self) -> *mut [u8] {
        let start = self.block.as_ptr().wrapping_add(self.block.addr().get().wrapping_neg() % ALIGNMENT);
        std::ptr::slice_from_raw_parts_mut(start, self.layout.size() - ALIGNMENT)
    }
}

impl Deref for Storage {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: fewer than `ALIGNMENT` bytes are skipped, so the range is inside the block, which was zeroed.
        unsafe { &*self.aligned() }
    }
}

impl DerefMut for Storage {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `deref`, and `self` is borrowed mutably.
        unsafe { &mut *self.aligned() }
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        IN_USE.fetch_sub(self.len(), Relaxed);
        // SAFETY: the block was allocated with this layout.
        unsafe { alloc::dealloc(self.block.as_ptr(), self.layout) }
    }
}
