//! Convolutions and pooling of tensors whose axes are a batch, the channels, and then space.

use super::Result;
use crate::ir::{Emitter, Op, Value, ensure};
use crate::ops::{ConvolutionDimensions, WindowDimension};
use crate::tensor::{BinaryOp, Dims, ElementType, Scalar, Shape};

/// The window that leaves an axis as it is.
pub(crate) const POINT: WindowDimension =
    WindowDimension { size: 1, stride: 1, padding: (0, 0), input_dilation: 1, window_dilation: 1, reversed: false };

/// How far a window reaches.
pub(crate) fn span(window: &WindowDimension) -> i64 {
    (window.size as i64 - 1) * window.window_dilation as i64 + 1
}

/// How many positions a window has along each of `dims`.
pub(crate) fn counts(dims: &[usize], window: &[WindowDimension]) -> Result<Dims> {
    ensure!(dims.len() == window.len(), "a window of {} axes cannot slide over {dims:?}", window.len());
    dims.iter().zip(window).map(|(&len, window)| window.positions(len)).collect()
}

/// A window over the last axes of `x`, extended to all of them, and the dimensions of its result.
pub(crate) fn over_all_axes(emitter: &Emitter, x: Value, window: &[WindowDimension]) -> Result<(Op, Dims)> {
    let whole = [&vec![POINT; emitter.rank(x).saturating_sub(window.len())], window].concat();
    let dims = counts(&emitter.dims(x), &whole)?;
    Ok((Op::ReduceWindow(whole), dims))
}

/// Reduces each window over the last axes of `x`. Padding changes nothing.
pub(crate) fn pool(emitter: &mut Emitter, op: BinaryOp, x: Value, window: &[WindowDimension]) -> Result<Value> {
    let (element, (reduction, dims)) = (emitter.element(x), over_all_axes(emitter, x, window)?);
    let initial = if op == BinaryOp::Add { Scalar::zero(element) } else { Scalar::identity(op, element) };
    let (initial, region) = (emitter.splat(initial, &[])?, emitter.combiner(op, element)?);
    Ok(emitter.push(reduction, &[x, initial], [Shape::new(element, &dims)?], vec![region])[0])
}

/// The kernel's axes are the output channels, the input channels of one group, and then space.
pub(crate) fn convolve(
    emitter: &mut Emitter,
    [x, kernel]: [Value; 2],
    window: Vec<WindowDimension>,
    groups: usize,
) -> Result<Value> {
    ensure!(emitter.element(x) == emitter.element(kernel), "the input and the kernel must have one element type");
    convolve_in(emitter, [x, kernel], window, groups, emitter.element(x))
}

/// As [`convolve`], for operands of any types, whose products are summed in `element`.
pub(crate) fn convolve_in(
    emitter: &mut Emitter,
    [x, kernel]: [Value; 2],
    window: Vec<WindowDimension>,
    groups: usize,
    element: ElementType,
) -> Result<Value> {
    emitter.dim(x, 1)?;
    let mut dims = counts(&emitter.dims(x)[2..], &window)?;
    dims.insert_from_slice(0, &[emitter.dim(x, 0)?, emitter.dim(kernel, 0)?]);
    let axes: Dims = (0..dims.len()).collect();
    let dimensions = ConvolutionDimensions {
        input: axes.clone(),
        kernel: axes.clone(),
        output: axes,
        window,
        feature_groups: groups,
        batch_groups: 1,
    };
    Ok(emitter.one(Op::Convolution(Box::new(dimensions)), &[x, kernel], Shape::new(element, &dims)?))
}

/// The transpose of the convolution with this kernel and window, so the padding is what is cut from the result.
pub(crate) fn convolve_transposed(
    emitter: &mut Emitter,
    [x, kernel]: [Value; 2],
    window: &[WindowDimension],
    groups: usize,
) -> Result<Value> {
    let grouped = emitter.group(kernel, 0, groups)?;
    let swapped = emitter.move_dimension(grouped, 2, 1)?;
    let kernel = emitter.merge(swapped, 0..2)?;
    let transposed = window.iter().map(|window| WindowDimension {
        stride: 1,
        padding: (
            (span(window) - 1).saturating_sub(window.padding.0),
            (span(window) - 1).saturating_sub(window.padding.1),
        ),
        input_dilation: window.stride,
        reversed: true,
        ..*window
    });
    convolve(emitter, [x, kernel], transposed.collect(), groups)
}

/// For each axis of space, the `i64` coordinate that each element of the window has at each of its positions. Each is a
/// matrix, with a row for each element of the window.
pub(crate) fn coordinates(emitter: &mut Emitter, space: &[usize], window: &[WindowDimension]) -> Result<Vec<Value>> {
    let dims: Dims = window.iter().map(|window| window.size).chain(counts(space, window)?).collect();
    let rank = window.len();
    let coordinate = |(axis, window): (usize, &WindowDimension)| {
        let element = emitter.iota(ElementType::I64, &dims, axis)?;
        let position = emitter.iota(ElementType::I64, &dims, rank + axis)?;
        let at = emitter.compute(position * window.stride + element * window.window_dilation - window.padding.0)?;
        let at = emitter.merge(at, rank..2 * rank)?;
        emitter.merge(at, 0..rank)
    };
    window.iter().enumerate().map(coordinate).collect()
}
