//! A convolution's tensors, with their dimensions sorted by role and their groups split out.

use super::ConvolutionDimensions;
use super::phase::{Phase, Window};
use super::staging::Extent;
use crate::dot::ProductError;
use crate::dot::matrix::{BIAS, Dimension, LHS, OUTPUT, RHS};
use crate::{ElementType, Layout};

/// Each [`Dimension`] has the strides of the input, the kernel, the bias and the output.
#[derive(Clone, Debug)]
pub(super) struct Geometry {
    pub types: [ElementType; 4],
    pub groups: Dimension,
    pub batch: Dimension,
    /// The input's features in one group.
    pub features: Dimension,
    /// The output's features in one group.
    pub filters: Dimension,
    /// The sizes are the input's.
    pub space: Vec<Dimension>,
    /// The index of the input at which its memory starts, in each spatial dimension.
    pub starts: Vec<isize>,
    pub phases: Vec<Vec<Phase>>,
}

/// One phase of every spatial dimension, as loops.
pub(super) struct Loops {
    /// From the start of each tensor to the first element that the loops touch. It may lie in the padding.
    pub offsets: [isize; 4],
    pub pixels: Vec<Dimension>,
    pub taps: Vec<Dimension>,
}

impl Geometry {
    /// The layouts are of the input, the kernel, the bias and the output, and have been checked.
    pub fn new(
        dimensions: &ConvolutionDimensions,
        windows: &[Window],
        layouts: [&Layout; 4],
    ) -> Result<Self, ProductError> {
        let roles = [&dimensions.input, &dimensions.kernel, &dimensions.output, &dimensions.output];
        let size = |tensor: usize, role: usize| layouts[tensor].dims[roles[tensor][role]];
        let stride = |tensor: usize, role: usize| layouts[tensor].stride(roles[tensor][role]);
        let count = dimensions.feature_groups * dimensions.batch_groups;

        let batch =
            Dimension { size: size(OUTPUT, 0), strides: [stride(LHS, 0), 0, stride(BIAS, 0), stride(OUTPUT, 0)] };
        let features = Dimension { size: size(RHS, 1), strides: [stride(LHS, 1), stride(RHS, 1), 0, 0] };
        let filters =
            Dimension { size: size(RHS, 0) / count, strides: [0, stride(RHS, 0), stride(BIAS, 1), stride(OUTPUT, 1)] };
        let mut groups =
            Dimension { size: count, strides: filters.strides.map(|stride| stride * filters.size as isize) };
        let split = if dimensions.batch_groups > 1 { batch } else { features };
        groups.strides[LHS] = split.strides[LHS] * split.size as isize;
        let space = (2..roles[LHS].len())
            .map(|role| Dimension { size: size(LHS, role), strides: [0, 1, 2, 3].map(|tensor| stride(tensor, role)) });
        Ok(Self {
            types: layouts.map(|layout| layout.element),
            groups,
            batch,
            features,
            filters,
            space: space.collect(),
            starts: vec![0; windows.len()],
            phases: windows.iter().map(Window::phases).collect::<Option<_>>().ok_or(ProductError::TooLarge)?,
        })
    }

    /// The groups, the batch, the features and then the spatial dimensions of the input, as far as windows reach.
    pub fn input_extents(&self) -> Vec<Extent> {
        let whole = [self.groups, self.batch, self.features]
            .map(|dimension| Extent::whole(dimension.size, dimension.strides[LHS]));
        let space = self.space.iter().zip(&self.phases).map(|(dimension, phases)| {
            let reach = phases.iter().filter_map(Phase::reach).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
            Extent { size: dimension.size, stride: dimension.strides[LHS], wanted: reach.unwrap_or(0..0) }
        });
        whole.into_iter().chain(space).collect()
    }

    /// Makes an operand a copy, whose strides are in the order of [`Self::input_extents`].
    pub fn restride(&mut self, operand: usize, element: ElementType, strides: &[isize]) {
        self.types[operand] = element;
        let dimensions = [&mut self.groups, &mut self.batch, &mut self.features].into_iter().chain(&mut self.space);
        dimensions.zip(strides).for_each(|(dimension, &stride)| dimension.strides[operand] = stride);
    }

    pub fn loops(&self, phases: &[Phase]) -> Loops {
        let mut loops = Loops { offsets: [0; 4], pixels: Vec::new(), taps: Vec::new() };
        for ((phase, dimension), start) in phases.iter().zip(&self.space).zip(&self.starts) {
            // Far into padding that is never read, a product may wrap.
            let bytes =
                |steps: [isize; 4]| [0, 1, 2, 3].map(|tensor| steps[tensor].wrapping_mul(dimension.strides[tensor]));
            let Phase { outputs, taps, .. } = *phase;
            let first = bytes([phase.origin - start, taps.first, outputs.first, outputs.first]);
            loops.offsets = [0, 1, 2, 3].map(|tensor| loops.offsets[tensor].wrapping_add(first[tensor]));
            loops.pixels.push(Dimension {
                size: outputs.count,
                strides: bytes([phase.per_output, 0, outputs.step, outputs.step]),
            });
            loops.taps.push(Dimension { size: taps.count, strides: bytes([phase.per_tap, taps.step, 0, 0]) });
        }
        loops
    }
}
