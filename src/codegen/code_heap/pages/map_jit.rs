//! Pages that are mapped with `MAP_JIT`, as macOS requires.
//!
//! Under the hardened runtime, `mprotect` makes an ordinary page executable without complaint, and the process is
//! killed when it calls the page. `MAP_JIT` is refused up front unless the process has the
//! `com.apple.security.cs.allow-jit` entitlement, so that the runtime can do without generated code.

use std::ops::Deref;
use std::{io, ptr, slice};

/// Apple silicon lets each thread either write or execute such pages, whatever their protection, so there they are
/// mapped for both. On x86-64 the protection changes when the writing is done.
const SWITCHES_PER_THREAD: bool = cfg!(target_arch = "aarch64");

/// A mapping, which is unmapped when this is dropped.
#[derive(Debug)]
pub(crate) struct ExecutablePages {
    start: *mut u8,
    len: usize,
}

// SAFETY: the mapping is owned, and belongs to no thread.
unsafe impl Send for ExecutablePages {}
// SAFETY: a shared reference only reads the mapping.
unsafe impl Sync for ExecutablePages {}

impl Deref for ExecutablePages {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the mapping is readable and this long, and is written only through `&mut WritablePages`.
        unsafe { slice::from_raw_parts(self.start, self.len) }
    }
}

impl Drop for ExecutablePages {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and every function on it keeps `self` alive.
        unsafe { libc::munmap(self.start.cast(), self.len) };
    }
}

pub(crate) struct WritablePages(ExecutablePages);

impl WritablePages {
    /// Whether the system lets this process run generated code. It can limit a process to one such mapping, which is
    /// too few, so this asks for two.
    pub(crate) fn are_allowed() -> bool {
        let mappings = [(); 2].map(|()| Self::new(1).and_then(Self::seal));
        mappings.iter().all(Result::is_ok)
    }

    pub(crate) fn new(len: usize) -> io::Result<Self> {
        let protection = libc::PROT_READ | libc::PROT_WRITE | if SWITCHES_PER_THREAD { libc::PROT_EXEC } else { 0 };
        let flags = libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_JIT;
        // SAFETY: a new anonymous mapping, at an address that the system chooses, replaces nothing.
        let start = unsafe { libc::mmap(ptr::null_mut(), len, protection, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self(ExecutablePages { start: start.cast(), len }))
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len
    }

    /// Copies code to an offset, and returns its address.
    pub(crate) fn write(&mut self, offset: usize, code: &[u8]) -> *const u8 {
        assert!(offset <= self.len() && code.len() <= self.len() - offset, "the code does not fit its pages");
        let target = self.0.start.wrapping_add(offset);
        // SAFETY: the range is within the mapping, which nothing else reaches before it is sealed. Between the two
        // switches this thread runs only the copy, and no generated code.
        unsafe {
            #[cfg(target_arch = "aarch64")]
            libc::pthread_jit_write_protect_np(0);
            ptr::copy_nonoverlapping(code.as_ptr(), target, code.len());
            #[cfg(target_arch = "aarch64")]
            libc::pthread_jit_write_protect_np(1);
        }
        target
    }

    pub(crate) fn seal(self) -> io::Result<ExecutablePages> {
        let Self(pages) = self;
        if !SWITCHES_PER_THREAD {
            // SAFETY: the mapping is ours, and nothing writes to it after this.
            if unsafe { libc::mprotect(pages.start.cast(), pages.len, libc::PROT_READ | libc::PROT_EXEC) } != 0 {
                return Err(io::Error::last_os_error());
            }
        }
        Ok(pages)
    }
}
