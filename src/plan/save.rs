//! The step that keeps what an update is about to overwrite.

use super::View;

/// Copies some bytes of a donated argument to its journal, from which a failed run puts them back.
///
/// Linking adds these steps to its own copy of a plan. The compiler makes none, and no file holds one.
#[derive(Clone, Debug)]
pub(crate) struct Save {
    /// All the bytes of the argument.
    pub state: View,
    /// All the bytes of the journal.
    pub journal: View,
    pub runs: Runs,
    /// Each moves the runs further.
    pub indices: Vec<RunIndex>,
}

/// A run of consecutive bytes at each point of a box.
#[derive(Clone, Debug)]
pub(crate) struct Runs {
    /// Where the first run starts in the argument.
    pub start: i64,
    pub bytes: usize,
    /// The extent of each axis, and its stride in bytes.
    pub axes: Vec<(usize, i64)>,
}

/// `clamp(index, 0, max) * stride` bytes, as in an [`Indirect`](super::Indirect).
#[derive(Clone, Debug)]
pub(crate) struct RunIndex {
    /// An `i32` or `i64` for each point of the box.
    pub values: View,
    pub max: usize,
    pub stride: i64,
}

impl Runs {
    /// What follows each run in a journal: its offset and its length.
    pub(crate) const TRAILER_BYTES: usize = 2 * size_of::<usize>();

    pub(crate) fn count(&self) -> usize {
        self.axes.iter().fold(1, |count, &(extent, _)| count.saturating_mul(extent))
    }

    /// The room that they take in a journal.
    pub(crate) fn logged_bytes(&self) -> usize {
        self.count().saturating_mul(self.bytes + Self::TRAILER_BYTES)
    }
}
