//! Convolutions with many groups and little in each, whose products would be too narrow. Vectors run across the
//! groups instead, and windows are clipped to the input, so padding needs no copy.

use std::ops::Range;

use super::geometry::Geometry;
use super::phase::{Phase, combinations};
use super::staging::{Extent, Staging};
use super::{Part, Plan, Work};
use crate::dot::calls::{Buffer, Immediate};
use crate::dot::epilogue::Finisher;
use crate::dot::matrix::{BIAS, Contraction, Dimension, LHS, OUTPUT, RHS};
use crate::dot::micro::depthwise::Call;
use crate::dot::micro::{KernelFn, Kernels, Repeat, Strides};
use crate::dot::pack::{Block, Mover};
use crate::dot::product::{chunks_for, share};
use crate::dot::strategy::CYCLES_PER_NANOSECOND;
use crate::dot::{LINE, ProductError, Settings};
use crate::routine::Stage;

/// The loops over taps that the kernel has. A group's features take one.
const LOOPS: usize = 3;

pub(super) fn suits(geometry: &Geometry) -> bool {
    let (features, filters) = (geometry.features.size, geometry.filters.size);
    geometry.groups.size >= 3
        && (filters == 1 && features > 0 || filters < 8 && features == 1)
        && (1..=LOOPS - usize::from(features > 1)).contains(&geometry.space.len())
}

pub(super) fn plan(geometry: &Geometry, kernel_sizes: &[usize], settings: &Settings) -> Result<Plan, ProductError> {
    let mut geometry = geometry.clone();
    let (groups, filters, size) = (geometry.groups, geometry.filters, settings.accumulator.size() as isize);
    let input_sizes: Vec<usize> = geometry.space.iter().map(|dimension| dimension.size).collect();

    // Both operands need an element for each channel of the output, side by side.
    let (mut stagings, mut start) = ([None, None], 0);
    for (operand, sizes) in [(LHS, input_sizes.as_slice()), (RHS, kernel_sizes)] {
        let adjacent = groups.strides[operand] == size * filters.size as isize
            && (filters.size == 1 || filters.strides[operand] == size);
        if adjacent && settings.accumulator.has_the_bits_of(geometry.types[operand]) {
            continue;
        }
        let batch = Dimension { size: if operand == LHS { geometry.batch.size } else { 1 }, ..geometry.batch };
        let space = geometry.space.iter().zip(sizes).map(|(dimension, &size)| Dimension { size, ..*dimension });
        let dimensions = [groups, batch, geometry.features].into_iter().chain(space).chain([filters]);
        let extents: Vec<Extent> =
            dimensions.map(|dimension| Extent::whole(dimension.size, dimension.strides[operand])).collect();
        let order: Vec<usize> = (1..extents.len() - 1).chain([0, extents.len() - 1]).collect();
        let staging = Staging::new(geometry.types[operand], &extents, &order, start, settings)?;
        geometry.restride(operand, settings.accumulator, &staging.strides);
        start += staging.bytes;
        stagings[operand] = Some(staging);
    }
    let part = |phases: &Vec<Phase>| {
        let (depthwise, offsets) = Depthwise::new(&geometry, phases, settings);
        Part { offsets, work: Work::Depthwise(Box::new(depthwise)) }
    };
    Ok(Plan { stagings, parts: combinations(&geometry.phases).iter().map(part).collect() })
}

/// One spatial dimension of one phase.
#[derive(Clone, Copy)]
struct Axis {
    phase: Phase,
    /// The size of the input.
    input: isize,
    /// The bytes between the inputs of neighbouring pixels.
    pixel: isize,
    taps: Repeat,
}

impl Axis {
    /// The taps of one pixel that lie inside the input, and the offsets of the first in the input and the kernel.
    #[inline]
    fn clip(&self, pixel: usize) -> (Repeat, isize, isize) {
        let first = self.phase.origin + pixel as isize * self.phase.per_output;
        let taps = within(first, self.phase.per_tap, self.taps.count, self.input);
        let input =
            (pixel as isize).wrapping_mul(self.pixel).wrapping_add((taps.start as isize).wrapping_mul(self.taps.a));
        (Repeat { count: taps.len(), ..self.taps }, input, taps.start as isize * self.taps.b)
    }
}

/// Of `count` indices that start at `first`, those in `0..end`.
#[inline]
fn within(first: isize, step: isize, count: usize, end: isize) -> Range<usize> {
    let below = |bound: isize| match step {
        _ if first >= bound => 0,
        _ if first + (count as isize - 1) * step < bound => count,
        _ => ((bound - first) as usize).div_ceil(step as usize),
    };
    let start = below(0);
    start..below(end).max(start)
}

pub(super) struct Depthwise {
    kernel: KernelFn<Call>,
    channels: usize,
    /// The input's stride along the batch.
    image: isize,
    features: Repeat,
    outer: Vec<Axis>,
    /// The last spatial dimension, and its pixels whose windows are not clipped.
    last: Axis,
    interior: Range<usize>,
    /// A row is done in segments of so many pixels, which stay in cache for the epilogue.
    segment: usize,
    segments: usize,
    output: Mover,
    finisher: Option<Finisher>,
    /// Where a segment is summed, unless that is the output.
    sums: Option<Block>,
    bias: Block,
    pub scratch: usize,
    pub stage: Stage,
}

impl Depthwise {
    fn new(geometry: &Geometry, phases: &[Phase], settings: &Settings) -> (Self, [isize; 4]) {
        let &Settings { isa, accumulator, caches, .. } = settings;
        let (kernels, loops) = (Kernels::get(isa, accumulator), geometry.loops(phases));
        let repeat =
            |loop_: &Dimension| Repeat { count: loop_.size, a: loop_.strides[LHS], b: loop_.strides[RHS], c: 0 };
        let axis = |at: usize| Axis {
            phase: phases[at],
            input: geometry.space[at].size as isize,
            pixel: loops.pixels[at].strides[LHS],
            taps: repeat(&loops.taps[at]),
        };
        let last = axis(phases.len() - 1);
        let Phase { origin, per_output, per_tap, outputs, taps } = last.phase;
        let interior = within(origin, per_output, outputs.count, last.input - (taps.count as isize - 1) * per_tap);

        let rows = [&[geometry.batch], loops.pixels.as_slice()].concat();
        let only_results = |dimension: Dimension| Dimension {
            strides: [0, 0, dimension.strides[BIAS], dimension.strides[OUTPUT]],
            ..dimension
        };
        let (rows, columns) = (rows.into_iter().map(only_results).collect(), vec![geometry.groups, geometry.filters]);
        let matrices =
            Contraction { batch: vec![], rows, columns, depth: vec![], types: geometry.types }.matrices(false);
        let (pixels, channels, _) = matrices.sizes();
        let c = matrices.c;
        let direct = accumulator.has_the_bits_of(c.element)
            && c.columns.is_even()
            && c.is_contiguous(&c.columns)
            && c.rows.run >= outputs.count;

        let strides = Strides { row: (channels * accumulator.size()) as isize, column: accumulator.size() as isize };
        let segment = (caches.l1 / 2 / strides.row as usize).max(16).min(outputs.count);
        let segments = pixels / outputs.count * outputs.count.div_ceil(segment);
        let finisher = Finisher::new(matrices.bias, settings);
        let bytes = (segment * strides.row as usize).next_multiple_of(LINE);
        let window: f64 = loops.taps.iter().chain([&geometry.features]).map(|taps| taps.size as f64).product();
        let nanoseconds =
            pixels as f64 * channels.div_ceil(kernels.lanes) as f64 * (0.8 * window + 3.0) / CYCLES_PER_NANOSECOND;
        let depthwise = Self {
            kernel: kernels.depthwise,
            channels,
            image: geometry.batch.strides[LHS],
            features: repeat(&geometry.features),
            outer: (0..phases.len() - 1).map(axis).collect(),
            last,
            interior,
            segment,
            segments,
            output: Mover::writer(c, isa, accumulator),
            scratch: if direct && !finisher.as_ref().is_some_and(Finisher::needs_scratch) { 0 } else { 2 * bytes },
            finisher,
            sums: (!direct).then_some(Block { start: Buffer::Scratch.at(0), strides }),
            bias: Block { start: Buffer::Scratch.at(bytes as isize), strides },
            stage: Stage { chunks: chunks_for(nanoseconds).min(segments), nanoseconds: nanoseconds.ceil() as u64 },
        };
        (depthwise, loops.offsets)
    }

    /// # Safety
    ///
    /// The tensors are as planned and moved by the part's offsets, no other thread runs these chunks, and `scratch` is
    /// this thread's.
    pub unsafe fn run(&self, chunks: Range<usize>, tensors: [*mut u8; 4], scratch: *mut u8) {
        let owned = self.finisher.as_ref().map_or(scratch, |finisher| finisher.constants.address());
        // SAFETY: the caller's promise. The calls touch one segment of the bias and the output, and the scratch space.
        let sink = &mut unsafe {
            Immediate::new([tensors[LHS], tensors[RHS], tensors[BIAS], tensors[OUTPUT], scratch, owned])
        };
        let width = self.last.phase.outputs.count;
        let across = width.div_ceil(self.segment);
        for segment in share(self.segments, self.stage.chunks, chunks) {
            let (row, start) = (segment / across, segment % across * self.segment);
            let pixels = start..width.min(start + self.segment);
            let rows = row * width + pixels.start..row * width + pixels.end;
            let c = self.sums.unwrap_or_else(|| {
                let output = self.output.in_place(Buffer::C);
                Block { start: Buffer::C.at(self.output.matrix.rows.offset(rows.start)), ..output }
            });

            let mut call = Call {
                channels: self.channels,
                pixels: Repeat::ONCE,
                taps: [self.features, Repeat::ONCE, Repeat::ONCE],
            };
            let (mut input, mut kernel, mut rest) = (tensors[LHS], tensors[RHS], row);
            for (axis, taps) in self.outer.iter().rev().zip(call.taps[..LOOPS - 1].iter_mut().rev()) {
                let (clipped, input_offset, kernel_offset) = axis.clip(rest % axis.phase.outputs.count);
                (input, kernel) = (input.wrapping_offset(input_offset), kernel.wrapping_offset(kernel_offset));
                (*taps, rest) = (clipped, rest / axis.phase.outputs.count);
            }
            input = input.wrapping_offset(rest as isize * self.image);
            let mut pixel = pixels.start;
            while pixel < pixels.end {
                let count = if self.interior.contains(&pixel) { self.interior.end.min(pixels.end) - pixel } else { 1 };
                let (taps, input_offset, kernel_offset) = self.last.clip(pixel);
                (call.taps[LOOPS - 1], call.pixels) =
                    (taps, Repeat { count, a: self.last.pixel, b: 0, c: c.strides.row });
                let output = sink.address(c.at(pixel - pixels.start, 0));
                // SAFETY: the windows were clipped to the input, and these pixels belong to this segment.
                unsafe {
                    (self.kernel)(
                        &call,
                        input.wrapping_offset(input_offset),
                        kernel.wrapping_offset(kernel_offset),
                        output,
                    )
                };
                pixel += count;
            }

            if let Some(finisher) = &self.finisher {
                finisher.apply(sink, rows.clone(), 0..self.channels, c, self.bias);
            }
            if self.sums.is_some() {
                self.output.transfer(sink, Buffer::C.at(0), rows, 0..self.channels, c);
            }
        }
    }
}
