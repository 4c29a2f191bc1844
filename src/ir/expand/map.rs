//! Applies a block of instructions on scalars at every position of some tensors.

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::Result;
use crate::ir::{Block, Emitter, Instruction, Op, Value, Values, ensure};
use crate::tensor::{BinaryOp, ElementType, Relation, Scalar, Shape};

/// `body` takes an element of each operand, and returns an element of the result, which has `shape`.
pub(crate) fn map(emitter: &mut Emitter, body: Block, operands: &[Value], shape: &Shape) -> Result<Value> {
    let takes = |(&parameter, &operand)| {
        *emitter.shape(parameter) == Shape::scalar(emitter.element(operand))
            && emitter.shape(operand).dims() == shape.dims()
    };
    let fits = body.parameters.len() == operands.len() && body.parameters.iter().zip(operands).all(takes);
    ensure!(fits && body.results.len() == 1, "its region must map an element of each operand to one result");
    let is_elementwise = body.instructions.iter().all(|instruction| {
        use Op::*;
        let scalars = instruction.operands.iter().chain(&instruction.results).all(|&v| emitter.shape(v).rank() == 0);
        scalars
            && matches!(
                instruction.op,
                Constant(_) | Unary(_) | Binary(_) | Compare(_) | Select | Fma | Convert | Bitcast
            )
    });
    if is_elementwise {
        on_whole_tensors(emitter, body, operands, shape)
    } else {
        by_loop(emitter, body, operands, shape)
    }
}

/// Emits each element-wise instruction of `body` again, with tensors in place of its scalars.
fn on_whole_tensors(emitter: &mut Emitter, body: Block, operands: &[Value], shape: &Shape) -> Result<Value> {
    let mut tensors: FxHashMap<Value, Value> = body.parameters.into_iter().zip(operands.iter().copied()).collect();
    let tensor_for = |emitter: &mut Emitter, tensors: &FxHashMap<Value, Value>, scalar| match tensors.get(&scalar) {
        Some(&tensor) => Ok(tensor),
        // The scalar is defined outside the body, so it is the same at every position.
        None => emitter.spread(scalar, shape.dims()),
    };
    for Instruction { op, operands, results, .. } in body.instructions {
        let operands =
            operands.iter().map(|&scalar| tensor_for(emitter, &tensors, scalar)).collect::<Result<Values>>()?;
        let shapes: Vec<_> = results.iter().map(|&result| shape.with_element(emitter.element(result))).collect();
        let widened = emitter.push(op, &operands, shapes, Vec::new());
        tensors.extend(results.into_iter().zip(widened));
    }
    tensor_for(emitter, &tensors, body.results[0])
}

/// Runs `body` in a loop that makes one trip for each element.
fn by_loop(emitter: &mut Emitter, body: Block, operands: &[Value], shape: &Shape) -> Result<Value> {
    let len = shape.len();
    let zeros = emitter.splat(Scalar::zero(shape.element_type()), &[len])?;
    if len == 0 {
        return emitter.reshape(zeros, shape.dims());
    }
    let first = emitter.splat(Scalar::zero(ElementType::I64), &[])?;
    let carried = [first, zeros].map(|value| emitter.shape(value).clone());
    let condition = emitter.block(carried.clone(), |emitter, state| {
        let end = emitter.integer_like(state[0], len as i128)?;
        Ok(vec![emitter.compare(Relation::Less, state[0], end)])
    })?;
    let inputs = operands.iter().map(|&operand| emitter.reshape(operand, &[len])).collect::<Result<Values>>()?;
    let step = emitter.block(carried.clone(), |emitter, state| {
        let (index, output) = (state[0], state[1]);
        for (&input, &parameter) in inputs.iter().zip(&body.parameters) {
            let element = emitter.resized(Op::DynamicSlice, &[input, index], &[1])?;
            // This defines the body's parameter, so the body's instructions can follow as they are.
            let (operands, results, place) = (smallvec![element], smallvec![parameter], emitter.place.clone());
            emitter.keep(Instruction { op: Op::Reshape, operands, results, regions: Vec::new(), place });
        }
        for instruction in body.instructions {
            emitter.keep(instruction);
        }
        let mapped = emitter.reshape(body.results[0], &[1])?;
        let updated = emitter.resized(Op::DynamicUpdateSlice, &[output, mapped, index], &[len])?;
        Ok(vec![emitter.with_integer(BinaryOp::Add, index, 1)?, updated])
    })?;
    let output = emitter.push(Op::While, &[first, zeros], carried, vec![condition, step])[1];
    emitter.reshape(output, shape.dims())
}
