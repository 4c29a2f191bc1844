//! An allocator that puts each tensor and arena against memory that faults. A sanitizer would not see what generated
//! code does, and this does.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;

/// The library aligns tensors, arenas and packed weights so.
const TENSOR_ALIGNMENT: usize = 64;

/// A multiple of every system's page.
const PAGE: usize = 64 << 10;

const MARGIN: usize = 16 << 20;

struct Guarded;

#[global_allocator]
static ALLOCATOR: Guarded = Guarded;

/// The pages for a block, and its offset in them. It touches the margin on one side or the other, by its size.
fn placement(layout: Layout) -> (usize, usize) {
    let (pages, size) = (layout.size().next_multiple_of(PAGE), layout.pad_to_align().size());
    (pages, if size / TENSOR_ALIGNMENT % 4 == 3 { 0 } else { pages - size })
}

// SAFETY: a block is the system's, or lies aligned in a mapping of its own, and its layout says which.
unsafe impl GlobalAlloc for Guarded {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (pages, offset) = placement(layout);
        // SAFETY: the layout is the caller's, and only the new mapping is changed.
        unsafe {
            if layout.align() != TENSOR_ALIGNMENT {
                return System.alloc(layout);
            }
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            let mapping = libc::mmap(null_mut(), pages + 2 * MARGIN, libc::PROT_NONE, flags, -1, 0);
            let start = mapping.wrapping_byte_add(MARGIN);
            if mapping == libc::MAP_FAILED || libc::mprotect(start, pages, libc::PROT_READ | libc::PROT_WRITE) != 0 {
                return null_mut();
            }
            start.cast::<u8>().add(offset)
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let (pages, offset) = placement(layout);
        // SAFETY: `alloc` gave this block for this layout.
        unsafe {
            if layout.align() != TENSOR_ALIGNMENT {
                return System.dealloc(block, layout);
            }
            libc::munmap(block.sub(MARGIN + offset).cast(), pages + 2 * MARGIN);
        }
    }
}
