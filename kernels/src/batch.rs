//! What the routines that repeat one job over a batch share: chunks by cost, and scratch space in typed pieces.

use std::ops::Range;

use bytemuck::Pod;

use crate::routine::{Memory, SCRATCH_ALIGNMENT, Stage};

/// About how long one chunk takes.
const CHUNK_NANOSECONDS: u64 = 8_000;

/// Jobs of equal cost, grouped into chunks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Batch {
    pub jobs: usize,
    jobs_per_chunk: usize,
    pub stage: Stage,
}

impl Batch {
    pub(crate) fn new(jobs: usize, nanoseconds_each: u64) -> Self {
        let jobs_per_chunk = CHUNK_NANOSECONDS.div_ceil(nanoseconds_each.max(1)) as usize;
        let nanoseconds = nanoseconds_each.saturating_mul(jobs as u64);
        Self { jobs, jobs_per_chunk, stage: Stage { chunks: jobs.div_ceil(jobs_per_chunk), nanoseconds } }
    }

    /// One stage, or none if there is no job.
    pub(crate) fn stages(&self) -> &[Stage] {
        &std::slice::from_ref(&self.stage)[..self.jobs.min(1)]
    }

    pub(crate) fn jobs_of(&self, chunks: Range<usize>) -> Range<usize> {
        chunks.start * self.jobs_per_chunk..self.jobs.min(chunks.end * self.jobs_per_chunk)
    }
}

/// The scratch space that [`Pieces::take`] uses up for `len` values of `T`.
pub(crate) fn piece<T>(len: usize) -> usize {
    (len * size_of::<T>()).next_multiple_of(SCRATCH_ALIGNMENT)
}

/// Scratch space that is handed out from the front.
pub(crate) struct Pieces<'a>(&'a mut [u8]);

impl<'a> Pieces<'a> {
    /// # Safety
    ///
    /// The private scratch space holds `bytes` bytes, which nothing else uses while the pieces live.
    pub(crate) unsafe fn private(memory: Memory, bytes: usize) -> Self {
        // SAFETY: the caller vouches for the space. Where there is none, the pointer may be null.
        Self(if bytes == 0 { &mut [] } else { unsafe { std::slice::from_raw_parts_mut(memory.private, bytes) } })
    }

    pub(crate) fn take<T: Pod>(&mut self, len: usize) -> &'a mut [T] {
        if len == 0 {
            return &mut [];
        }
        let (taken, rest) = std::mem::take(&mut self.0).split_at_mut(piece::<T>(len));
        self.0 = rest;
        bytemuck::cast_slice_mut(&mut taken[..len * size_of::<T>()])
    }
}

/// Job number `job`'s `len` elements of a buffer that is read.
///
/// # Safety
///
/// The buffer exists and holds them, aligned, and nothing writes to them while the slice lives.
#[inline(always)]
pub(crate) unsafe fn operand<'a, T>(memory: Memory, buffer: usize, job: usize, len: usize) -> &'a [T] {
    if len == 0 {
        return &[];
    }
    // SAFETY: the caller vouches for the elements.
    unsafe { std::slice::from_raw_parts(memory.buffers.add(buffer).read().cast::<T>().add(job * len), len) }
}

/// Job number `job`'s `len` elements of a buffer that is written.
///
/// # Safety
///
/// The buffer exists and holds them, aligned, and nothing else uses them while the slice lives.
#[inline(always)]
pub(crate) unsafe fn result<'a, T>(memory: Memory, buffer: usize, job: usize, len: usize) -> &'a mut [T] {
    if len == 0 {
        return &mut [];
    }
    // SAFETY: the caller vouches for the elements.
    unsafe { std::slice::from_raw_parts_mut(memory.buffers.add(buffer).read().cast::<T>().add(job * len), len) }
}
