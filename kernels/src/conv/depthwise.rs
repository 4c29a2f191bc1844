//! Convolutions with many groups and little in each, whose products would be too narrow. Vectors run across the
//! groups instead, and windows are clipped to the input, so padding needs no copy.
//!
//! The same loops serve a first layer, whose few features would make a product too shallow. Vectors then run across the
//! filters, which all read the same input.

use std::ops::Range;

use super::geometry::Geometry;
use super::phase::{Phase, combinations};
use super::staging::{Extent, Staging};
use super::{Part, Plan, Work};
use crate::dot::calls::{Buffer, Immediate};
use crate::dot::epilogue::Finisher;
use crate::dot::matrix::{BIAS, Contraction, Dimension, LHS, OUTPUT, RHS};
use crate::dot::micro::depthwise::{self, Call};
use crate::dot::micro::{KernelFn, Repeat, Strides};
use crate::dot::pack::{Block, Mover};
use crate::dot::product::{chunks_for, share};
use crate::dot::strategy::{CYCLES_PER_NANOSECOND, even_blocks};
use crate::dot::{LINE, ProductError, Settings};
use crate::routine::Stage;

/// The loops over taps that the kernel has. A group's features take one.
const LOOPS: usize = 3;

/// The longest sum of a first layer. The weights for a pass over the pixels then take at most 16 KiB.
const MOST_SHARED_TERMS: usize = 64;
/// In a narrower image too many pixels are at an edge, where windows are clipped and go in smaller groups.
const LEAST_SHARED_WIDTH: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Kernel {
    function: KernelFn<Call>,
    shares_input: bool,
}

/// The kernel, if the convolution suits one.
pub(super) fn choose(geometry: &Geometry, kernel_sizes: &[usize], settings: &Settings) -> Option<Kernel> {
    let &Settings { isa, accumulator, .. } = settings;
    let (features, filters) = (geometry.features.size, geometry.filters.size);
    if geometry.groups.size >= 3
        && (filters == 1 && features > 0 || filters < 8 && features == 1)
        && (1..=LOOPS - usize::from(features > 1)).contains(&geometry.space.len())
    {
        return Some(Kernel { function: depthwise::kernel(isa, accumulator), shares_input: false });
    }
    let &[rows @ (2..), columns @ (2..)] = kernel_sizes else { return None };
    let is_first_layer = geometry.groups.size == 1
        && (1..=MOST_SHARED_TERMS).contains(&features.saturating_mul(rows).saturating_mul(columns))
        && filters >= 2 * settings.kernels().lanes
        && matches!(&geometry.phases[1][..], [phase] if phase.outputs.count >= LEAST_SHARED_WIDTH)
        && [LHS, OUTPUT].iter().all(|&tensor| accumulator.has_the_bits_of(geometry.types[tensor]))
        && geometry.filters.strides[OUTPUT] == accumulator.size() as isize;
    let function = depthwise::sharing_kernel(isa, accumulator).filter(|_| is_first_layer)?;
    Some(Kernel { function, shares_input: true })
}

pub(super) fn plan(
    kernel: Kernel,
    geometry: &Geometry,
    kernel_sizes: &[usize],
    settings: &Settings,
) -> Result<Plan, ProductError> {
    let mut geometry = geometry.clone();
    let (groups, filters, size) = (geometry.groups, geometry.filters, settings.accumulator.size() as isize);
    let input_sizes: Vec<usize> = geometry.space.iter().map(|dimension| dimension.size).collect();

    // Both operands need an element for each channel of the output, side by side, unless the input is shared.
    let (mut stagings, mut start) = ([None, None], 0);
    for (operand, sizes) in [(LHS, input_sizes.as_slice()), (RHS, kernel_sizes)] {
        let adjacent = groups.strides[operand] == size * filters.size as isize
            && (filters.size == 1 || filters.strides[operand] == size);
        let is_shared = kernel.shares_input && operand == LHS;
        if (adjacent || is_shared) && settings.accumulator.has_the_bits_of(geometry.types[operand]) {
            continue;
        }
        let batch = Dimension { size: if operand == LHS { geometry.batch.size } else { 1 }, ..geometry.batch };
        let space = geometry.space.iter().zip(sizes).map(|(dimension, &size)| Dimension { size, ..*dimension });
        let dimensions = [groups, batch, geometry.features].into_iter().chain(space).chain([filters]);
        let extents: Vec<Extent> =
            dimensions.map(|dimension| Extent::whole(dimension.size, dimension.strides[operand])).collect();
        let order: Vec<usize> = (1..extents.len() - 1).chain([0, extents.len() - 1]).collect();
        let staging = Staging::new([geometry.types[operand], settings.accumulator], &extents, &order, start, settings)?;
        geometry.restride(operand, settings.accumulator, &staging.strides);
        start += staging.bytes;
        stagings[operand] = Some(staging);
    }
    let part = |phases: &Vec<Phase>| {
        let (depthwise, offsets) = Depthwise::new(kernel, &geometry, phases, settings);
        Part { offsets, work: Work::Depthwise(Box::new(depthwise)) }
    };
    Ok(Plan { stagings, parts: combinations(&geometry.phases).iter().map(part).collect() })
}

/// Neighbouring pixels of one dimension whose windows have the same taps inside the input.
#[derive(Clone)]
struct Run {
    pixels: Range<usize>,
    taps: Repeat,
    /// The bytes to the first of those taps, in the input and in the kernel.
    skipped: [isize; 2],
}

/// The batch, or one spatial dimension of one phase.
struct Axis {
    len: usize,
    /// The bytes between the inputs of neighbouring pixels.
    stride: isize,
    runs: Vec<Run>,
}

impl Axis {
    fn clipped(phase: Phase, input: usize, stride: isize, all: Repeat) -> Self {
        let mut runs: Vec<(Range<usize>, Range<usize>)> = Vec::new();
        for pixel in 0..phase.outputs.count {
            let first = phase.origin + pixel as isize * phase.per_output;
            let taps = phase.taps_before(first, 0)..phase.taps_before(first, input as isize);
            match runs.last_mut() {
                Some(last) if last.1 == taps => last.0.end += 1,
                _ => runs.push((pixel..pixel + 1, taps)),
            }
        }
        let run = |(pixels, taps): (Range<usize>, Range<usize>)| Run {
            pixels,
            taps: Repeat { count: taps.len(), ..all },
            skipped: [all.a, all.b].map(|step| step.wrapping_mul(taps.start as isize)),
        };
        Self { len: phase.outputs.count, stride, runs: runs.into_iter().map(run).collect() }
    }

    /// The parts of runs that lie in `pixels`. Their offsets in the input count from pixel 0.
    #[inline]
    fn runs(&self, pixels: Range<usize>) -> impl Iterator<Item = Run> {
        self.runs.iter().filter(move |run| run.pixels.start < pixels.end && pixels.start < run.pixels.end).map(
            move |run| {
                let pixels = run.pixels.start.max(pixels.start)..run.pixels.end.min(pixels.end);
                let input = run.skipped[0].wrapping_add(self.stride.wrapping_mul(pixels.start as isize));
                Run { pixels, taps: run.taps, skipped: [input, run.skipped[1]] }
            },
        )
    }
}

pub(super) struct Depthwise {
    kernel: Kernel,
    channels: usize,
    features: Repeat,
    /// The batch and the spatial dimensions. The last two are the rows and the columns of a plane.
    axes: Vec<Axis>,
    /// A plane is done in patches of these rows and columns, which stay in cache for each pass over them. A patch is
    /// whole rows, or part of one.
    patch: [usize; 2],
    patches: usize,
    output: Mover,
    finisher: Option<Finisher>,
    /// Whether the kernel applies the epilogue itself.
    fused: bool,
    /// Where a patch is summed, unless that is the output.
    sums: Option<Block>,
    bias: Block,
    pub scratch: usize,
    pub stage: Stage,
}

impl Depthwise {
    fn new(kernel: Kernel, geometry: &Geometry, phases: &[Phase], settings: &Settings) -> (Self, [isize; 4]) {
        let &Settings { accumulator, caches, .. } = settings;
        let (kernels, loops, batch) = (settings.kernels(), geometry.loops(phases), geometry.batch);
        let repeat = |taps: &Dimension| Repeat { count: taps.size, a: taps.strides[LHS], b: taps.strides[RHS], c: 0 };
        // The batch has no taps of its own, so its loop runs over the features.
        let features = repeat(&geometry.features);
        let images = vec![Run { pixels: 0..batch.size, taps: features, skipped: [0; 2] }];
        let mut axes = vec![Axis { len: batch.size, stride: batch.strides[LHS], runs: images }];
        for (at, &phase) in phases.iter().enumerate() {
            axes.push(Axis::clipped(
                phase,
                geometry.space[at].size,
                loops.pixels[at].strides[LHS],
                repeat(&loops.taps[at]),
            ));
        }

        let only_results = |dimension: &Dimension| Dimension {
            strides: [0, 0, dimension.strides[BIAS], dimension.strides[OUTPUT]],
            ..*dimension
        };
        let (rows, columns) = (
            [&batch].into_iter().chain(&loops.pixels).map(only_results).collect(),
            vec![geometry.groups, geometry.filters],
        );
        let matrices =
            Contraction { batch: vec![], rows, columns, depth: vec![], types: geometry.types }.matrices(false);
        let ((pixels, channels, _), c) = (matrices.sizes(), matrices.c);
        let [height, width] = [2, 1].map(|back| axes[axes.len() - back].len);
        let direct = accumulator.has_the_bits_of(c.element)
            && c.columns.is_even()
            && c.is_contiguous(&c.columns)
            && c.rows.run >= height * width;

        let strides = Strides { row: (channels * accumulator.size()) as isize, column: accumulator.size() as isize };
        let window: f64 = loops.taps.iter().chain([&geometry.features]).map(|taps| taps.size as f64).product();
        let nanoseconds =
            pixels as f64 * channels.div_ceil(kernels.lanes) as f64 * (0.8 * window + 5.0) / CYCLES_PER_NANOSECOND;
        let finisher = Finisher::new(matrices.bias, settings);
        let fused = finisher.as_ref().is_none_or(Finisher::is_by_column);
        let mut fitting = (caches.l1 / 2 / strides.row as usize).max(16);
        if fused && direct {
            // No sum is read back. A taller patch shares more rows of the input, and has fewer lone pixels at its sides.
            fitting = fitting.max((caches.l2 / 8 / strides.row as usize).min(pixels / chunks_for(nanoseconds)));
        }
        let patch = [even_blocks(height, fitting / width, 1), even_blocks(width, fitting, 1)];
        let patches = pixels / (height * width) * height.div_ceil(patch[0]) * width.div_ceil(patch[1]);
        let bytes = (patch[0] * patch[1] * strides.row as usize).next_multiple_of(LINE);
        let depthwise = Self {
            kernel,
            channels,
            features,
            axes,
            patch,
            patches,
            output: Mover::writer(c, settings),
            scratch: if direct && !finisher.as_ref().is_some_and(Finisher::needs_scratch) { 0 } else { 2 * bytes },
            finisher,
            fused,
            sums: (!direct).then_some(Block { start: Buffer::Scratch.at(0), strides }),
            bias: Block { start: Buffer::Scratch.at(bytes as isize), strides },
            stage: Stage { chunks: chunks_for(nanoseconds).min(patches), nanoseconds: nanoseconds.ceil() as u64 },
        };
        (depthwise, loops.offsets)
    }

    /// # Safety
    ///
    /// The tensors are as planned and moved by the part's offsets, no other thread runs these chunks, and `scratch` is
    /// this thread's.
    pub unsafe fn run(&self, chunks: Range<usize>, tensors: [*mut u8; 4], scratch: *mut u8) {
        let owned = self.finisher.as_ref().map_or(scratch, |finisher| finisher.constants.address());
        // SAFETY: the tensors are as planned and these chunks are ours. The calls touch one patch of the output, and the scratch space.
        let sink = &mut unsafe {
            Immediate::new([tensors[LHS], tensors[RHS], tensors[BIAS], tensors[OUTPUT], scratch, owned])
        };
        let [outer @ .., down, across] = self.axes.as_slice() else { unreachable!("there is a spatial dimension") };
        let epilogue = self.finisher.as_ref().filter(|_| self.fused).map(|finisher| finisher.by_column(tensors[BIAS]));
        let counts = [down.len.div_ceil(self.patch[0]), across.len.div_ceil(self.patch[1])];
        for patch in share(self.patches, self.stage.chunks, chunks) {
            let plane = patch / counts[1] / counts[0];
            let (top, left) = (patch / counts[1] % counts[0] * self.patch[0], patch % counts[1] * self.patch[1]);
            let (rows, columns) = (top..down.len.min(top + self.patch[0]), left..across.len.min(left + self.patch[1]));
            let first = (plane * down.len + top) * across.len + left;
            let pixels = first..first + rows.len() * columns.len();
            let c = self.sums.unwrap_or_else(|| Block {
                start: Buffer::C.at(self.output.matrix.rows.offset(first)),
                ..self.output.in_place(Buffer::C)
            });

            // The features take the outermost loop over taps, unless a third spatial dimension needs it.
            let (mut outermost, mut starts, mut rest) =
                (if outer.is_empty() { Repeat::ONCE } else { self.features }, [tensors[LHS], tensors[RHS]], plane);
            for (index, axis) in outer.iter().enumerate().rev() {
                for run in axis.runs(rest % axis.len..rest % axis.len + 1) {
                    starts = [0, 1].map(|operand| starts[operand].wrapping_offset(run.skipped[operand]));
                    outermost = if index == 0 { outermost } else { run.taps };
                }
                rest /= axis.len;
            }
            for row in down.runs(rows) {
                for column in across.runs(columns.clone()) {
                    let vertical = Repeat {
                        count: row.pixels.len(),
                        a: down.stride,
                        b: 0,
                        c: columns.len() as isize * c.strides.row,
                    };
                    let horizontal = Repeat { count: column.pixels.len(), a: across.stride, b: 0, c: c.strides.row };
                    let (lines, pixels) = if horizontal.count >= vertical.count {
                        (vertical, horizontal)
                    } else {
                        (horizontal, vertical)
                    };
                    let taps = [outermost, row.taps, column.taps];
                    let taps = if self.kernel.shares_input { features_innermost(taps) } else { taps };
                    let call = Call { channels: self.channels, lines, pixels, taps, epilogue };
                    let [input, kernel] = [0, 1]
                        .map(|at| starts[at].wrapping_offset(row.skipped[at]).wrapping_offset(column.skipped[at]));
                    let output =
                        sink.address(c.at((row.pixels.start - top) * columns.len() + column.pixels.start - left, 0));
                    // SAFETY: the windows were clipped to the input, and these pixels belong to this patch.
                    unsafe { (self.kernel.function)(&call, input, kernel, output) };
                }
            }

            if let Some(finisher) = self.finisher.as_ref().filter(|_| !self.fused) {
                finisher.apply(sink, pixels.clone(), 0..self.channels, c, self.bias);
            }
            if self.sums.is_some() {
                self.output.transfer(sink, Buffer::C.at(0), pixels, 0..self.channels, c);
            }
        }
    }
}

/// Takes the features of each tap together. With channels last, a row of taps and its features are then one long loop.
#[inline]
fn features_innermost([features, rows, columns]: [Repeat; 3]) -> [Repeat; 3] {
    let span = |step: isize| step.wrapping_mul(features.count as isize);
    if features.count == 1 {
        [features, rows, columns]
    } else if [columns.a, columns.b] == [features.a, features.b].map(span) {
        [Repeat::ONCE, rows, Repeat { count: columns.count * features.count, ..features }]
    } else {
        [rows, columns, features]
    }
}
