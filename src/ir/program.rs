//! Modules, functions, blocks and instructions.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::Op;
use crate::diagnostic::{Diagnostic, Place};
use crate::ops::Devices;
use crate::tensor::Shape;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Module {
    pub name: String,
    /// No function calls itself, directly or not.
    pub functions: Vec<Function>,
    pub main: FunctionId,
    /// One for each parameter of the main function.
    pub parameters: Vec<Parameter>,
    /// One for each result of the main function.
    pub result_names: Vec<Option<String>>,
    pub devices: Devices,
    pub warnings: Vec<Diagnostic>,
}

impl Module {
    /// Makes a result the next value of a parameter of the same shape, in place of any other donation of either.
    pub(crate) fn feed_back(&mut self, result: usize, parameter: usize) {
        let is_donated = match self.parameters[parameter].donation {
            Some(Donation::FedBy { is_donated, .. }) => is_donated,
            donation => donation.is_some(),
        };
        for other in &mut self.parameters {
            other.donation.take_if(|donation| *donation == Donation::ToResult(result));
        }
        self.parameters[parameter].donation = Some(Donation::FedBy { result, is_donated });
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Parameter {
    pub name: Option<String>,
    pub donation: Option<Donation>,
}

/// Permission for the program to overwrite an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Donation {
    /// With this result, which has the same shape.
    ToResult(usize),
    /// With any result of the same shape.
    ToAny,
    /// This result, which has the same shape, is the argument of the next run. Unless the argument `is_donated` anyway,
    /// lowering decides whether it is overwritten.
    FedBy { result: usize, is_donated: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct FunctionId(pub u32);

impl FunctionId {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// An index into [`Function::values`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Value(pub u32);

impl Value {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

pub(crate) type Values = SmallVec<[Value; 4]>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Function {
    pub name: String,
    /// The shape of every value, those of nested blocks included. Each is defined at most once.
    pub values: Vec<Shape>,
    pub body: Block,
}

impl Function {
    pub(crate) fn shape(&self, value: Value) -> &Shape {
        &self.values[value.index()]
    }

    pub(crate) fn new_value(&mut self, shape: Shape) -> Value {
        self.values.push(shape);
        Value(self.values.len() as u32 - 1)
    }
}

/// Straight-line code. It may use the values that enclosing blocks define before it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Block {
    pub parameters: Vec<Value>,
    pub instructions: Vec<Instruction>,
    pub results: Vec<Value>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Instruction {
    pub op: Op,
    pub operands: Values,
    pub results: Values,
    #[serde(deserialize_with = "crate::ops::partial::nested")]
    pub regions: Vec<Block>,
    pub place: Place,
}

impl Instruction {
    /// How much it counts against the limit on operations, without its regions.
    pub(crate) fn weight(&self) -> usize {
        let payload = if let Op::External { op, .. } = &self.op { op.words() } else { 0 };
        weight(self.operands.len() + self.results.len() + payload)
    }
}

/// How much an instruction counts against the limit on operations. `parts` is the number of its operands, results and
/// words of attributes, which all take memory.
pub(crate) fn weight(parts: usize) -> usize {
    1 + parts / 8
}
