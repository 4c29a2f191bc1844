//! Programs that JAX exported for several platforms.
//!
//! Such a program takes the position of the platform as its first argument, hands it to every function, and branches on
//! it. Each function is translated for the position that it is given, and the other platforms' branches are left out.

use super::{Node, Translator};
use crate::import::Result;
use crate::import::syntax::{Attribute, Operation, Type};
use crate::ir::{Op, Value, Values, ensure};
use crate::tensor::{ElementType, Scalar};

/// What a translation has learnt of the platform that it was made for.
#[derive(Clone, Copy, Default)]
pub(super) struct Evidence {
    /// How many platforms there seem to be, if the position makes any difference.
    pub platforms: Option<usize>,
    /// Whether the program calls a library that only the CPU has.
    pub calls_cpu: bool,
}

pub(super) fn takes_platform(function: &Operation<'_>) -> bool {
    let Some(first) = function.get("arg_attrs").and_then(|arguments| arguments.items().first()) else { return false };
    first.get("jax.global_constant").and_then(Attribute::text) == Some("_platform_index")
        || first.get("jax.platform_index").and_then(Attribute::integer) == Some(1)
}

impl<'p> Translator<'p> {
    /// The constant that stands for a function's first parameter.
    pub(super) fn platform_constant(&mut self, function: &Operation<'_>, position: i64) -> Result<Value> {
        let first = function.regions[0].parameters.first().map(|&(parameter, _)| self.type_of(parameter));
        let element = match first {
            Some(Type::Tensor(shape)) => shape.element_type(),
            _ => ElementType::Bool,
        };
        ensure!(element.is_integer(), "the index of the platform must be an integer");
        self.emitter.splat(Scalar::from_integer(element, position.into()), &[])
    }

    pub(super) fn call(&mut self, node: &Node<'p>) -> Result<Values> {
        let name = node.text("callee")?;
        let first =
            node.operands.first().filter(|_| self.symbols.get(name).is_some_and(|callee| takes_platform(callee)));
        let position = first.and_then(|&first| self.known_scalar(first));
        let callee = self.callee_for(name, position)?;
        let operands = &node.operands[usize::from(position.is_some())..];
        self.note_platform(node, operands);
        Ok(self.emitter.push(Op::Call(callee), operands, node.shapes.iter().cloned(), Vec::new()))
    }

    /// Notes whether a node depends on the platform. JAX starts with a `case` that has a branch for each.
    pub(super) fn note_platform(&mut self, node: &Node<'p>, operands: &[Value]) {
        if self.platform.is_some_and(|platform| operands.contains(&platform)) {
            self.evidence.platforms.get_or_insert(node.operation.regions.len().max(2));
        }
    }

    /// The only branch of a `case` that this platform can take, if there is one.
    pub(super) fn platform_branch(&self, node: &Node<'p>) -> Option<usize> {
        self.platform.filter(|_| node.operation.kind == "case")?;
        let selector = node.operands.first().filter(|&&selector| self.emitter.element(selector) == ElementType::I32)?;
        let (index, last) = (self.known_scalar(*selector)?, node.operation.regions.len().checked_sub(1)?);
        Some(usize::try_from(index).map_or(last, |index| index.min(last)))
    }

    fn known_scalar(&self, value: Value) -> Option<i64> {
        match self.known_integers(value, 0)?[..] {
            [only] => Some(only),
            _ => None,
        }
    }
}
