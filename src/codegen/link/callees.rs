//! The room that a routine keeps in its private scratch space for the routines that it calls, one at a time.

#![forbid(unsafe_code)]

use crate::codegen::{Memory, SCRATCH_ALIGNMENT, Scratch};

/// A callee's private space comes first, then its shared space, and then the table of its pointers.
#[derive(Clone, Copy, Default)]
pub(in crate::codegen) struct CalleeSpace {
    shared_offset: usize,
    shared_bytes: usize,
    pointers: usize,
}

impl CalleeSpace {
    /// Makes it large enough for one more callee.
    pub(in crate::codegen) fn fit(&mut self, needs: Scratch, pointers: usize) {
        self.shared_offset = self.shared_offset.max(needs.private.next_multiple_of(SCRATCH_ALIGNMENT));
        self.shared_bytes = self.shared_bytes.max(needs.shared.next_multiple_of(SCRATCH_ALIGNMENT));
        self.pointers = self.pointers.max(pointers);
    }

    /// What the caller needs. Its callees run on its own thread, so all of it is private.
    pub(in crate::codegen) fn scratch(&self) -> Scratch {
        Scratch { shared: 0, private: self.shared_offset + self.shared_bytes + self.pointers * size_of::<*mut u8>() }
    }

    /// A callee's memory, within the caller's `private` space. The caller fills in its table before each call.
    #[inline]
    pub(in crate::codegen) fn within(&self, private: *mut u8) -> Memory {
        let shared = private.wrapping_add(self.shared_offset);
        Memory { buffers: shared.wrapping_add(self.shared_bytes).cast(), shared, private }
    }
}
