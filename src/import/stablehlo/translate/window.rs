//! Reads the window of a convolution or of a pooling op.

use super::node::{OpNode, naturals};
use crate::import::Result;
use crate::ir::ensure;
use crate::ops::WindowDimension;
use crate::tensor::{Dims, Strides};

/// `dilations` names the attributes that hold the dilations of the input and of the window.
pub(super) fn read(
    node: &OpNode<'_>,
    sizes: &[usize],
    dilations: [&str; 2],
    padding: Option<Strides>,
) -> Result<Vec<WindowDimension>> {
    let rank = sizes.len();
    let steps = |name| naturals(&node.integers_or(name, rank, 1)?, name);
    let steps = [steps("window_strides")?, steps(dilations[0])?, steps(dilations[1])?];
    let padding = padding.map_or_else(|| node.integers_or("padding", 2 * rank, 0), Ok)?;
    let mut window = assemble(sizes, steps, &padding)?;
    for (dimension, reversal) in window.iter_mut().zip(node.integers_or("window_reversal", rank, 0)?) {
        dimension.reversed = reversal != 0;
    }
    Ok(window)
}

/// `steps` are the strides, and the dilations of the input and of the window.
pub(super) fn assemble(sizes: &[usize], steps: [Dims; 3], padding: &[i64]) -> Result<Vec<WindowDimension>> {
    let rank = sizes.len();
    ensure!(steps.iter().all(|steps| steps.len() == rank), "the window must have steps for each of {rank} dimensions");
    let [strides, input_dilations, window_dilations] = steps;
    ensure!(padding.len() == 2 * rank, "the padding must have two numbers for each of {rank} dimensions");
    let dimension = |d: usize| WindowDimension {
        size: sizes[d],
        stride: strides[d],
        padding: (padding[2 * d], padding[2 * d + 1]),
        input_dilation: input_dilations[d],
        window_dilation: window_dilations[d],
        reversed: false,
    };
    Ok((0..rank).map(dimension).collect())
}

pub(super) fn pooling(node: &OpNode<'_>) -> Result<Vec<WindowDimension>> {
    read(node, &node.dims("window_dimensions")?, ["base_dilations", "window_dilations"], None)
}
