//! The operators that reshape, cut, join and pad.

use crate::diagnostic::ensure;
use crate::import::Result;
use crate::import::onnx::node::Node;
use crate::import::onnx::node::missing;
use crate::import::onnx::types;
use crate::ir::expand::formula::{Term, common_dims};
use crate::ir::expand::indexing::take;
use crate::ir::expand::movement;
use crate::ir::{Emitter, Value};
use crate::tensor::{Dims, ElementType, Shape, UnaryOp};

/// The axes in a list, or the first `count` if there is no list.
pub(super) fn axes_or_first(list: Option<&[i64]>, count: usize, rank: usize) -> Result<Dims> {
    types::axes(&list.map_or_else(|| (0..count as i64).collect(), <[i64]>::to_vec), rank)
}

pub(super) fn reshape(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let (x, wanted) = (n.input(0)?, n.known_ints(e, 1)?.ok_or_else(|| missing("shape"))?);
    let (from, keeps_zero) = (e.shape(x).clone(), n.flag("allowzero", false)?);
    let len = |(axis, &len): (usize, &i64)| match len {
        0 if !keeps_zero => e.dim(x, axis),
        -1 => Ok(1),
        _ => types::size(len),
    };
    let mut dims = wanted.iter().enumerate().map(len).collect::<Result<Dims>>()?;
    let mut open = (0..dims.len()).filter(|&axis| wanted[axis] == -1);
    if let Some(axis) = open.next() {
        dims[axis] = from.len() / Shape::new(from.element_type(), &dims)?.len().max(1);
    }
    let fits = open.next().is_none() && Shape::new(from.element_type(), &dims)?.len() == from.len();
    ensure!(fits, "{from} cannot be reshaped to {wanted:?}");
    e.reshape(x, &dims)
}

pub(super) fn flatten(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let x = n.input(0)?;
    let dims = e.dims(x);
    let axis = if n.int("axis", 1)? == dims.len() as i64 { dims.len() } else { n.axis(1, dims.len())? };
    e.reshape(x, &[dims[..axis].iter().product(), dims[axis..].iter().product()])
}

pub(super) fn squeeze(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let x = n.input(0)?;
    let dims = e.dims(x);
    let axes = match n.moved_list(e, "axes", 1, 13)? {
        Some(axes) if n.opset >= 13 || !axes.is_empty() => types::axes(&axes, dims.len())?,
        _ => (0..dims.len()).filter(|&axis| dims[axis] == 1).collect(),
    };
    ensure!(axes.iter().all(|&axis| dims[axis] == 1), "the axes {axes:?} of {} do not all have length 1", e.shape(x));
    e.reshape(x, &(0..dims.len()).filter(|axis| !axes.contains(axis)).map(|axis| dims[axis]).collect::<Dims>())
}

pub(super) fn unsqueeze(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let (x, axes) = (n.input(0)?, n.moved_list(e, "axes", 1, 13)?.ok_or_else(|| missing("axes"))?);
    let mut dims = e.dims(x);
    let mut axes = types::axes(&axes, dims.len() + axes.len())?;
    axes.sort_unstable();
    axes.into_iter().for_each(|axis| dims.insert(axis, 1));
    e.reshape(x, &dims)
}

pub(super) fn transpose(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let x = n.input(0)?;
    let rank = e.rank(x);
    e.transpose(x, &n.ints("perm")?.map_or_else(|| Ok((0..rank).rev().collect()), |order| types::axes(order, rank))?)
}

pub(super) fn expand(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let x = n.input(0)?;
    e.expand(x, &common_dims(&e.dims(x), &n.known_sizes(e, 1, "shape")?)?)
}

pub(super) fn tile(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let (mut x, repeats) = (n.input(0)?, n.known_sizes(e, 1, "repeats")?);
    ensure!(repeats.len() == e.rank(x), "it needs one count for each axis of {}", e.shape(x));
    for (axis, times) in repeats.into_iter().enumerate().filter(|&(_, times)| times != 1) {
        x = e.unsqueeze(x, axis)?;
        x = e.repeat(x, axis, times)?;
        x = e.merge(x, axis..axis + 2)?;
    }
    Ok(x)
}

pub(super) fn concat(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let axis = n.optional_int("axis")?.ok_or_else(|| missing("axis"))?;
    let axis = types::axis(axis, e.rank(n.input(0)?))?;
    e.concatenate(&n.inputs_from(0)?, axis)
}

pub(super) fn split(e: &mut Emitter, n: &Node<'_>) -> Result<Vec<Value>> {
    let x = n.input(0)?;
    let (axis, count) = (n.axis(0, e.rank(x))?, n.outputs.len());
    ensure!(n.count("num_outputs", Some(count as i64))? == count, "`num_outputs` is not its number of outputs");
    let len = e.dim(x, axis)?;
    let lengths = match n.moved_list(e, "split", 1, 13)?.filter(|lengths| !lengths.is_empty()) {
        Some(lengths) => types::sizes(&lengths)?,
        None => {
            ensure!(n.opset >= 18 || len % count == 0, "{len} positions cannot be cut into {count} equal parts");
            let most = len.div_ceil(count);
            (0..count).map(|part| most.min(len.saturating_sub(part * most))).collect()
        }
    };
    let fits = lengths.len() == count && lengths.iter().sum::<usize>() == len;
    ensure!(fits, "{lengths:?} are not {count} parts of {len} positions");
    let mut end = 0;
    let part = |len| {
        end += len;
        e.narrow(x, axis, end - len, len)
    };
    lengths.into_iter().map(part).collect()
}

pub(super) fn slice(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let mut x = n.input(0)?;
    let starts = n.moved_list(e, "starts", 1, 10)?.ok_or_else(|| missing("starts"))?;
    let ends = n.moved_list(e, "ends", 2, 10)?.ok_or_else(|| missing("ends"))?;
    let axes = axes_or_first(n.moved_list(e, "axes", 3, 10)?.as_deref(), starts.len(), e.rank(x))?;
    let steps = n.known_ints(e, 4)?.unwrap_or_else(|| vec![1; starts.len()]);
    ensure!([ends.len(), axes.len(), steps.len()] == [starts.len(); 3], "its lists must have equal lengths");
    let dims = e.dims(x);
    let [mut first, mut limits, mut strides] =
        [Dims::from_elem(0, dims.len()), dims.clone(), Dims::from_elem(1, dims.len())];
    for (index, axis) in axes.into_iter().enumerate() {
        let (len, step) = (dims[axis] as i64, steps[index]);
        ensure!(step != 0, "a step must not be 0");
        let [start, end] = [starts[index], ends[index]].map(|at| if at < 0 { at + len } else { at });
        let [start, end] = if step > 0 || len == 0 {
            [start.clamp(0, len), end.clamp(0, len)]
        } else {
            x = e.reverse(x, axis);
            [len - 1 - start.clamp(0, len - 1), len - 1 - end.clamp(-1, len - 1)]
        };
        (first[axis], limits[axis]) = (start as usize, end.max(start) as usize);
        strides[axis] = step.unsigned_abs().min(len as u64 + 1) as usize;
    }
    movement::slice(e, x, [first, limits, strides])
}

#[derive(Clone, Copy, PartialEq)]
enum Padding {
    Constant,
    Reflect,
    Edge,
    Wrap,
}

pub(super) fn pad(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    use Padding::*;
    let (mut x, pads) = (n.input(0)?, n.moved_list(e, "pads", 1, 11)?.ok_or_else(|| missing("pads"))?);
    let mode = n.choice("mode", &[("constant", Constant), ("reflect", Reflect), ("edge", Edge), ("wrap", Wrap)])?;
    let axes = axes_or_first(n.known_ints(e, 3)?.as_deref(), e.rank(x), e.rank(x))?;
    ensure!(pads.len() == 2 * axes.len(), "it needs two pads for each of {} axes, but has {pads:?}", axes.len());
    pads.iter().try_for_each(|pad| types::size(pad.saturating_abs()).map(drop))?;
    let fill = match n.optional(2).filter(|&fill| !e.shape(fill).is_empty()) {
        Some(fill) => e.reshape(fill, &[])?,
        None => e.filled(e.element(x), if n.opset < 11 { n.float("value", 0.0)? } else { 0.0 }, &[])?,
    };
    for (index, &axis) in axes.iter().enumerate() {
        let ends = [pads[index], pads[axes.len() + index]];
        if mode == Constant {
            x = e.pad_with(x, axis, ends, fill)?;
        } else {
            x = e.pad_with(x, axis, ends.map(|end| end.min(0)), fill)?;
            x = pad_with_itself(e, x, axis, ends.map(|end| end.max(0) as usize), mode)?;
        }
    }
    Ok(x)
}

fn pad_with_itself(e: &mut Emitter, x: Value, axis: usize, [low, high]: [usize; 2], mode: Padding) -> Result<Value> {
    let len = e.dim(x, axis)?;
    if low + high == 0 {
        return Ok(x);
    }
    ensure!(len > 0, "an empty axis has nothing to be padded with");
    let (before, after) = if mode == Padding::Edge || len == 1 {
        let (first, last) = (e.narrow(x, axis, 0, 1)?, e.narrow(x, axis, len - 1, 1)?);
        (e.repeat(first, axis, low)?, e.repeat(last, axis, high)?)
    } else if low.max(high) >= len {
        // The padding holds the whole axis more than once.
        let period = if mode == Padding::Wrap { len } else { 2 * (len - 1) };
        let mut at = (e.positions(ElementType::I64, low + len + high, 0)? + (period - low % period)) % period;
        if mode == Padding::Reflect {
            at = (len - 1).formula() - (at - (len - 1)).apply(UnaryOp::Abs);
        }
        let at = e.compute(at)?;
        return take(e, x, at, axis, 0);
    } else if mode == Padding::Wrap {
        (e.narrow(x, axis, len - low, low)?, e.narrow(x, axis, 0, high)?)
    } else {
        let mirrored = e.reverse(x, axis);
        (e.narrow(mirrored, axis, len - 1 - low, low)?, e.narrow(mirrored, axis, 1, high)?)
    };
    e.concatenate(&[before, x, after], axis)
}

pub(super) fn center_crop_pad(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let (mut x, lengths) = (n.input(0)?, n.known_sizes(e, 1, "shape")?);
    let (axes, zero) = (axes_or_first(n.ints("axes")?, e.rank(x), e.rank(x))?, e.filled(e.element(x), 0.0, &[])?);
    ensure!(axes.len() == lengths.len(), "it needs one length for each axis");
    for (axis, len) in axes.into_iter().zip(lengths) {
        let growth = len as i64 - e.dim(x, axis)? as i64;
        x = e.pad_with(x, axis, [growth / 2, growth - growth / 2], zero)?;
    }
    Ok(x)
}

/// The side of a block, and whether the channel varies faster than the place in the block.
fn block(n: &Node<'_>) -> Result<(usize, bool)> {
    Ok((n.count("blocksize", None)?, n.choice("mode", &[("DCR", true), ("CRD", false)])?))
}

pub(super) fn depth_to_space(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let (x, (side, channel_last)) = (n.input(0)?, block(n)?);
    let [batch, depth, height, width] = e.lengths(x)?;
    let channels = depth / (side * side);
    let (parts, order) = match channel_last {
        true => ([side, side, channels], [0, 3, 4, 1, 5, 2]),
        false => ([channels, side, side], [0, 1, 4, 2, 5, 3]),
    };
    let x = e.regroup(x, 1..2, &parts)?;
    let x = e.transpose(x, &order)?;
    e.reshape(x, &[batch, channels, height * side, width * side])
}

pub(super) fn space_to_depth(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let (x, (side, channel_last)) = (n.input(0)?, block(n)?);
    let [_, _, height, width] = e.lengths(x)?;
    let x = e.regroup(x, 2..4, &[height / side, side, width / side, side])?;
    let x = e.transpose(x, if channel_last { &[0, 3, 5, 1, 2, 4] } else { &[0, 1, 3, 5, 2, 4] })?;
    e.merge(x, 1..4)
}
