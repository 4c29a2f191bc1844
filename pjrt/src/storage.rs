//! The memory of buffers.

use std::alloc::{self, Layout};
use std::ffi::c_void;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::Arc;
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

/// The bytes of a buffer. Ours are aligned, and unlike a `Tensor`'s, large ones are not touched before their first use.
pub struct Storage {
    bytes: NonNull<[u8]>,
    owner: Owner,
}

enum Owner {
    Allocator(NonNull<u8>, Layout),
    /// Another library's array, which is never written, with the function that gives it back.
    Foreign(Option<extern "C" fn(*mut u8, *mut c_void)>, [*mut c_void; 2]),
}

// SAFETY: it owns its bytes, as a `Vec` does, and the API lets any thread give foreign ones back.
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
        // SAFETY: fewer than `ALIGNMENT` bytes are skipped, so `len` more are inside the block.
        let start = unsafe { block.add(block.addr().get().wrapping_neg() % ALIGNMENT) };
        Ok(Self { bytes: NonNull::slice_from_raw_parts(start, len), owner: Owner::Allocator(block, layout) })
    }

    pub fn copy_of(bytes: &[u8]) -> Result<Self> {
        let mut copy = Self::zeroed(bytes.len())?;
        copy.copy_from_slice(bytes);
        Ok(copy)
    }

    /// Shares another library's memory. It is only ever held in an `Arc`, from which [`Self::unshared`] never takes it.
    ///
    /// # Safety
    ///
    /// `len` bytes from `data` stay as they are until `release` is called with `data` and `argument`.
    pub unsafe fn foreign(
        data: *mut u8,
        len: usize,
        release: Option<extern "C" fn(*mut u8, *mut c_void)>,
        argument: *mut c_void,
    ) -> Result<Arc<Self>> {
        let start = NonNull::new(data).or((len == 0).then(NonNull::dangling));
        let bytes = NonNull::slice_from_raw_parts(start.ok_or_else(|| Error::invalid("the data is null"))?, len);
        Ok(Arc::new(Self { bytes, owner: Owner::Foreign(release, [data.cast(), argument]) }))
    }

    /// Takes the bytes to be overwritten, unless anything else can read them.
    pub fn unshared(this: Arc<Self>) -> std::result::Result<Self, Arc<Self>> {
        match this.owner {
            Owner::Allocator(..) => Arc::try_unwrap(this),
            Owner::Foreign(..) => Err(this),
        }
    }
}

impl Deref for Storage {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the bytes are initialised, and last until `drop`.
        unsafe { self.bytes.as_ref() }
    }
}

impl DerefMut for Storage {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `deref`, and `self` is borrowed mutably, which foreign storage never is.
        unsafe { self.bytes.as_mut() }
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        match self.owner {
            Owner::Allocator(block, layout) => {
                IN_USE.fetch_sub(self.len(), Relaxed);
                // SAFETY: the block was allocated with this layout.
                unsafe { alloc::dealloc(block.as_ptr(), layout) }
            }
            Owner::Foreign(Some(release), [data, argument]) => release(data.cast(), argument),
            Owner::Foreign(None, _) => {}
        }
    }
}
