//! Reads a tensor between its elements, at points that are known only at run time.

use super::Result;
use super::formula::{Formula, Term, complement};
use super::indexing::take;
use crate::ir::{Emitter, Value};
use crate::tensor::ElementType;
use crate::tensor::UnaryOp::{Abs, Floor, RoundEven};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Interpolation {
    Nearest,
    Linear,
    /// Keys' cubic convolution, with a coefficient of −0.75.
    Cubic,
}

/// What lies beyond the ends of an axis.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Border {
    Zeros,
    Edge,
    /// A mirror that stands this far outside the centre of each end's element.
    Mirror(f64),
}

/// The elements of one axis that each point reads, and their weights. Both have the axes batch, point and tap.
pub(crate) struct Taps {
    indices: Value,
    weights: Value,
}

/// Brings a coordinate that is beyond the ends of an axis back between them.
pub(crate) fn fold_back(at: Value, len: usize, border: Border) -> Formula {
    let last = len as f64 - 1.0;
    match border {
        Border::Zeros => at.formula(),
        Border::Mirror(margin) if last + 2.0 * margin > 0.0 => {
            let width = last + 2.0 * margin;
            let phase = (at + margin).apply(Abs) % (2.0 * width);
            Formula::Float(width - margin) - (phase - width).apply(Abs)
        }
        _ => at.at_least(0).at_most(last),
    }
}

/// The taps of the points `at`, a batch of lists of coordinates along an axis of `len` elements.
pub(crate) fn taps(emitter: &mut Emitter, at: Value, len: usize, how: Interpolation, border: Border) -> Result<Taps> {
    const A: f64 = -0.75;
    let at = emitter.unsqueeze(at, 2)?;
    let (count, first) = match how {
        Interpolation::Nearest => (1, at.apply(RoundEven)),
        Interpolation::Linear => (2, at.apply(Floor)),
        Interpolation::Cubic => (4, at.apply(Floor) - 1),
    };
    let offsets = emitter.positions(emitter.element(at), count, 0)?;
    let tap = emitter.compute(first + offsets)?;
    let d = emitter.compute((tap - at).apply(Abs))?;
    let mut weights = match how {
        Interpolation::Nearest => emitter.float_like(d, 1.0)?.formula(),
        Interpolation::Linear => complement(d),
        Interpolation::Cubic => {
            d.above(1).choose((((d - 5) * d + 8) * d - 4) * A, (d * (A + 2.0) - (A + 3.0)) * d * d + 1)
        }
    };
    if border == Border::Zeros {
        weights = (tap.below(0) | tap.above(len as i64 - 1)).choose(0, weights);
    }
    let indices = fold_back(tap, len, border).at_least(0).at_most(len as i64 - 1).to(ElementType::I64);
    Ok(Taps { indices: emitter.compute(indices)?, weights: emitter.compute(weights)? })
}

/// Reads `x`, whose axes are a batch, the channels and one for each of `axes`. The result has the axes batch, channel,
/// point and tap, and its sum over the last is the interpolated value.
pub(crate) fn weighted_taps(emitter: &mut Emitter, x: Value, axes: &[Taps]) -> Result<Value> {
    let mut indices = emitter.filled(ElementType::I64, 0.0, &[1, 1, 1])?;
    let mut weights = emitter.filled(emitter.element(x), 1.0, &[1, 1, 1])?;
    for (axis, taps) in axes.iter().enumerate() {
        let (outer, inner) = (emitter.unsqueeze(indices, 3)?, emitter.unsqueeze(taps.indices, 2)?);
        indices = emitter.compute(outer * emitter.dim(x, axis + 2)? + inner)?;
        let (outer, inner) = (emitter.unsqueeze(weights, 3)?, emitter.unsqueeze(taps.weights, 2)?);
        weights = emitter.compute(outer * inner)?;
        (indices, weights) = (emitter.merge(indices, 2..4)?, emitter.merge(weights, 2..4)?);
    }
    let flat = emitter.merge(x, 2..emitter.rank(x))?;
    let (read, weights) = (take(emitter, flat, indices, 2, 1)?, emitter.unsqueeze(weights, 1)?);
    // A tap beyond the border reads the nearest element, which may be infinite.
    emitter.compute(weights.equals(0).choose(0, read * weights))
}
