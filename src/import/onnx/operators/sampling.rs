//! The operators that read an image at coordinates given at run time.

use super::convolution::space;
use crate::diagnostic::ensure;
use crate::import::Result;
use crate::import::onnx::node::Node;
use crate::ir::expand::contraction::einsum;
use crate::ir::expand::formula::{Formula, Term};
use crate::ir::expand::indexing::take;
use crate::ir::expand::sampling::{Border, Interpolation, fold_back, taps, weighted_taps};
use crate::ir::{Emitter, Value};
use crate::tensor::ElementType::I64;
use crate::tensor::UnaryOp::{Ceil, Floor, RoundAway};
use crate::tensor::{BinaryOp, Relation};

pub(super) fn affine_grid(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let (theta, dims, aligned) = (n.input(0)?, n.known_sizes(e, 1, "size")?, n.flag("align_corners", false)?);
    ensure!(matches!(dims.len(), 4 | 5), "`size` must have 4 or 5 numbers");
    let (space, element) = (&dims[2..], e.element(theta));
    e.expect_dims(theta, &[dims[0], space.len(), space.len() + 1], "`theta`")?;
    let mut coordinates = Vec::new();
    for (axis, &len) in space.iter().enumerate().rev() {
        let at = e.iota(element, space, axis)?;
        coordinates.push(e.compute(if aligned { at * 2 / (len.max(2) - 1) - 1 } else { (at * 2 + 1) / len - 1 })?);
    }
    coordinates.push(e.filled(element, 1.0, space)?);
    let points = e.stack(&coordinates, space.len())?;
    einsum(e, "...k,nck->n...c", &[points, theta])
}

pub(super) fn grid_sample(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    use Interpolation::*;
    let ([given, grid], aligned) = (n.inputs()?, n.flag("align_corners", false)?);
    let (linear, cubic) = if n.opset < 20 { ("bilinear", "bicubic") } else { ("linear", "cubic") };
    let how = n.choice("mode", &[(linear, Linear), ("nearest", Nearest), (cubic, Cubic)])?;
    let mirror = Border::Mirror(if aligned { 0.0 } else { 0.5 });
    let border =
        n.choice("padding_mode", &[("zeros", Border::Zeros), ("border", Border::Edge), ("reflection", mirror)])?;
    let (space, dims) = (space(e, given)?, e.dims(grid));
    let rank = space.len();
    ensure!(
        dims.len() == rank + 2 && dims[rank + 1] == rank,
        "{} is not a grid over {}",
        e.shape(grid),
        e.shape(given)
    );
    let x = if e.element(given).is_float() { given } else { e.convert(given, e.element(grid)) };
    let points = e.merge(grid, 1..rank + 1)?;
    let mut axes = Vec::new();
    for (axis, &len) in space.iter().enumerate() {
        let at = e.pick(points, 2, rank - 1 - axis)?.to(e.element(x)) + 1;
        let mut at = e.compute(if aligned { at / 2 * (len as f64 - 1.0) } else { (at * len - 1) / 2 })?;
        // As in PyTorch, a cubic's point stays where it is, and only its taps are brought back.
        if how != Cubic {
            at = e.compute(fold_back(at, len, border))?;
        }
        axes.push(taps(e, at, len, how, border)?);
    }
    let terms = weighted_taps(e, x, &axes)?;
    let y = e.reduce(BinaryOp::Add, terms, &[3])?;
    e.regroup(y, 2..3, &dims[1..=rank]).map(|y| e.convert(y, e.element(given)))
}

pub(super) fn roi_align(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let [x, regions, images] = n.inputs()?;
    let ([batch, _, height, width], [count, _], element) = (e.lengths(x)?, e.lengths(regions)?, e.element(x));
    ensure!(
        n.int("sampling_ratio", 0)? > 0,
        "the number of its samples depends on the data: export it with a `sampling_ratio`"
    );
    let (samples, scale) = (n.count("sampling_ratio", None)?, n.float("spatial_scale", 1.0)?);
    let modes = [("half_pixel", true), ("output_half_pixel", false)];
    let is_centred = n.opset >= 16 && n.choice("coordinate_transformation_mode", &modes)?;
    let bins = [n.count("output_height", Some(1))?, n.count("output_width", Some(1))?];
    let dims = [count, bins[0], bins[1], samples, samples];
    let points = |e: &mut Emitter, at: Formula| {
        let at = e.compute(at).and_then(|at| e.expand(at, &dims))?;
        e.merge(at, 0..5).and_then(|at| e.unsqueeze(at, 0))
    };
    // The batch is read as one more axis of space, so that no image is copied for each region.
    let image = e.starting_at(images, 0, 5)?;
    let image = points(e, image.to(element))?;
    let (mut axes, mut outside) = (vec![taps(e, image, batch, Interpolation::Nearest, Border::Edge)?], Vec::new());
    for (axis, len) in [height, width].into_iter().enumerate() {
        let [start, end] =
            [1, 3].map(|column| e.pick(regions, 1, column - axis).and_then(|at| e.starting_at(at, 0, 5)));
        let (start, end) = (start? * scale, end? * scale);
        let size = end - start.clone();
        let (start, size) = if is_centred { (start - 0.5, size) } else { (start, size.at_least(1)) };
        let within =
            e.positions(element, bins[axis], 3 - axis)? + (e.positions(element, samples, 1 - axis)? + 0.5) / samples;
        let at = points(e, start + size / bins[axis] * within)?;
        outside.push(e.unsqueeze(at, 2).map(|at| at.below(-1) | at.above(len))?);
        let at = e.compute(fold_back(at, len, Border::Edge))?;
        axes.push(taps(e, at, len, Interpolation::Linear, Border::Edge)?);
    }
    let channels = e.move_dimension(x, 1, 0).and_then(|x| e.unsqueeze(x, 0))?;
    let terms = weighted_taps(e, channels, &axes)?;
    let terms = e.compute((outside.remove(0) | outside.remove(0)).choose(0, terms))?;
    let terms = e.regroup(terms, 2..3, &dims)?;
    let y = match n.choice("mode", &[("avg", BinaryOp::Add), ("max", BinaryOp::Maximum)])? {
        BinaryOp::Add => e.reduce(BinaryOp::Add, terms, &[0, 5, 6, 7])? / (samples * samples),
        op => e.reduce(op, terms, &[0, 5, 6, 7])?.formula(),
    };
    e.compute(y).and_then(|y| e.move_dimension(y, 0, 1))
}

/// Takes the largest of each bin's columns, and then of its rows. An empty bin gives 0.
pub(super) fn max_roi_pool(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let [x, regions] = n.inputs()?;
    let (dims, element, bins) = (e.lengths::<4>(x)?, e.element(x), n.sizes("pooled_shape", 2, 0)?);
    ensure!(
        !bins.contains(&0) && e.lengths::<2>(regions)?[1] == 5,
        "it needs `pooled_shape`, and 5 numbers for each region"
    );
    let images = e.pick(regions, 1, 0).map(|images| e.convert(images, I64))?;
    let (mut y, mut filled, scale) = (take(e, x, images, 0, 0)?, Vec::new(), n.float("spatial_scale", 1.0)?);
    for axis in [1, 0] {
        let [start, end] = [2, 4].map(|column| {
            let at = e.pick(regions, 1, column - axis).and_then(|at| e.starting_at(at, 0, 5))?;
            e.compute((at * scale).apply(RoundAway))
        });
        let start = start?;
        let size = e.compute((end? - start + 1).at_least(1) / bins[axis])?;
        let (bin, at) = (e.positions(element, bins[axis], 1)?, e.positions(element, dims[2 + axis], 0)?);
        let (first, limit) = ((bin * size).apply(Floor) + start, ((bin + 1) * size).apply(Ceil) + start);
        let inside = e.compute(at.is(Relation::GreaterOrEqual, first) & at.below(limit))?;
        let rows = e.unsqueeze(y, 3)?;
        let rows = e.compute(inside.choose(rows, f64::NEG_INFINITY))?;
        let (largest, any) = (e.reduce(BinaryOp::Maximum, rows, &[4])?, e.reduce(BinaryOp::Or, inside, &[4])?);
        y = e.move_dimension(largest, 3, 2)?;
        filled.push(e.move_dimension(any, 3, 2 + axis)?);
    }
    e.compute((filled[0] & filled[1]).choose(y, 0))
}
