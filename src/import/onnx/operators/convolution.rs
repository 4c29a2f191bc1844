//! The convolutions, and the windows that they share with pooling.

use super::dequantised;
use crate::diagnostic::ensure;
use crate::import::Result;
use crate::import::onnx::node::Node;
use crate::import::onnx::types;
use crate::ir::expand::activation;
use crate::ir::expand::contraction::einsum;
use crate::ir::expand::formula::Term;
use crate::ir::expand::indexing::scatter_at;
use crate::ir::expand::sampling::{Border, Interpolation, taps, weighted_taps};
use crate::ir::expand::windows::{POINT, convolve, convolve_transposed, coordinates, counts, span};
use crate::ir::{Emitter, Value};
use crate::ops::WindowDimension;
use crate::tensor::{BinaryOp, Dims};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum AutoPad {
    Given,
    /// An odd element of padding goes at the end.
    Upper,
    Lower,
    Valid,
}

impl AutoPad {
    pub(super) fn of(n: &Node<'_>) -> Result<Self> {
        use AutoPad::*;
        n.choice(
            "auto_pad",
            &[("NOTSET", Given), ("SAME_UPPER", Upper), ("SAME_LOWER", Lower), ("VALID", Valid), ("", Given)],
        )
    }

    fn share(self, total: i64) -> (i64, i64) {
        let less = total.div_euclid(2);
        if self == Self::Upper { (less, total - less) } else { (total - less, less) }
    }
}

/// The lengths of the axes after the batch and the channels.
pub(super) fn space(e: &Emitter, x: Value) -> Result<Dims> {
    ensure!(e.rank(x) >= 3, "{} has no axis after the batch and the channels", e.shape(x));
    Ok(Dims::from_slice(&e.dims(x)[2..]))
}

/// A window of these sizes, with the node's strides, dilations and explicit padding.
pub(super) fn given_window(n: &Node<'_>, sizes: &[usize]) -> Result<Vec<WindowDimension>> {
    let rank = sizes.len();
    let (strides, dilations, pads) =
        (n.sizes("strides", rank, 1)?, n.sizes("dilations", rank, 1)?, n.sizes("pads", 2 * rank, 0)?);
    ensure!(![sizes, &strides, &dilations].concat().contains(&0), "sizes, strides and dilations must be positive");
    let axis = |axis: usize| WindowDimension {
        size: sizes[axis],
        stride: strides[axis],
        window_dilation: dilations[axis],
        padding: (pads[axis] as i64, pads[rank + axis] as i64),
        ..POINT
    };
    Ok((0..rank).map(axis).collect())
}

/// As [`given_window`], with the padding that `auto_pad` asks for over `space`.
pub(super) fn window(n: &Node<'_>, space: &[usize], sizes: &[usize]) -> Result<Vec<WindowDimension>> {
    ensure!(space.len() == sizes.len(), "a window of {sizes:?} cannot slide over {space:?}");
    let (mut window, auto) = (given_window(n, sizes)?, AutoPad::of(n)?);
    for (window, &len) in window.iter_mut().zip(space) {
        let reach = (len.div_ceil(window.stride) as i64 - 1) * window.stride as i64 + span(window);
        window.padding = match auto {
            AutoPad::Given => window.padding,
            AutoPad::Valid => (0, 0),
            _ => auto.share((reach - len as i64).max(0)),
        };
    }
    Ok(window)
}

fn kernel_sizes(e: &Emitter, n: &Node<'_>, kernel: Value) -> Result<Dims> {
    let sizes = space(e, kernel)?;
    let stated = n.ints("kernel_shape")?.map(types::sizes).transpose()?;
    ensure!(stated.is_none_or(|stated| stated == sizes), "`kernel_shape` is not that of the weights, {sizes:?}");
    Ok(sizes)
}

pub(super) fn add_bias(e: &mut Emitter, y: Value, bias: Option<Value>) -> Result<Value> {
    let Some(bias) = bias else { return Ok(y) };
    e.expect_dims(bias, &[e.dim(y, 1)?], "the bias")?;
    let bias = e.broadcast(bias, &e.dims(y), &[1])?;
    e.compute(y + bias)
}

/// The window and the groups of the convolution that the node's attributes describe.
pub(super) fn geometry(e: &Emitter, n: &Node<'_>, [x, kernel]: [Value; 2]) -> Result<(Vec<WindowDimension>, usize)> {
    Ok((window(n, &space(e, x)?, &kernel_sizes(e, n, kernel)?)?, n.count("group", Some(1))?))
}

pub(super) fn conv(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let (window, groups) = geometry(e, n, n.inputs()?)?;
    let quantised = dequantised::convolve(e, n, &window, groups)?;
    let y = quantised.map_or_else(|| convolve(e, n.inputs()?, window, groups), Ok)?;
    add_bias(e, y, n.optional(2))
}

pub(super) fn transposed(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let [x, kernel] = n.inputs()?;
    let (space, auto, mut window) = (space(e, x)?, AutoPad::of(n)?, given_window(n, &kernel_sizes(e, n, kernel)?)?);
    let extra = n.sizes("output_padding", space.len(), 0)?;
    // Some exporters put the batch and the channels first.
    let wanted = n.ints("output_shape")?.map(types::sizes).transpose()?.unwrap_or_default();
    let wanted = &wanted[if wanted.len() == space.len() + 2 { 2 } else { 0 }..];
    ensure!(wanted.is_empty() || wanted.len() == space.len(), "`output_shape` must have {} numbers", space.len());
    for (axis, (window, &len)) in window.iter_mut().zip(&space).enumerate() {
        let whole = ((len as i64 - 1) * window.stride as i64 + extra[axis] as i64).saturating_add(span(window));
        let (low, high) = match (wanted.get(axis), auto) {
            (Some(&wanted), _) if wanted as i64 > whole => (0, whole - wanted as i64),
            (Some(&wanted), _) => auto.share(whole - wanted as i64),
            (None, AutoPad::Given) => window.padding,
            (None, AutoPad::Valid) => (0, 0),
            (None, _) => auto.share(whole - (len * window.stride) as i64),
        };
        window.padding = (low, high - extra[axis] as i64);
    }
    let y = convolve_transposed(e, [x, kernel], &window, n.count("group", Some(1))?)?;
    add_bias(e, y, n.optional(2))
}

pub(super) fn causal(e: &mut Emitter, n: &Node<'_>) -> Result<Vec<Value>> {
    let [x, kernel] = n.inputs()?;
    let ([batch, channels, len], [_, _, size]) = (e.lengths(x)?, e.lengths(kernel)?);
    ensure!(size > 0, "the kernel must not be empty");
    let window = WindowDimension { size, window_dilation: n.count("dilation", Some(1))?, ..POINT };
    let history = [batch, channels, types::size(span(&window) - 1)?];
    let past = n.optional(3).map_or_else(|| e.filled(e.element(x), 0.0, &history), Ok)?;
    e.expect_dims(past, &history, "`past_state`")?;
    let whole = e.concatenate(&[past, x], 2)?;
    let y = convolve(e, [whole, kernel], vec![window], channels.max(1))?;
    let mut y = add_bias(e, y, n.optional(2))?;
    if n.choice("activation", &[("none", false), ("silu", true), ("swish", true)])? {
        y = e.compute(activation::swish(y, 1.0))?;
    }
    Ok(vec![y, e.narrow(whole, 2, len, history[2])?])
}

/// Samples the input under each element of each window, and multiplies those columns by the kernel.
pub(super) fn deformable(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let [x, kernel, offsets] = n.inputs()?;
    let (space, window) = (space(e, x)?, given_window(n, &kernel_sizes(e, n, kernel)?)?);
    let (groups, offset_groups) = (n.count("group", Some(1))?, n.count("offset_group", Some(1))?);
    let (batch, bases) = (e.dim(x, 0)?, coordinates(e, &space, &window)?);
    let ([size, points], sets) = (e.lengths(bases[0])?, batch * offset_groups);
    let offsets = e.regroup(offsets, 0..e.rank(offsets), &[sets, size, space.len(), points])?;
    let mut axes = Vec::new();
    for (axis, base) in bases.into_iter().enumerate() {
        let offset = e.pick(offsets, 2, axis)?;
        let at = e.compute(offset + base.to(e.element(x)))?;
        let at = e.merge(at, 1..3)?;
        axes.push(taps(e, at, space[axis], Interpolation::Linear, Border::Zeros)?);
    }
    let images = e.group(x, 1, offset_groups)?;
    let images = e.merge(images, 0..2)?;
    let terms = weighted_taps(e, images, &axes)?;
    let mut columns = e.reduce(BinaryOp::Add, terms, &[3])?;
    if let Some(mask) = n.optional(4) {
        let mask = e.regroup(mask, 0..e.rank(mask), &[sets, 1, size * points])?;
        columns = e.compute(columns * mask)?;
    }
    let filters = e.merge(kernel, 1..e.rank(kernel))?;
    let filters = e.group(filters, 0, groups)?;
    let columns = e.regroup(columns, 0..3, &[batch, groups, e.dim(filters, 2)?, points])?;
    let y = einsum(e, "gmk,ngkp->ngmp", &[filters, columns])?;
    let y = e.regroup(y, 1..4, &[&[e.dim(kernel, 0)?], &counts(&space, &window)?[..]].concat())?;
    add_bias(e, y, n.optional(3))
}

pub(super) fn columns_to_image(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let (columns, space) = (n.input(0)?, n.known_sizes(e, 1, "image_shape")?);
    let window = given_window(n, &n.known_sizes(e, 2, "block_shape")?)?;
    ensure!(window.len() <= crate::diagnostic::limits::MOST_RANK, "the image has too many axes");
    let at = coordinates(e, &space, &window)?;
    let at = e.stack(&at, 2)?;
    let ([batch, depth, _], size) = (e.lengths(columns)?, e.dim(at, 0)?);
    let columns = e.regroup(columns, 1..2, &[depth / size, size])?;
    let updates = e.transpose(columns, &[2, 3, 0, 1])?;
    let blank = e.filled(e.element(columns), 0.0, &[&space[..], &[batch, depth / size]].concat())?;
    let image = scatter_at(e, [blank, at, updates], Some(BinaryOp::Add))?;
    e.transpose(image, &(space.len()..space.len() + 2).chain(0..space.len()).collect::<Dims>())
}
