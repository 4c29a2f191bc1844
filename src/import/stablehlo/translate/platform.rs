//! Programs that JAX exported for several platforms.
//!
//! Such a program takes the position of the platform as its first argument, hands it to every function, and branches on
//! it. Each function is translated for the position that it is given, and the other platforms' branches are left out.

use super::node::OpNode;
use crate::import::Result;
use crate::import::xla_common::syntax::{Attribute, Operation, SyntaxTree, Type};
use crate::ir::{Emitter, Value, ensure, known_integers};
use crate::tensor::{ElementType, Scalar};

/// How the targets that JAX calls only on the CPU begin.
const CPU_PREFIXES: &[&str] = &["lapack_", "blas_", "cpu_"];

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

/// Follows the position of the platform through a program.
#[derive(Default)]
pub(super) struct PlatformTracker {
    /// The constant that holds the position, while a function that is given one is being translated.
    position: Option<Value>,
    evidence: Evidence,
}

impl PlatformTracker {
    /// Starts a function. If it is given a `position`, returns the constant that stands for its first parameter.
    pub fn enter(
        &mut self,
        emitter: &mut Emitter,
        program: &SyntaxTree<'_>,
        function: &Operation<'_>,
        position: Option<i64>,
    ) -> Result<Option<Value>> {
        self.position = None;
        let Some(position) = position else { return Ok(None) };
        let first = function.regions[0].parameters.first().map(|&(parameter, _)| program.type_of(parameter));
        let element = match first {
            Some(Type::Tensor(shape)) => shape.element_type(),
            _ => ElementType::Bool,
        };
        ensure!(element.is_integer(), "the index of the platform must be an integer");
        self.position = Some(emitter.splat(Scalar::from_integer(element, position.into()), &[])?);
        Ok(self.position)
    }

    /// Notes whether a node depends on the platform. JAX starts with a `case` that has a branch for each.
    pub fn note_use(&mut self, node: &OpNode<'_>, operands: &[Value]) {
        if self.position.is_some_and(|platform| operands.contains(&platform)) {
            self.evidence.platforms.get_or_insert(node.operation.regions.len().max(2));
        }
    }

    /// Notes the target of a custom call.
    pub fn note_target(&mut self, target: &str) {
        self.evidence.calls_cpu |= CPU_PREFIXES.iter().any(|prefix| target.starts_with(prefix));
    }

    /// The only branch of a `case` that this platform can take, if there is one.
    pub fn branch(&self, emitter: &Emitter, node: &OpNode<'_>) -> Option<usize> {
        if self.position.is_none() || node.operation.kind != "case" {
            return None;
        }
        let selector = node.operands.first().filter(|&&selector| emitter.element(selector) == ElementType::I32)?;
        let (index, last) = (known_scalar(emitter, *selector)?, node.operation.regions.len().checked_sub(1)?);
        Some(usize::try_from(index).map_or(last, |index| index.min(last)))
    }

    pub fn evidence(&self) -> Evidence {
        self.evidence
    }
}

pub(super) fn known_scalar(emitter: &Emitter, value: Value) -> Option<i64> {
    match known_integers(emitter, value)?[..] {
        [only] => Some(only),
        _ => None,
    }
}
