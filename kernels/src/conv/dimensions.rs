//! The description of a convolution, and the checks on it.

use super::phase::Window;
use crate::Layout;

/// The roles of a convolution's dimensions, and how its window moves. The meanings are those of StableHLO.
///
/// Each list of the window has one entry for each spatial dimension. By default the window moves one element at a
/// time, with no padding, dilation or groups.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct ConvolutionDimensions {
    pub(super) input: Vec<usize>,
    pub(super) kernel: Vec<usize>,
    pub(super) output: Vec<usize>,
    strides: Vec<usize>,
    padding: Vec<(i64, i64)>,
    input_dilation: Vec<usize>,
    kernel_dilation: Vec<usize>,
    reversed: Vec<bool>,
    pub(super) feature_groups: usize,
    pub(super) batch_groups: usize,
}

impl ConvolutionDimensions {
    /// `input` and `output` list their batch, feature and spatial dimensions, in that order. `kernel` lists its
    /// output-feature, input-feature and spatial dimensions.
    pub fn new(input: &[usize], kernel: &[usize], output: &[usize]) -> Self {
        let rank = input.len().saturating_sub(2);
        Self {
            input: input.to_vec(),
            kernel: kernel.to_vec(),
            output: output.to_vec(),
            strides: vec![1; rank],
            padding: vec![(0, 0); rank],
            input_dilation: vec![1; rank],
            kernel_dilation: vec![1; rank],
            reversed: vec![false; rank],
            feature_groups: 1,
            batch_groups: 1,
        }
    }

    /// How far the window moves between outputs.
    pub fn strides(self, strides: &[usize]) -> Self {
        Self { strides: strides.to_vec(), ..self }
    }

    /// The zeros before and after the dilated input. A negative number cuts the input.
    pub fn padding(self, padding: &[(i64, i64)]) -> Self {
        Self { padding: padding.to_vec(), ..self }
    }

    /// The spacing of the input's elements, as in a transposed convolution.
    pub fn input_dilation(self, dilation: &[usize]) -> Self {
        Self { input_dilation: dilation.to_vec(), ..self }
    }

    /// The spacing of the kernel's elements.
    pub fn kernel_dilation(self, dilation: &[usize]) -> Self {
        Self { kernel_dilation: dilation.to_vec(), ..self }
    }

    /// Whether the kernel is read backwards.
    pub fn reversed(self, reversed: &[bool]) -> Self {
        Self { reversed: reversed.to_vec(), ..self }
    }

    /// Splits the features of the input and the output into groups, which are convolved apart.
    pub fn feature_groups(self, feature_groups: usize) -> Self {
        Self { feature_groups, ..self }
    }

    /// Splits the input's batch and the output's features into groups, which are convolved apart.
    pub fn batch_groups(self, batch_groups: usize) -> Self {
        Self { batch_groups, ..self }
    }

    /// Checks the tensors against the description, and returns the window of each spatial dimension.
    pub(super) fn check(&self, [input, kernel, output]: [&Layout; 3]) -> Result<Vec<Window>, String> {
        let rank = self.input.len();
        if rank < 2 {
            return Err("a convolution needs a batch and a feature dimension".into());
        }
        let by_role = |name: &str, roles: &[usize], layout: &Layout| {
            if layout.dims.len() != rank {
                return Err(format!(
                    "the {name} has dimensions {:?}, but the convolution has rank {rank}",
                    layout.dims
                ));
            }
            if roles.len() != rank || !(0..rank).all(|dimension| roles.contains(&dimension)) {
                return Err(format!("the roles {roles:?} must name each of the {name}'s {rank} dimensions once"));
            }
            Ok(roles.iter().map(|&dimension| layout.dims[dimension]).collect::<Vec<_>>())
        };
        let input = by_role("input", &self.input, input)?;
        let kernel = by_role("kernel", &self.kernel, kernel)?;
        let output = by_role("output", &self.output, output)?;

        let steps = [
            ("strides", &self.strides),
            ("input dilation", &self.input_dilation),
            ("kernel dilation", &self.kernel_dilation),
        ];
        let lengths = steps.iter().map(|(name, list)| (*name, list.len()));
        let mut lengths = lengths.chain([("padding", self.padding.len()), ("reversal", self.reversed.len())]);
        if let Some((name, len)) = lengths.find(|&(_, len)| len != rank - 2) {
            return Err(format!("there are {} spatial dimensions, but {len} entries for the {name}", rank - 2));
        }
        if let Some((name, list)) = steps.iter().find(|(_, list)| list.contains(&0)) {
            return Err(format!("the {name} must be positive, and not {list:?}"));
        }

        let (feature_groups, batch_groups) = (self.feature_groups, self.batch_groups);
        if feature_groups.min(batch_groups) != 1 {
            return Err(format!(
                "of {feature_groups} feature groups and {batch_groups} batch groups, the fewer must be 1"
            ));
        }
        let groups = feature_groups * batch_groups;
        for (what, size, groups) in [
            ("input's batch", input[0], batch_groups),
            ("input's features", input[1], feature_groups),
            ("kernel's output features", kernel[0], groups),
        ] {
            if !size.is_multiple_of(groups) {
                return Err(format!("{groups} groups do not divide the {what} of {size}"));
            }
        }
        if kernel[1] != input[1] / feature_groups {
            return Err(format!(
                "the kernel takes {} features, but a group of the input has {}",
                kernel[1],
                input[1] / feature_groups
            ));
        }

        let windows: Vec<Window> = (0..rank - 2)
            .map(|at| Window {
                input: input[at + 2],
                kernel: kernel[at + 2],
                stride: self.strides[at],
                padding: self.padding[at],
                input_dilation: self.input_dilation[at],
                kernel_dilation: self.kernel_dilation[at],
                reversed: self.reversed[at],
            })
            .collect();
        let batch_and_features = [input[0] / batch_groups, kernel[0]].map(|size| size as i128);
        let expected: Vec<i128> = batch_and_features.into_iter().chain(windows.iter().map(Window::outputs)).collect();
        if !expected.iter().copied().eq(output.iter().map(|&size| size as i128)) {
            return Err(format!(
                "the batch, feature and spatial sizes of the output must be {expected:?}, and not {output:?}"
            ));
        }
        Ok(windows)
    }
}
