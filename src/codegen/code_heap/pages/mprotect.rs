//! Ordinary pages, which are made executable once they have been written.

#![forbid(unsafe_code)]

use std::io;

use memmap2::{Mmap, MmapMut};

pub(crate) type ExecutablePages = Mmap;

pub(crate) struct WritablePages(MmapMut);

impl WritablePages {
    /// Whether the system lets this process run generated code. Apple's systems other than macOS can accept the change
    /// of protection and then kill the process at its first call, so they are not asked.
    pub(crate) fn are_allowed() -> bool {
        !cfg!(target_vendor = "apple") && Self::new(1).and_then(Self::seal).is_ok()
    }

    pub(crate) fn new(len: usize) -> io::Result<Self> {
        MmapMut::map_anon(len).map(Self)
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// Copies code to an offset, and returns its address.
    pub(crate) fn write(&mut self, offset: usize, code: &[u8]) -> *const u8 {
        let target = &mut self.0[offset..][..code.len()];
        target.copy_from_slice(code);
        target.as_ptr()
    }

    pub(crate) fn seal(self) -> io::Result<ExecutablePages> {
        self.0.make_exec()
    }
}
