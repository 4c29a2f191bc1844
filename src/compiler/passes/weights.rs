//! Moves into a product's constant weights the arithmetic that follows it.
//!
//! Scales and offsets by channel, such as a batch norm's, become scaled weights and one bias. A sum of products with
//! few rows, such as a recurrent cell's `x·W + h·R`, becomes one product. Only instructions on constants are added, and
//! the simplifier folds them afterwards.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use crate::compiler::analysis::{count_uses, is_view};
use crate::diagnostic::Diagnostic;
use crate::ir::{Block, Emitter, Function, Instruction, Op, Value};
use crate::ops::DotDimensions;
use crate::tensor::{BinaryOp, Dims, ElementType, Shape, Tensor, UnaryOp};

type Result<T> = std::result::Result<T, Diagnostic>;

/// With more rows, joining the products' inputs costs more than the pass over their results that it saves.
const MOST_JOINED_ROWS: usize = 4;

/// It keeps the work linear in the length of a sum.
const MOST_JOINED_PRODUCTS: usize = 4;

/// A larger factor could make a weight overflow, and a larger offset may be meant to round, as in `x + 2²³ - 2²³`.
const LARGEST_CONSTANT: f64 = (1 << 20) as f64;

/// Returns whether anything changed.
pub(in crate::compiler) fn fold_into_weights(function: &mut Function) -> Result<bool> {
    let uses = count_uses(function);
    let mut pass = Pass { uses, weights: FxHashMap::default(), vectors: FxHashMap::default(), changed: false };
    Emitter::rewrite(function, |out, body| pass.block(out, body))?;
    Ok(pass.changed)
}

/// Element `p` of a tensor, in row-major order, is in channel `p / run % count`. A reshape changes neither number.
#[derive(Clone, Copy, PartialEq)]
struct Channels {
    count: usize,
    run: usize,
}

impl Channels {
    fn along(dims: &[usize], axis: usize) -> Self {
        Self { count: dims[axis], run: dims[axis + 1..].iter().product() }
    }
}

/// A constant that has one element for each channel, or one for all.
#[derive(Clone)]
struct Vector {
    tensor: Arc<Tensor>,
    run: usize,
}

#[derive(Clone)]
struct Product {
    op: Op,
    operands: [Value; 2],
    shape: Shape,
    /// Which operand is the weights, and whether nothing else uses them, so that a changed copy replaces them.
    side: usize,
    owns_weights: bool,
    /// The axis of the channels, in the weights and in the result.
    axes: [usize; 2],
}

/// How far a value has come along `product * scalar + bias`, which a kernel computes without this pass.
#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Product,
    Scaled,
    Biased,
    Beyond,
}

/// A value that is `sum of products * scale + offset`. The last two are scalars, or have an element for each channel.
#[derive(Clone)]
struct Affine {
    products: Vec<Product>,
    channels: Channels,
    scale: Option<Value>,
    offset: Option<Value>,
    progress: Progress,
}

struct Pass {
    uses: Vec<usize>,
    /// The constants and their views, with whether each is the only way to its tensor.
    weights: FxHashMap<Value, bool>,
    vectors: FxHashMap<Value, Vector>,
    changed: bool,
}

impl Pass {
    fn block(&mut self, out: &mut Emitter, block: &mut Block) -> Result<()> {
        // Each block has its own, so that no product moves into a loop.
        let mut affines = FxHashMap::default();
        let start = out.open_block();
        for mut instruction in std::mem::take(&mut block.instructions) {
            instruction.regions.iter_mut().try_for_each(|region| self.block(out, region))?;
            if let [result] = instruction.results[..]
                && matches!(out.element(result), ElementType::F32 | ElementType::F64)
                && !out.shape(result).is_empty()
            {
                out.place = instruction.place.clone();
                self.note_constant(out, &instruction);
                if let Some(affine) = self.affine(out, &instruction, &mut affines)? {
                    // If the next instruction is taken in too, this replacement is dead code.
                    if affine.progress == Progress::Beyond && instruction.op != Op::Reshape {
                        (instruction.op, instruction.operands) = (Op::Reshape, smallvec![affine.emit(out)?]);
                        self.changed = true;
                    }
                    affines.extend((self.uses[result.index()] == 1).then_some((result, affine)));
                }
            }
            out.keep(instruction);
        }
        block.instructions = out.close_block(start);
        Ok(())
    }

    fn note_constant(&mut self, out: &Emitter, Instruction { op, operands, results, .. }: &Instruction) {
        let (result, is_used_once) = (results[0], self.uses[results[0].index()] == 1);
        let source = operands.first().and_then(|operand| self.vectors.get(operand)).cloned();
        let vector = match (op, source) {
            (Op::Constant(tensor), _) => Some(Vector { tensor: tensor.clone(), run: 1 }),
            (Op::Reshape, source) => source,
            (Op::Broadcast { dimensions }, Some(Vector { tensor, .. })) => {
                let from = out.shape(operands[0]);
                let axis = from.dims().iter().position(|&len| len == from.len() && len == tensor.shape().len());
                axis.map(|axis| Vector { run: Channels::along(&out.dims(result), dimensions[axis]).run, tensor })
            }
            _ => None,
        };
        self.vectors.extend(vector.map(|vector| (result, vector)));
        let is_own = match op {
            Op::Constant(tensor) if tensor.shape().len() > 1 => Some(true),
            Op::Broadcast { .. } => None,
            op if is_view(op) => self.weights.get(&operands[0]).copied(),
            _ => None,
        };
        self.weights.extend(is_own.map(|is_own| (result, is_own && is_used_once)));
    }

    fn affine(
        &self,
        out: &mut Emitter,
        instruction: &Instruction,
        affines: &mut FxHashMap<Value, Affine>,
    ) -> Result<Option<Affine>> {
        use BinaryOp::*;
        let operands = &instruction.operands;
        let Op::Binary(op @ (Add | Subtract | Multiply | Divide)) = instruction.op else {
            return Ok(match instruction.op {
                Op::Reshape => affines.remove(&operands[0]),
                _ => self.product(out, instruction).map(Affine::of),
            });
        };
        match [0, 1].map(|side| affines.remove(&operands[side])) {
            [Some(first), Some(second)] if op == Add => first.join(out, second),
            [Some(affine), None] => self.vectors.get(&operands[1]).map_or(Ok(None), |by| affine.apply(out, op, by)),
            [None, Some(affine)] if op.is_reduction() => {
                self.vectors.get(&operands[0]).map_or(Ok(None), |by| affine.apply(out, op, by))
            }
            _ => Ok(None),
        }
    }

    fn product(&self, out: &Emitter, Instruction { op, operands, results, .. }: &Instruction) -> Option<Product> {
        let (operands, shape): ([Value; 2], _) = (operands[..].try_into().ok()?, out.shape(results[0]).clone());
        let side = usize::from(self.weights.contains_key(&operands[1]));
        let axes = match op {
            Op::Convolution(dimensions) if side == 1 => [dimensions.kernel[0], dimensions.output[1]],
            Op::Dot(dimensions) if dimensions.lhs_batch.is_empty() && out.shape(operands[side]).rank() == 2 => {
                let [summed] = [&dimensions.lhs_contracting, &dimensions.rhs_contracting][side][..] else {
                    return None;
                };
                [1 - summed, side * (shape.rank() - 1)]
            }
            _ => return None,
        };
        let owns_weights = *self.weights.get(&operands[side])?;
        let has_one_type = operands.iter().all(|&operand| out.element(operand) == shape.element_type());
        has_one_type.then(|| Product { op: op.clone(), operands, shape, side, owns_weights, axes })
    }
}

impl Product {
    /// Whether it is a few rows times a matrix of weights, which can be copied.
    fn can_join(&self, out: &Emitter) -> bool {
        let last = out.shape(self.operands[0]).rank().wrapping_sub(1);
        matches!(&self.op, Op::Dot(dimensions) if dimensions.lhs_contracting[..] == [last])
            && (self.side, self.owns_weights) == (1, true)
            && self.shape.len() <= MOST_JOINED_ROWS * self.shape.dims()[self.axes[1]]
    }

    /// The one product that is the sum of several.
    fn joined(out: &mut Emitter, products: &[Self]) -> Result<Self> {
        let (first, mut inputs, mut weights) = (&products[0], Vec::new(), Vec::new());
        let (count, summed) = (first.shape.dims()[first.axes[1]], 1 - first.axes[0]);
        let rows = first.shape.len() / count;
        for Self { operands: [input, matrix], axes, .. } in products {
            inputs.push(out.reshape(*input, &[rows, out.shape(*input).len() / rows])?);
            weights.push(out.move_dimension(*matrix, axes[0], first.axes[0])?);
        }
        let (lhs_contracting, rhs_contracting) = (smallvec![1], smallvec![summed]);
        Ok(Self {
            op: Op::Dot(Box::new(DotDimensions { lhs_contracting, rhs_contracting, ..DotDimensions::default() })),
            operands: [out.concatenate(&inputs, 1)?, out.concatenate(&weights, summed)?],
            shape: Shape::new(first.shape.element_type(), &[rows, count])?,
            axes: [first.axes[0], 1],
            ..*first
        })
    }
}

impl Affine {
    fn of(product: Product) -> Self {
        let channels = Channels::along(product.shape.dims(), product.axes[1]);
        Self { products: vec![product], channels, scale: None, offset: None, progress: Progress::Product }
    }

    fn join(mut self, out: &mut Emitter, other: Self) -> Result<Option<Self>> {
        self.products.extend(other.products);
        let fits = self.channels == other.channels
            && self.scale.or(other.scale).is_none()
            && self.products.len() <= MOST_JOINED_PRODUCTS
            && self.products.iter().all(|product| product.can_join(out));
        if let Some(offset) = other.offset.filter(|_| fits) {
            self.offset = Some(self.offset.map_or(Ok(offset), |own| combine(out, BinaryOp::Add, own, offset))?);
        }
        Ok(fits.then_some(Self { progress: Progress::Beyond, ..self }))
    }

    /// The result of `op` on this value and a constant, if it has the same form.
    fn apply(mut self, out: &mut Emitter, op: BinaryOp, Vector { tensor, run }: &Vector) -> Result<Option<Self>> {
        let (count, scales) = (tensor.shape().len(), matches!(op, BinaryOp::Multiply | BinaryOp::Divide));
        let is_moderate = |position| {
            let number = tensor.scalar_at(position).float().unwrap_or(f64::NAN);
            (if op == BinaryOp::Divide { number.recip() } else { number }).abs() <= LARGEST_CONSTANT
        };
        let is_by_channel =
            Channels { count, run: *run } == self.channels && (!scales || self.products[0].owns_weights);
        if !(count == 1 || is_by_channel) || !(0..count).all(is_moderate) {
            return Ok(None);
        }
        let constant = out.one(Op::Constant(tensor.clone()), &[], tensor.shape().clone());
        let constant = out.reshape(constant, &Dims::from_elem(count, usize::from(count > 1)))?;
        self.offset = match self.offset {
            Some(offset) => Some(combine(out, op, offset, constant)?),
            None if scales => None,
            None => Some(if op == BinaryOp::Add { constant } else { out.unary(UnaryOp::Negate, constant) }),
        };
        if scales {
            let scale = self.scale.map_or_else(|| out.float_like(constant, 1.0), Ok)?;
            self.scale = Some(combine(out, op, scale, constant)?);
        }
        self.progress = match (self.progress, op) {
            (Progress::Product, BinaryOp::Multiply) if count == 1 => Progress::Scaled,
            (Progress::Product | Progress::Scaled, BinaryOp::Add) => Progress::Biased,
            _ => Progress::Beyond,
        };
        Ok(Some(self))
    }

    /// The value's elements, in the shape of the product.
    fn emit(&self, out: &mut Emitter) -> Result<Value> {
        let Product { op, mut operands, shape, side, axes, .. } = match &self.products[..] {
            [only] => only.clone(),
            several => Product::joined(out, several)?,
        };
        let along = |out: &mut Emitter, op: BinaryOp, value: Value, by: Option<Value>, axis: usize| {
            let Some(by) = by else { return Ok(value) };
            let spread = out.broadcast(by, &out.dims(value), &[axis][..out.shape(by).rank()])?;
            Ok(out.binary(op, value, spread))
        };
        // The kernel applies a scalar itself, which spares a copy of the weights.
        let scalar = self.scale.filter(|&scale| out.shape(scale).rank() == 0);
        let by_channel = self.scale.filter(|_| scalar.is_none());
        operands[side] = along(out, BinaryOp::Multiply, operands[side], by_channel, axes[0])?;
        let product = out.one(op, &operands, shape);
        let scaled = along(out, BinaryOp::Multiply, product, scalar, axes[1])?;
        along(out, BinaryOp::Add, scaled, self.offset, axes[1])
    }
}

/// Applies `op` to two values that are each a scalar or a vector.
fn combine(out: &mut Emitter, op: BinaryOp, left: Value, right: Value) -> Result<Value> {
    let (left, right) = (out.spread(left, &out.dims(right))?, out.spread(right, &out.dims(left))?);
    Ok(out.binary(op, left, right))
}
