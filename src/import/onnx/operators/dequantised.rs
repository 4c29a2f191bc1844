//! Products whose operands come straight from `DequantizeLinear`, as in a QDQ model or one with quantised weights.
//!
//! If the scales are the same for every term of a sum, the bytes are multiplied and the result is scaled afterwards.

use crate::import::Result;
use crate::import::onnx::facts::Dequantised;
use crate::import::onnx::node::Node;
use crate::ir::expand::formula::Term;
use crate::ir::expand::quantised::{self, DEEPEST_IN_I32, Steps, is_depthwise, is_uniform};
use crate::ir::{Emitter, Value};
use crate::ops::WindowDimension;
use crate::tensor::ElementType::F32;

impl Dequantised {
    /// Whether it is quantised alike along the axes that are `summed`, counting from the end.
    fn is_uniform(&self, e: &Emitter, mut summed: std::ops::Range<usize>) -> bool {
        self.steps.can_stay_narrow(e, summed.clone()) && summed.all(|back| is_uniform(e, self.scale, back))
    }

    /// The transpose of a matrix.
    fn transposed(self, e: &mut Emitter) -> Result<Self> {
        let mut flip = |x: Value| {
            let matrix = e.regroup(x, 0..0, &[1, 1][e.rank(x)..])?;
            e.transpose(matrix, &[1, 0])
        };
        let steps = Steps { values: flip(self.steps.values)?, zero: self.steps.zero.map(&mut flip).transpose()? };
        Ok(Self { steps, scale: flip(self.scale)? })
    }
}

/// The product of the node's first two inputs, each a matrix to be transposed if `flips` says so. It is `None` unless
/// the second can stay in bytes.
pub(super) fn matmul(e: &mut Emitter, n: &Node<'_>, flips: [bool; 2]) -> Result<Option<Value>> {
    let [mut x, weights] = n.inputs()?;
    if e.rank(x) < 2 || e.element(x) != F32 || (flips[0] && e.rank(x) > 2) {
        return Ok(None);
    }
    let mut operand = |value: Value, side: usize| -> Result<Option<Dequantised>> {
        let given = n.dequantised(value).map(|given| if flips[side] { given.transposed(e) } else { Ok(given) });
        Ok(given.transpose()?.filter(|operand| operand.is_uniform(e, side..side + 1)))
    };
    let (a, Some(b)) = (operand(x, 0)?, operand(weights, 1)?) else { return Ok(None) };
    let depth = e.dim(b.steps.values, e.rank(weights) - 2)?;
    let product = match a.filter(|_| depth <= DEEPEST_IN_I32) {
        Some(a) => quantised::matmul(e, [a.steps, b.steps])?.to(F32) * (a.scale * b.scale),
        None => {
            x = if flips[0] { e.transpose(x, &[1, 0])? } else { x };
            quantised::matmul_by_weights(e, x, b.steps)? * b.scale
        }
    };
    e.compute(product).map(Some)
}

/// The convolution of the node's first two inputs, or `None` unless both are better left in bytes.
pub(super) fn convolve(
    e: &mut Emitter,
    n: &Node<'_>,
    window: &[WindowDimension],
    groups: usize,
) -> Result<Option<Value>> {
    let ([Some(x), Some(kernel)], rank) = (n.inputs()?.map(|value| n.dequantised(value)), window.len() + 2) else {
        return Ok(None);
    };
    let suits = x.is_uniform(e, 0..rank)
        && kernel.is_uniform(e, 0..rank - 1)
        && !is_depthwise(e, kernel.steps.values, groups)
        && e.dims(kernel.steps.values)[1..].iter().product::<usize>() <= DEEPEST_IN_I32;
    if !suits {
        return Ok(None);
    }
    let sums = quantised::convolve(e, [x.steps, kernel.steps], window.to_vec(), groups)?;
    let scales = e.reshape(kernel.scale, &[e.shape(kernel.scale).len()])?;
    let scales = e.starting_at(scales, 1, rank)?;
    e.compute(sums.to(F32) * (x.scale * scales)).map(Some)
}
