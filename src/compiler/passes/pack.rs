//! Keeps constant weights of 4 or 2 bits packed, two to a byte, for a product that widens them in its kernel.
//!
//! It looks for `x · ((codes − zero) × scale)`, with any reshapes, transpositions and conversions in between, where the scale
//! and the zero point are optional, and are the same for a block of terms of each sum. The instructions that pack the
//! weights are left for folding to run.

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::fold::constant_values;
use super::small_types::{has_small_types, replace_instructions};
use crate::compiler::analysis::{Definitions, for_each_instruction, is_view};
use crate::diagnostic::Diagnostic;
use crate::ir::expand::packed::{PackedWeights, padded};
use crate::ir::{Emitter, Function, Instruction, Op, Value, expand};
use crate::ops::packed_dot::WORD;
use crate::tensor::ElementType::{F32, I8, U8, U32, U64};
use crate::tensor::{BinaryOp, Dims, ElementType, Scalar, Shape, is_storage_type, row_major_strides};

type Result<T> = std::result::Result<T, Diagnostic>;

/// A smaller matrix stays in the first cache however wide it is.
pub(super) const LEAST_WEIGHTS: usize = 8 << 10;

/// What makes signed codes, and their zero points, unsigned.
const SIGNED_OFFSET: i128 = 8;

/// How far back an operand is followed.
const MOST_STEPS: usize = 32;

/// Returns whether any product changed.
pub(super) fn pack_weights(function: &mut Function) -> Result<bool> {
    if !has_small_types(function) {
        return Ok(false);
    }
    let finder = Finder { function, definitions: Definitions::of(function), is_constant: constant_values(function) };
    let mut found = FxHashMap::default();
    for_each_instruction(&function.body, &mut |dot| {
        found.extend(
            [1, 0].into_iter().find_map(|side| finder.weights(dot, side)).map(|weights| (dot.results[0], weights)),
        );
    });
    if found.is_empty() {
        return Ok(false);
    }
    replace_instructions(function, |out, dot| match dot.results.first().and_then(|result| found.get(result)) {
        Some(weights) => Ok(Some(smallvec![weights.multiply(out, dot)?])),
        None => Ok(None),
    })?;
    Ok(true)
}

/// A view, with the dimensions of its operand and of its result.
#[derive(Clone)]
struct Step {
    op: Op,
    from: Dims,
    to: Dims,
}

/// A value, and how it becomes a matrix with an element for each weight. Both lists start with what comes last.
#[derive(Clone)]
struct Part {
    source: Value,
    /// Whether the source has one value throughout.
    is_uniform: bool,
    conversions: Vec<ElementType>,
    views: Vec<Step>,
}

/// One operand of a product, as a matrix whose rows are summed over.
struct Weights {
    side: usize,
    depth: usize,
    columns: usize,
    /// How many rows share a scale and a zero point.
    block: usize,
    codes: Part,
    zero: Option<Part>,
    scale: Option<Part>,
}

struct Finder<'f> {
    function: &'f Function,
    definitions: Definitions<'f>,
    is_constant: Vec<bool>,
}

impl Finder<'_> {
    fn element(&self, value: Value) -> ElementType {
        self.function.shape(value).element_type()
    }

    fn weights(&self, dot: &Instruction, side: usize) -> Option<Weights> {
        let Op::Dot(roles) = &dot.op else { return None };
        let (operand, summed) = (dot.operands[side], [&roles.lhs_contracting, &roles.rhs_contracting][side]);
        let (shape, result) = (self.function.shape(operand), self.element(dot.results[0]));
        if !roles.lhs_batch.is_empty() || shape.len() < LEAST_WEIGHTS || !(result == F32 || is_storage_type(result)) {
            return None;
        }
        let depth: usize = summed.iter().map(|&axis| shape.dims()[axis]).product();
        let permutation: Dims = summed.iter().copied().chain(others(shape.rank(), summed)).collect();
        let (columns, ordered) =
            (shape.len() / depth, permutation.iter().map(|&axis| shape.dims()[axis]).collect::<Dims>());
        let as_matrix = vec![
            Step { op: Op::Reshape, from: ordered.clone(), to: smallvec![depth, columns] },
            Step { op: Op::Transpose { permutation }, from: shape.dims().into(), to: ordered },
        ];

        let whole = self.follow(operand, as_matrix);
        let (codes, zero, scale) = match self.operands_of(&whole, BinaryOp::Multiply) {
            Some([a, b]) => [(a.clone(), b.clone()), (b, a)]
                .into_iter()
                .find_map(|(steps, scale)| self.centred(steps).map(|(codes, zero)| (codes, zero, Some(scale))))?,
            None => self.centred(whole).map(|(codes, zero)| (codes, zero, None))?,
        };
        let varying = zero.iter().chain(&scale).filter(|part| !part.is_uniform);
        let block = varying.fold(depth, |block, part| gcd(block, uniform_run(&part.views, columns)));
        (block == depth || block.is_multiple_of(WORD)).then_some(Weights {
            side,
            depth,
            columns,
            block,
            codes,
            zero,
            scale,
        })
    }

    /// Follows a value back through views and conversions, as far as a small integer.
    fn follow(&self, source: Value, views: Vec<Step>) -> Part {
        let mut part = Part { source, is_uniform: false, conversions: Vec::new(), views };
        while let Some(Instruction { op, operands, .. }) = self.definitions.get(part.source)
            && part.conversions.len() + part.views.len() < MOST_STEPS
        {
            let shape = self.function.shape(part.source);
            if is_view(op) {
                let from = self.function.shape(operands[0]).dims().into();
                part.views.push(Step { op: op.clone(), from, to: shape.dims().into() });
            } else if *op == Op::Convert && !is_code(shape.element_type()) {
                part.conversions.push(shape.element_type());
            } else {
                break;
            }
            part.source = operands[0];
        }
        part.is_uniform = self.function.shape(part.source).len() == 1 || self.definitions.splat(part.source).is_some();
        part
    }

    /// The operands of `op`, if that makes the part, and no conversion after it could lose more than a rounding.
    fn operands_of(&self, part: &Part, op: BinaryOp) -> Option<[Part; 2]> {
        let definition = self.definitions.get(part.source).filter(|definition| definition.op == Op::Binary(op))?;
        let fits = |element: ElementType| holds_steps(element) && (element.is_float() || op == BinaryOp::Subtract);
        (fits(self.element(part.source)) && part.conversions.iter().copied().all(fits))
            .then(|| [0, 1].map(|side| self.follow(definition.operands[side], part.views.clone())))
    }

    /// The codes and the zero point, if the part is constant codes, or those less a zero point.
    fn centred(&self, part: Part) -> Option<(Part, Option<Part>)> {
        let (codes, zero) = match self.operands_of(&part, BinaryOp::Subtract) {
            Some([codes, zero]) => (codes, Some(zero)),
            None => (part, None),
        };
        let (element, is_exact) =
            (self.element(codes.source), |part: &Part| part.conversions.iter().copied().all(holds_steps));
        let fits = is_code(element)
            && self.is_constant[codes.source.index()]
            && is_exact(&codes)
            && zero.as_ref().is_none_or(|zero| is_exact(zero) && self.is_zero_point(zero.source, element));
        fits.then_some((codes, zero))
    }

    /// Whether every element is a whole number in the range of the codes, or just above it.
    fn is_zero_point(&self, value: Value, codes: ElementType) -> bool {
        let element = self.element(value);
        if is_code(element) {
            return codes.is_signed() || element.is_unsigned();
        }
        let Some(Instruction { op: Op::Constant(tensor), .. }) = self.definitions.get(value) else { return false };
        let range = if codes.is_signed() { -8.0..=8.0 } else { 0.0..=16.0 };
        (0..tensor.shape().len()).map(|position| tensor.scalar_at(position)).all(|scalar| {
            let number = scalar.float().or(scalar.integer().map(|integer| integer as f64));
            number.is_some_and(|number| number.fract() == 0.0 && range.contains(&number))
        })
    }
}

fn is_code(element: ElementType) -> bool {
    element.is_small() && element.is_integer()
}

/// Whether a type holds any code less any zero point.
fn holds_steps(element: ElementType) -> bool {
    (element.is_float() || element.is_signed()) && !element.is_small()
}

fn others(rank: usize, axes: &[usize]) -> impl Iterator<Item = usize> {
    (0..rank).filter(|axis| !axes.contains(axis))
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// The axis along which elements lie `stride` apart, and how many of its positions that is, if those divide it.
fn locate(dims: &[usize], stride: usize) -> Option<(usize, usize)> {
    let units = row_major_strides(dims).into_iter().map(|unit| unit as usize);
    let (axis, unit) = units.enumerate().find(|&(axis, unit)| (unit..unit * dims[axis]).contains(&stride))?;
    (stride.is_multiple_of(unit) && dims[axis].is_multiple_of(stride / unit)).then_some((axis, stride / unit))
}

/// How far apart in the source two elements are that lie `stride` apart at the start of the last view's result.
fn stride_in_source(views: &[Step], stride: usize) -> Option<usize> {
    views.iter().try_fold(stride, |stride, Step { op, from, to }| match op {
        Op::Reshape => Some(stride),
        Op::Transpose { permutation } => {
            locate(to, stride).map(|(axis, step)| step * row_major_strides(from)[permutation[axis]] as usize)
        }
        _ => None,
    })
}

/// Of the elements that lie `stride` apart in the last view's result, the length of the aligned runs that are plainly equal.
fn uniform_run(views: &[Step], stride: usize) -> usize {
    let Some((Step { op, from, to }, earlier)) = views.split_first() else { return 1 };
    if *op == Op::Reshape {
        return uniform_run(earlier, stride);
    }
    let Some((axis, step)) = locate(to, stride) else { return 1 };
    let source_axis = match op {
        Op::Broadcast { dimensions } => dimensions.iter().position(|&to| to == axis).filter(|&axis| from[axis] > 1),
        Op::Transpose { permutation } => Some(permutation[axis]),
        Op::Slice { starts, strides } if starts[axis] == 0 && strides[axis] == 1 && from[axis].is_multiple_of(step) => {
            Some(axis)
        }
        _ => return 1,
    };
    let steps = to[axis] / step;
    // A slice's lines start where its operand's do, so a run must divide those too.
    let run = source_axis.map_or(steps, |axis| {
        gcd(gcd(steps, from[axis] / step), uniform_run(earlier, step * row_major_strides(from)[axis] as usize))
    });
    // A run that fills this axis may go on along the next one out.
    if run == steps { run * uniform_run(views, stride * steps) } else { run }
}

impl Part {
    /// The matrix. It is converted while it is small.
    fn emit(&self, out: &mut Emitter, element: ElementType) -> Result<Value> {
        let converted = self.conversions.iter().rev().chain([&element]).fold(self.source, |x, &to| out.convert(x, to));
        self.views.iter().rev().try_fold(converted, |x, step| out.resized(step.op.clone(), &[x], &step.to))
    }

    /// The matrix of some whole numbers, as bytes.
    fn emit_bytes(&self, out: &mut Emitter, offset: i128) -> Result<Value> {
        let signed = out.convert(self.source, I8);
        let source = out.with_integer(BinaryOp::Add, signed, offset)?;
        Self { source, conversions: Vec::new(), ..self.clone() }.emit(out, U8)
    }
}

impl Weights {
    fn multiply(&self, out: &mut Emitter, dot: &Instruction) -> Result<Value> {
        let Op::Dot(roles) = &dot.op else { unreachable!("only a dot has weights") };
        let (x, summed) = (dot.operands[1 - self.side], [&roles.rhs_contracting, &roles.lhs_contracting][self.side]);
        let order: Dims = others(out.shape(x).rank(), summed).chain(summed.iter().copied()).collect();
        let x = out.convert(x, F32);
        let x = out.transpose(x, &order)?;
        let x = out.reshape(x, &[out.shape(x).len() / self.depth, self.depth])?;

        let offset = if out.element(self.codes.source).is_signed() { SIGNED_OFFSET } else { 0 };
        let codes = self.codes.emit_bytes(out, offset)?;
        let is_by_columns = stride_in_source(&self.codes.views, self.columns) == Some(1);
        let words = if is_by_columns { self.words_by_columns(out, codes)? } else { self.words_by_rows(out, codes)? };
        let scales = match &self.scale {
            Some(scale) => scale.emit(out, F32)?,
            None => out.splat(Scalar::from_float(F32, 1.0), &[self.depth, self.columns])?,
        };
        let scales = self.by_block(out, scales)?;
        let zeros = match &self.zero {
            Some(zero) if zero.is_uniform => {
                let zeros = zero.emit_bytes(out, offset)?;
                let first = expand::movement::slice(out, zeros, [smallvec![0; 2], smallvec![1; 2], smallvec![1; 2]])?;
                out.reshape(first, &[])?
            }
            Some(zero) => zero.emit_bytes(out, offset).and_then(|zeros| self.by_block(out, zeros))?,
            None => out.splat(Scalar::from_integer(U8, offset), &[])?,
        };

        let mut product = PackedWeights { words, scales, zeros }.multiply(out, x)?;
        if self.side == 0 {
            product = out.transpose(product, &[1, 0])?;
        }
        let product = out.reshape(product, &out.dims(dot.results[0]))?;
        Ok(out.convert(product, out.element(dot.results[0])))
    }

    /// Packs a matrix of codes that is stored by rows, in vectors along them.
    fn words_by_rows(&self, out: &mut Emitter, codes: Value) -> Result<Value> {
        let count = self.depth.div_ceil(WORD);
        let codes = padded(out, codes, [count * WORD, self.columns])?;
        let codes = out.reshape(codes, &[count, WORD, self.columns])?;
        let mut words = out.splat(Scalar::zero(U32), &[count, 1, self.columns])?;
        for place in 0..WORD {
            let code = out.narrow(codes, 1, place, 1)?;
            let code = out.convert(code, U32);
            let placed = out.with_integer(BinaryOp::ShiftLeft, code, 4 * place as i128)?;
            words = out.binary(BinaryOp::Or, words, placed);
        }
        out.reshape(words, &[count, self.columns])
    }

    /// Packs one that is stored by columns: the bytes of a word are read as one number, whose gaps are closed in three steps.
    fn words_by_columns(&self, out: &mut Emitter, codes: Value) -> Result<Value> {
        let (count, columns) = (self.depth.div_ceil(WORD), out.transpose(codes, &[1, 0])?);
        let columns = padded(out, columns, [self.columns, count * WORD])?;
        let bytes = out.reshape(columns, &[self.columns, count, WORD])?;
        let mut words = out.one(Op::Bitcast, &[bytes], Shape::new(U64, &[self.columns, count])?);
        for (gap, kept) in [(4, 0x00ff_00ff_00ff_00ff), (8, 0x0000_ffff_0000_ffff), (16, 0xffff_ffff)] {
            let moved = out.with_integer(BinaryOp::ShiftRightLogical, words, gap)?;
            let joined = out.binary(BinaryOp::Or, words, moved);
            words = out.with_integer(BinaryOp::And, joined, kept)?;
        }
        let words = out.convert(words, U32);
        out.transpose(words, &[1, 0])
    }

    /// Keeps the first row of each block of a matrix.
    fn by_block(&self, out: &mut Emitter, matrix: Value) -> Result<Value> {
        let blocks = self.depth / self.block;
        let matrix = out.reshape(matrix, &[blocks, self.block, self.columns])?;
        let firsts = out.narrow(matrix, 1, 0, 1)?;
        out.reshape(firsts, &[blocks, self.columns])
    }
}
