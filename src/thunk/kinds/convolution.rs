//! Convolutions.

#![forbid(unsafe_code)]

use crate::Error;
use crate::ops::{self, WindowDimension};
use crate::plan::{self, Epilogue, Work};
use crate::tensor::Shape;
use crate::thunk::internals::one_step::OneStep;
use crate::thunk::{Buffer, Thunk};

/// How a convolution's kernel slides along one spatial dimension. The default is step 1, with nothing else.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Window {
    /// The step between outputs.
    pub stride: usize,
    /// The zeros before and after the dilated input. Negative padding cuts.
    pub padding: (i64, i64),
    /// The spacing of the input's elements.
    pub input_dilation: usize,
    /// The spacing of the kernel's elements.
    pub kernel_dilation: usize,
    /// Whether the kernel is mirrored.
    pub reversed: bool,
}

impl Default for Window {
    fn default() -> Self {
        Self { stride: 1, padding: (0, 0), input_dilation: 1, kernel_dilation: 1, reversed: false }
    }
}

impl Window {
    /// Sets the step between outputs.
    #[must_use]
    pub fn stride(self, stride: usize) -> Self {
        Self { stride, ..self }
    }

    /// Sets the zeros before and after the input.
    #[must_use]
    pub fn padding(self, low: i64, high: i64) -> Self {
        Self { padding: (low, high), ..self }
    }

    /// Sets the spacing of the input's and of the kernel's elements.
    #[must_use]
    pub fn dilation(self, input: usize, kernel: usize) -> Self {
        Self { input_dilation: input, kernel_dilation: kernel, ..self }
    }

    /// Sets whether the kernel is mirrored.
    #[must_use]
    pub fn reversed(self, reversed: bool) -> Self {
        Self { reversed, ..self }
    }
}

/// The roles of a convolution's dimensions, its windows and its groups.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConvolutionDimensions {
    roles: [Vec<usize>; 3],
    windows: Vec<Window>,
    groups: (usize, usize),
}

impl ConvolutionDimensions {
    /// `input` and `output` list their batch, feature and spatial dimensions, in that order, and `kernel` its output
    /// feature, input feature and spatial ones. NHWC is `[0, 3, 1, 2]`, and HWIO is `[3, 2, 0, 1]`.
    pub fn new(input: &[usize], kernel: &[usize], output: &[usize]) -> Self {
        let windows = vec![Window::default(); input.len().saturating_sub(2)];
        Self { roles: [input, kernel, output].map(<[usize]>::to_vec), windows, groups: (1, 1) }
    }

    /// Sets a window for each spatial dimension.
    #[must_use]
    pub fn with_windows(self, windows: &[Window]) -> Self {
        Self { windows: windows.to_vec(), ..self }
    }

    /// Sets the numbers of feature groups and of batch groups. At most one is above 1.
    #[must_use]
    pub fn with_groups(self, features: usize, batches: usize) -> Self {
        Self { groups: (features, batches), ..self }
    }

    /// The dimensions of the input, the kernel and the output, as given to [`Self::new`].
    pub fn roles(&self) -> [&[usize]; 3] {
        self.roles.each_ref().map(Vec::as_slice)
    }

    /// The window of each spatial dimension.
    pub fn windows(&self) -> &[Window] {
        &self.windows
    }

    /// The numbers of feature groups and of batch groups.
    pub fn groups(&self) -> (usize, usize) {
        self.groups
    }

    pub(in crate::thunk) fn of_plan(plan: &ops::ConvolutionDimensions) -> Self {
        let window = |&WindowDimension { stride, padding, input_dilation, window_dilation, reversed, .. }: &_| Window {
            stride,
            padding,
            input_dilation,
            kernel_dilation: window_dilation,
            reversed,
        };
        let windows = plan.window.iter().map(window).collect();
        Self { windows, ..Self::new(&plan.input, &plan.kernel, &plan.output) }
            .with_groups(plan.feature_groups, plan.batch_groups)
    }

    pub(in crate::thunk) fn to_plan(&self, kernel: &Shape) -> Result<ops::ConvolutionDimensions, Error> {
        let [input, roles, output] = self.roles();
        if !crate::thunk::buffer::is_permutation(roles, kernel.rank()) || self.windows.len() + 2 != kernel.rank() {
            let windows = self.windows.len();
            return Err(Error::thunk(format!(
                "the roles {roles:?} and {windows} windows do not fit the kernel {kernel}"
            )));
        }
        let window =
            |(&Window { stride, padding, input_dilation, kernel_dilation, reversed }, &axis): (&Window, &usize)| {
                WindowDimension {
                    size: kernel.dims()[axis],
                    stride,
                    padding,
                    input_dilation,
                    window_dilation: kernel_dilation,
                    reversed,
                }
            };
        Ok(ops::ConvolutionDimensions {
            input: input.into(),
            kernel: roles.into(),
            output: output.into(),
            window: self.windows.iter().zip(&roles[2..]).map(window).collect(),
            feature_groups: self.groups.0,
            batch_groups: self.groups.1,
        })
    }
}

/// Convolves tensors of any layout, as StableHLO's `convolution` does. Types are as for [`dot`](crate::thunk::dot).
///
/// # Errors
///
/// If the types, the groups, the windows or the output's shape do not agree, or the output overlaps an operand.
pub fn convolution(
    input: &Buffer,
    kernel: &Buffer,
    output: &Buffer,
    dimensions: &ConvolutionDimensions,
) -> Result<impl Thunk + use<>, Error> {
    let (mut step, dimensions, epilogue) =
        (OneStep::default(), dimensions.to_plan(kernel.shape())?, Epilogue::default());
    let [input, kernel, output] = [input, kernel, output].map(|buffer| step.view(buffer));
    step.link(Work::Convolution(Box::new(plan::Convolution { input, kernel, output, dimensions, epilogue })))
}
