//! `Resize` and `Upsample`. Each axis is resampled in turn, by tables that are worked out when loading.

use super::movement::axes_or_first;
use crate::diagnostic::ensure;
use crate::import::Result;
use crate::import::onnx::node::Node;
use crate::import::onnx::node::missing;
use crate::import::onnx::types;
use crate::ir::expand::formula::Term;
use crate::ir::expand::indexing::take;
use crate::ir::{Emitter, Value};
use crate::tensor::ElementType::{Bool, F64, I32};
use crate::tensor::{BinaryOp, Scalar, Shape, UnaryOp};

/// What becomes of one axis.
#[derive(Clone, Copy)]
struct Stretch {
    from: f64,
    to: f64,
    /// It need not be `to / from`, since `to` is rounded.
    scale: f64,
    /// The part of the axis that is cropped, as shares of the whole.
    region: [f64; 2],
}

/// Maps a position of the result to a coordinate of the input.
type Source = fn(f64, &Stretch) -> f64;

const ASYMMETRIC: Source = |at, axis| at / axis.scale;
const HALF_PIXEL: Source = |at, axis| (at + 0.5) / axis.scale - 0.5;
const CROP: &str = "tf_crop_and_resize";

const SOURCES: [(&str, Source); 7] = [
    ("half_pixel", HALF_PIXEL),
    ("half_pixel_symmetric", |at, axis| HALF_PIXEL(at, axis) + (axis.from - axis.to / axis.scale) / 2.0),
    ("pytorch_half_pixel", |at, axis| if axis.to > 1.0 { HALF_PIXEL(at, axis) } else { 0.0 }),
    ("align_corners", |at, axis| at * (axis.from - 1.0) / (axis.to - 1.0).max(1.0)),
    ("asymmetric", ASYMMETRIC),
    ("tf_half_pixel_for_nn", |at, axis| (at + 0.5) / axis.scale),
    (CROP, |at, &Stretch { from, to, region: [start, end], .. }| {
        (start + (end - start) * if to > 1.0 { at / (to - 1.0) } else { 0.5 }) * (from - 1.0)
    }),
];

/// Chooses the one scale that all axes get, if they are to keep their ratio.
type Policy = Option<fn(f64, f64) -> f64>;

type Rounding = fn(f64, &Stretch) -> f64;

const ROUNDINGS: [(&str, Rounding); 4] = [
    ("round_prefer_floor", |at, _| (at - 0.5).ceil()),
    ("round_prefer_ceil", |at, _| (at + 0.5).floor()),
    ("floor", |at, _| at.floor()),
    ("ceil", |at, _| at.ceil()),
];

#[derive(Clone, Copy)]
enum Filter {
    Nearest(Rounding),
    Linear,
    Cubic(f64),
}

impl Filter {
    fn weight(self, distance: f64) -> f64 {
        match (self, distance.abs()) {
            (Self::Cubic(a), d @ ..=1.0) => ((a + 2.0) * d - (a + 3.0)) * d * d + 1.0,
            (Self::Cubic(a), d @ ..2.0) => (((d - 5.0) * d + 8.0) * d - 4.0) * a,
            (_, d) => (1.0 - d).max(0.0),
        }
    }
}

struct Method {
    source: Source,
    filter: Filter,
    antialias: bool,
    excludes_outside: bool,
    /// The value of the points outside the input, when cropping.
    outside: Option<f64>,
}

/// `Upsample`, and `Resize` of opset 10.
pub(super) fn upsample(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let scales = match n.opset {
        ..9 => n.floats("scales")?.map(|scales| scales.iter().map(|&scale| scale.into()).collect()),
        _ => n.known_floats(e, 1)?,
    };
    let (x, scales) = (n.input(0)?, scales.ok_or_else(|| missing("scales"))?);
    ensure!(scales.len() == e.rank(x), "it needs a scale for each axis of {}", e.shape(x));
    let nearest = Filter::Nearest(|at, axis| if axis.scale < 1.0 { at.ceil() } else { at.floor() });
    let filter = n.choice("mode", &[("nearest", nearest), ("linear", Filter::Linear), ("bilinear", Filter::Linear)])?;
    let method = Method { source: ASYMMETRIC, filter, antialias: false, excludes_outside: false, outside: None };
    let axes = e.dims(x).into_iter().zip(scales).map(|(len, scale)| scaled(len as f64, scale)).enumerate().collect();
    method.apply(e, x, axes)
}

fn scaled(from: f64, scale: f64) -> Stretch {
    // In single precision, 10 times the float nearest 0.7 is 7, which is what its author meant.
    Stretch { from, to: f64::from((from * scale) as f32).floor(), scale, region: [0.0, 1.0] }
}

pub(super) fn resize(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    if n.opset < 11 {
        return upsample(e, n);
    }
    let (x, crops) = (n.input(0)?, n.text("coordinate_transformation_mode")? == Some(CROP));
    let (nearest, cubic) =
        (Filter::Nearest(n.choice("nearest_mode", &ROUNDINGS)?), Filter::Cubic(n.float("cubic_coeff_a", -0.75)?));
    let method = Method {
        source: n.choice("coordinate_transformation_mode", &SOURCES)?,
        filter: n.choice("mode", &[("nearest", nearest), ("linear", Filter::Linear), ("cubic", cubic)])?,
        antialias: n.flag("antialias", false)?,
        excludes_outside: n.flag("exclude_outside", false)?,
        outside: Some(n.float("extrapolation_value", 0.0)?).filter(|_| crops),
    };
    let (dims, axes) = (e.dims(x), axes_or_first(n.ints("axes")?, e.rank(x), e.rank(x))?);
    let (scales, sizes) = (n.known_floats(e, 2)?.unwrap_or_default(), n.known_floats(e, 3)?.unwrap_or_default());
    let one_list = scales.len() + sizes.len() == axes.len() && (scales.is_empty() || sizes.is_empty());
    ensure!(one_list, "it needs either a scale or a size for each of {} axes", axes.len());
    let stretch = |(index, &axis): (usize, &usize)| match (dims[axis] as f64, sizes.get(index)) {
        (from, Some(&to)) => Stretch { from, to, scale: to / from, region: [0.0, 1.0] },
        (from, None) => scaled(from, scales[index]),
    };
    let mut stretches: Vec<_> = axes.iter().enumerate().map(stretch).collect();
    let policies: [(_, Policy); 3] =
        [("stretch", None), ("not_larger", Some(f64::min)), ("not_smaller", Some(f64::max))];
    if let Some(choose) = n.choice("keep_aspect_ratio_policy", &policies)?.filter(|_| !sizes.is_empty()) {
        let scale = stretches.iter().map(|axis| axis.scale).fold(f64::NAN, choose);
        stretches.iter_mut().for_each(|axis| (axis.scale, axis.to) = (scale, (scale * axis.from).round()));
    }
    // The region has no effect unless it crops.
    if n.optional(1).is_some() && crops {
        let region = n.known_floats(e, 1)?.unwrap_or_default();
        ensure!(region.len() == 2 * axes.len(), "`roi` must have a start and an end for each of {} axes", axes.len());
        stretches.iter_mut().enumerate().for_each(|(at, axis)| axis.region = [region[at], region[axes.len() + at]]);
    }
    method.apply(e, x, axes.into_iter().zip(stretches).collect())
}

impl Method {
    fn apply(&self, e: &mut Emitter, given: Value, mut axes: Vec<(usize, Stretch)>) -> Result<Value> {
        let element = e.element(given);
        let blends_integers = !element.is_float() && !matches!(self.filter, Filter::Nearest(_));
        let mut x = if blends_integers { e.convert(given, F64) } else { given };
        // The axes that shrink go first, which leaves the others less to do.
        axes.sort_by(|a, b| a.1.scale.total_cmp(&b.1.scale));
        for (axis, stretch) in &axes {
            x = self.resample(e, x, *axis, stretch)?;
        }
        for (axis, stretch) in &axes {
            let Some(fill) = self.outside else { break };
            let is_inside = |at| (0.0..=stretch.from - 1.0).contains(&(self.source)(at as f64, stretch));
            let inside =
                e.table(Shape::new(Bool, &[stretch.to as usize])?, |at| Scalar::from_bits(Bool, is_inside(at).into()))?;
            let inside = e.starting_at(inside, *axis, e.rank(x))?;
            x = e.compute(inside.choose(x, fill))?;
        }
        if blends_integers { e.compute(x.apply(UnaryOp::RoundEven).to(element)) } else { Ok(x) }
    }

    fn resample(&self, e: &mut Emitter, x: Value, axis: usize, stretch: &Stretch) -> Result<Value> {
        const LONGEST: usize = 1 << 22;
        let (from, to) = (stretch.from as usize, types::size(stretch.to as i64)?);
        if to == 0 || from == to && stretch.scale == 1.0 && stretch.region == [0.0, 1.0] {
            return e.narrow(x, axis, 0, to);
        }
        ensure!(from > 0 && stretch.scale > 0.0 && to <= LONGEST, "an axis of {from} cannot be resized to {to}");
        let source = |at: usize| (self.source)(at as f64, stretch);
        let index = |at: f64| at.max(0.0).min(stretch.from - 1.0) as usize;
        let radius = match self.filter {
            Filter::Nearest(round) => {
                // Single precision settles the ties that the rounding of a scale has moved.
                let nearest = |at| index(round(f64::from(source(at) as f32), stretch));
                if to % from == 0 && (0..to).all(|at| nearest(at) == at / (to / from)) {
                    return e.repeat(x, axis, to / from);
                }
                let indices = e.table(Shape::new(I32, &[to])?, |at| Scalar::from_integer(I32, nearest(at) as i128))?;
                return take(e, x, indices, axis, 0);
            }
            Filter::Linear => 1.0,
            Filter::Cubic(_) => 2.0,
        };
        // Against aliasing, the filter grows as the image shrinks.
        let squeeze = if self.antialias { stretch.scale.min(1.0) } else { 1.0 };
        let reach = (radius / squeeze).ceil();
        let dims = [types::size((2.0 * reach) as i64)?, to];
        let tap = |position: usize| source(position % to).floor() + 1.0 - reach + (position / to) as f64;
        let weight = |position: usize| match tap(position) {
            at if self.excludes_outside && !(0.0..stretch.from).contains(&at) => 0.0,
            at => self.filter.weight((at - source(position % to)) * squeeze),
        };
        let indices = e.table(Shape::new(I32, &dims)?, |at| Scalar::from_integer(I32, index(tap(at)) as i128))?;
        let totals: Vec<f64> = (0..to).map(|at| (0..dims[0]).map(|tap| weight(tap * to + at)).sum()).collect();
        let share = |at: usize| if totals[at % to] == 0.0 { 0.0 } else { weight(at) / totals[at % to] };
        let element = e.element(x);
        let weights = e.table(Shape::new(element, &dims)?, |at| Scalar::from_float(element, share(at)))?;
        let terms = take(e, x, indices, axis, 0)? * e.starting_at(weights, axis, e.rank(x) + 1)?;
        e.compute(terms).and_then(|terms| e.reduce(BinaryOp::Add, terms, &[axis]))
    }
}
