//! The one shape that every planned kernel takes, so that a runtime can split any of them over threads.

/// The alignment of both kinds of scratch space.
pub const SCRATCH_ALIGNMENT: usize = 64;

/// A step of a [`Routine`]. Its chunks write disjoint memory, and may run in any order or at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stage {
    /// How many chunks there are. It never depends on the number of threads.
    pub chunks: usize,
    /// A rough estimate of the time that all the chunks take on one thread.
    pub nanoseconds: u64,
}

/// The scratch space of a [`Routine`], in bytes. Its contents are arbitrary when a call starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Scratch {
    /// Seen by every chunk, and kept from one stage to the next.
    pub shared: usize,
    /// Needed by each thread while it runs chunks.
    pub private: usize,
}

/// The memory that one call of a [`Routine`] works on.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Memory {
    /// The address of element 0 of each operand and then of each result, in the order that the routine documents.
    pub buffers: *const *mut u8,
    /// The shared scratch space.
    pub shared: *mut u8,
    /// The calling thread's scratch space.
    pub private: *mut u8,
}

/// A kernel whose path, blocking and chunks are fixed. Running it allocates nothing and cannot fail.
///
/// The result has the same bits however the chunks are grouped into ranges and shared between threads.
pub trait Routine: Send + Sync {
    /// The stages, in order. There may be none.
    fn stages(&self) -> &[Stage];

    /// The scratch space that a call needs.
    fn scratch(&self) -> Scratch;

    /// Runs some consecutive chunks of one stage.
    ///
    /// # Safety
    ///
    /// - Each buffer holds every element that the routine was planned for, and is aligned for its element type.
    /// - Results overlap nothing else, unless the routine says that they may.
    /// - Both scratch spaces are initialised, as large as [`Self::scratch`] asks and aligned to
    ///   [`SCRATCH_ALIGNMENT`], and no other thread uses the private one.
    /// - Every chunk of the earlier stages happened before, and no other thread runs these chunks.
    unsafe fn run(&self, stage: usize, chunks: std::ops::Range<usize>, memory: Memory);

    /// Runs every stage on this thread.
    ///
    /// # Safety
    ///
    /// The first three conditions of [`Self::run`] hold, and no other thread writes to any of the memory.
    unsafe fn run_all(&self, memory: Memory) {
        for (index, stage) in self.stages().iter().enumerate() {
            // SAFETY: the caller vouches for the memory, and the stages run in order on one thread.
            unsafe { self.run(index, 0..stage.chunks, memory) }
        }
    }

    /// A rough estimate of the time that a whole call takes on one thread.
    fn nanoseconds(&self) -> u64 {
        self.stages().iter().map(|stage| stage.nanoseconds).fold(0, u64::saturating_add)
    }
}
