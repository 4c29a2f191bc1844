//! One long line with a plain key, as a sample sort that threads can share.
//!
//! Splitters from a sample cut the keys into buckets, each of which fits a core's cache. Equal keys share a bucket and
//! reach it in their order, so the result is the stable one.

use std::ops::Range;

use super::key::{Encoding, Word};
use super::{Line, gather, order_by_key, radix};
use crate::batch::{Pieces, piece};
use crate::dot::product::share;
use crate::routine::{Memory, Scratch, Stage};

/// A shorter line stays in one core's cache, where sorting it whole is quicker than moving it between cores.
pub(super) const SHORTEST: usize = 1 << 17;

/// The elements of a bucket, until there are as many buckets as a byte can count.
const BUCKET: usize = 1 << 13;
const SAMPLES_PER_BUCKET: usize = 32;

pub(super) struct Buckets {
    encoding: Encoding,
    /// The size of each operand's elements.
    widths: Vec<usize>,
    len: usize,
    /// How many buckets there are, and how many runs the line is read in. It is a power of two.
    count: usize,
    pub stages: [Stage; 4],
    pub scratch: Scratch,
}

/// The shared scratch space.
struct Shared {
    splitters: *mut u64,
    /// For each run, where each bucket starts within it, and where the last ends.
    starts: *mut u32,
    /// Those of each run, by bucket.
    positions: *mut u32,
    /// Two entries for each element, for a bucket that is too large for private space.
    entries: *mut u64,
    /// The operands in order, one after another.
    sorted: *mut u8,
}

impl Buckets {
    pub fn new(encoding: Encoding, widths: Vec<usize>, len: usize) -> Self {
        let count = (len / BUCKET).next_power_of_two().min(256);
        let stage = |chunks: usize, nanoseconds: usize| Stage { chunks, nanoseconds: nanoseconds as u64 };
        let stages = [
            stage(1, 20 * SAMPLES_PER_BUCKET * count),
            stage(count, 3 * len),
            stage(count, len * (6 + widths.len())),
            stage(count, len * widths.len() / 4),
        ];
        let mut buckets = Self { encoding, widths, len, count, stages, scratch: Scratch::default() };
        let sorted: usize = buckets.widths.iter().map(|width| piece::<u8>(len * width)).sum();
        buckets.scratch.shared = buckets.sizes().iter().sum::<usize>() + sorted;
        buckets.scratch.private = piece::<u32>(radix::counters(len)) + piece::<u64>(2 * buckets.roomy());
        buckets
    }

    /// The largest bucket that private space takes. It is more than the sample, and than a run.
    fn roomy(&self) -> usize {
        2 * self.len / self.count
    }

    /// The bytes of the first fields of [`Shared`].
    fn sizes(&self) -> [usize; 4] {
        let Self { len, count, .. } = *self;
        [piece::<u64>(count), piece::<u32>(count * (count + 1)), piece::<u32>(len), piece::<u64>(2 * len)]
    }

    fn run_of(&self, index: usize) -> Range<usize> {
        share(self.len, self.count, index..index + 1)
    }

    /// # Safety
    ///
    /// As for [`crate::routine::Routine::run`].
    pub unsafe fn run(&self, stage: usize, chunks: Range<usize>, memory: Memory) {
        let step = match self.widths[0] {
            1 => Self::step::<i8>,
            2 => Self::step::<i16>,
            4 => Self::step::<i32>,
            _ => Self::step::<i64>,
        };
        // SAFETY: the keys have this width.
        chunks.for_each(|chunk| unsafe { step(self, stage, chunk, memory) });
    }

    /// # Safety
    ///
    /// Likewise for one chunk, and the keys are `W`.
    unsafe fn step<W: Word>(&self, stage: usize, chunk: usize, memory: Memory) {
        let mut next = memory.shared;
        let [splitters, starts, positions, entries] = self.sizes().map(|size| {
            next = next.wrapping_add(size);
            next.wrapping_sub(size)
        });
        let shared = Shared {
            splitters: splitters.cast(),
            starts: starts.cast(),
            positions: positions.cast(),
            entries: entries.cast(),
            sorted: next,
        };
        // SAFETY: there is a buffer for each width.
        let buffer = |operand: usize| unsafe { memory.buffers.add(operand).read() };
        let line = |operand: usize| Line { start: buffer(operand), step: self.widths[operand] };
        let keys = line(0);
        // SAFETY: it is only given positions of the line, in the stages that do not write it.
        let rank = |position: usize| self.encoding.encode(unsafe { keys.at::<W>(position).read() }).rank();
        let operands = self.widths.iter().enumerate().scan(shared.sorted, |sorted, (operand, &width)| {
            let start = std::mem::replace(sorted, sorted.wrapping_add(piece::<u8>(self.len * width)));
            Some((line(operand), Line { start, step: width }))
        });
        // SAFETY: this is the planned scratch space. Each stage reads what earlier ones finished, and a chunk writes
        // only the part of each array that belongs to its run or its bucket.
        unsafe {
            let mut pieces = Pieces::private(memory, self.scratch.private);
            let (counters, room) = (pieces.take(radix::counters(self.len)), pieces.take::<u64>(2 * self.roomy()));
            match stage {
                0 => self.choose_splitters(rank, room, std::slice::from_raw_parts_mut(shared.splitters, self.count)),
                1 => self.classify(rank, chunk, &shared, bytemuck::cast_slice_mut(room)),
                2 => {
                    let (start, entries, spare) = self.collect(chunk, &shared, room);
                    order_by_key::<W>(keys, self.encoding, entries, spare, counters);
                    operands.for_each(|(line, sorted)| gather(line, line.step, entries, sorted.at(start)));
                }
                _ => {
                    let run = self.run_of(chunk);
                    for (line, sorted) in operands {
                        line.at::<u8>(run.start).copy_from_nonoverlapping(sorted.at(run.start), run.len() * line.step);
                    }
                }
            }
        }
    }

    /// Each splitter is the least rank of its bucket.
    fn choose_splitters(&self, rank: impl Fn(usize) -> u64, room: &mut [u64], splitters: &mut [u64]) {
        let sample = &mut room[..SAMPLES_PER_BUCKET * self.count];
        // Multiples of the golden ratio spread evenly, and fall in step with no period of the data.
        for (index, sampled) in (0_u32..).zip(&mut *sample) {
            *sampled = rank(((u64::from(index.wrapping_mul(0x9e37_79b9)) * self.len as u64) >> 32) as usize);
        }
        sample.sort_unstable();
        splitters
            .iter_mut()
            .zip(sample.iter().step_by(SAMPLES_PER_BUCKET))
            .for_each(|(splitter, &rank)| *splitter = rank);
    }

    /// Groups a run's positions by bucket.
    ///
    /// # Safety
    ///
    /// The splitters are finished, and the run is this thread's.
    unsafe fn classify(&self, rank: impl Fn(usize) -> u64, index: usize, shared: &Shared, room: &mut [u8]) {
        let run = self.run_of(index);
        // SAFETY: these are within the arrays, and the last two are this run's.
        let (splitters, starts, positions) = unsafe {
            (
                std::slice::from_raw_parts(shared.splitters, self.count),
                std::slice::from_raw_parts_mut(shared.starts.add(index * (self.count + 1)), self.count + 1),
                std::slice::from_raw_parts_mut(shared.positions.add(run.start), run.len()),
            )
        };
        let (buckets, mut next) = (&mut room[..run.len()], [0_u32; 256]);
        for (bucket, position) in buckets.iter_mut().zip(run.clone()) {
            let (rank, mut found, mut half) = (rank(position), 0, self.count / 2);
            while half > 0 {
                found = std::hint::select_unpredictable(splitters[found + half] <= rank, found + half, found);
                half /= 2;
            }
            *bucket = found as u8;
            next[usize::from(*bucket)] += 1;
        }
        starts[self.count] =
            next[..self.count].iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        starts[..self.count].copy_from_slice(&next[..self.count]);
        for (&bucket, position) in buckets.iter().zip(run) {
            positions[next[usize::from(bucket)] as usize] = position as u32;
            next[usize::from(bucket)] += 1;
        }
    }

    /// Where a bucket starts in the result, its positions in ascending order, and as many spare entries.
    ///
    /// # Safety
    ///
    /// Every run is classified, and the bucket is this thread's.
    unsafe fn collect<'a>(
        &self,
        bucket: usize,
        shared: &Shared,
        room: &'a mut [u64],
    ) -> (usize, &'a mut [u64], &'a mut [u64]) {
        // SAFETY: both are finished.
        let (starts, positions) = unsafe {
            (
                std::slice::from_raw_parts(shared.starts, self.count * (self.count + 1)),
                std::slice::from_raw_parts(shared.positions, self.len),
            )
        };
        let spans = starts.chunks_exact(self.count + 1).map(|run| run[bucket] as usize..run[bucket + 1] as usize);
        let (start, len) = spans.clone().fold((0, 0), |(start, len), span| (start + span.start, len + span.len()));
        let room = match room.get_mut(..2 * len) {
            Some(room) => room,
            // SAFETY: the buckets' parts of the result do not overlap, so neither do these.
            None => unsafe { std::slice::from_raw_parts_mut(shared.entries.add(2 * start), 2 * len) },
        };
        let ((entries, spare), mut filled) = (room.split_at_mut(len), 0);
        for (index, span) in spans.enumerate() {
            let own = &positions[self.run_of(index)][span];
            entries[filled..].iter_mut().zip(own).for_each(|(entry, &position)| *entry = position.into());
            filled += own.len();
        }
        (start, entries, spare)
    }
}
