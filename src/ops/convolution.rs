//! Convolutions, and the sliding windows that they share with windowed reductions.

use super::shapes::are_dimensions;
use crate::diagnostic::{Diagnostic, ensure};
use crate::tensor::{Dims, Shape};

/// One dimension of a sliding window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "compiler", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct WindowDimension {
    pub size: usize,
    pub stride: usize,
    /// Before and after the dilated input. Negative padding cuts.
    pub padding: (i64, i64),
    pub input_dilation: usize,
    pub window_dilation: usize,
    pub reversed: bool,
}

impl WindowDimension {
    /// The length of an input of `len` elements once it is dilated and padded. It is negative if more is cut than that.
    pub(crate) fn padded_len(&self, len: usize) -> i128 {
        i128::from(self.padding.0) + dilated(len, self.input_dilation) + i128::from(self.padding.1)
    }

    /// How many positions the window takes along an input of `len` elements.
    pub(crate) fn positions(&self, len: usize) -> Result<usize, Diagnostic> {
        let steps = [self.stride, self.input_dilation, self.window_dilation];
        ensure!(!steps.contains(&0), "strides and dilations must be positive");
        let (padded, span) = (self.padded_len(len), dilated(self.size, self.window_dilation));
        if padded <= 0 || span > padded {
            return Ok(0);
        }
        usize::try_from((padded - span) / self.stride as i128 + 1)
            .map_err(|_| Diagnostic::new("the dilated input is too large"))
    }
}

/// How far `len` elements reach when they are `dilation` apart.
fn dilated(len: usize, dilation: usize) -> i128 {
    (len as i128 - 1).saturating_mul(dilation as i128).saturating_add(1).max(0)
}

/// The roles of the dimensions of a convolution's operands and result, and its window.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "compiler", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct ConvolutionDimensions {
    /// The input's batch, feature and spatial dimensions, in that order.
    pub input: Dims,
    /// The kernel's output-feature, input-feature and spatial dimensions, in that order.
    pub kernel: Dims,
    /// The output's batch, feature and spatial dimensions, in that order.
    pub output: Dims,
    /// One for each spatial dimension.
    pub window: Vec<WindowDimension>,
    pub feature_groups: usize,
    pub batch_groups: usize,
}

impl ConvolutionDimensions {
    /// The shape rule. The element types are the kernel's to check, since the IR allows more of them than a plan does.
    pub(crate) fn check(&self, input: &Shape, kernel: &Shape, result: &Shape) -> Result<(), Diagnostic> {
        let Self { ref window, feature_groups, batch_groups, .. } = *self;
        let rank = window.len() + 2;
        let sizes_by_role = |shape: &Shape, roles: &Dims| -> Result<Dims, Diagnostic> {
            ensure!(shape.rank() == rank, "{shape} must have {rank} dimensions, each with one role");
            let complete = roles.len() == rank && are_dimensions(roles, rank);
            ensure!(complete, "the roles {roles:?} must name each dimension of {shape} once");
            Ok(roles.iter().map(|&dimension| shape.dims()[dimension]).collect())
        };
        let (input, kernel) = (sizes_by_role(input, &self.input)?, sizes_by_role(kernel, &self.kernel)?);
        sizes_by_role(result, &self.output)?;
        let (batch, features, filters, filter_features) = (input[0], input[1], kernel[0], kernel[1]);

        ensure!(feature_groups.min(batch_groups) == 1, "one group count must be 1, and the other positive");
        ensure!(
            filter_features.checked_mul(feature_groups) == Some(features),
            "the kernel must take the input features of one group"
        );
        let divided = batch % batch_groups == 0 && filters % batch_groups == 0 && filters % feature_groups == 0;
        ensure!(divided, "the group counts must divide the batch and the output features");
        ensure!(window.iter().map(|window| &window.size).eq(&kernel[2..]), "the window must have the kernel's sizes");

        let mut dims = Dims::from_elem(0, rank);
        dims[self.output[0]] = batch / batch_groups;
        dims[self.output[1]] = filters;
        for ((&dimension, window), &len) in self.output[2..].iter().zip(window).zip(&input[2..]) {
            dims[dimension] = window.positions(len)?;
        }
        ensure!(result.dims() == &dims[..], "the result should be {}", Shape::new(result.element_type(), &dims)?);
        Ok(())
    }

    /// How many products each element of the result sums.
    pub(crate) fn depth(&self, kernel: &Shape) -> usize {
        let filters = self.kernel.first().and_then(|&dimension| kernel.dims().get(dimension));
        kernel.len() / filters.map_or(1, |&count| count.max(1))
    }
}
