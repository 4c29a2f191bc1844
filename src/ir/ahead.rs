//! Verifies a function while it is being emitted, and works out on demand the values that a run cannot change.
//!
//! Some formats compute shapes with ordinary ops. Their importer emits those ops like any others, and asks here for the
//! few values that it needs. What is then unused goes with the rest of the dead code.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::reference::{Array, evaluate_instruction, single_result};
use super::verify::verify_instruction;
use super::{Emitter, Function, FunctionId, Instruction, Module, Op, Value, ensure};
use crate::diagnostic::{Diagnostic, Limit, Limits};
use crate::ops::Devices;
use crate::tensor::{BinaryOp, ElementType, Scalar, Shape, Tensor};

type Result<T> = std::result::Result<T, Diagnostic>;

/// No larger tensor is worked out, since the interpreter takes one element at a time.
const MOST_ELEMENTS: usize = 1 << 16;

/// No larger tensor is followed element by element when only a part of it is known. It is room for any shape.
const MOST_PARTLY_KNOWN: usize = 128;

/// Positions along an axis fit an `i32`, and the product of two lengths cannot overflow.
const LONGEST_AXIS: usize = i32::MAX as usize;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// A parameter, or the result of an instruction that has not been verified.
    Opaque,
    Varying,
    Constant,
}

/// The elements of a value, and a predicate for each that says whether it is known. The others hold anything.
#[derive(Clone)]
struct Partial {
    elements: Array,
    known: Array,
}

impl Partial {
    fn new(elements: Array, known: bool) -> Self {
        let shape = elements.shape.with_element(ElementType::Bool);
        Self { elements, known: Array::by_position(&shape, |_| Scalar::from_bits(ElementType::Bool, known.into())) }
    }

    fn is_whole(&self) -> bool {
        self.known.elements.iter().all(|known| known.bits() != 0)
    }
}

pub(crate) struct Ahead {
    limits: Limits,
    /// The rules of the ops ask for a module, though only calls and collectives look at it.
    module: Module,
    kinds: Vec<Kind>,
    frozen: FxHashMap<Value, Arc<Tensor>>,
    /// `None` where nothing can be told.
    found: FxHashMap<Value, Option<Partial>>,
    /// How many more elements may be computed, or values traced to their causes.
    budget: usize,
}

impl Ahead {
    pub(crate) fn new(limits: Limits) -> Self {
        let module = Module {
            name: String::new(),
            functions: Vec::new(),
            main: FunctionId(0),
            parameters: Vec::new(),
            result_names: Vec::new(),
            devices: Devices::default(),
            warnings: Vec::new(),
        };
        let budget = limits.get(Limit::Operations).max(MOST_ELEMENTS as u64) as usize;
        Self { limits, module, kinds: Vec::new(), frozen: FxHashMap::default(), found: FxHashMap::default(), budget }
    }

    /// Declares a parameter of the function, with its value if every run has the same.
    pub(crate) fn parameter(&mut self, emitter: &Emitter, value: Value, frozen: Option<Arc<Tensor>>) -> Result<()> {
        if let Some(tensor) = frozen {
            self.frozen.insert(value, tensor);
            self.mark(value, Kind::Constant);
        }
        self.admit(emitter.shape(value))
    }

    /// Verifies what has been emitted since [`Emitter::open_block`] gave `start`. Only verified values can be known.
    pub(crate) fn verify(&mut self, emitter: &Emitter, start: usize) -> Result<()> {
        let (function, open) = emitter.emitted();
        self.verify_all(function, &open[start..])
    }

    fn verify_all(&mut self, function: &Function, instructions: &[Instruction]) -> Result<()> {
        for instruction in instructions {
            if instruction.results.iter().any(|&result| self.kind(result) != Kind::Opaque) {
                continue;
            }
            instruction.regions.iter().try_for_each(|region| self.verify_all(function, &region.instructions))?;
            verify_instruction(&self.module, function, instruction)?;
            // The regions of control flow use values from outside them, which its operands do not show.
            let is_constant = !instruction.op.is_loop()
                && instruction.op != Op::Case
                && instruction.operands.iter().all(|&operand| self.kind(operand) == Kind::Constant);
            for &result in &instruction.results {
                self.admit(function.shape(result))?;
                self.mark(result, if is_constant { Kind::Constant } else { Kind::Varying });
            }
        }
        Ok(())
    }

    fn admit(&self, shape: &Shape) -> Result<()> {
        self.limits.admit_shape(shape)?;
        ensure!(
            shape.dims().iter().all(|&len| len <= LONGEST_AXIS),
            "an axis of {shape} is longer than {LONGEST_AXIS}"
        );
        Ok(())
    }

    fn kind(&self, value: Value) -> Kind {
        self.kinds.get(value.index()).copied().unwrap_or(Kind::Opaque)
    }

    fn mark(&mut self, value: Value, kind: Kind) {
        if self.kinds.len() <= value.index() {
            self.kinds.resize(value.index() + 1, Kind::Opaque);
        }
        self.kinds[value.index()] = kind;
    }

    /// The elements of `wanted` in row-major order, if they are all known.
    pub(crate) fn elements(&mut self, emitter: &Emitter, wanted: Value) -> Option<Vec<Scalar>> {
        if emitter.shape(wanted).is_empty() {
            return Some(Vec::new());
        }
        // A chain of instructions may be as long as the function, so it is followed without recursion.
        let mut pending = vec![wanted];
        while let Some(&value) = pending.last() {
            if self.found.contains_key(&value) {
                pending.pop();
            } else if let Some(instruction) = definition(emitter, value).filter(|found| self.can_run(emitter, found)) {
                let count = pending.len();
                pending.extend(instruction.operands.iter().filter(|operand| !self.found.contains_key(operand)));
                if pending.len() == count {
                    let mut results = self.run(emitter, instruction).unwrap_or_default().into_iter();
                    self.found.extend(instruction.results.iter().map(|&result| (result, results.next())));
                }
            } else {
                let frozen = self.frozen.get(&value).filter(|tensor| tensor.shape().len() <= MOST_ELEMENTS);
                self.found.insert(value, frozen.map(|tensor| Partial::new(Array::from_tensor(tensor), true)));
            }
        }
        let found = self.found[&wanted].as_ref().filter(|found| found.is_whole())?;
        Some(found.elements.elements.to_vec())
    }

    fn can_run(&self, emitter: &Emitter, instruction: &Instruction) -> bool {
        let most = match self.kind(instruction.results[0]) {
            Kind::Constant => MOST_ELEMENTS,
            Kind::Varying if moved_operands(instruction).is_some() || is_elementwise(&instruction.op) => {
                MOST_PARTLY_KNOWN
            }
            _ => return false,
        };
        instruction.operands.iter().chain(&instruction.results).all(|&value| emitter.shape(value).len() <= most)
    }

    fn run(&mut self, emitter: &Emitter, instruction: &Instruction) -> Option<Vec<Partial>> {
        self.budget = self.budget.checked_sub(work(emitter, instruction)?)?;
        let found: Vec<_> = instruction.operands.iter().map(|operand| self.found[operand].clone()).collect();
        if found.iter().all(|found| found.as_ref().is_some_and(Partial::is_whole)) {
            let operands = found.into_iter().flatten().map(|found| found.elements).collect();
            let results = evaluate_instruction(&self.module, emitter.emitted().0, instruction, operands).ok()?;
            return Some(results.into_iter().map(|result| Partial::new(result, true)).collect());
        }
        let unknown = |value: Value| {
            Partial::new(Array::by_position(emitter.shape(value), |_| Scalar::zero(emitter.element(value))), false)
        };
        let operands = found.into_iter().zip(&instruction.operands);
        let operands: Vec<_> = operands.map(|(found, &value)| found.unwrap_or_else(|| unknown(value))).collect();
        Some(vec![run_partly(instruction, &operands, emitter.shape(instruction.results[0]))?])
    }

    /// The parameters, of the function or of a loop, and the results of control flow, on which `value` depends.
    pub(crate) fn causes(&mut self, emitter: &Emitter, value: Value) -> Vec<Value> {
        let (mut pending, mut seen, mut causes) = (vec![value], FxHashSet::default(), Vec::new());
        while let Some(value) = pending.pop().filter(|_| self.budget > 0) {
            self.budget -= 1;
            if self.kind(value) == Kind::Constant || !seen.insert(value) {
                continue;
            }
            match definition(emitter, value) {
                Some(found) if !found.op.is_loop() && found.op != Op::Case => pending.extend(&found.operands),
                _ => causes.push(value),
            }
        }
        causes.sort();
        causes
    }
}

/// Values are numbered as they are emitted, so the instructions are sorted by their results.
fn definition(emitter: &Emitter, value: Value) -> Option<&Instruction> {
    let open = emitter.emitted().1;
    let after = open.partition_point(|instruction| instruction.results.first() <= Some(&value));
    open[..after].last().filter(|instruction| instruction.results.contains(&value))
}

/// About how many elements the interpreter touches, for the ops that are worth running.
fn work(emitter: &Emitter, instruction: &Instruction) -> Option<usize> {
    let lengths = instruction.operands.iter().chain(&instruction.results).map(|&value| emitter.shape(value).len());
    let repeats = match &instruction.op {
        Op::ReduceWindow(window) => window.iter().fold(1, |size: usize, window| size.saturating_mul(window.size)),
        Op::Dot(dimensions) => dimensions.depth(emitter.shape(instruction.operands[0])),
        Op::Sort { dimension, .. } => emitter.shape(instruction.operands[0]).dims()[*dimension],
        Op::Concatenate { .. } => instruction.operands.len(),
        Op::Library(crate::ops::LibraryOp::TopK) => 1,
        Op::Convolution(_) | Op::Library(_) => return None,
        _ => 1,
    };
    lengths.sum::<usize>().checked_mul(repeats)
}

fn is_elementwise(op: &Op) -> bool {
    matches!(op, Op::Unary(_) | Op::Binary(_) | Op::Compare(_) | Op::Convert | Op::Select)
}

/// For an op that only moves elements, how many of its first operands it takes them from. The rest are indices.
fn moved_operands(instruction: &Instruction) -> Option<usize> {
    match instruction.op {
        Op::Reshape | Op::Broadcast { .. } | Op::Transpose { .. } | Op::Reverse { .. } | Op::Slice { .. } => Some(1),
        Op::Gather(_) | Op::DynamicSlice => Some(1),
        Op::Concatenate { .. } | Op::Pad { .. } => Some(instruction.operands.len()),
        _ => None,
    }
}

/// Runs an op on operands that are known only in part, and follows which elements are.
fn run_partly(instruction: &Instruction, operands: &[Partial], shape: &Shape) -> Option<Partial> {
    let (op, flags) = (&instruction.op, shape.with_element(ElementType::Bool));
    let elements: Vec<_> = operands.iter().map(|operand| operand.elements.clone()).collect();
    let mut known: Vec<_> = operands.iter().map(|operand| operand.known.clone()).collect();
    let both = |a, b| single_result(&Op::Binary(BinaryOp::And), &[a, b], &flags);
    let known = if let Some(moved) = moved_operands(instruction) {
        if !operands[moved..].iter().all(Partial::is_whole) {
            return None;
        }
        known[moved..].clone_from_slice(&elements[moved..]);
        single_result(op, &known, &flags)
    } else if *op == Op::Select {
        let of_predicate = std::mem::replace(&mut known[0], elements[0].clone());
        both(of_predicate, single_result(op, &known, &flags))
    } else if is_elementwise(op) {
        known.into_iter().reduce(both)?
    } else {
        return None;
    };
    Some(Partial { elements: single_result(op, &elements, shape), known })
}
