//! The three batch normalisations, as the arithmetic that defines them.
//!
//! `x` is a batch, whose dimension `feature` holds the features. The scale, the offset, the mean and the variance are
//! vectors with an element for each feature. `epsilon` is added to the variance.

use smallvec::smallvec;

use super::Result;
use super::precision::widen_half;
use crate::ir::{Emitter, Value, Values};
use crate::tensor::BinaryOp::{Add, Divide, Multiply, Subtract};
use crate::tensor::{BinaryOp, Dims, UnaryOp};

/// Normalises with a given mean and variance. The operands are `x`, the scale, the offset, the mean and the variance.
pub(crate) fn batch_norm_inference(
    emitter: &mut Emitter,
    operands: [Value; 5],
    feature: usize,
    epsilon: f64,
) -> Result<Values> {
    in_single_precision(emitter, operands, feature, epsilon, |batch, operands| {
        Ok(smallvec![batch.normalise(operands)?])
    })
}

/// Takes `x`, the scale and the offset. Returns `x` normalised by its own mean and variance, and then those two.
pub(crate) fn batch_norm_training(
    emitter: &mut Emitter,
    operands: [Value; 3],
    feature: usize,
    epsilon: f64,
) -> Result<Values> {
    in_single_precision(emitter, operands, feature, epsilon, |batch, [x, scale, offset]| {
        let mean = batch.mean(x)?;
        let centred = batch.apply(Subtract, x, mean)?;
        let squares = batch.emitter.binary(Multiply, centred, centred);
        let variance = batch.mean(squares)?;
        Ok(smallvec![batch.normalise([x, scale, offset, mean, variance])?, mean, variance])
    })
}

/// Takes `x`, the scale, the mean, the variance and the gradient of the result. Returns the gradients of `x`, of the
/// scale and of the offset.
pub(crate) fn batch_norm_gradients(
    emitter: &mut Emitter,
    operands: [Value; 5],
    feature: usize,
    epsilon: f64,
) -> Result<Values> {
    in_single_precision(emitter, operands, feature, epsilon, |batch, operands| batch.gradients(operands))
}

/// Runs `compute` in `f32` at least. The count and the sums of an ordinary batch are beyond the range of `f16`, and
/// beyond the precision of `bf16`.
fn in_single_precision<const N: usize>(
    emitter: &mut Emitter,
    operands: [Value; N],
    feature: usize,
    epsilon: f64,
    compute: impl FnOnce(&mut Normaliser<'_>, [Value; N]) -> Result<Values>,
) -> Result<Values> {
    let (element, dims) = (emitter.element(operands[0]), emitter.dims(operands[0]));
    let wide = operands.map(|operand| widen_half(emitter, operand));
    let results = compute(&mut Normaliser { emitter, dims, feature, epsilon }, wide)?;
    Ok(results.into_iter().map(|result| emitter.convert(result, element)).collect())
}

struct Normaliser<'e> {
    emitter: &'e mut Emitter,
    dims: Dims,
    feature: usize,
    epsilon: f64,
}

impl Normaliser<'_> {
    /// Applies `op` to a tensor and a value for each feature.
    fn apply(&mut self, op: BinaryOp, x: Value, by_feature: Value) -> Result<Value> {
        let spread = self.emitter.broadcast(by_feature, &self.dims, &[self.feature])?;
        Ok(self.emitter.binary(op, x, spread))
    }

    fn batch_dimensions(&self) -> Dims {
        (0..self.dims.len()).filter(|&dimension| dimension != self.feature).collect()
    }

    fn sum(&mut self, x: Value) -> Result<Value> {
        self.emitter.reduce(Add, x, &self.batch_dimensions())
    }

    /// Divides a sum by its number of terms.
    fn per_element(&mut self, sum: Value) -> Result<Value> {
        let count: usize = self.batch_dimensions().iter().map(|&d| self.dims[d]).product();
        self.emitter.with_integer(Divide, sum, count as i128)
    }

    fn mean(&mut self, x: Value) -> Result<Value> {
        self.sum(x).and_then(|sum| self.per_element(sum))
    }

    /// Returns the standardised tensor and the standard deviation.
    fn standardise(&mut self, x: Value, mean: Value, variance: Value) -> Result<(Value, Value)> {
        let epsilon = self.emitter.float_like(variance, self.epsilon)?;
        let padded = self.emitter.binary(Add, variance, epsilon);
        let (deviation, centred) = (self.emitter.unary(UnaryOp::Sqrt, padded), self.apply(Subtract, x, mean)?);
        Ok((self.apply(Divide, centred, deviation)?, deviation))
    }

    fn normalise(&mut self, [x, scale, offset, mean, variance]: [Value; 5]) -> Result<Value> {
        let (standard, _) = self.standardise(x, mean, variance)?;
        let scaled = self.apply(Multiply, standard, scale)?;
        self.apply(Add, scaled, offset)
    }

    fn gradients(&mut self, [x, scale, mean, variance, upstream]: [Value; 5]) -> Result<Values> {
        let (standard, deviation) = self.standardise(x, mean, variance)?;
        let weighted = self.emitter.binary(Multiply, upstream, standard);
        let (of_scale, of_offset) = (self.sum(weighted)?, self.sum(upstream)?);
        let (mean_weighted, mean_upstream) = (self.per_element(of_scale)?, self.per_element(of_offset)?);
        let (centred, along) =
            (self.apply(Subtract, upstream, mean_upstream)?, self.apply(Multiply, standard, mean_weighted)?);
        let (projected, gain) =
            (self.emitter.binary(Subtract, centred, along), self.emitter.binary(Divide, scale, deviation));
        Ok(smallvec![self.apply(Multiply, projected, gain)?, of_scale, of_offset])
    }
}
