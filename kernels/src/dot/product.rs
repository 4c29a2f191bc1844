//! A planned contraction: its orientation, its packed constants, and its chunks.

use std::ops::Range;

use super::blocks::Blocks;
use super::calls::{Bases, Buffer, Immediate, Recorded, Recording, Sink};
use super::matrix::{Axis, BIAS, Contraction, LHS, OUTPUT, RHS};
use super::micro::{Call, KernelFn, Repeat};
use super::strategy::{Access, COLD_BYTES, Choice, Method, Strategy, even_blocks};
use super::{Aligned, LINE, ProductError, Settings};
use crate::routine::Stage;

/// Less work than this is not worth a chunk of its own.
const CHUNK_NANOSECONDS: f64 = 2500.0;
/// Between distant cores, sharing less work than this costs more than it saves.
const SHARED_NANOSECONDS: f64 = 7500.0;
const MOST_CHUNKS: usize = 256;
/// Below this many cycles, the loops over blocks would be a noticeable part of a product.
const RECORDED_CYCLES: f64 = 20_000.0;

/// How many chunks some work deserves: a power of two, which divides evenly between the usual numbers of threads.
pub(crate) fn chunks_for(nanoseconds: f64) -> usize {
    if nanoseconds < SHARED_NANOSECONDS {
        return 1;
    }
    1 << ((nanoseconds / CHUNK_NANOSECONDS) as usize).clamp(1, MOST_CHUNKS).ilog2()
}

/// The part of `0..total` that belongs to some of `parts` nearly equal parts.
#[inline]
pub(crate) fn share(total: usize, parts: usize, taken: Range<usize>) -> Range<usize> {
    let edge = |part: usize| part * (total / parts) + part * (total % parts) / parts;
    edge(taken.start)..edge(taken.end)
}

/// A cut of rows or columns into parts, at multiples of `unit`.
#[derive(Clone, Copy, Debug)]
struct Cut {
    len: usize,
    unit: usize,
    parts: usize,
}

impl Cut {
    fn range(self, parts: Range<usize>) -> Range<usize> {
        let units = share(self.len.div_ceil(self.unit), self.parts, parts);
        units.start * self.unit..(units.end * self.unit).min(self.len)
    }

    /// The length of a part, if they were halved.
    fn halved(self) -> usize {
        if self.len.div_ceil(self.unit) >= 2 * self.parts { self.len / (2 * self.parts) } else { 0 }
    }
}

/// One call that does a whole product with no epilogue, for the least overhead.
pub(crate) struct Shortcut {
    kernel: KernelFn,
    call: Call,
    /// Which operand is `a`.
    a: usize,
}

impl Shortcut {
    /// # Safety
    ///
    /// `buffers` holds the two operands and the output, as planned.
    #[inline(always)]
    pub unsafe fn run(&self, buffers: *const *mut u8) {
        // SAFETY: `buffers` has three pointers, to tensors of the sizes that the call was planned for.
        unsafe { (self.kernel)(&self.call, *buffers.add(self.a), *buffers.add(self.a ^ 1), *buffers.add(2)) }
    }
}

pub(crate) struct Product {
    blocks: Blocks,
    /// Whether `a` is the right operand.
    swapped: bool,
    /// Stands in for `a` and `b`.
    prepacked: [Option<Aligned>; 2],
    /// The batch, in the order of [`Buffer`].
    batch: [Axis; 4],
    /// The calls of one whole product, if it is small.
    recording: Option<Recording>,
    /// A chunk is a share of the batch, or else one part of the columns and rows of one product.
    columns: Cut,
    rows: Cut,
    pub stage: Stage,
}

impl Product {
    /// Plans a contraction whose output is not empty.
    ///
    /// # Safety
    ///
    /// The CPU supports the instruction set, and each of `constants` points to the whole of its operand.
    pub unsafe fn new(
        contraction: Contraction,
        settings: &Settings,
        constants: [Option<*const u8>; 2],
    ) -> Result<Self, ProductError> {
        let Choice { swapped, matrices, strategy, nanoseconds, chunks } =
            Choice::new(contraction, settings, constants.map(|constant| constant.is_some()));
        let constants = if swapped { [constants[RHS], constants[LHS]] } else { constants };
        let (m, n, _) = matrices.sizes();
        let batch = [&matrices.a, &matrices.b, &matrices.bias, &matrices.c].map(|matrix| matrix.batch.clone());
        let mut product = Self {
            blocks: Blocks::new(matrices, strategy, settings),
            swapped,
            prepacked: [None, None],
            batch,
            recording: None,
            columns: Cut { len: n, unit: 1, parts: 1 },
            rows: Cut { len: m, unit: 1, parts: 1 },
            stage: Stage { chunks: 1, nanoseconds: nanoseconds.ceil() as u64 },
        };
        product.cut(chunks, strategy, settings.accumulator.size());
        for (operand, access) in [strategy.a, strategy.b].into_iter().enumerate() {
            if let (Access::Prepacked, Some(contents)) = (access, constants[operand]) {
                // SAFETY: `contents` is the whole constant operand, which `new` requires to be readable.
                unsafe { product.prepack(operand, contents) }?;
            }
        }
        if strategy.cycles < RECORDED_CYCLES {
            let mut recording = Recording::default();
            product.blocks.run(&mut recording, 0..m, 0..n);
            product.recording = Some(recording);
        }
        Ok(product)
    }

    /// About how many nanoseconds a contraction would take, given which operands are constant.
    pub fn estimate(contraction: Contraction, settings: &Settings, constant: [bool; 2]) -> f64 {
        Choice::new(contraction, settings, constant).nanoseconds
    }

    /// Halves the longer side of the output again and again, which keeps each thread on its own part of the larger
    /// operand. Past two chunks it stops where a part would spend too much on the operand that all of them read.
    fn cut(&mut self, wanted: usize, strategy: Strategy, size: usize) {
        let batch = self.batch[OUTPUT].len;
        if batch >= wanted || batch >= 8 || batch.is_multiple_of(2) && wanted <= 4 * batch {
            self.stage.chunks = batch.min(wanted);
            return;
        }
        self.columns.unit = lcm(strategy.panel, LINE / size);
        self.rows.unit = match strategy.method {
            Method::Tiles(_) if strategy.a == Access::Runs => self.blocks.strip,
            Method::Tiles(_) if self.rows.len >= 384 => 48,
            Method::Tiles(_) if strategy.staged => 8,
            Method::Tiles(class) => self.blocks.kernels.tile_rows(class),
            Method::Inner(_) | Method::Row(_) => self.blocks.strip,
        };
        // Every part of the rows packs `b` again, or fetches it again if it is a large constant.
        let b = &self.blocks.b.matrix;
        let is_cold = strategy.b == Access::Prepacked && b.rows.len * b.columns.len * b.element.size() > COLD_BYTES;
        let fewest_rows = if strategy.b == Access::Packed || is_cold { 192 } else { 24 };
        let fewest_columns = match (strategy.method, strategy.b) {
            (_, Access::Streamed) => 2048 / size,
            _ if strategy.a == Access::Packed => 256,
            _ if strategy.a == Access::Runs => strategy.panel,
            (Method::Inner(_), _) => 16,
            _ => 128,
        };
        // Whole rows keep two threads' writes far apart, and cost nothing extra if `b` is small.
        let favour = if strategy.b == Access::InPlace && matches!(strategy.method, Method::Tiles(_)) { 4 } else { 1 };
        while batch * self.rows.parts * self.columns.parts < wanted {
            let first = batch % 2 == 1 && self.rows.parts * self.columns.parts == 1;
            let allowed =
                |cut: Cut, fewest: usize| Some(cut.halved()).filter(|&len| first || len >= fewest).unwrap_or(0);
            match (allowed(self.rows, fewest_rows), allowed(self.columns, fewest_columns)) {
                (0, 0) => break,
                (rows, columns) if rows * favour >= columns => self.rows.parts *= 2,
                _ => self.columns.parts *= 2,
            }
        }
        self.stage.chunks = batch * self.rows.parts * self.columns.parts;
    }

    /// Packs the whole of `a` or `b`, for every product of the batch.
    ///
    /// # Safety
    ///
    /// As for [`Self::new`].
    unsafe fn prepack(&mut self, operand: usize, contents: *const u8) -> Result<(), ProductError> {
        let blocks = &self.blocks;
        let (m, n, k) = (self.rows.len, self.columns.len, blocks.a.matrix.columns.len);
        let start = Buffer::Scratch.at(0);
        let each = match operand {
            0 => (m * blocks.prepacked_a(start).strides.row as usize).next_multiple_of(LINE),
            _ => blocks.packed_b_bytes(k, n),
        };
        let batch = &self.batch[operand];
        let mut packed = each.checked_mul(batch.len).and_then(Aligned::zeroed).ok_or(ProductError::TooLarge)?;
        for index in 0..batch.len {
            let mut bases: Bases = [contents.cast_mut().wrapping_offset(batch.offset(index)); 6];
            bases[Buffer::Scratch as usize] = packed.bytes_mut()[index * each..].as_mut_ptr();
            // SAFETY: the calls read one matrix of the operand, and write `each` bytes.
            let sink = &mut unsafe { Immediate::new(bases) };
            match operand {
                0 => blocks.a.transfer(sink, Buffer::A.at(0), 0..m, 0..k, blocks.prepacked_a(start)),
                _ => blocks.pack_b(sink, 0..k, 0..n, blocks.packed_b(start, k)),
            }
        }
        self.batch[operand] = Axis::even(batch.len, each as isize);
        self.prepacked[operand] = Some(packed);
        Ok(())
    }

    /// The bytes of scratch space that each thread needs.
    pub fn scratch(&self) -> usize {
        self.blocks.scratch
    }

    #[inline(always)]
    fn bases(&self, tensors: [*mut u8; 4], scratch: *mut u8) -> Bases {
        let (a, b) = if self.swapped { (tensors[RHS], tensors[LHS]) } else { (tensors[LHS], tensors[RHS]) };
        let [a, b] = [(a, &self.prepacked[0]), (b, &self.prepacked[1])]
            .map(|(given, packed)| packed.as_ref().map_or(given, Aligned::address));
        let owned = self.blocks.finisher.as_ref().map_or(scratch, |finisher| finisher.constants.address());
        [a, b, tensors[BIAS], tensors[OUTPUT], scratch, owned]
    }

    #[inline(always)]
    fn select(&self, mut bases: Bases, index: usize) -> Bases {
        for (base, axis) in bases.iter_mut().zip(&self.batch) {
            *base = base.wrapping_offset(axis.offset(index));
        }
        bases
    }

    /// Runs every chunk.
    ///
    /// # Safety
    ///
    /// As for [`Self::run`].
    #[inline(always)]
    pub unsafe fn run_all(&self, tensors: [*mut u8; 4], scratch: *mut u8) {
        // SAFETY: this thread has every chunk, and a recording makes the very calls that running them would.
        unsafe {
            match &self.recording {
                Some(recording) if self.batch[OUTPUT].len == 1 => {
                    recording.play(&mut Immediate::new(self.bases(tensors, scratch)));
                }
                _ => self.run(0..self.stage.chunks, tensors, scratch),
            }
        }
    }

    /// Runs some chunks, as the fewest rectangles that cover them.
    ///
    /// # Safety
    ///
    /// The tensors are as planned, the output overlaps nothing, no other thread runs these chunks, and `scratch` is
    /// this thread's, with [`Self::scratch`] bytes.
    pub unsafe fn run(&self, chunks: Range<usize>, tensors: [*mut u8; 4], scratch: *mut u8) {
        let bases = self.bases(tensors, scratch);
        let (tall, each) = (self.rows.parts, self.rows.parts * self.columns.parts);
        if each == 1 {
            // SAFETY: each chunk is whole products of the batch, so threads with other chunks write other outputs.
            return unsafe { self.run_whole(share(self.batch[OUTPUT].len, self.stage.chunks, chunks), bases) };
        }
        let mut chunk = chunks.start;
        while chunk < chunks.end {
            let (column, row, left) = (chunk % each / tall, chunk % tall, chunks.end - chunk);
            let rows = row..tall.min(row + left);
            let columns = column..self.columns.parts.min(column + if rows.len() == tall { left / tall } else { 1 });
            // SAFETY: no other thread has this block of the output. The calls stay inside one product's matrices and the scratch space.
            let sink = &mut unsafe { Immediate::new(self.select(bases, chunk / each)) };
            chunk += rows.len() * columns.len();
            self.blocks.run(sink, self.rows.range(rows), self.columns.range(columns));
        }
    }

    /// Runs whole products of the batch.
    ///
    /// # Safety
    ///
    /// As for [`Self::run`].
    unsafe fn run_whole(&self, products: Range<usize>, bases: Bases) {
        // SAFETY: no other thread has these products. The calls stay inside their matrices and the scratch space.
        let sink = |index: usize| unsafe { Immediate::new(self.select(bases, index)) };
        match &self.recording {
            // Calls that use no scratch space can each loop over many products by themselves.
            Some(recording) if self.loops_in_kernels(recording) => {
                let group = even_blocks(products.len(), (4096.0 / self.blocks.strategy.cycles) as usize, 1);
                for products in super::matrix::pieces(products, group) {
                    let sink = &mut sink(products.start);
                    for recorded in &recording.0 {
                        sink.call(
                            recorded.kernel,
                            &Call { outer: self.across_batch(products.len()), ..recorded.call },
                            recorded.places,
                        );
                    }
                }
            }
            Some(recording) => products.for_each(|index| recording.play(&mut sink(index))),
            None => products.for_each(|index| self.blocks.run(&mut sink(index), 0..self.rows.len, 0..self.columns.len)),
        }
    }

    fn across_batch(&self, count: usize) -> Repeat {
        let [a, b, _, c] = self.batch.each_ref().map(|axis| axis.stride);
        Repeat { count, a, b, c }
    }

    /// The whole of the work as one call, if it is that simple.
    pub fn shortcut(&self) -> Option<Shortcut> {
        let recording = self.recording.as_ref().filter(|_| self.prepacked.iter().all(Option::is_none))?;
        let Recorded { kernel, mut call, .. } = recording.only_call()?;
        if self.batch[OUTPUT].len > 1 {
            call.outer = self.loops_in_kernels(recording).then(|| self.across_batch(self.batch[OUTPUT].len))?;
        }
        Some(Shortcut { kernel, call, a: usize::from(self.swapped) })
    }

    fn loops_in_kernels(&self, recording: &Recording) -> bool {
        self.blocks.scratch == 0
            && self.blocks.finisher.is_none()
            && self.batch.iter().all(Axis::is_even)
            && recording.0.iter().all(|recorded| recorded.call.outer.count == 1)
    }
}

fn lcm(a: usize, b: usize) -> usize {
    (1..=b).map(|multiple| a * multiple).find(|multiple| multiple.is_multiple_of(b)).unwrap_or(a)
}
