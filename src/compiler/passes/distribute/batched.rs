//! Computes a loop's instructions for a chunk of trips at once. Each value gains a first dimension, for the trips.

use rustc_hash::FxHashMap;

use super::Result;
use super::progression::Progression;
use super::split::Split;
use crate::compiler::analysis::combiner;
use crate::ir::{Emitter, Gather, Indexing, Instruction, Op, Value, Values};
use crate::ops::DotDimensions;
use crate::tensor::{BinaryOp, Dims, ElementType, Shape};

pub(super) struct Chunk<'a> {
    split: &'a Split,
    /// The number of its first trip, as an `i32`.
    first_trip: Value,
    values: FxHashMap<Value, Value>,
}

fn shifted(dimensions: &[usize]) -> Dims {
    dimensions.iter().map(|dimension| dimension + 1).collect()
}

fn after<T: Copy, List: FromIterator<T>>(first: T, rest: &[T]) -> List {
    [first].into_iter().chain(rest.iter().copied()).collect()
}

impl<'a> Chunk<'a> {
    /// It starts with `trip`, the body's parameter that numbers the trips.
    pub(super) fn new(out: &mut Emitter, split: &'a Split, first_trip: Value, trip: Value) -> Result<Self> {
        let (first, rows) = (out.spread(first_trip, &[split.chunk])?, out.iota(ElementType::I32, &[split.chunk], 0)?);
        let trips = out.binary(BinaryOp::Add, first, rows);
        let values = [(trip, out.convert(trips, out.element(trip)))].into_iter().collect();
        Ok(Self { split, first_trip, values })
    }

    pub(super) fn dims(&self, out: &Emitter, value: Value) -> Dims {
        after(self.split.chunk, out.shape(value).dims())
    }

    pub(super) fn set(&mut self, value: Value, batched: Value) {
        self.values.insert(value, batched);
    }

    /// A value of the body that has been added or set, or an invariant.
    pub(super) fn get(&self, out: &mut Emitter, value: Value) -> Result<Value> {
        if self.split.varies(value) {
            return Ok(self.values[&value]);
        }
        let dims = self.dims(out, value);
        out.broadcast(value, &dims, &(1..dims.len()).collect::<Dims>())
    }

    fn all(&self, out: &mut Emitter, values: &[Value]) -> Result<Values> {
        values.iter().map(|&value| self.get(out, value)).collect()
    }

    pub(super) fn add(&mut self, out: &mut Emitter, instruction: &Instruction) -> Result<()> {
        let (operands, result) = (&instruction.operands[..], instruction.results[0]);
        let shape = Shape::new(out.element(result), &self.dims(out, result))?;
        out.place = instruction.place.clone();
        let batched = match &instruction.op {
            Op::DynamicSlice => self.dynamic_slice(out, operands[0], &operands[1..], shape)?,
            Op::Dot(dimensions) => self.dot(out, dimensions, [operands[0], operands[1]], shape)?,
            Op::Gather(gather) => {
                let indexing = Indexing {
                    window_dims: shifted(&gather.indexing.window_dims),
                    indices_batching_dims: shifted(&gather.indexing.indices_batching_dims),
                    index_vector_dim: gather.indexing.index_vector_dim + 1,
                    ..gather.indexing.clone()
                };
                let (slice_sizes, indices) = (gather.slice_sizes.clone(), self.get(out, operands[1])?);
                out.one(Op::Gather(Box::new(Gather { indexing, slice_sizes })), &[operands[0], indices], shape)
            }
            Op::Pad { low, interior } => {
                let operands = [self.get(out, operands[0])?, operands[1]];
                out.one(Op::Pad { low: after(0, low), interior: after(0, interior) }, &operands, shape)
            }
            Op::Reduce { dimensions } => {
                let op = combiner(&instruction.regions[0]).expect("no other reduction leaves a loop");
                let (region, terms) = (out.combiner(op, shape.element_type())?, self.get(out, operands[0])?);
                out.push(Op::Reduce { dimensions: shifted(dimensions) }, &[terms, operands[1]], [shape], vec![region])
                    [0]
            }
            op => {
                let op = match op {
                    Op::Broadcast { dimensions } => Op::Broadcast { dimensions: after(0, &shifted(dimensions)) },
                    Op::Transpose { permutation } => Op::Transpose { permutation: after(0, &shifted(permutation)) },
                    Op::Reverse { dimensions } => Op::Reverse { dimensions: shifted(dimensions) },
                    Op::Slice { starts, strides } => Op::Slice { starts: after(0, starts), strides: after(1, strides) },
                    Op::Concatenate { dimension } => Op::Concatenate { dimension: dimension + 1 },
                    same => same.clone(),
                };
                let operands = self.all(out, operands)?;
                out.one(op, &operands, shape)
            }
        };
        self.set(result, batched);
        Ok(())
    }

    /// The trips become the first free dimension of the side that varies, or a batch dimension if both do.
    fn dot(
        &self,
        out: &mut Emitter,
        old: &DotDimensions,
        [mut lhs, mut rhs]: [Value; 2],
        shape: Shape,
    ) -> Result<Value> {
        let (mut new, varies) = (old.clone(), [lhs, rhs].map(|side| self.split.varies(side)));
        let position = match varies {
            [true, true] => 0,
            [false, true] => out.shape(lhs).rank() - old.lhs_contracting.len(),
            [_, false] => old.lhs_batch.len(),
        };
        if varies != [false, true] {
            (new.lhs_batch, new.lhs_contracting) = (shifted(&old.lhs_batch), shifted(&old.lhs_contracting));
            lhs = self.get(out, lhs)?;
        }
        if varies[1] {
            (new.rhs_batch, new.rhs_contracting) = (shifted(&old.rhs_batch), shifted(&old.rhs_contracting));
            rhs = self.get(out, rhs)?;
        }
        if varies == [true, true] {
            (new.lhs_batch, new.rhs_batch) = (after(0, &new.lhs_batch), after(0, &new.rhs_batch));
        }
        let mut dims: Dims = shape.dims()[1..].into();
        dims.insert(position, self.split.chunk);
        let product = out.one(Op::Dot(Box::new(new)), &[lhs, rhs], Shape::new(shape.element_type(), &dims)?);
        out.move_dimension(product, position, 0)
    }

    fn dynamic_slice(&self, out: &mut Emitter, whole: Value, starts: &[Value], shape: Shape) -> Result<Value> {
        let window: Dims = shape.dims()[1..].into();
        if let Some(row) = self.split.row(&out.dims(whole), &window, starts) {
            let operands: Values = after(whole, &self.starts_of_rows(out, row, starts)?);
            let rows = out.resized(Op::DynamicSlice, &operands, &after::<_, Dims>(self.split.chunk, &window[1..]))?;
            let rows = in_order_of(out, row, rows);
            return out.reshape(rows, shape.dims());
        }
        let (starts, every): (_, Dims) = (self.all(out, starts)?, (0..window.len()).collect());
        let columns = starts.iter().map(|&start| out.reshape(start, &[self.split.chunk, 1]));
        let columns = columns.collect::<Result<Values>>()?;
        let indices = out.concatenate(&columns, 1)?;
        let indexing =
            Indexing { window_dims: shifted(&every), index_map: every, index_vector_dim: 1, ..Indexing::default() };
        Ok(out.one(Op::Gather(Box::new(Gather { indexing, slice_sizes: window })), &[whole, indices], shape))
    }

    /// Makes all the trips' updates of an output, in the tensor `target`.
    pub(super) fn write_rows(&self, out: &mut Emitter, update: &Instruction, target: Value) -> Result<Value> {
        let (window, starts) = (out.dims(update.operands[1]), &update.operands[2..]);
        let row = self.split.row(&out.dims(target), &window, starts).expect("that is what makes it an output");
        out.place = update.place.clone();
        let rows = self.get(out, update.operands[1])?;
        let rows = out.reshape(rows, &after::<_, Dims>(self.split.chunk, &window[1..]))?;
        let operands = [&[target, in_order_of(out, row, rows)], &self.starts_of_rows(out, row, starts)?[..]].concat();
        Ok(out.retyped(Op::DynamicUpdateSlice, &operands, out.element(target)))
    }

    /// The start of the window that holds all the trips' rows.
    fn starts_of_rows(&self, out: &mut Emitter, row: Progression, starts: &[Value]) -> Result<Values> {
        let [first, last] = row.ends(self.split.chunk);
        let lowest = Progression { first: first.min(last), ..row }.at(out, self.first_trip, out.element(starts[0]))?;
        Ok(after(lowest, &starts[1..]))
    }
}

/// Turns rows round if the trips go through them backwards.
fn in_order_of(out: &mut Emitter, row: Progression, rows: Value) -> Value {
    if row.step > 0 {
        rows
    } else {
        out.retyped(Op::Reverse { dimensions: [0][..].into() }, &[rows], out.element(rows))
    }
}
