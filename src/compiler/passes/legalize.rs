//! Rewrites instructions into the forms that lowering takes. Running it twice changes nothing more.

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::running::{align_running_window, can_run_on, running_dimension};
use super::small_types::widen_arithmetic;
use crate::compiler::analysis::{combiner, splat};
use crate::diagnostic::Diagnostic;
use crate::ir::{Block, Emitter, Function, Indexing, Instruction, Op, Value, Values};
use crate::ops::{DotDimensions, WindowDimension};
use crate::tensor::{BinaryOp, Dims, ElementType, Relation, Scalar, Shape, UnaryOp, is_storage_type};

/// A product with at most this many multiplications is cheaper inside its neighbours' code than behind a call.
const TINY_PRODUCT: usize = 64;

/// A matrix this small stays in the first cache, where a general kernel spends a third of its time on its loops.
const SMALL_MATRIX_BYTES: usize = 16 << 10;

pub(in crate::compiler) fn legalize(function: &mut Function) -> Result<(), Diagnostic> {
    widen_arithmetic(function)?;
    Emitter::rewrite(function, |out, body| legalize_block(out, body, &mut Splats::default(), false))
}

/// The values seen so far whose elements are all one constant.
pub(super) type Splats = FxHashMap<Value, Scalar>;

fn legalize_block(out: &mut Emitter, block: &mut Block, splats: &mut Splats, in_loop: bool) -> Result<(), Diagnostic> {
    let start = out.open_block();
    for mut instruction in std::mem::take(&mut block.instructions) {
        let repeats = in_loop || instruction.op.is_loop();
        instruction.regions.iter_mut().try_for_each(|region| legalize_block(out, region, splats, repeats))?;
        let source = instruction.operands.first().and_then(|operand| splats.get(operand)).copied();
        let scalar = match instruction.op {
            Op::Broadcast { .. } | Op::Reshape => source,
            // A float wraps round on its way into an integer `Scalar`, whereas a conversion saturates.
            Op::Convert => (source.and_then(Scalar::float))
                .filter(|&value| value == 0.0 || out.element(instruction.results[0]).is_float())
                .map(|value| Scalar::from_float(out.element(instruction.results[0]), value)),
            ref op => splat(op),
        };
        splats.extend(scalar.map(|scalar| (instruction.results[0], scalar)));
        out.place = instruction.place.clone();
        let cuts = align_running_window(out, &mut instruction, splats).map_err(|error| error.or_at(&out.place))?;
        match rewrite(out, &mut instruction, splats, in_loop).map_err(|error| error.or_at(&out.place))? {
            None => out.keep(instruction),
            // A reshape to the same shape costs nothing, and spares renaming the result's users.
            Some(value) => out.keep(Instruction {
                op: Op::Reshape,
                operands: smallvec![value],
                regions: Vec::new(),
                ..instruction
            }),
        }
        cuts.into_iter().for_each(|cut| out.keep(cut));
    }
    block.instructions = out.close_block(start);
    Ok(())
}

/// Changes an instruction in place, or returns the value that replaces its one result.
fn rewrite(
    out: &mut Emitter,
    instruction: &mut Instruction,
    splats: &Splats,
    in_loop: bool,
) -> Result<Option<Value>, Diagnostic> {
    match instruction.op.clone() {
        Op::Dot(_) | Op::Convolution(_) => product(out, instruction, in_loop),
        Op::Reduce { .. } => reduce_in_f32(out, instruction),
        Op::ReduceWindow(mut window) => {
            let running = running_dimension(&window, out.shape(instruction.operands[0]).dims());
            if !running.is_some_and(|(dimension, _)| can_run_on(instruction, splats, window[dimension].size)) {
                let (operands, initials) = instruction.operands.split_at_mut(instruction.results.len());
                for (operand, &initial) in operands.iter_mut().zip(&*initials) {
                    *operand = pad_for_window(out, *operand, initial, &window)?;
                }
                window.iter_mut().for_each(unpad);
                instruction.op = Op::ReduceWindow(window);
            }
            reduce_in_f32(out, instruction)
        }
        Op::Scatter(_) => scatter_in_f32(out, instruction),
        Op::SelectAndScatter(window) => select_and_scatter(out, instruction, window).map(Some),
        _ => Ok(None),
    }
}

/// Whether a product's kernel takes this type as it is stored, beside an `f32` operand.
pub(super) fn widens_in_kernel(element: ElementType) -> bool {
    element == ElementType::I8 || is_storage_type(element)
}

/// Gives a dot or a convolution types that the kernels take, and converts its result last if that is narrower.
fn product(out: &mut Emitter, product: &mut Instruction, in_loop: bool) -> Result<Option<Value>, Diagnostic> {
    let ([lhs, rhs], result) =
        ([0, 1].map(|side| out.element(product.operands[side])), out.element(product.results[0]));
    let common = common_type([lhs, rhs], result);
    let kernel_widens = {
        use ElementType::{F32, I8, I32, U8};
        matches!((lhs, rhs, common), (I8 | U8, I8 | U8, I32))
            || (lhs == rhs && is_storage_type(lhs) && common == F32)
            || matches!((lhs, rhs, common), (F32, other, F32) | (other, F32, F32) if widens_in_kernel(other))
    };
    if !kernel_widens {
        for operand in &mut product.operands {
            *operand = out.convert(*operand, common);
        }
    }
    let (operands, shape) =
        ([0, 1].map(|side| product.operands[side]), out.shape(product.results[0]).with_element(common));
    let sum = match &product.op {
        Op::Dot(dimensions) if is_better_spelled_out(out, operands, &shape, dimensions, in_loop) => {
            product_as_reduction(out, operands, shape, dimensions)?
        }
        _ if common == result => return Ok(None),
        op => out.one(op.clone(), &operands, shape),
    };
    Ok(Some(out.convert(sum, result)))
}

/// The type in which a product is computed: one that has the range of its operands and of its result.
fn common_type(operands: [ElementType; 2], result: ElementType) -> ElementType {
    use ElementType::{Bool, C64, C128, F32, F64, I64};
    let types = [operands[0], operands[1], result];
    let is_double = types.iter().any(|element| element.real() == F64);
    // Both types of 16 bits hold every integer of 8 bits.
    let fits_result = |&operand: &ElementType| operand == result || (!operand.is_float() && operand.size() == 1);
    if types.iter().any(|element| element.is_complex()) {
        if is_double { C128 } else { C64 }
    } else if is_storage_type(result) && operands.iter().all(fits_result) {
        result
    } else if types.iter().any(|element| element.is_float()) {
        if is_double { F64 } else { F32 }
    } else if result == Bool && operands != [Bool; 2] {
        I64
    } else {
        // Integers wrap round, so narrowing the operands gives the same bits as narrowing the sum.
        result
    }
}

/// Whether a product is faster as a nest, which fuses with its neighbours and is compiled for its sizes.
fn is_better_spelled_out(
    out: &Emitter,
    operands: [Value; 2],
    result: &Shape,
    dimensions: &DotDimensions,
    in_loop: bool,
) -> bool {
    let [lhs, rhs] = operands.map(|value| out.shape(value));
    let depth: usize = dimensions.lhs_contracting.iter().map(|&dim| lhs.dims()[dim]).product();
    let multiplications = result.len().saturating_mul(depth);
    let is_outer_or_inner = depth == 1 || [lhs.len(), rhs.len()] == [multiplications; 2];
    // Rows that are summed across have to be long to pay for that.
    let is_wide_matrix = |matrix: &Shape, contracting: &Dims| {
        let least = if contracting.contains(&matrix.rank().wrapping_sub(1)) { 64 } else { 32 };
        matrix.len() == multiplications
            && matrix.byte_len() <= SMALL_MATRIX_BYTES
            && matrix.dims().last() >= Some(&least)
    };
    let is_matrix_by_vector =
        is_wide_matrix(lhs, &dimensions.lhs_contracting) || is_wide_matrix(rhs, &dimensions.rhs_contracting);
    let element = result.element_type();
    (element.is_integer() || matches!(element, ElementType::F32 | ElementType::F64))
        && (is_outer_or_inner || multiplications <= TINY_PRODUCT || (in_loop && is_matrix_by_vector))
}

pub(super) fn product_as_reduction(
    out: &mut Emitter,
    [lhs, rhs]: [Value; 2],
    result: Shape,
    dimensions: &DotDimensions,
) -> Result<Value, Diagnostic> {
    let contracted: Dims = dimensions.lhs_contracting.iter().map(|&dim| out.shape(lhs).dims()[dim]).collect();
    let element = result.element_type();
    let dims: Dims = result.dims().iter().chain(&contracted).copied().collect();
    let mut next_free = dimensions.lhs_batch.len();
    let mut spread = |operand: Value, batch: &Dims, contracting: &Dims| -> Result<Value, Diagnostic> {
        let place = |dim| {
            let within = |list: &Dims| list.iter().position(|&listed| listed == dim);
            within(batch).or(within(contracting).map(|position| result.rank() + position)).unwrap_or_else(|| {
                next_free += 1;
                next_free - 1
            })
        };
        let places: Dims = (0..out.shape(operand).rank()).map(place).collect();
        let operand = out.convert(operand, element);
        out.broadcast(operand, &dims, &places)
    };
    let left = spread(lhs, &dimensions.lhs_batch, &dimensions.lhs_contracting)?;
    let right = spread(rhs, &dimensions.rhs_batch, &dimensions.rhs_contracting)?;
    let products = out.binary(BinaryOp::Multiply, left, right);
    let zero = if contracted.contains(&0) { Scalar::zero(element) } else { Scalar::identity(BinaryOp::Add, element) };
    let (zero, sum) = (out.splat(zero, &[])?, out.combiner(BinaryOp::Add, element)?);
    let op = Op::Reduce { dimensions: (result.rank()..dims.len()).collect() };
    Ok(out.push(op, &[products, zero], [result], vec![sum])[0])
}

/// A sum kept in 16 bits would stop growing after a few hundred terms.
fn reduce_in_f32(out: &mut Emitter, reduce: &Instruction) -> Result<Option<Value>, Diagnostic> {
    let result = out.shape(reduce.results[0]).clone();
    let Some(op) =
        combiner(&reduce.regions[0]).filter(|op| op.is_reduction() && is_storage_type(result.element_type()))
    else {
        return Ok(None);
    };
    let operands: Values = reduce.operands.iter().map(|&operand| out.convert(operand, ElementType::F32)).collect();
    let region = out.combiner(op, ElementType::F32)?;
    let wide = out.push(reduce.op.clone(), &operands, [result.with_element(ElementType::F32)], vec![region]);
    Ok(Some(out.convert(wide[0], result.element_type())))
}

/// So would the totals of a scatter. It converts all its operand, so only one with at least as many updates does this.
fn scatter_in_f32(out: &mut Emitter, scatter: &Instruction) -> Result<Option<Value>, Diagnostic> {
    let (&[operand, indices, updates], Some(op @ (BinaryOp::Add | BinaryOp::Subtract))) =
        (&scatter.operands[..], combiner(&scatter.regions[0]))
    else {
        return Ok(None);
    };
    let shape = out.shape(operand).clone();
    if !is_storage_type(shape.element_type()) || out.shape(updates).len() < shape.len() {
        return Ok(None);
    }
    let [operand, updates] = [operand, updates].map(|value| out.convert(value, ElementType::F32));
    let (wide, region) = (shape.with_element(ElementType::F32), out.combiner(op, ElementType::F32)?);
    let totals = out.push(scatter.op.clone(), &[operand, indices, updates], [wide], vec![region]);
    Ok(Some(out.convert(totals[0], shape.element_type())))
}

fn unpad(axis: &mut WindowDimension) {
    (axis.padding, axis.input_dilation) = ((0, 0), 1);
}

fn pad_for_window(
    out: &mut Emitter,
    operand: Value,
    filler: Value,
    window: &[WindowDimension],
) -> Result<Value, Diagnostic> {
    if window.iter().all(|axis| axis.padding == (0, 0) && axis.input_dilation == 1) {
        return Ok(operand);
    }
    let padded = |(&dim, axis): (&usize, &WindowDimension)| {
        let dilated = ((dim as i128 - 1) * axis.input_dilation as i128 + 1).max(0);
        usize::try_from((dilated + i128::from(axis.padding.0) + i128::from(axis.padding.1)).max(0))
            .unwrap_or(usize::MAX)
    };
    let dims: Dims = out.shape(operand).dims().iter().zip(window).map(padded).collect();
    let low = window.iter().map(|axis| axis.padding.0).collect();
    let interior = window.iter().map(|axis| axis.input_dilation - 1).collect();
    out.resized(Op::Pad { low, interior }, &[operand, filler], &dims)
}

/// Finds each window's chosen position with a reduction, then scatters there. Padding has position −1.
fn select_and_scatter(
    out: &mut Emitter,
    instruction: &mut Instruction,
    mut window: Vec<WindowDimension>,
) -> Result<Value, Diagnostic> {
    let [operand, source, initial] = [0, 1, 2].map(|position| instruction.operands[position]);
    let (shape, source_shape) = (out.shape(operand).clone(), out.shape(source).clone());
    let element = shape.element_type();
    let index = if i32::try_from(shape.len()).is_ok() { ElementType::I32 } else { ElementType::I64 };
    let scatter = instruction.regions.remove(1);
    let mut select = instruction.regions.remove(0);

    let (held, offered, prefers_held) = (select.parameters[0], select.parameters[1], select.results[0]);
    let [held_at, offered_at] = [(); 2].map(|()| out.parameter(Shape::scalar(index)));
    let start = out.open_block();
    let zero = out.integer_like(held_at, 0)?;
    let holds_nothing = out.compare(Relation::Less, held_at, zero);
    let prefers_offered = out.unary(UnaryOp::Not, prefers_held);
    let wanted = out.binary(BinaryOp::Or, holds_nothing, prefers_offered);
    let is_real = out.compare(Relation::GreaterOrEqual, offered_at, zero);
    let takes = out.binary(BinaryOp::And, wanted, is_real);
    select.results = vec![out.select(takes, offered, held), out.select(takes, offered_at, held_at)];
    select.parameters = vec![held, held_at, offered, offered_at];
    select.instructions.extend(out.close_block(start));

    let flat_positions = out.iota(index, &[shape.len()], 0)?;
    let positions = out.reshape(flat_positions, shape.dims())?;
    let (anything, nowhere) = (out.splat(Scalar::zero(element), &[])?, out.integer_like(held_at, -1)?);
    let values = pad_for_window(out, operand, anything, &window)?;
    let positions = pad_for_window(out, positions, nowhere, &window)?;
    window.iter_mut().for_each(unpad);
    let shapes = [element, index].map(|element| source_shape.with_element(element));
    let chosen = out.push(Op::ReduceWindow(window), &[values, positions, anything, nowhere], shapes, vec![select]);

    let target = out.spread(initial, &[shape.len()])?;
    let indexing = Indexing {
        collapsed_dims: smallvec![0],
        index_map: smallvec![0],
        index_vector_dim: source_shape.rank(),
        ..Indexing::default()
    };
    let flat = out.shape(target).clone();
    Ok(out.push(Op::Scatter(Box::new(indexing)), &[target, chosen[1], source], [flat], vec![scatter])[0])
}
