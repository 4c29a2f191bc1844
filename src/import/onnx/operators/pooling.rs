//! Pooling over windows and over whole images.

use super::convolution::{self, AutoPad, space};
use super::reduction;
use crate::diagnostic::ensure;
use crate::import::Result;
use crate::import::onnx::node::Node;
use crate::import::onnx::node::missing;
use crate::import::onnx::types;
use crate::ir::expand::formula::Term;
use crate::ir::expand::indexing::scatter_at;
use crate::ir::expand::reduction::{extremes, keeping, mean};
use crate::ir::expand::windows::{over_all_axes, pool, span};
use crate::ir::{Emitter, Value};
use crate::ops::WindowDimension;
use crate::tensor::ElementType::I64;
use crate::tensor::{BinaryOp, Dims};

fn kernel_shape(n: &Node<'_>) -> Result<Dims> {
    types::sizes(n.ints("kernel_shape")?.ok_or_else(|| missing("kernel_shape"))?)
}

/// The node's window, and how much of the padding at the end of each axis is there only for `ceil_mode`.
fn window(e: &Emitter, n: &Node<'_>, x: Value) -> Result<(Vec<WindowDimension>, Vec<i64>)> {
    let space = space(e, x)?;
    let mut window = convolution::window(n, &space, &kernel_shape(n)?)?;
    let rounds_up = n.flag("ceil_mode", false)? && AutoPad::of(n)? != AutoPad::Valid;
    let overhang = |(window, &len): (&mut WindowDimension, &usize)| {
        let (end, stride) = (len as i64 + window.padding.0, window.stride as i64);
        let room = end + window.padding.1 - span(window);
        let extra = (-room).rem_euclid(stride);
        // The added window must start within the input or the padding before it.
        let extra = if rounds_up && room + extra < end { extra } else { 0 };
        window.padding.1 += extra;
        extra
    };
    let overhangs = window.iter_mut().zip(&space).map(overhang).collect();
    Ok((window, overhangs))
}

pub(super) fn max(e: &mut Emitter, n: &Node<'_>) -> Result<Vec<Value>> {
    let (x, column_major) = (n.input(0)?, n.flag("storage_order", false)?);
    let (window, dims) = (window(e, n, x)?.0, e.dims(x));
    if !n.wants(1) {
        return Ok(vec![pool(e, BinaryOp::Maximum, x, &window)?]);
    }
    let order: Dims =
        if column_major { (0..2).chain((2..dims.len()).rev()).collect() } else { (0..dims.len()).collect() };
    let positions = e.positions(I64, e.shape(x).len(), 0)?;
    let positions = e.reshape(positions, &order.iter().map(|&axis| dims[axis]).collect::<Dims>())?;
    let positions = e.transpose(positions, &order)?;
    let (op, dims) = over_all_axes(e, x, &window)?;
    Ok(extremes(e, op, [x, positions], true, &dims)?.to_vec())
}

pub(super) fn average(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let (x, counts_padding) = (n.input(0)?, n.flag("count_include_pad", false)?);
    let (window, overhangs) = window(e, n, x)?;
    let total = pool(e, BinaryOp::Add, x, &window)?;
    let (mut counted, mut over_counted) = (space(e, x)?, window.clone());
    if counts_padding {
        for ((len, window), overhang) in counted.iter_mut().zip(&mut over_counted).zip(overhangs) {
            *len += types::size(window.padding.0 + window.padding.1 - overhang)?;
            window.padding = (0, overhang);
        }
    }
    if over_counted.iter().all(|window| window.padding == (0, 0)) {
        return e.compute(total / window.iter().map(|window| window.size as f64).product::<f64>());
    }
    let ones = e.filled(e.element(x), 1.0, &counted)?;
    let counts = pool(e, BinaryOp::Add, ones, &over_counted)?;
    e.compute(total / counts.at_least(1))
}

pub(super) fn norm(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let x = n.input(0)?;
    let window = window(e, n, x)?.0;
    reduction::norm_by(e, x, n.count("p", Some(2))?, |e, powers| pool(e, BinaryOp::Add, powers, &window))
}

/// The input, and its axes of space.
fn image(e: &Emitter, n: &Node<'_>) -> Result<(Value, Dims)> {
    n.input(0).map(|x| (x, (2..e.rank(x)).collect()))
}

pub(super) fn global_max(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    image(e, n).and_then(|(x, axes)| keeping(e, BinaryOp::Maximum, x, &axes))
}

pub(super) fn global_average(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    image(e, n).and_then(|(x, axes)| mean(e, x, &axes))
}

pub(super) fn global_norm(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    image(e, n).and_then(|(x, axes)| reduction::norm(e, x, &axes, n.count("p", Some(2))?))
}

pub(super) fn max_unpool(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let [x, positions] = n.inputs()?;
    let (window, mut dims) = (convolution::given_window(n, &kernel_shape(n)?)?, e.dims(x));
    ensure!(window.len() + 2 == dims.len(), "`kernel_shape` must have a size for each axis of space");
    for (len, window) in dims[2..].iter_mut().zip(&window) {
        let reach = ((*len as i64 - 1) * window.stride as i64).saturating_add(span(window));
        *len = types::size(reach - window.padding.0 - window.padding.1)?;
    }
    if n.optional(2).is_some() {
        dims = n.known_sizes(e, 2, "output_shape")?;
    }
    let blank = e.filled(e.element(x), 0.0, &dims)?;
    let (blank, at) = (e.merge(blank, 0..dims.len())?, e.unsqueeze(positions, e.rank(positions))?);
    let filled = scatter_at(e, [blank, at, x], None)?;
    e.reshape(filled, &dims)
}
