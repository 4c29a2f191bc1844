//! The journal of a donated argument: what a run has overwritten, so that a failure can put it back.
//!
//! A journal is a header, a log, and perhaps room for a snapshot. The log holds runs of old bytes, oldest first. When it
//! is full the whole argument goes to the snapshot, and the journal closes. A run therefore pays for its slices, and
//! at most for one copy.

use std::ops::Range;
use std::sync::Arc;

use crate::codegen::{Memory, Routine, Scratch, Stage};
use crate::plan::{RunIndex, Runs, Save};
use crate::tensor::{ALIGNMENT, ElementType};

/// The header is a flag for being open, a flag for holding a snapshot, and two words.
const HAS_SNAPSHOT: usize = 1;
const LOG_USED: usize = 8;
const LOG_CAPACITY: usize = 16;

const WORD: usize = size_of::<usize>();

pub(crate) struct Journal<'a>(pub &'a mut [u8]);

impl Journal<'_> {
    /// A journal that is never opened needs only its header, as zeros.
    pub(crate) const HEADER_BYTES: usize = ALIGNMENT;

    /// The byte that is a true predicate while the journal takes more.
    pub(crate) const IS_OPEN: usize = 0;

    /// Empties it for a new run. What lies past the header and `log_bytes` is for the snapshot.
    #[inline]
    pub(crate) fn open(&mut self, log_bytes: usize) {
        (self.0[Self::IS_OPEN], self.0[HAS_SNAPSHOT]) = (1, 0);
        self.set_word(LOG_USED, 0);
        self.set_word(LOG_CAPACITY, log_bytes);
    }

    /// Makes `state` what it was when the journal was opened.
    pub(crate) fn undo(&self, state: &mut [u8]) {
        if self.0[HAS_SNAPSHOT] != 0 {
            state.copy_from_slice(&self.0[self.snapshot(state.len())]);
        }
        let mut end = Self::HEADER_BYTES + self.word(LOG_USED);
        while end > Self::HEADER_BYTES {
            let (offset, len) = (self.word(end - 2 * WORD), self.word(end - WORD));
            end -= len + Runs::TRAILER_BYTES;
            state[offset..][..len].copy_from_slice(&self.0[end..][..len]);
        }
    }

    /// The next `bytes` of the log. If it has no room for them, the journal takes its snapshot instead.
    fn reserve(&mut self, bytes: usize, state: &[u8]) -> Option<&mut [u8]> {
        let used = self.word(LOG_USED);
        if used.saturating_add(bytes) > self.word(LOG_CAPACITY) {
            let snapshot = self.snapshot(state.len());
            self.0[snapshot].copy_from_slice(state);
            (self.0[Self::IS_OPEN], self.0[HAS_SNAPSHOT]) = (0, 1);
            return None;
        }
        self.set_word(LOG_USED, used + bytes);
        Some(&mut self.0[Self::HEADER_BYTES + used..][..bytes])
    }

    fn snapshot(&self, len: usize) -> Range<usize> {
        let start = Self::HEADER_BYTES + self.word(LOG_CAPACITY);
        start..start + len
    }

    #[inline]
    fn word(&self, at: usize) -> usize {
        bytemuck::pod_read_unaligned(&self.0[at..at + WORD])
    }

    #[inline]
    fn set_word(&mut self, at: usize, word: usize) {
        self.0[at..at + WORD].copy_from_slice(&word.to_ne_bytes());
    }
}

/// The routine's buffers are the state, each index, and the journal.
pub(crate) fn link(save: &Save, nanoseconds: u64) -> Arc<dyn Routine> {
    Arc::new(Saver {
        stages: [Stage { chunks: 1, nanoseconds }],
        state_bytes: save.state.shape.byte_len(),
        journal_bytes: save.journal.shape.byte_len(),
        logged_bytes: save.runs.logged_bytes(),
        runs: save.runs.clone(),
        indices: save.indices.clone(),
    })
}

struct Saver {
    stages: [Stage; 1],
    state_bytes: usize,
    journal_bytes: usize,
    logged_bytes: usize,
    runs: Runs,
    indices: Vec<RunIndex>,
}

impl Saver {
    /// The sum over the axes of a run's coordinate times `stride(axis)`. Runs are numbered in row-major order.
    #[inline]
    fn position(&self, mut run: usize, stride: impl Fn(usize) -> i64) -> i64 {
        let mut position = 0;
        for (axis, &(extent, _)) in self.runs.axes.iter().enumerate().rev() {
            if run < extent {
                return position + run as i64 * stride(axis);
            }
            position += (run % extent) as i64 * stride(axis);
            run /= extent;
        }
        position
    }

    /// Where a run starts in the state.
    ///
    /// # Safety
    ///
    /// `values` has a pointer to the elements of each index, and `run` is one of the box's.
    #[inline]
    unsafe fn offset(&self, run: usize, values: *const *mut u8) -> i64 {
        let mut offset = self.runs.start + self.position(run, |axis| self.runs.axes[axis].1);
        for (number, index) in self.indices.iter().enumerate() {
            let at = self.position(run, |axis| index.values.strides[axis]) as usize;
            // SAFETY: the view has the extents of the box, so the element is one of its own.
            let value = unsafe {
                match index.values.shape.element_type() {
                    ElementType::I32 => (*values.add(number)).cast::<i32>().add(at).read().into(),
                    _ => (*values.add(number)).cast::<i64>().add(at).read(),
                }
            };
            offset += value.clamp(0, index.max as i64) * index.stride;
        }
        offset
    }

    /// Fills the log with runs of `bytes` each.
    ///
    /// # Safety
    ///
    /// `values` has a pointer to the elements of each index, and `log` has room for just the runs of the box.
    #[inline(always)]
    unsafe fn record(&self, bytes: usize, state: &[u8], values: *const *mut u8, log: &mut [u8]) {
        // Along an innermost axis that no index follows, each run is a fixed step from the last.
        let is_fixed = self.indices.iter().all(|index| index.values.strides.last() == Some(&0));
        let (length, step) = self.runs.axes.last().copied().filter(|_| is_fixed).unwrap_or((1, 0));
        let record_bytes = bytes + Runs::TRAILER_BYTES;
        for (row, records) in log.chunks_exact_mut(length * record_bytes).enumerate() {
            // SAFETY: the caller vouches for the indices, and the log has no room for a run outside the box.
            let mut offset = unsafe { self.offset(row * length, values) };
            for record in records.chunks_exact_mut(record_bytes) {
                let (old, trailer) = record.split_at_mut(bytes);
                old.copy_from_slice(&state[offset as usize..][..bytes]);
                trailer.copy_from_slice(bytemuck::bytes_of(&[offset as usize, bytes]));
                offset += step;
            }
        }
    }
}

impl Routine for Saver {
    fn stages(&self) -> &[Stage] {
        &self.stages
    }

    fn scratch(&self) -> Scratch {
        Scratch::default()
    }

    unsafe fn run(&self, _stage: usize, _chunks: Range<usize>, Memory { buffers, .. }: Memory) {
        // SAFETY: there is a pointer for each buffer, and they do not overlap. A journal that is open has all its bytes.
        let (state, mut journal, values) = unsafe {
            let journal = *buffers.add(1 + self.indices.len());
            if *journal.add(Journal::IS_OPEN) == 0 {
                return;
            }
            let journal = Journal(std::slice::from_raw_parts_mut(journal, self.journal_bytes));
            (std::slice::from_raw_parts(*buffers, self.state_bytes), journal, buffers.add(1))
        };
        let Some(log) = journal.reserve(self.logged_bytes, state) else { return };
        // SAFETY: the indices follow the state among the buffers, and the log was reserved for these runs.
        unsafe {
            // A scatter's runs are single elements, which a constant size moves without a call.
            match self.runs.bytes {
                2 => self.record(2, state, values, log),
                4 => self.record(4, state, values, log),
                8 => self.record(8, state, values, log),
                bytes => self.record(bytes, state, values, log),
            }
        }
    }
}
