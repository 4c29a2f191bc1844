//! Computes ahead whatever depends on constants alone, with an evaluator that the compiler is given.

use std::sync::Arc;

use smallvec::smallvec;

use super::dead_code::remove_dead_code;
use super::small_types::spell_out_conversions;
use crate::compiler::analysis::{for_each_instruction, for_each_use, is_elementwise, is_pure, is_view};
use crate::compiler::lower::lower_function;
use crate::compiler::plan_passes::assign_buffers;
use crate::diagnostic::Diagnostic;
use crate::ir::{Block, Function, Instruction, Op, Value, Values};
use crate::ops::LibraryOp;
use crate::plan::{Expr, NodeId, Plan, Target};
use crate::tensor::{ElementType, Scalar, Tensor};
use crate::{Limit, Limits};

/// A result larger than this, and than its operands, is cheaper to compute in each run than to keep.
const MAX_GROWN_BYTES: usize = 1 << 20;

/// A product stores its operands in any case. So they may grow by this much, from quantised bytes to `f32`.
const MAX_OPERAND_GROWTH: usize = 4;

/// A constant keeps its bytes under a reshape, so a copy is worth making only while it is smaller than a page.
const MAX_RESHAPED_BYTES: usize = 4096;

/// Folding may take this long, by the plan's estimate, for each operation that a program may have: a second by default.
const NANOSECONDS_PER_OPERATION: u64 = 250;

/// Runs a plan that has no arguments and no external work. It gives no results if that would take more memory than the
/// limits allow, or more than about this many nanoseconds.
type RunPlan = fn(&Plan, u64, &Limits) -> Result<Option<Vec<Tensor>>, Diagnostic>;

/// Computes one element of this type, if the lookup knows every operand.
type EvaluateScalar = fn(&Expr, ElementType, &dyn Fn(NodeId) -> Option<Scalar>) -> Option<Scalar>;

/// How constants are computed. The runtime supplies it, so the compiler need not know how anything runs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Evaluator {
    pub run_plan: RunPlan,
    pub scalar: EvaluateScalar,
}

/// What is still worth trying to fold.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Everything,
    AllButLoops,
    Nothing,
}

/// Folds within a budget of work and memory. What would take more is left to the runs, which can be cancelled.
pub(in crate::compiler) struct Folder {
    pub evaluator: Evaluator,
    target: Target,
    limits: Limits,
    reach: Reach,
}

impl Folder {
    pub(in crate::compiler) fn new(evaluator: Evaluator, target: Target, limits: Limits) -> Self {
        Self { evaluator, target, limits, reach: Reach::Everything }
    }

    /// Folds the instructions of the outermost block, where the simplifier puts them. Returns whether there were any.
    pub(super) fn fold(&mut self, function: &mut Function) -> Result<bool, Diagnostic> {
        while self.reach != Reach::Nothing {
            let (is_constant, wanted) = survey(function, self.reach == Reach::Everything);
            if wanted.is_empty() {
                break;
            }
            if let Some(tensors) = self.evaluate(function, &is_constant, &wanted)? {
                return substitute(function, &wanted, tensors).map(|()| true);
            }
            self.reach = if self.reach == Reach::Everything { Reach::AllButLoops } else { Reach::Nothing };
        }
        Ok(false)
    }

    fn evaluate(
        &self,
        function: &Function,
        is_constant: &[bool],
        wanted: &[Value],
    ) -> Result<Option<Vec<Tensor>>, Diagnostic> {
        let instructions = function.body.instructions.iter().filter(|instruction| defines(instruction, is_constant));
        let body =
            Block { parameters: Vec::new(), instructions: instructions.cloned().collect(), results: wanted.into() };
        let mut constants = Function { name: String::new(), values: function.values.clone(), body };
        remove_dead_code(&mut constants);
        spell_out_conversions(&mut constants)?;
        let plan = assign_buffers(lower_function(&constants, &[], &[], self.target)?, self.target);
        (self.evaluator.run_plan)(&plan, self.limits.get(Limit::Operations) * NANOSECONDS_PER_OPERATION, &self.limits)
    }
}

fn substitute(function: &mut Function, wanted: &[Value], tensors: Vec<Tensor>) -> Result<(), Diagnostic> {
    let mut folded: Vec<Option<Tensor>> = vec![None; function.values.len()];
    wanted.iter().zip(tensors).for_each(|(value, tensor)| folded[value.index()] = Some(tensor));
    for mut instruction in std::mem::take(&mut function.body.instructions) {
        let mut definitions = Vec::new();
        for result in &mut instruction.results {
            if let Some(tensor) = folded[result.index()].take() {
                let (op, place) = (Op::Constant(Arc::new(compact(tensor)?)), instruction.place.clone());
                let results = smallvec![*result];
                definitions.push(Instruction { op, operands: Values::new(), results, regions: Vec::new(), place });
                *result = function.new_value(function.shape(*result).clone());
            }
        }
        function.body.instructions.push(instruction);
        function.body.instructions.extend(definitions);
    }
    remove_dead_code(function);
    Ok(())
}

fn defines(instruction: &Instruction, values: &[bool]) -> bool {
    instruction.results.iter().any(|result| values[result.index()])
}

/// Which values are an operand of a dot or a convolution, or become one element by element.
fn operands_of_products(function: &Function) -> Vec<bool> {
    let (mut is_operand, mut instructions) = (vec![false; function.values.len()], Vec::new());
    for_each_instruction(&function.body, &mut |instruction| instructions.push(instruction));
    for instruction @ Instruction { op, operands, .. } in instructions.into_iter().rev() {
        let passes_on = (is_view(op) || is_elementwise(op)) && defines(instruction, &is_operand);
        if passes_on || matches!(op, Op::Dot(_) | Op::Convolution(_) | Op::Library(LibraryOp::PackedDot)) {
            operands.iter().for_each(|operand| is_operand[operand.index()] = true);
        }
    }
    is_operand
}

/// Which values can be computed ahead.
pub(super) fn constant_values(function: &Function) -> Vec<bool> {
    survey(function, false).0
}

/// Which values can be computed ahead, and which of those should become constants.
fn survey(function: &Function, with_loops: bool) -> (Vec<bool>, Vec<Value>) {
    let count = function.values.len();
    let bytes =
        |values: &[Value]| values.iter().map(|&value| function.shape(value).byte_len()).fold(0, usize::saturating_add);
    let (mut is_constant, mut is_outer) = (vec![false; count], vec![false; count]);
    function.body.parameters.iter().for_each(|parameter| is_outer[parameter.index()] = true);
    // What a value would take to store if broadcasts were not spelled out.
    let mut weights = vec![0; count];
    let is_operand = operands_of_products(function);
    for instruction in &function.body.instructions {
        let mut foldable = is_pure(instruction) && !matches!(instruction.op, Op::Barrier | Op::Case);
        foldable &= with_loops || instruction.op != Op::While;
        for_each_use(instruction, &mut |value| foldable &= is_constant[value.index()] || !is_outer[value.index()]);
        let given = match &instruction.op {
            Op::Constant(tensor) => tensor.bytes().len(),
            _ => instruction.operands.iter().map(|operand| weights[operand.index()]).fold(0, usize::saturating_add),
        };
        let (size, is_lazy) =
            (bytes(&instruction.results), is_view(&instruction.op) || instruction.operands.is_empty());
        let growth = if defines(instruction, &is_operand) { MAX_OPERAND_GROWTH } else { 2 };
        foldable &= is_lazy || size <= given.saturating_mul(growth).max(MAX_GROWN_BYTES);
        for result in &instruction.results {
            (is_constant[result.index()], is_outer[result.index()]) = (foldable, true);
            weights[result.index()] = if is_lazy { given.min(size) } else { size };
        }
    }

    let (mut is_needed, mut wanted) = (vec![false; count], Vec::new());
    function.body.results.iter().for_each(|result| is_needed[result.index()] = true);
    // A library op takes no strided view, so each run would copy it.
    let mut must_be_dense = vec![false; count];
    for_each_instruction(&function.body, &mut |instruction| {
        if instruction.op == Op::Library(LibraryOp::PackedDot) {
            instruction.operands.iter().for_each(|operand| must_be_dense[operand.index()] = true);
        }
    });
    for instruction in function.body.instructions.iter().rev() {
        if instruction.op == Op::Reshape && defines(instruction, &must_be_dense) {
            must_be_dense[instruction.operands[0].index()] = true;
        }
        let stays = match instruction.op {
            Op::Transpose { .. } | Op::Slice { .. } | Op::Broadcast { .. } if defines(instruction, &must_be_dense) => {
                false
            }
            Op::Constant(_) | Op::Iota { .. } | Op::Broadcast { .. } => true,
            Op::Reshape => bytes(&instruction.results) > MAX_RESHAPED_BYTES,
            ref op => is_view(op) && bytes(&instruction.results) > MAX_GROWN_BYTES,
        };
        if !defines(instruction, &is_constant) || (stays && defines(instruction, &is_needed)) {
            for_each_use(instruction, &mut |value| is_needed[value.index()] = true);
        } else {
            wanted.extend(instruction.results.iter().filter(|result| is_needed[result.index()]));
        }
    }
    (is_constant, wanted)
}

/// Keeps one element of a tensor whose elements are all the same.
fn compact(tensor: Tensor) -> Result<Tensor, Diagnostic> {
    let (bytes, size) = (tensor.bytes(), tensor.shape().element_type().size());
    let is_splat = !bytes.is_empty() && bytes[size..] == bytes[..bytes.len() - size];
    Ok(if is_splat { Tensor::from_scalar(tensor.scalar_at(0))? } else { tensor })
}
