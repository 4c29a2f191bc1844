//! The reference interpreter: each op as its definition reads, one element at a time.
//!
//! It is the oracle of the tests, so it shares no kernel with the product and makes no attempt to be fast.
//! An importer also works out with it the few small values that decide shapes.
//! Floating-point work is done in double precision and rounded once for each op.

mod array;
mod linalg;
mod movement;
mod products;
mod scalar;
mod special;
mod with_regions;

use rustc_hash::FxHashMap;

pub(super) use self::array::Array;
use super::{Block, Function, Instruction, Module, Op};
use crate::diagnostic::Diagnostic;
use crate::ops::{CollectiveKind, External, LibraryOp, Signs};
use crate::tensor::{ElementType, Scalar, Shape, UnaryOp};
#[cfg(feature = "test-oracle")]
use crate::{ir::ensure, ops::Devices, tensor::Tensor};

type Result<T> = std::result::Result<T, Diagnostic>;

/// Runs a verified module on one device.
#[cfg(feature = "test-oracle")]
pub(crate) fn evaluate(module: &Module, arguments: &[Tensor]) -> Result<Vec<Tensor>> {
    ensure!(module.devices == Devices::default(), "the reference interpreter runs on one device");
    let main = &module.functions[module.main.index()];
    let expected: Vec<&Shape> = main.body.parameters.iter().map(|&parameter| main.shape(parameter)).collect();
    let found: Vec<&Shape> = arguments.iter().map(Tensor::shape).collect();
    ensure!(expected == found, "the program takes {expected:?}, not {found:?}");
    let results = CallFrame::new(module, main).block(&main.body, arguments.iter().map(Array::from_tensor).collect())?;
    results.iter().map(Array::to_tensor).collect()
}

/// Runs one verified instruction, whose regions use nothing from outside them.
#[cfg(feature = "onnx")]
pub(super) fn evaluate_instruction(
    module: &Module,
    function: &Function,
    instruction: &Instruction,
    operands: Vec<Array>,
) -> Result<Vec<Array>> {
    let mut frame = CallFrame::new(module, function);
    frame.set(&instruction.operands, operands);
    frame.instruction(instruction)
}

/// One call of a function.
struct CallFrame<'m> {
    module: &'m Module,
    function: &'m Function,
    values: FxHashMap<super::Value, Array>,
}

impl<'m> CallFrame<'m> {
    fn new(module: &'m Module, function: &'m Function) -> Self {
        Self { module, function, values: FxHashMap::default() }
    }

    fn get(&self, values: &[super::Value]) -> Vec<Array> {
        values.iter().map(|value| self.values[value].clone()).collect()
    }

    fn set(&mut self, values: &[super::Value], arrays: Vec<Array>) {
        for (value, array) in values.iter().zip(arrays) {
            self.values.insert(*value, array);
        }
    }

    fn block(&mut self, block: &Block, arguments: Vec<Array>) -> Result<Vec<Array>> {
        self.set(&block.parameters, arguments);
        for instruction in &block.instructions {
            let results = self.instruction(instruction).map_err(|fault| fault.or_at(&instruction.place))?;
            self.set(&instruction.results, results);
        }
        Ok(self.get(&block.results))
    }

    /// Runs a region whose parameters and results are scalars.
    fn apply(&mut self, region: &Block, arguments: impl IntoIterator<Item = Scalar>) -> Result<Vec<Scalar>> {
        let results = self.block(region, arguments.into_iter().map(Array::scalar).collect())?;
        Ok(results.iter().map(|result| result.elements[0]).collect())
    }

    fn holds(&mut self, region: &Block, arguments: impl IntoIterator<Item = Scalar>) -> Result<bool> {
        Ok(self.apply(region, arguments)?[0].bits() != 0)
    }

    fn instruction(&mut self, instruction: &Instruction) -> Result<Vec<Array>> {
        let (operands, regions) = (self.get(&instruction.operands), &instruction.regions[..]);
        let shapes: Vec<&Shape> = instruction.results.iter().map(|&result| self.function.shape(result)).collect();
        match &instruction.op {
            Op::While => {
                let mut carried = operands;
                while self.block(&regions[0], carried.clone())?[0].elements[0].bits() != 0 {
                    carried = self.block(&regions[1], carried)?;
                }
                Ok(carried)
            }
            Op::For { trips } => {
                let counter = self.function.shape(regions[0].parameters[operands.len()]).element_type();
                (0..*trips).try_fold(operands, |mut carried, trip| {
                    carried.push(Array::scalar(Scalar::from_integer(counter, trip.into())));
                    self.block(&regions[0], carried)
                })
            }
            Op::Case => {
                let selector = operands[0].elements[0];
                let index = match selector.element_type() {
                    ElementType::Bool => usize::from(selector.bits() == 0),
                    _ => (selector.bits() as usize).min(regions.len() - 1),
                };
                self.block(&regions[index], Vec::new())
            }
            Op::Call(id) => {
                let callee = &self.module.functions[id.index()];
                CallFrame::new(self.module, callee).block(&callee.body, operands)
            }
            Op::Reduce { dimensions } => self.reduce(&operands, dimensions, &regions[0], &shapes),
            Op::ReduceWindow(window) => self.reduce_window(&operands, window, &regions[0], &shapes),
            Op::SelectAndScatter(window) => self.select_and_scatter(&operands, window, regions),
            Op::Scatter(indexing) => self.scatter(&operands, indexing, &regions[0]),
            Op::Sort { dimension, .. } => self.sort(&operands, *dimension, &regions[0]),
            Op::Library(op) => match op {
                LibraryOp::TopK => Ok(movement::top_k(&operands[0], &shapes)),
                LibraryOp::PackedDot => Ok(vec![products::packed_dot(&operands, shapes[0])]),
                LibraryOp::Fft { kind, lengths } => Ok(vec![products::fft(&operands[0], *kind, lengths, shapes[0])]),
                LibraryOp::Linalg(op) => linalg::evaluate(*op, &operands, &shapes),
                LibraryOp::SparseProduct => Ok(vec![products::sparse(&operands, shapes[0])]),
            },
            Op::External { op, .. } => alone(op, operands),
            Op::Callback { index, .. } => Err(Diagnostic::new(format!("the run reached Python callback {index}"))),
            Op::Fail { message } => Err(Diagnostic::new(message)),
            op => Ok(vec![single_result(op, &operands, shapes[0])]),
        }
    }
}

/// The ops that reach outside the program, as they behave when there is only one device.
fn alone(op: &External, operands: Vec<Array>) -> Result<Vec<Array>> {
    match op {
        External::ReplicaId | External::PartitionId => Ok(vec![Array::scalar(Scalar::zero(ElementType::U32))]),
        External::Collective(op) if op.kind == CollectiveKind::Permute && op.groups.is_empty() => {
            let shape = &operands[0].shape;
            Ok(vec![Array::by_position(shape, |_| Scalar::zero(shape.element_type()))])
        }
        External::Collective(_) => Ok(operands),
        _ => Err(Diagnostic::new("the reference interpreter has no handlers, feeds or random state")),
    }
}

/// Gives each operand's element at one position.
type OperandElements<'a> = &'a dyn Fn(usize) -> Scalar;

pub(super) fn single_result(op: &Op, operands: &[Array], shape: &Shape) -> Array {
    let element = shape.element_type();
    let map = |apply: &dyn Fn(OperandElements<'_>) -> Scalar| {
        Array::by_position(shape, |position| apply(&|operand| operands[operand].elements[position]))
    };
    match op {
        Op::Constant(data) => Array::by_position(shape, |position| data.scalar_at(position % data.shape().len())),
        Op::Iota { dimension } => Array::by_index(shape, |index| {
            scalar::convert(Scalar::from_bits(ElementType::U64, index[*dimension] as u128), element)
        }),
        Op::Unary(op) => map(&|x| scalar::unary(*op, x(0), element)),
        Op::Binary(op) => map(&|x| scalar::binary(*op, x(0), x(1), element)),
        Op::Compare(comparison) => {
            map(&|x| Scalar::from_bits(element, scalar::compare(*comparison, x(0), x(1)).into()))
        }
        Op::Select => map(&|x| if x(0).bits() != 0 { x(1) } else { x(2) }),
        Op::Fma => map(&|x| scalar::fma(x(0), x(1), x(2))),
        Op::MultiplyAdd(signs) => map(&|x| {
            let negated = |at| scalar::unary(UnaryOp::Negate, x(at), element);
            match signs {
                Signs::Add => scalar::fma(x(0), x(1), x(2)),
                Signs::Subtract => scalar::fma(x(0), x(1), negated(2)),
                Signs::SubtractFrom => scalar::fma(negated(0), x(1), x(2)),
            }
        }),
        Op::Convert | Op::Barrier => map(&|x| scalar::convert(x(0), element)),
        Op::ReducePrecision { exponent_bits, mantissa_bits } => {
            map(&|x| scalar::reduce_precision(x(0), *exponent_bits, *mantissa_bits))
        }
        Op::Dot(dimensions) => products::dot(&operands[0], &operands[1], dimensions, shape),
        Op::Convolution(dimensions) => products::convolution(&operands[0], &operands[1], dimensions, shape),
        _ => movement::evaluate(op, operands, shape),
    }
}
