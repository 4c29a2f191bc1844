//! An operation that is being translated, with checked access to its parts.

use smallvec::SmallVec;

use crate::diagnostic::Diagnostic;
use crate::diagnostic::limits::MOST_RANK;
use crate::import::Result;
use crate::import::xla_common::syntax::{Attribute, Operation, Region, SyntaxTree, Type};
use crate::ir::{Emitter, Op, Value, Values, ensure, known_integers};
use crate::tensor::{Dims, Shape, Strides};

pub(super) struct OpNode<'p> {
    pub operation: &'p Operation<'p>,
    pub program: &'p SyntaxTree<'p>,
    /// The tensors in its operands.
    pub operands: Values,
    /// The shapes of the tensors in its results.
    pub shapes: SmallVec<[Shape; 2]>,
}

pub(super) fn natural(value: i64, what: &str) -> Result<usize> {
    usize::try_from(value).map_err(|_| Diagnostic::new(format!("`{what}` must not be negative")))
}

pub(super) fn naturals(values: &[i64], what: &str) -> Result<Dims> {
    values.iter().map(|&value| natural(value, what)).collect()
}

/// The elements of an operand that says how large something is, which must be known now.
pub(super) fn constant_sizes(emitter: &Emitter, value: Value) -> Result<Strides> {
    let refusal = "its sizes must be constants, or follow from the shapes of the arguments: export with fixed sizes";
    known_integers(emitter, value).ok_or_else(|| Diagnostic::new(refusal))
}

impl<'p> OpNode<'p> {
    /// Emits one instruction, with the node's operands and results.
    pub fn emit(&self, emitter: &mut Emitter, op: Op) -> Values {
        emitter.push(op, &self.operands, self.shapes.iter().cloned(), Vec::new())
    }

    /// The same operation on other tensors.
    pub fn with_operands(&self, operands: Values) -> Self {
        Self { operands, shapes: self.shapes.clone(), ..*self }
    }

    /// The types of the operands as they were written, with their tuples and tokens.
    pub fn operand_types(&self) -> impl Iterator<Item = &'p Type> {
        self.operation.operands.iter().map(|&operand| self.program.type_of(operand))
    }

    pub fn operands<const N: usize>(&self) -> Result<[Value; N]> {
        let wrong = |_| Diagnostic::new(format!("it takes {N} operands, not {}", self.operands.len()));
        self.operands[..].try_into().map_err(wrong)
    }

    /// The tensors in each operand as it was written.
    pub fn operands_as_written(&self) -> impl Iterator<Item = &[Value]> {
        let mut start = 0;
        self.operand_types().map(move |type_| {
            let own = &self.operands[start..][..type_.leaves()];
            start += own.len();
            own
        })
    }

    pub fn first_operand(&self) -> Result<Value> {
        self.operands.first().copied().ok_or_else(|| Diagnostic::new("it needs an operand"))
    }

    /// The shape of the only result.
    pub fn shape(&self) -> Result<&Shape> {
        ensure!(self.shapes.len() == 1, "it has one result, not {}", self.shapes.len());
        Ok(&self.shapes[0])
    }

    pub fn region(&self) -> Result<&'p Region<'p>> {
        ensure!(self.operation.regions.len() == 1, "it takes one region, not {}", self.operation.regions.len());
        Ok(&self.operation.regions[0])
    }

    /// Reads an attribute, if the operation has it.
    pub fn optional<T>(&self, name: &str, read: impl FnOnce(&'p Attribute<'p>) -> Option<T>) -> Result<Option<T>> {
        match self.operation.get(name) {
            None | Some(Attribute::Unit) => Ok(None),
            Some(Attribute::Unsupported(message)) => Err(Diagnostic::new(&**message)),
            Some(attribute) => match read(attribute) {
                None => Err(Diagnostic::new(format!("the attribute `{name}` is not of the right kind"))),
                value => Ok(value),
            },
        }
    }

    pub fn required<T>(&self, name: &str, read: impl FnOnce(&'p Attribute<'p>) -> Option<T>) -> Result<T> {
        self.optional(name, read)?.ok_or_else(|| Diagnostic::new(format!("the attribute `{name}` is missing")))
    }

    pub fn text(&self, name: &str) -> Result<&'p str> {
        self.required(name, Attribute::text)
    }

    pub fn integer_or(&self, name: &str, default: i64) -> Result<i64> {
        Ok(self.optional(name, Attribute::integer)?.unwrap_or(default))
    }

    pub fn natural(&self, name: &str) -> Result<usize> {
        natural(self.required(name, Attribute::integer)?, name)
    }

    /// An attribute that is false when it is missing.
    pub fn flag(&self, name: &str) -> Result<bool> {
        Ok(matches!(self.operation.get(name), Some(Attribute::Unit)) || self.integer_or(name, 0)? != 0)
    }

    /// A list that is empty when it is missing.
    pub fn integers(&self, name: &str) -> Result<Strides> {
        Ok(self.optional(name, Attribute::integers)?.unwrap_or_default())
    }

    /// A list that is empty when it is missing.
    pub fn dims(&self, name: &str) -> Result<Dims> {
        let values = self.integers(name)?;
        ensure!(values.len() <= MOST_RANK, "`{name}` lists {} dimensions, which no tensor has", values.len());
        naturals(&values, name)
    }

    /// A list of `len` integers, which are all `default` when it is missing.
    pub fn integers_or(&self, name: &str, len: usize, default: i64) -> Result<Strides> {
        let values = self.integers(name)?;
        ensure!(values.is_empty() || values.len() == len, "`{name}` must have {len} elements, not {}", values.len());
        Ok(if values.is_empty() { Strides::from_elem(default, len) } else { values })
    }

    /// The value that an enumerator stands for.
    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<T> {
        let text = self.text(name)?;
        let found = choices.iter().find(|(enumerator, _)| *enumerator == text);
        found.map(|&(_, value)| value).ok_or_else(|| Diagnostic::new(format!("`{text}` is not a known `{name}`")))
    }
}
