//! Turns arithmetic on small constant tensors of integers into constants.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::diagnostic::limits::MOST_RANK;
use crate::import::Result;
use crate::ir::{Emitter, Instruction, Op, Value};
use crate::tensor::{BinaryOp, ElementType, Relation, Scalar, Tensor, UnaryOp};

type Integers = SmallVec<[i128; 4]>;

/// The elements of each value of one function that is known.
#[derive(Default)]
pub(in crate::import::stablehlo::translate) struct Folding(FxHashMap<Value, Integers>);

impl Folding {
    /// Folds what has been emitted since `start`, which is a mark of [`Emitter::open_block`].
    pub fn fold_since(&mut self, emitter: &mut Emitter, start: usize) -> Result<()> {
        for mut instruction in emitter.close_block(start) {
            emitter.weight -= instruction.weight();
            if let Some(elements) = self.evaluate(emitter, &instruction) {
                let result = instruction.results[0];
                let (element, mut tensor) = (emitter.element(result), Tensor::zeros(emitter.shape(result).clone())?);
                for (bytes, &value) in tensor.bytes_mut().chunks_exact_mut(element.size()).zip(&elements) {
                    bytes.copy_from_slice(&Scalar::from_integer(element, value).to_bytes()[..element.size()]);
                }
                if !matches!(instruction.op, Op::Constant(_)) {
                    instruction.op = Op::Constant(Arc::new(tensor));
                    instruction.operands.clear();
                }
                self.0.insert(result, elements);
            }
            emitter.keep(instruction);
        }
        Ok(())
    }

    /// Nothing has been verified yet, so what does not fit its op is left for the verifier to refuse.
    fn evaluate(&self, emitter: &Emitter, Instruction { op, operands, results, .. }: &Instruction) -> Option<Integers> {
        let &[result] = &results[..] else { return None };
        let (shape, element) = (emitter.shape(result), emitter.element(result));
        // The largest tensor of sizes is a window's padding, with two numbers for each dimension.
        if shape.len() > 2 * MOST_RANK || !(element.is_integer() || element == ElementType::Bool) {
            return None;
        }
        let known: SmallVec<[&Integers; 3]> =
            operands.iter().map(|operand| self.0.get(operand)).collect::<Option<_>>()?;
        let each = |apply: &dyn Fn(usize) -> Option<i128>| -> Option<Integers> {
            let is_alike = operands.iter().all(|&operand| emitter.shape(operand).dims() == shape.dims());
            if is_alike { (0..shape.len()).map(apply).collect() } else { None }
        };
        let elements: Integers = match (op, &known[..]) {
            (Op::Constant(data), []) if data.shape() == shape || data.shape().rank() == 0 => {
                let step = usize::from(data.shape().rank() != 0);
                (0..shape.len()).map(|position| data.scalar_at(position * step).integer()).collect::<Option<_>>()?
            }
            (Op::Reshape, &[x]) => x.clone(),
            (Op::Broadcast { .. }, [x]) if x.len() == 1 => Integers::from_elem(x[0], shape.len()),
            (Op::Broadcast { dimensions }, &[x]) if dimensions.is_sorted() => x.clone(),
            (Op::Concatenate { dimension: 0 }, parts) => parts.iter().copied().flatten().copied().collect(),
            (Op::Slice { starts, strides }, [x]) if strides[..] == [1] => {
                Integers::from_slice(x.get(*starts.first()?..)?.get(..shape.len())?)
            }
            (Op::Convert, [x]) => each(&|at| Some(x[at]))?,
            (Op::Unary(op), [x]) => each(&|at| unary(*op, x[at], element))?,
            (Op::Binary(op), [x, y]) => each(&|at| binary(*op, x[at], y[at], element))?,
            (Op::Compare(comparison), [x, y]) => each(&|at| Some(holds(comparison.relation, x[at], y[at]).into()))?,
            (Op::Select, [choice, x, y]) => each(&|at| Some(if choice[at] != 0 { x[at] } else { y[at] }))?,
            _ => return None,
        };
        if elements.len() != shape.len() {
            return None;
        }
        elements.into_iter().map(|value| Scalar::from_integer(element, value).integer()).collect()
    }
}

fn unary(op: UnaryOp, x: i128, element: ElementType) -> Option<i128> {
    match op {
        UnaryOp::Not if element == ElementType::Bool => Some(1 - x),
        UnaryOp::Not => Some(!x),
        UnaryOp::Negate => Some(-x),
        UnaryOp::Abs => Some(x.abs()),
        UnaryOp::Sign => Some(x.signum()),
        _ => None,
    }
}

/// A division by zero is left to the run, which defines it.
fn binary(op: BinaryOp, x: i128, y: i128, element: ElementType) -> Option<i128> {
    op.result_type(element)?;
    match op {
        BinaryOp::Add => Some(x + y),
        BinaryOp::Subtract => Some(x - y),
        BinaryOp::Multiply => x.checked_mul(y),
        BinaryOp::Divide => x.checked_div(y),
        BinaryOp::Remainder => x.checked_rem(y),
        BinaryOp::Minimum => Some(x.min(y)),
        BinaryOp::Maximum => Some(x.max(y)),
        BinaryOp::And => Some(x & y),
        BinaryOp::Or => Some(x | y),
        BinaryOp::Xor => Some(x ^ y),
        _ => None,
    }
}

fn holds(relation: Relation, x: i128, y: i128) -> bool {
    match relation {
        Relation::Equal => x == y,
        Relation::NotEqual => x != y,
        Relation::Less => x < y,
        Relation::LessOrEqual => x <= y,
        Relation::Greater => x > y,
        Relation::GreaterOrEqual => x >= y,
    }
}
