//! Goes through functions, regions and operations, and records the faults of each.

use super::bindings::Bindings;
use super::callees::{Callees, Symbols};
use super::node::OpNode;
use super::partitioning::Partitioning;
use super::platform::PlatformTracker;
use super::polymorphic::folding::Folding;
use super::polymorphic::shapes;
use super::report::Report;
use super::{audit, dispatch, signature};
use crate::Limits;
use crate::diagnostic::Diagnostic;
use crate::import::Result;
use crate::import::xla_common::location::LocationId;
use crate::import::xla_common::syntax::{Attribute, DYNAMIC_SHAPES, Operation, Region, SyntaxTree, Type, ValueId};
use crate::ir::{Block, Emitter, Function, Value, Values, ensure};
use crate::ops::Devices;
use crate::tensor::{Dims, ElementType, Shape};

/// A translation in progress. The ops may use its public parts. Values and their scopes are the walk's own business.
pub(super) struct Translation<'p> {
    /// Holds the function that is being translated.
    pub emitter: Emitter,
    pub callees: Callees<'p>,
    pub partitioning: Partitioning<'p>,
    pub platform: PlatformTracker,
    pub report: Report<'p>,
    program: &'p SyntaxTree<'p>,
    bindings: Bindings<'p>,
    limits: &'p Limits,
    /// The weight of the functions that are finished. Expanding an op can make it more than the census found.
    emitted: usize,
    polymorphism: Option<Polymorphism>,
    /// Whether a fault has left shapes unknown, so that any later fault could be a mere consequence.
    is_abandoned: bool,
}

/// What the walk keeps for a program with symbolic dimensions.
#[derive(Default)]
struct Polymorphism {
    /// The shapes for the main function, until it is translated. It comes first.
    arguments: Option<Vec<Shape>>,
    folding: Folding,
    /// How many regions and inlined calls enclose the walk.
    depth: usize,
}

impl<'p> Translation<'p> {
    pub fn new(program: &'p SyntaxTree<'p>, symbols: &'p Symbols<'p>, devices: Devices, limits: &'p Limits) -> Self {
        Self {
            emitter: Emitter::default(),
            callees: Callees::new(symbols),
            partitioning: Partitioning::new(symbols, devices),
            platform: PlatformTracker::default(),
            report: Report::new(program),
            program,
            bindings: Bindings::new(&program.types),
            limits,
            emitted: 0,
            polymorphism: None,
            is_abandoned: false,
        }
    }

    /// Gives the shapes of the arguments of a program that has symbolic dimensions.
    pub fn specialise(&mut self, arguments: &[Shape]) {
        self.polymorphism = Some(Polymorphism { arguments: Some(arguments.to_vec()), ..Polymorphism::default() });
    }

    pub fn is_polymorphic(&self) -> bool {
        self.polymorphism.is_some()
    }

    /// Records a fault as the last one, and returns it to end the walk with.
    pub fn abandon(&mut self, fault: Diagnostic) -> Diagnostic {
        self.fault(fault.clone());
        self.is_abandoned = true;
        fault
    }

    /// Translates a function into the open block, so that it sees the shapes and the constants of this one call.
    pub fn inline_call(&mut self, name: &str, arguments: &[Value]) -> Result<Values> {
        let function = self.callees.function(name)?;
        signature::check_returned_types(self.program, function)?;
        audit::operation(&mut self.partitioning, function)?;
        self.inline(&function.regions[0], arguments)
    }

    pub fn function(&mut self, function: &'p Operation<'p>, platform: Option<i64>) -> Function {
        self.emitter.place = self.report.place(function);
        let body = self.body(function, platform).unwrap_or_else(|fault| {
            self.fault(fault);
            Block::default()
        });
        if let Err(fault) = signature::check_returned_types(self.program, function)
            .and_then(|()| audit::operation(&mut self.partitioning, function))
        {
            self.fault(fault);
        }
        let name = function.get("sym_name").and_then(Attribute::text).unwrap_or_default();
        self.emitted += self.emitter.weight;
        if let Some(polymorphism) = &mut self.polymorphism {
            polymorphism.folding = Folding::default();
        }
        std::mem::take(&mut self.emitter).finish(name, body)
    }

    /// Translates a region into a block of its own.
    pub fn block(&mut self, region: &'p Region<'p>) -> Result<Block> {
        let parameters = self.parameters(&region.parameters);
        let block = self.block_on(region, &parameters)?;
        Ok(Block { parameters, ..block })
    }

    /// Translates a region into a block with no parameters, where `arguments` stand for the region's own.
    pub fn block_on(&mut self, region: &'p Region<'p>, arguments: &[Value]) -> Result<Block> {
        let start = self.emitter.open_block();
        let results = self.inline(region, arguments);
        let instructions = self.emitter.close_block(start);
        Ok(Block { parameters: Vec::new(), instructions, results: results?.into_vec() })
    }

    /// Translates a region into the open block, and returns its results.
    pub fn inline(&mut self, region: &'p Region<'p>, arguments: &[Value]) -> Result<Values> {
        // The census has not counted the calls that are inlined, and a function may call itself.
        if let Some(polymorphism) = &mut self.polymorphism {
            if let Err(fault) = self.limits.admit_nesting(polymorphism.depth) {
                return Err(self.abandon(fault));
            }
            polymorphism.depth += 1;
            self.emitted += 1;
        }
        let results = self.inline_in_scope(region, arguments);
        if let Some(polymorphism) = &mut self.polymorphism {
            polymorphism.depth -= 1;
        }
        self.bindings.forget(region);
        results
    }

    fn body(&mut self, function: &'p Operation<'p>, platform: Option<i64>) -> Result<Block> {
        let region = &function.regions[0];
        let constant = self.platform.enter(&mut self.emitter, self.program, function, platform)?;
        let parameters = match self.polymorphism.as_mut().and_then(|polymorphism| polymorphism.arguments.take()) {
            Some(shapes) => shapes.into_iter().map(|shape| self.emitter.parameter(shape)).collect(),
            None => self.parameters(&region.parameters[usize::from(constant.is_some())..]),
        };
        let results = self.inline(region, &[constant.as_slice(), &parameters].concat())?.into_vec();
        Ok(Block { parameters, instructions: self.emitter.close_block(0), results })
    }

    fn inline_in_scope(&mut self, region: &'p Region<'p>, arguments: &[Value]) -> Result<Values> {
        self.bindings.bind(&self.emitter, region.parameters.iter().map(|&(parameter, _)| parameter), arguments)?;
        let returns = |(last, _): &(&Operation<'_>, _)| matches!(last.kind, "return" | "sdy.return");
        let ending = region.operations.split_last().filter(returns);
        let (last, operations) =
            ending.ok_or_else(|| Diagnostic::new("a function or a region must end with a return"))?;
        let place = self.emitter.place.clone();
        let translated = operations.iter().try_for_each(|operation| self.operation(operation));
        self.emitter.place = place;
        translated?;
        audit::operation(&mut self.partitioning, last)?;
        self.bindings.operands(last)
    }

    /// Records the faults of an operation and goes on, so that all can be listed. An error means giving up.
    fn operation(&mut self, operation: &'p Operation<'p>) -> Result<()> {
        if let Err(fault) = self.limits.admit_operations(self.emitted + self.emitter.weight) {
            return Err(if self.is_polymorphic() { self.abandon(fault) } else { fault });
        }
        ensure!(!self.report.is_full(), "there are too many problems to list the rest");
        self.emitter.place = self.report.place(operation);
        let mut node = OpNode {
            operation,
            program: self.program,
            operands: self.bindings.operands(operation)?,
            shapes: Default::default(),
        };
        let mut supported =
            !node.operand_types().any(|type_| is_unsupported(type_) || !self.is_polymorphic() && is_open(type_));
        for result in operation.results.clone() {
            supported &= self.flatten(self.program.type_of(result), &mut node.shapes);
        }
        let is_open =
            self.is_polymorphic() && operation.results.clone().any(|result| is_open(self.program.type_of(result)));
        if supported {
            let bound = self
                .translate(&mut node, is_open)
                .and_then(|results| self.bindings.bind(&self.emitter, operation.results.clone(), &results));
            match bound.and_then(|()| audit::operation(&mut self.partitioning, operation)) {
                Ok(()) => return Ok(()),
                Err(fault) => self.fault(fault.within(format_args!("`{}`", operation.name))),
            }
        }
        self.is_abandoned |= is_open;
        ensure!(!self.is_abandoned, "the shapes are not known from here on");
        // Later operations get stand-ins for the results, so that their own faults can be found too.
        let stand_ins: Values = node.shapes.into_iter().map(|shape| self.emitter.parameter(shape)).collect();
        self.bindings.bind(&self.emitter, operation.results.clone(), &stand_ins)
    }

    fn translate(&mut self, node: &mut OpNode<'p>, is_open: bool) -> Result<Values> {
        if is_open {
            shapes::infer(&self.emitter, node)?;
            node.shapes.iter().try_for_each(|shape| self.limits.admit_shape(shape))?;
        }
        let start = self.emitter.open_block();
        let results = dispatch::translate(self, node)?;
        if let Some(polymorphism) = &mut self.polymorphism {
            // An op that emits nothing counts too, or a chain of calls could take for ever.
            self.emitted += usize::from(self.emitter.open_block() == start);
            if node.operation.kind != "call" {
                polymorphism.folding.fold_since(&mut self.emitter, start)?;
            }
        }
        Ok(results)
    }

    fn parameters(&mut self, declared: &[(ValueId, Option<LocationId>)]) -> Vec<Value> {
        let mut shapes = Vec::new();
        for &(parameter, _) in declared {
            self.flatten(self.program.type_of(parameter), &mut shapes);
        }
        shapes.into_iter().map(|shape| self.emitter.parameter(shape)).collect()
    }

    /// Appends the shapes of the tensors in a value, and returns whether its type is supported. A scalar stands in for
    /// a type that is not, and 0 for an open dimension.
    fn flatten(&mut self, type_: &Type, shapes: &mut impl Extend<Shape>) -> bool {
        let refusal = match type_ {
            Type::Tensor(shape) => {
                // The verifier would find this too, but has no place to give for an argument.
                if let Err(fault) = self.limits.admit_shape(shape) {
                    self.fault(fault);
                }
                shapes.extend([shape.clone()]);
                return true;
            }
            Type::Open(element, dims) => {
                let dims: Dims = dims.iter().map(|dimension| dimension.fixed().unwrap_or(0)).collect();
                match Shape::new(*element, &dims) {
                    Ok(shape) => {
                        shapes.extend([shape]);
                        if !self.is_polymorphic() {
                            self.fault(Diagnostic::new(DYNAMIC_SHAPES));
                        }
                        return self.is_polymorphic();
                    }
                    Err(error) => error.to_string(),
                }
            }
            Type::Token => return true,
            Type::Tuple(members) => {
                let mut supported = true;
                for member in members.iter() {
                    supported &= self.flatten(member, shapes);
                }
                return supported;
            }
            Type::Unsupported(message) => message.to_string(),
            other => format!("a value must be a tensor, a tuple or a token, not {other}"),
        };
        self.fault(Diagnostic::new(refusal));
        shapes.extend([Shape::scalar(ElementType::Bool)]);
        false
    }

    fn fault(&mut self, fault: Diagnostic) {
        if !self.is_abandoned {
            self.report.add(fault.or_at(&self.emitter.place));
        }
    }
}

fn is_open(type_: &Type) -> bool {
    match type_ {
        Type::Tuple(members) => members.iter().any(is_open),
        _ => matches!(type_, Type::Open(..)),
    }
}

fn is_unsupported(type_: &Type) -> bool {
    match type_ {
        Type::Tensor(_) | Type::Open(..) | Type::Token => false,
        Type::Tuple(members) => members.iter().any(is_unsupported),
        _ => true,
    }
}
