//! The largest elements of each row, in total order, with ties going to the lower position.
//!
//! A row is scanned in blocks against the worst element that is still a candidate, so most blocks cost one vector
//! comparison.

use std::ops::Range;

use crate::ElementType;
use crate::batch::{Batch, Pieces, operand, piece, result};
use crate::routine::{Memory, Routine, Scratch, Stage};
use crate::sort::SortError;
use crate::sort::key::{Encoding, Word};

const BLOCK: usize = 32;

/// Up to this many candidates are kept in order. More are piled up, and thinned out when the pile is full.
const MOST_IN_ORDER: usize = 16;

/// A planned top-k. Its buffers are the input, the values and their `i32` positions, all dense.
#[derive(Debug)]
pub struct TopK {
    width: usize,
    /// The best element has the least word.
    encoding: Encoding,
    len: usize,
    k: usize,
    /// The room for candidates.
    pile: usize,
    batch: Batch,
}

/// A word above its position. The least is the best.
fn candidate<W: Word>(word: W, position: usize) -> i128 {
    i128::from(word.into()) << 64 | position as i128
}

fn word_of<W: Word>(candidate: i128) -> W {
    W::truncate((candidate >> 64) as i64)
}

impl TopK {
    /// Plans to take `k` elements from each of `rows` rows of `len`.
    ///
    /// # Errors
    ///
    /// If the type has no order, or the rows are shorter than `k` or too long for `i32` positions.
    pub fn new(element: ElementType, rows: usize, len: usize, k: usize) -> Result<Self, SortError> {
        let encoding = Encoding::new(element, true).ok_or(SortError::Unordered(element))?;
        i32::try_from(len).map_err(|_| SortError::TooLong(len))?;
        if k > len {
            return Err(SortError::TooFew { k, len });
        }
        let pile = if k <= MOST_IN_ORDER { k } else { (2 * k + BLOCK).min(len + 1) };
        let nanoseconds = len as u64 / 4 + 20 * k as u64 * u64::from(len.max(1).ilog2() / 2 + 1);
        let batch = Batch::new(if k == 0 { 0 } else { rows }, nanoseconds);
        Ok(Self { width: element.size(), encoding, len, k, pile, batch })
    }

    /// Leaves the best `k` candidates of a row at the front of `pile`, in order.
    fn select<W: Word>(&self, row: &[W], pile: &mut [i128]) {
        let (k, encoding) = (self.k, self.encoding);
        for (position, (slot, &bits)) in pile[..k].iter_mut().zip(row).enumerate() {
            *slot = candidate(encoding.encode(bits), position);
        }
        let in_order = k <= MOST_IN_ORDER;
        let thin = |pile: &mut [i128]| word_of::<W>(*pile.select_nth_unstable(k - 1).1);
        let mut worst = if in_order {
            pile.sort_unstable();
            word_of(pile[k - 1])
        } else {
            thin(&mut pile[..k])
        };
        let mut count = k;
        for (block, start) in row[k..].chunks(BLOCK).zip((k..).step_by(BLOCK)) {
            if !block.iter().fold(false, |any, &bits| any | (encoding.encode(bits) < worst)) {
                continue;
            }
            for (&bits, position) in block.iter().zip(start..) {
                let word = encoding.encode(bits);
                if word >= worst {
                    continue;
                }
                let entrant = candidate(word, position);
                if in_order {
                    let mut slot = k - 1;
                    while slot > 0 && entrant < pile[slot - 1] {
                        pile[slot] = pile[slot - 1];
                        slot -= 1;
                    }
                    pile[slot] = entrant;
                    worst = word_of(pile[k - 1]);
                } else {
                    pile[count] = entrant;
                    count += 1;
                    if count == pile.len() {
                        (worst, count) = (thin(pile), k);
                    }
                }
            }
        }
        if !in_order {
            thin(&mut pile[..count]);
            pile[..k].sort_unstable();
        }
    }

    /// # Safety
    ///
    /// As for [`Routine::run`], and the elements are as wide as `W`.
    unsafe fn run_rows<W: Word>(&self, rows: Range<usize>, memory: Memory) {
        // SAFETY: this is the size that `scratch` reports.
        let pile = unsafe { Pieces::private(memory, self.scratch().private) }.take(self.pile);
        for row in rows {
            // SAFETY: the buffers hold this row, which belongs to this thread's chunks.
            let (input, values, positions) = unsafe {
                (operand::<W>(memory, 0, row, self.len), result(memory, 1, row, self.k), result(memory, 2, row, self.k))
            };
            self.select(input, pile);
            for ((value, position), &candidate) in values.iter_mut().zip(positions).zip(&*pile) {
                (*value, *position) = (input[candidate as u32 as usize], candidate as i32);
            }
        }
    }
}

impl Routine for TopK {
    fn stages(&self) -> &[Stage] {
        self.batch.stages()
    }

    fn scratch(&self) -> Scratch {
        Scratch { shared: 0, private: piece::<i128>(self.pile) }
    }

    unsafe fn run(&self, _stage: usize, chunks: Range<usize>, memory: Memory) {
        let run_rows = match self.width {
            1 => Self::run_rows::<i8>,
            2 => Self::run_rows::<i16>,
            4 => Self::run_rows::<i32>,
            _ => Self::run_rows::<i64>,
        };
        // SAFETY: the caller vouches for the memory, and the word was chosen by the width.
        unsafe { run_rows(self, self.batch.jobs_of(chunks), memory) }
    }
}
