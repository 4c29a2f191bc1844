//! The three batch normalisations, as the arithmetic that defines them.

use smallvec::smallvec;

use super::ops::other_dimensions;
use super::{Node, Translator};
use crate::import::Result;
use crate::import::syntax::Attribute;
use crate::ir::{Emitter, Value, Values};
use crate::tensor::BinaryOp::{Add, Divide, Multiply, Subtract};
use crate::tensor::{BinaryOp, Dims, UnaryOp};

impl<'p> Translator<'p> {
    pub(super) fn batch_norm(&mut self, node: &Node<'p>) -> Result<Values> {
        let (x, feature) = (node.first_operand()?, node.natural("feature_index")?);
        let epsilon = node.required("epsilon", |value| match *value {
            Attribute::Float(float) => Some(float),
            _ => Some(value.integer()? as f64),
        })?;
        // The count and the sums of an ordinary batch are beyond the range of `f16`, and the precision of `bf16`.
        let operands = node.operands.iter().map(|&operand| self.widened(operand)).collect();
        let wide = Node { operation: node.operation, operands, shapes: node.shapes.clone() };
        let mut batch = Batch { dims: self.emitter.dims(x), emitter: &mut self.emitter, feature, epsilon };
        let results = match node.operation.kind {
            "batch_norm_inference" => smallvec![batch.normalise(wide.operands()?)?],
            "batch_norm_training" => {
                let [x, scale, offset] = wide.operands()?;
                let mean = batch.mean(x)?;
                let centred = batch.apply(Subtract, x, mean)?;
                let squares = batch.emitter.binary(Multiply, centred, centred);
                let variance = batch.mean(squares)?;
                smallvec![batch.normalise([x, scale, offset, mean, variance])?, mean, variance]
            }
            _ => batch.gradients(wide.operands()?)?,
        };
        let element = self.emitter.element(x);
        Ok(results.into_iter().map(|result| self.emitter.convert(result, element)).collect())
    }
}

struct Batch<'e> {
    emitter: &'e mut Emitter,
    dims: Dims,
    feature: usize,
    epsilon: f64,
}

impl Batch<'_> {
    /// Applies `op` to a tensor and a value for each feature.
    fn apply(&mut self, op: BinaryOp, x: Value, by_feature: Value) -> Result<Value> {
        let spread = self.emitter.broadcast(by_feature, &self.dims, &[self.feature])?;
        Ok(self.emitter.binary(op, x, spread))
    }

    fn sum(&mut self, x: Value) -> Result<Value> {
        self.emitter.reduce(Add, x, &other_dimensions(self.dims.len(), &[self.feature]))
    }

    fn per_element(&mut self, sum: Value) -> Result<Value> {
        let count: usize = other_dimensions(self.dims.len(), &[self.feature]).iter().map(|&d| self.dims[d]).product();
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
