//! Shares out the depth of a product, where its output is too small to share or would cut the rows of a large operand.
//!
//! Each part of the depth makes a partial product, as one of a batch. A second product, with a row of ones, adds them
//! up and applies the epilogue. The number of parts never depends on the threads, so neither do the bits.

use std::cmp::Reverse;
use std::ops::Range;

use super::epilogue::encode;
use super::matrix::{BIAS, Contraction, Dimension, LHS, OUTPUT, RHS};
use super::product::Product;
use super::strategy::{Access, Choice};
use super::{Aligned, ProductError, Settings};
use crate::routine::{Memory, Scratch, Stage};

const MOST_PARTS: usize = 16;
/// Adding a partial product costs about as much as eight steps of depth.
const DEPTH_OF_A_PART: usize = 256;
/// The most bytes of a partial product that are worth passing between cores.
const LARGEST_PARTIAL: usize = 64 << 10;

pub(crate) struct Split {
    partial: Product,
    sum: Product,
    ones: Aligned,
    pub stages: [Stage; 2],
    pub scratch: Scratch,
}

impl Split {
    /// Returns `None` if the contraction is better left whole.
    ///
    /// # Safety
    ///
    /// As for [`Product::new`].
    pub unsafe fn new(
        contraction: &Contraction,
        settings: &Settings,
        constants: [Option<*const u8>; 2],
    ) -> Result<Option<Self>, ProductError> {
        let mut partial = contraction.clone();
        let constant = constants.map(|constant| constant.is_some());
        partial.normalise(constant);
        let (accumulator, size) = (settings.accumulator, settings.accumulator.size());
        let wanted = parts(&Choice::new(partial.clone(), settings, constant), size);
        let Some(outermost) = partial.depth.iter_mut().find(|dimension| dimension.size > 1) else { return Ok(None) };
        let parts = wanted.min(1 << outermost.size.trailing_zeros());
        // Multiplying by a complex one would turn an infinite part into NaN.
        if parts < 2 || accumulator.is_complex() {
            return Ok(None);
        }
        outermost.size /= parts;
        let [lhs, rhs, ..] = outermost.strides.map(|stride| stride * outermost.size as isize);

        // A partial product is dense, and in the order of the output.
        let mut kept: Vec<_> = partial.batch.iter_mut().chain(&mut partial.rows).chain(&mut partial.columns).collect();
        kept.sort_by_key(|dimension| Reverse(dimension.strides[OUTPUT]));
        let (mut columns, mut bytes) = (Vec::new(), size as isize);
        for dimension in kept.into_iter().rev() {
            columns.insert(
                0,
                Dimension { strides: [0, bytes, dimension.strides[BIAS], dimension.strides[OUTPUT]], ..*dimension },
            );
            (dimension.strides[BIAS], dimension.strides[OUTPUT]) = (0, bytes);
            bytes *= dimension.size as isize;
        }
        partial.batch.push(Dimension { size: parts, strides: [lhs, rhs, 0, bytes] });
        let [.., bias, output] = contraction.types;
        (partial.types[BIAS], partial.types[OUTPUT]) = (accumulator, accumulator);
        let depth = vec![Dimension { size: parts, strides: [size as isize, bytes, 0, 0] }];
        let sum = Contraction {
            batch: vec![],
            rows: vec![],
            columns,
            depth,
            types: [accumulator, accumulator, bias, output],
        };

        let plain = Settings { scale: 1.0, biased: false, activation: None, ..*settings };
        // SAFETY: the constants are valid for the whole product, and the parts together read just what the whole would.
        let (partial, sum) =
            unsafe { (Product::new(partial, &plain, constants)?, Product::new(sum, settings, [None; 2])?) };
        let mut ones = Aligned::zeroed(parts * size).ok_or(ProductError::TooLarge)?;
        ones.bytes_mut()[..parts * size].copy_from_slice(&encode(1.0, accumulator).repeat(parts));
        let scratch = Scratch { shared: parts * bytes as usize, private: partial.scratch().max(sum.scratch()) };
        Ok(Some(Self { stages: [partial.stage, sum.stage], partial, sum, ones, scratch }))
    }

    /// # Safety
    ///
    /// As for [`crate::routine::Routine::run`].
    pub unsafe fn run(&self, stage: usize, chunks: Range<usize>, mut tensors: [*mut u8; 4], memory: Memory) {
        let product = if stage == 0 {
            tensors[OUTPUT] = memory.shared;
            &self.partial
        } else {
            (tensors[LHS], tensors[RHS]) = (self.ones.address(), memory.shared);
            &self.sum
        };
        // SAFETY: the tensors are as planned, and the shared space, which holds the partial products, was sized for them.
        unsafe { product.run(chunks, tensors, memory.private) }
    }
}

/// How many parts a product's depth deserves: a power of two.
fn parts(Choice { matrices, strategy, chunks, .. }: &Choice, size: usize) -> usize {
    let (m, n, k) = matrices.sizes();
    // Threads that each take half of every row waste their hardware's prefetches on the other's half.
    let streams = (strategy.shallow || strategy.b == Access::Streamed) && k / 64 >= m;
    let small = m * n * size <= LARGEST_PARTIAL;
    if matrices.c.batch.len > 1 || k < DEPTH_OF_A_PART / 2 || !small || !(streams || k / 8 >= m.max(n)) {
        return 1;
    }
    (*chunks).min(1 << (k / DEPTH_OF_A_PART.max(8 * m.min(n))).clamp(2, MOST_PARTS).ilog2())
}
