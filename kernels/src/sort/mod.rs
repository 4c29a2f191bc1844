//! Sorts the lines of several tensors together, in place. Every sort is stable.
//!
//! A line's permutation is found first, by radix for a plain key and by merging for a comparator, and each operand is
//! then put through it.

mod buckets;
pub(crate) mod key;
mod merge;
mod radix;

use std::ops::Range;
use std::sync::Arc;

use self::buckets::Buckets;
use self::key::{Encoding, Word};
use crate::ElementType;
use crate::batch::{Batch, Pieces, piece};
use crate::routine::{Memory, Routine, Scratch, Stage};

/// A function that is generic over a type which only moves, for elements of so many bytes.
macro_rules! by_width {
    ($function:ident, $width:expr) => {
        match $width {
            1 => $function::<u8>,
            2 => $function::<u16>,
            4 => $function::<u32>,
            8 => $function::<u64>,
            _ => $function::<[u64; 2]>,
        }
    };
}

/// What decides the order.
pub enum Order {
    /// The first operand. Floats are in their total order.
    Key {
        /// Whether the greatest comes first.
        descending: bool,
    },
    /// A routine whose buffers `2i` and `2i + 1` are the left and the right element of operand `i`, which it only
    /// reads. It writes to the buffer after those one byte, which is nonzero if left comes first.
    Comparator(Arc<dyn Routine>),
}

/// Why a sort or a top-k cannot be planned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe them")]
pub enum SortError {
    #[error("a sort needs at least one operand")]
    NoOperands,
    #[error("dimension {dimension} is out of range for rank {rank}")]
    NoSuchDimension { dimension: usize, rank: usize },
    #[error("{0} has no order")]
    Unordered(ElementType),
    #[error("lines of {0} elements are too long: the limit is {max}", max = i32::MAX)]
    TooLong(usize),
    #[error("cannot take the top {k} of {len} elements")]
    TooFew { k: usize, len: usize },
}

enum Method {
    Key(Encoding),
    Comparator(Arc<dyn Routine>),
}

/// A planned sort. Its buffers are the operands, dense and row-major.
pub struct Sort {
    /// The size of each operand's elements.
    widths: Vec<usize>,
    len: usize,
    /// The distance between a line's elements, which is also how many lines interleave.
    stride: usize,
    method: Method,
    /// The length of the second array of entries, which also holds a line of any operand.
    spare: usize,
    private: usize,
    batch: Batch,
    /// Takes the place of the batch if that is one long line.
    buckets: Option<Buckets>,
}

/// One line of one operand.
#[derive(Clone, Copy)]
struct Line {
    start: *mut u8,
    step: usize,
}

impl Line {
    fn at<T>(self, position: usize) -> *mut T {
        self.start.wrapping_add(position * self.step).cast()
    }
}

impl Sort {
    /// Plans a sort along `dimension` of operands with these types and dimensions, whose size must not overflow.
    ///
    /// # Errors
    ///
    /// If there is no operand or no such dimension, the key has no order, or the lines are too long.
    pub fn new(elements: &[ElementType], dims: &[usize], dimension: usize, order: Order) -> Result<Self, SortError> {
        let &key = elements.first().ok_or(SortError::NoOperands)?;
        let &len = dims.get(dimension).ok_or(SortError::NoSuchDimension { dimension, rank: dims.len() })?;
        i32::try_from(len).map_err(|_| SortError::TooLong(len))?;
        let widths: Vec<_> = elements.iter().map(|element| element.size()).collect();
        let spare = if widths.contains(&16) { 2 * len } else { len };
        let (method, extra, nanoseconds) = match order {
            Order::Key { descending } => {
                let encoding = Encoding::new(key, descending).ok_or(SortError::Unordered(key))?;
                (Method::Key(encoding), piece::<u32>(radix::counters(len)), 8)
            }
            Order::Comparator(comparator) => {
                let Scratch { shared, private } = comparator.scratch();
                let extra = piece::<usize>(2 * widths.len() + 1) + piece::<u8>(shared) + piece::<u8>(private);
                let nanoseconds = comparator.nanoseconds().clamp(8, 1 << 20) * u64::from(len.max(1).ilog2());
                (Method::Comparator(comparator), extra, nanoseconds)
            }
        };
        let lines = if len < 2 { 0 } else { dims.iter().product::<usize>() / len };
        let buckets = match method {
            Method::Key(encoding) if lines == 1 && len >= buckets::SHORTEST => {
                Some(Buckets::new(encoding, widths.clone(), len))
            }
            _ => None,
        };
        Ok(Self {
            buckets,
            stride: dims[dimension + 1..].iter().product(),
            private: if lines == 0 { 0 } else { piece::<u64>(len) + piece::<u64>(spare) + extra },
            batch: Batch::new(lines, len as u64 * (nanoseconds + widths.len() as u64)),
            widths,
            len,
            method,
            spare,
        })
    }

    /// # Safety
    ///
    /// As for [`Routine::run`], and the line that starts at element `first` is this thread's.
    unsafe fn sort_line(&self, memory: Memory, first: usize) {
        let line = |operand: usize| {
            let width = self.widths[operand];
            // SAFETY: there is a buffer for each width.
            let buffer = unsafe { memory.buffers.add(operand).read() };
            Line { start: buffer.wrapping_add(first * width), step: self.stride * width }
        };
        // SAFETY: this is the size that `scratch` reports.
        let mut pieces = unsafe { Pieces::private(memory, self.private) };
        let (entries, spare) = (pieces.take(self.len), pieces.take(self.spare));
        entries.iter_mut().zip(0..).for_each(|(entry, position)| *entry = position);
        match &self.method {
            Method::Key(encoding) => {
                let order = match self.widths[0] {
                    1 => order_by_key::<i8>,
                    2 => order_by_key::<i16>,
                    4 => order_by_key::<i32>,
                    _ => order_by_key::<i64>,
                };
                // SAFETY: the line has `len` keys of this width.
                unsafe { order(line(0), *encoding, entries, spare, pieces.take(radix::counters(self.len))) }
            }
            Method::Comparator(comparator) => {
                let (operands, scratch) = (self.widths.len(), comparator.scratch());
                let buffers = pieces.take::<usize>(2 * operands + 1).as_mut_ptr().cast::<*mut u8>();
                let [shared, private] = [scratch.shared, scratch.private].map(|size| pieces.take(size).as_mut_ptr());
                merge::sort(entries, spare, &mut |left, right| {
                    let mut answer = 0_u8;
                    // SAFETY: the table has room for these pointers, the positions are in the line, and the comparator
                    // gets the buffers and the scratch space that `Order::Comparator` describes.
                    unsafe {
                        for operand in 0..operands {
                            buffers.add(2 * operand).write(line(operand).at(left as usize));
                            buffers.add(2 * operand + 1).write(line(operand).at(right as usize));
                        }
                        buffers.add(2 * operands).write(&raw mut answer);
                        comparator.run_all(Memory { buffers, shared, private });
                    }
                    answer != 0
                });
            }
        }
        for (operand, width) in self.widths.iter().enumerate() {
            let permute = by_width!(permute, width);
            // SAFETY: the line has `len` elements of this width, and the entries hold each position once.
            unsafe { permute(line(operand), entries, spare) }
        }
    }
}

/// Takes ascending positions, and leaves them in the order of their keys in the low halves of `entries`.
///
/// # Safety
///
/// The line has a `W` at each of the positions.
unsafe fn order_by_key<W: Word>(
    line: Line,
    encoding: Encoding,
    entries: &mut [u64],
    spare: &mut [u64],
    counters: &mut [u32],
) {
    // SAFETY: it is only given the positions of the entries.
    let rank = |position: u32| encoding.encode(unsafe { line.at::<W>(position as usize).read() }).rank();
    // Wide keys are sorted by the first 32 bits in which they differ, and then each run of ties by the rest.
    let shift = match size_of::<W>() {
        8 => {
            let first = entries.first().map_or(0, |&position| rank(position as u32));
            let differing = entries.iter().fold(0, |bits, &position| bits | (rank(position as u32) ^ first));
            32_u32.saturating_sub(differing.leading_zeros())
        }
        _ => 0,
    };
    for entry in &mut *entries {
        *entry = radix::entry((rank(*entry as u32) >> shift) as u32, *entry as u32);
    }
    radix::sort(entries, spare, counters);
    if shift > 0 {
        for ties in entries.chunk_by_mut(|a, b| a >> 32 == b >> 32).filter(|ties| ties.len() > 1) {
            ties.iter_mut().for_each(|entry| *entry = radix::entry(rank(*entry as u32) as u32, *entry as u32));
            radix::sort(ties, spare, counters);
        }
    }
}

/// # Safety
///
/// The line is this thread's and has a `T` for each entry, and each entry's low half is one of its positions.
unsafe fn permute<T: bytemuck::Pod>(line: Line, entries: &[u64], spare: &mut [u64]) {
    let sorted = &mut bytemuck::cast_slice_mut::<_, T>(spare)[..entries.len()];
    // SAFETY: every position is in the line. A complex number is aligned only as its parts are.
    unsafe {
        gather(line, size_of::<T>(), entries, sorted.as_mut_ptr().cast());
        sorted.iter().enumerate().for_each(|(position, &value)| line.at::<T>(position).write_unaligned(value));
    }
}

/// Writes the elements that the entries name, side by side.
///
/// # Safety
///
/// Each entry's low half is a position of the line, whose elements have this width, and `to` has room for them.
#[inline]
unsafe fn gather(line: Line, width: usize, entries: &[u64], to: *mut u8) {
    unsafe fn of<T>(line: Line, entries: &[u64], to: *mut u8) {
        for (index, &entry) in entries.iter().enumerate() {
            // SAFETY: the conditions are the caller's.
            unsafe { to.cast::<T>().add(index).write_unaligned(line.at::<T>(entry as u32 as usize).read_unaligned()) }
        }
    }
    // SAFETY: the type has that width.
    unsafe { by_width!(of, width)(line, entries, to) }
}

impl Routine for Sort {
    fn stages(&self) -> &[Stage] {
        self.buckets.as_ref().map_or(self.batch.stages(), |buckets| &buckets.stages)
    }

    fn scratch(&self) -> Scratch {
        self.buckets.as_ref().map_or(Scratch { shared: 0, private: self.private }, |buckets| buckets.scratch)
    }

    unsafe fn run(&self, stage: usize, chunks: Range<usize>, memory: Memory) {
        if let Some(buckets) = &self.buckets {
            // SAFETY: the conditions are the caller's.
            return unsafe { buckets.run(stage, chunks, memory) };
        }
        for line in self.batch.jobs_of(chunks) {
            // SAFETY: each line belongs to one chunk.
            unsafe { self.sort_line(memory, line / self.stride * self.stride * self.len + line % self.stride) }
        }
    }
}
