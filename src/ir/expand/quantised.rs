//! Products of quantised tensors, in a form that leaves their bytes as they are for the kernels.
//!
//! Over `k` terms, `Σ (a − α)(b − β) = Σ ab − α (Σ b − kβ) − β Σ a`. So the zero points come out of a product as
//! corrections to its result, and the sums of constant weights are folded. Integers wrap alike on both sides.

use super::Result;
use super::contraction::batched_matmul_in;
use super::formula::{Formula, Term};
use super::reduction::sum;
use super::windows::convolve_in;
use crate::ir::{Emitter, Value};
use crate::ops::WindowDimension;
use crate::tensor::ElementType::{F32, I8, I32, U8};
use crate::tensor::{BinaryOp, Dims, ElementType};

/// The greatest product of two bytes, each less its zero point.
const LARGEST_TERM: usize = 255 * 255;

/// A sum of so many products stays within `i32`.
pub(crate) const DEEPEST_IN_I32: usize = i32::MAX as usize / LARGEST_TERM;

/// A sum of so many is exact in `f32`.
const DEEPEST_IN_F32: usize = (1 << f32::MANTISSA_DIGITS) / LARGEST_TERM;

/// Integers, and the zero point that is taken from them. It broadcasts against them as in NumPy.
#[derive(Clone, Copy)]
pub(crate) struct Steps {
    pub values: Value,
    pub zero: Option<Value>,
}

/// Whether a parameter that broadcasts against a tensor is the same along the axis that is `back` from its end.
pub(crate) fn is_uniform(e: &Emitter, parameter: Value, back: usize) -> bool {
    e.shape(parameter).dims().iter().rev().nth(back).is_none_or(|&len| len == 1)
}

impl Steps {
    pub(crate) fn centred(self, element: ElementType) -> Formula {
        self.zero.map_or(self.values.to(element), |zero| self.values.to(element) - zero.to(element))
    }

    /// Whether these are bytes with one zero point along each of the axes that are `summed`, counting from the end.
    pub(crate) fn can_stay_narrow(self, e: &Emitter, mut summed: std::ops::Range<usize>) -> bool {
        matches!(e.element(self.values), I8 | U8)
            && e.rank(self.values) >= summed.end
            && !e.shape(self.values).is_empty()
            && self.zero.is_none_or(|zero| summed.all(|back| is_uniform(e, zero, back)))
    }
}

/// The sums of the columns of some matrices of bytes, as a row. It is a product, so that no wider copy is made.
fn column_sums(e: &mut Emitter, matrices: Value) -> Result<Value> {
    let ones = e.filled(I8, 1.0, &[1, e.dim(matrices, e.rank(matrices) - 2)?])?;
    batched_matmul_in(e, [ones, matrices], I32)
}

/// NumPy's `matmul` of the steps less their zero points, in `i32`.
pub(crate) fn matmul(e: &mut Emitter, [a, b]: [Steps; 2]) -> Result<Value> {
    if !(a.can_stay_narrow(e, 0..1) && b.can_stay_narrow(e, 1..2)) {
        let operands = [e.compute(a.centred(I32))?, e.compute(b.centred(I32))?];
        return batched_matmul_in(e, operands, I32);
    }
    if e.rank(a.values) == 1 {
        let row = Steps { values: e.unsqueeze(a.values, 0)?, ..a };
        let product = matmul(e, [row, b])?;
        return e.pick(product, e.rank(product) - 2, 0);
    }
    let (mut total, last) = (batched_matmul_in(e, [a.values, b.values], I32)?.formula(), e.rank(a.values) - 1);
    if let Some(zero) = a.zero {
        let (sums, depth) = (column_sums(e, b.values)?, e.dim(a.values, last)?);
        total = total - zero.to(I32) * b.zero.map_or(sums.formula(), |zero| sums - zero.to(I32) * depth);
    }
    if let Some(zero) = b.zero {
        total = total - zero.to(I32) * sum(e, a.values.to(I32), &[last])?;
    }
    e.compute(total)
}

/// NumPy's `matmul` of rows of `f32` and of weights that [can stay narrow](Steps::can_stay_narrow).
pub(crate) fn matmul_by_weights(e: &mut Emitter, x: Value, weights: Steps) -> Result<Value> {
    // The kernels convert signed bytes, so unsigned ones are moved down by 128, and their zero point with them.
    let (values, zero) = match (e.element(weights.values), weights.zero) {
        (I8, zero) => (weights.values, zero.map(|zero| zero.to(F32))),
        (_, zero) => {
            let zero = zero.map_or_else(|| e.filled(U8, 0.0, &[]), Ok)?;
            (e.compute(weights.values.combine(BinaryOp::Xor, 0x80).to(I8))?, Some(zero.to(F32) - 128))
        }
    };
    let product = batched_matmul_in(e, [x, values], F32)?;
    let Some(zero) = zero else { return Ok(product) };
    let sums = sum(e, x, &[e.rank(x) - 1])?;
    e.compute(product - zero * sums)
}

/// Whether a convolution has one input channel for each of several groups. Bytes gain nothing there, since the kernels
/// multiply neighbouring channels together.
pub(crate) fn is_depthwise(e: &Emitter, kernel: Value, groups: usize) -> bool {
    groups > 1 && e.shape(kernel).dims().get(1) == Some(&1)
}

/// The convolution of the steps less their zero points. Its exact sums are in `i32`, or else in `f32`.
pub(crate) fn convolve(
    e: &mut Emitter,
    [x, kernel]: [Steps; 2],
    mut window: Vec<WindowDimension>,
    groups: usize,
) -> Result<Value> {
    let (rank, dims) = (window.len() + 2, e.dims(kernel.values));
    let is_narrow = x.can_stay_narrow(e, 0..rank) && kernel.can_stay_narrow(e, 0..rank - 1);
    let depth: usize = if is_narrow { dims[1..].iter().product() } else { usize::MAX };
    let in_floats = is_depthwise(e, kernel.values, groups) && depth <= DEEPEST_IN_F32;
    if !is_narrow || in_floats {
        let element = if in_floats { F32 } else { I32 };
        let operands = [e.compute(x.centred(element))?, e.compute(kernel.centred(element))?];
        return convolve_in(e, operands, window, groups, element);
    }

    // Padding stands for the real number zero, which is the zero point.
    let mut input = x.values;
    if let Some(zero) = x.zero.filter(|_| window.iter().any(|axis| axis.padding != (0, 0))) {
        let (low, high): (Vec<i64>, Vec<i64>) = window.iter_mut().map(|axis| std::mem::take(&mut axis.padding)).unzip();
        let ends = [low, high].map(|ends| [0, 0].into_iter().chain(ends).collect());
        let fill = e.reshape(zero, &[])?;
        input = super::movement::pad(e, [input, fill], ends, Dims::from_elem(0, rank))?;
    }
    let mut total = convolve_in(e, [input, kernel.values], window.clone(), groups, I32)?.formula();
    let by_channel = |e: &mut Emitter, x: Value| {
        let list = e.reshape(x, &[e.shape(x).len()])?;
        e.starting_at(list, 1, rank)
    };
    let kernel_zero = kernel.zero.map(|zero| by_channel(e, zero)).transpose()?;
    if let Some(zero) = x.zero {
        let rows = e.reshape(kernel.values, &[dims[0], depth])?;
        let columns = e.transpose(rows, &[1, 0])?;
        let sums = column_sums(e, columns)?;
        let sums = by_channel(e, sums)?;
        total = total - zero.to(I32) * kernel_zero.map_or(sums.formula(), |zero| sums - zero.to(I32) * depth);
    }
    if let Some(zero) = kernel_zero {
        let ones = e.filled(I8, 1.0, &[&[groups], &dims[1..]].concat())?;
        let sums = convolve_in(e, [input, ones], window, groups, I32)?;
        total = total - zero.to(I32) * if groups > 1 { e.repeat(sums, 1, dims[0] / groups)? } else { sums };
    }
    e.compute(total)
}
