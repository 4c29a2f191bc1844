//! The product of rows of `f32` and a matrix of 4-bit weights, which are widened in registers.
//!
//! A weight is `(code − zero) × scale`. Each column has a scale and a zero point for each block of its rows. The columns
//! lie in panels of [`PANEL`], so that a lane of a vector is a column and no sum crosses lanes:
//!
//! | Buffer | Type | Dimensions |
//! | --- | --- | --- |
//! | The rows | `f32` | rows, depth |
//! | The codes, [`WORD`] to a word, the first in the lowest bits | `u32` | panels, depth / `WORD`, `PANEL` |
//! | The scales | `f32` | panels, blocks, `PANEL` |
//! | The zero points | `u8` | as the scales, or just `PANEL` if all blocks and panels share them |
//! | The result | `f32` | rows, columns |

use std::marker::PhantomData;
use std::ops::Range;

use wide::{f32x4, f32x16};

use crate::Isa;
use crate::batch::Batch;
use crate::routine::{Memory, Routine, Scratch, Stage};
use crate::simd::portable::{On, Portable, Portable512};
use crate::simd::{Bits, Kernel, Target, prefetch};

/// The columns of a panel.
pub const PANEL: usize = 16;

/// The codes in a word.
pub const WORD: usize = 8;

/// How many rows meet each panel in turn. They stay in the second cache meanwhile, and the panel in the first or second.
const ROWS_OF_A_JOB: usize = 32;

/// How many bytes ahead the codes are asked for. The hardware's own prefetching stops at the end of each page.
const AHEAD: usize = 2048;

/// The sizes of a product.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    /// Of the left operand and of the result.
    pub rows: usize,
    /// Of the weights and of the result.
    pub columns: usize,
    /// Into how many blocks each column is cut.
    pub blocks: usize,
    /// The words of each block.
    pub words: usize,
    /// Whether one row of zero points serves all blocks and panels.
    pub shares_zeros: bool,
}

impl Sizes {
    fn depth(&self) -> usize {
        self.blocks * self.words * WORD
    }

    /// About how long it takes on one thread: a core does four vector instructions in a nanosecond, of which a weight
    /// takes two and a half to widen and one for each row.
    pub fn nanoseconds(&self, vector_bytes: usize) -> u64 {
        let instructions = self.rows as u64 + 3 * self.rows.div_ceil(8) as u64;
        (self.depth() as u64).saturating_mul(self.columns as u64).saturating_mul(instructions) / vector_bytes as u64
    }
}

/// A planned product. The module lists its buffers, which are all dense.
#[derive(Debug)]
pub struct PackedDot {
    sizes: Sizes,
    /// For 1, 2, 4 and 8 rows.
    tiles: [RunTile; 4],
    batch: Batch,
}

type RunTile = unsafe fn(&Panel, *const u8, *const u8, *mut u8);

fn tiles<V: Bits>() -> [RunTile; 4] {
    // Four sums at least are kept, so that no multiply-add waits for the one before.
    [
        V::Target::enter::<Tile<V, 1, 4>>,
        V::Target::enter::<Tile<V, 2, 2>>,
        V::Target::enter::<Tile<V, 4, 1>>,
        V::Target::enter::<Tile<V, 8, 1>>,
    ]
}

impl PackedDot {
    /// Plans for an instruction set, or for the portable one if this CPU lacks it.
    pub fn new(sizes: Sizes, isa: Isa) -> Self {
        let tiles = match isa.supported() {
            #[cfg(target_arch = "x86_64")]
            Ok(Isa::Avx512) => tiles::<On<crate::simd::x86::Avx512, f32x16>>(),
            #[cfg(target_arch = "x86_64")]
            Ok(Isa::Avx2) => tiles::<On<crate::simd::x86::Avx2, wide::f32x8>>(),
            #[cfg(target_arch = "aarch64")]
            Ok(Isa::Neon) => tiles::<On<crate::simd::neon::Neon, f32x4>>(),
            Ok(Isa::Portable512) => tiles::<On<Portable512, f32x16>>(),
            _ => tiles::<On<Portable, f32x4>>(),
        };
        let job = Sizes { rows: sizes.rows.min(ROWS_OF_A_JOB), columns: PANEL, ..sizes };
        let jobs = sizes.rows.div_ceil(ROWS_OF_A_JOB) * sizes.columns.div_ceil(PANEL);
        Self { sizes, tiles, batch: Batch::new(jobs, job.nanoseconds(isa.vector_bytes())) }
    }
}

impl Routine for PackedDot {
    fn stages(&self) -> &[Stage] {
        self.batch.stages()
    }

    fn scratch(&self) -> Scratch {
        Scratch::default()
    }

    unsafe fn run(&self, _stage: usize, chunks: Range<usize>, memory: Memory) {
        let sizes @ Sizes { rows, columns, blocks, words, shares_zeros } = self.sizes;
        // SAFETY: the routine has five buffers.
        let [lhs, codes, scales, zeros, result] = unsafe { memory.buffers.cast::<[*mut u8; 5]>().read() };
        let (panels, zeros_stride) = (columns.div_ceil(PANEL), if shares_zeros { 0 } else { PANEL });
        for job in self.batch.jobs_of(chunks) {
            let (mut row, panel) = (job / panels * ROWS_OF_A_JOB, job % panels);
            let (end, column) = (rows.min(row + ROWS_OF_A_JOB), panel * PANEL);
            let call = Panel {
                sizes,
                scales: scales.wrapping_add(4 * column * blocks),
                zeros: zeros.wrapping_add(panel * blocks * zeros_stride),
                zeros_stride,
                width: PANEL.min(columns - column),
            };
            while row < end {
                let tile = (end - row).ilog2().min(3) as usize;
                // SAFETY: the CPU has the tiles' instructions. The buffers hold this panel and these rows, and the
                // piece of the result belongs to this thread's job.
                unsafe {
                    let (lhs, codes) = (lhs.add(4 * row * sizes.depth()), codes.add(4 * column * blocks * words));
                    self.tiles[tile](&call, lhs, codes, result.add(4 * (row * columns + column)));
                }
                row += 1 << tile;
            }
        }
    }
}

/// One panel's scales and zero points.
struct Panel {
    sizes: Sizes,
    scales: *const u8,
    zeros: *const u8,
    /// From one block's zero points to the next's.
    zeros_stride: usize,
    /// How many of its columns the result has.
    width: usize,
}

/// Multiplies `ROWS` rows by a panel. Each row's sum over a block is kept in `PARTS` parts.
///
/// A code is widened in two instructions, and exactly. In a word whose upper half is all ones, one mask keeps both the
/// code at bit `4p` and the exponent that gives that bit the value 1. That is the float `2^(23 − 4p) + code`, from which
/// the power and the zero point are subtracted together.
struct Tile<V, const ROWS: usize, const PARTS: usize>(PhantomData<V>);

impl<V: Bits, const ROWS: usize, const PARTS: usize> Kernel for Tile<V, ROWS, PARTS> {
    type Call = Panel;

    #[inline(always)]
    unsafe fn run(panel: &Panel, lhs: *const u8, codes: *const u8, result: *mut u8) {
        const POWERS: [f32; 4] = [8_388_608.0, 524_288.0, 32_768.0, 2_048.0];
        let (Sizes { columns, blocks, words, .. }, depth) = (panel.sizes, panel.sizes.depth());
        let mut totals = [[0.0_f32; PANEL]; ROWS];
        // SAFETY: the caller has `ROWS` whole rows, a whole panel with its scales and zero points, and `width` columns of
        // the result. `LANES` divides `PANEL`, so every vector lies within a row of the panel.
        unsafe {
            let (mut masks, ones) = ([V::zeroed(); 4], V::splat(f32::from_bits(0xffff_0000)));
            for (place, mask) in masks.iter_mut().enumerate() {
                *mask = V::splat(f32::from_bits(POWERS[place].to_bits() | 15 << (4 * place)));
            }
            for block in 0..blocks {
                let (stored, mut zeros) = (panel.zeros.add(block * panel.zeros_stride), [0.0_f32; PANEL]);
                for (column, zero) in zeros.iter_mut().enumerate() {
                    *zero = stored.add(column).read().into();
                }
                for vector in 0..PANEL / V::LANES {
                    let column = vector * V::LANES;
                    let (zero, mut offsets) = (V::load(zeros.as_ptr().add(column).cast()), [V::zeroed(); 4]);
                    for (offset, power) in offsets.iter_mut().zip(POWERS) {
                        *offset = zero.mul_add(V::splat(-1.0), V::splat(-power));
                    }
                    let mut sums = [[V::zeroed(); PARTS]; ROWS];
                    for word in block * words..(block + 1) * words {
                        let address = codes.add(4 * (word * PANEL + column));
                        prefetch(address.wrapping_add(AHEAD));
                        let (bits, lhs) = (V::load(address), lhs.add(4 * WORD * word));
                        for (half, bits) in [bits.or(ones), bits.upper_half().or(ones)].into_iter().enumerate() {
                            for place in 0..4 {
                                let weight = bits.and(masks[place]).add(offsets[place]);
                                for (row, sums) in sums.iter_mut().enumerate() {
                                    let factor = V::broadcast(lhs.add(4 * (row * depth + 4 * half + place)));
                                    sums[place % PARTS] = factor.uniform_mul_add(weight, sums[place % PARTS]);
                                }
                            }
                        }
                    }
                    let scale = V::load(panel.scales.add(4 * (block * PANEL + column)));
                    for (sums, totals) in sums.iter().zip(&mut totals) {
                        let (mut sum, total) = (sums[0], totals.as_mut_ptr().add(column).cast::<u8>());
                        for &part in &sums[1..] {
                            sum = sum.add(part);
                        }
                        sum.mul_add(scale, V::load(total)).store(total);
                    }
                }
            }
            for (row, totals) in totals.iter().enumerate() {
                result.cast::<f32>().add(row * columns).copy_from_nonoverlapping(totals.as_ptr(), panel.width);
            }
        }
    }
}
