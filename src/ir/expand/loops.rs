//! Counted loops that carry a state and stack what each trip gives.

use super::Result;
use crate::ir::{Block, Emitter, Op, Value, ensure};
use crate::tensor::{ElementType, Shape};

/// The state of a loop, and its outputs: those of one trip, or those of all, stacked along a new first axis.
pub(crate) struct Step {
    pub state: Vec<Value>,
    pub outputs: Vec<Value>,
}

/// Runs `body` on the state and the trip's number, an `i32`.
pub(crate) fn scan(
    emitter: &mut Emitter,
    trips: usize,
    initial: &[Value],
    body: impl FnOnce(&mut Emitter, &[Value], Value) -> Result<Step>,
) -> Result<Step> {
    // A model that streams takes one trip in each run, and needs no loop.
    if trips == 1 {
        let trip = emitter.filled(ElementType::I32, 0.0, &[])?;
        let Step { state, outputs } = body(emitter, initial, trip)?;
        let outputs = outputs.into_iter().map(|output| emitter.unsqueeze(output, 0)).collect::<Result<_>>()?;
        return Ok(Step { state, outputs });
    }
    let (mut stacks, trip) = (Vec::new(), emitter.parameter(Shape::scalar(ElementType::I32)));
    let mut block = emitter.block(shapes(emitter, initial), |emitter, state| {
        let Step { state: mut results, outputs } = body(emitter, state, trip)?;
        check_state(emitter, state, &results)?;
        for output in outputs {
            let row = emitter.unsqueeze(output, 0)?;
            let shape = Shape::new(emitter.element(output), &[&[trips], emitter.shape(output).dims()].concat())?;
            let stack = emitter.parameter(shape.clone());
            let operands = [vec![stack, row], row_start(emitter, row, trip)?].concat();
            results.push(emitter.one(Op::DynamicUpdateSlice, &operands, shape));
            stacks.push(stack);
        }
        Ok(results)
    })?;
    let mut state = initial.to_vec();
    for &stack in &stacks {
        state.push(emitter.integer_like(stack, 0)?);
    }
    if trips > 0 && !state.is_empty() {
        block = Block { parameters: [block.parameters, stacks, vec![trip]].concat(), ..block };
        state = emitter.push(Op::For { trips: trips as u64 }, &state, shapes(emitter, &state), vec![block]).to_vec();
    }
    let outputs = state.split_off(initial.len());
    Ok(Step { state, outputs })
}

/// The slice of `x` along its first axis that belongs to a trip.
pub(crate) fn row(emitter: &mut Emitter, x: Value, trip: Value) -> Result<Value> {
    let (len, mut dims) = (emitter.dim(x, 0)?, emitter.dims(x));
    match len {
        // No trip runs, but the body is still emitted for the shapes of its outputs.
        0 => emitter.filled(emitter.element(x), 0.0, &dims[1..]),
        1 => emitter.pick(x, 0, 0),
        _ => {
            dims[0] = 1;
            let operands = [vec![x], row_start(emitter, x, trip)?].concat();
            let slice = emitter.resized(Op::DynamicSlice, &operands, &dims)?;
            emitter.pick(slice, 0, 0)
        }
    }
}

fn row_start(emitter: &mut Emitter, x: Value, trip: Value) -> Result<Vec<Value>> {
    let mut start = vec![emitter.integer_like(trip, 0)?; emitter.rank(x)];
    start[0] = trip;
    Ok(start)
}

pub(crate) fn shapes(emitter: &Emitter, values: &[Value]) -> Vec<Shape> {
    values.iter().map(|&value| emitter.shape(value).clone()).collect()
}

/// Checks that a trip leaves the state with the shapes that it had.
pub(crate) fn check_state(emitter: &Emitter, before: &[Value], after: &[Value]) -> Result<()> {
    for (before, after) in shapes(emitter, before).into_iter().zip(shapes(emitter, after)) {
        ensure!(before == after, "a trip turns a carried {before} into {after}: carry a tensor of the final size");
    }
    Ok(())
}
