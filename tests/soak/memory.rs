//! How much memory the process has in use.

use std::alloc::{GlobalAlloc, Layout, System};
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The harness keeps the reports that it captures, and threads that start and end leave garbage for later.
const HEAP_SLACK: usize = 64 << 10;

/// The system's allocator keeps freed memory, by an amount that depends on how threads happened to overlap.
const RESIDENT_SLACK: usize = 64 << 20;

static HEAP: AtomicUsize = AtomicUsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: both calls go straight to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HEAP.fetch_add(layout.size(), Relaxed);
        // SAFETY: the layout is passed on unchanged.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HEAP.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the block came from `System.alloc` with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// In bytes. Only Linux gives the last two.
pub struct Usage {
    heap: usize,
    generated_code: Option<usize>,
    resident: Option<usize>,
}

fn generated_code() -> Option<usize> {
    let size = |line: &str| {
        // Such a mapping has no name, which would be a sixth field.
        let [range, "r-xp", _, _, _] = line.split_whitespace().collect::<Vec<_>>()[..] else { return None };
        let (start, end) = range.split_once('-')?;
        Some(usize::from_str_radix(end, 16).ok()? - usize::from_str_radix(start, 16).ok()?)
    };
    Some(std::fs::read_to_string("/proc/self/maps").ok()?.lines().filter_map(size).sum())
}

fn resident() -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(line.split_whitespace().next()?.parse::<usize>().ok()? << 10)
}

impl Usage {
    pub fn now() -> Self {
        Self { heap: HEAP.load(Relaxed), generated_code: generated_code(), resident: resident() }
    }

    pub fn assert_no_growth_since(&self, earlier: &Self) {
        let steady = self.heap <= earlier.heap + HEAP_SLACK
            && self.generated_code <= earlier.generated_code
            && self.resident <= earlier.resident.map(|bytes| bytes + RESIDENT_SLACK);
        assert!(steady, "memory grew from ({earlier}) to ({self})");
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "heap {} bytes", self.heap)?;
        match self.generated_code.zip(self.resident) {
            Some((code, resident)) => write!(f, ", generated code {} KiB, resident {} KiB", code >> 10, resident >> 10),
            None => write!(f, ", and this system does not give the rest"),
        }
    }
}
