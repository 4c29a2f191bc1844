//! One node as an operator sees it: its inputs, the values of those that decide shapes, and its attributes.
//!
//! It notes what the operator reads, so that an input or an attribute that nothing honours is refused.

use std::cell::Cell;
use std::sync::Arc;

use super::facts::{Dequantised, Facts};
use super::proto::{Attribute, AttributeKind, Graph};
use super::types;
use super::weights::Weights;
use crate::diagnostic::{Diagnostic, ensure};
use crate::import::Result;
use crate::ir::expand::precision::widen_half;
use crate::ir::{Emitter, Value};
use crate::tensor::{Dims, ElementType, Scalar, Tensor};

struct Input {
    given: Value,
    /// What the operator computes with, which may be wider.
    value: Value,
    is_read: Cell<bool>,
}

pub(super) struct Node<'m> {
    pub opset: i64,
    inputs: Vec<Option<Input>>,
    attributes: Vec<(&'m str, &'m Attribute, Cell<bool>)>,
    pub outputs: &'m [String],
    facts: &'m Facts,
    weights: &'m Weights<'m>,
}

pub(super) fn missing(what: &str) -> Diagnostic {
    Diagnostic::new(format!("it needs `{what}`"))
}

impl<'m> Node<'m> {
    pub(super) fn new(
        opset: i64,
        inputs: Vec<Option<Value>>,
        attributes: Vec<(&'m str, &'m Attribute)>,
        outputs: &'m [String],
        (facts, weights): (&'m Facts, &'m Weights<'m>),
    ) -> Self {
        let input = |given| Input { given, value: given, is_read: Cell::new(false) };
        let inputs = inputs.into_iter().map(|value| value.map(input)).collect();
        let attributes = attributes.into_iter().map(|(name, value)| (name, value, Cell::new(false))).collect();
        Self { opset, inputs, attributes, outputs, facts, weights }
    }

    /// Converts the inputs that are 16-bit floats to `f32`.
    pub(super) fn widen(&mut self, emitter: &mut Emitter) {
        self.inputs.iter_mut().flatten().for_each(|input| input.value = widen_half(emitter, input.given));
    }

    pub(super) fn refuse_unread(&self) -> Result<()> {
        for (name, _, is_read) in &self.attributes {
            ensure!(is_read.get(), "the attribute `{name}` is not supported here in opset {}", self.opset);
        }
        for (index, input) in self.inputs.iter().enumerate() {
            ensure!(input.as_ref().is_none_or(|input| input.is_read.get()), "it takes no input {index} here");
        }
        Ok(())
    }

    /// Whether anything may use this output.
    pub(super) fn wants(&self, output: usize) -> bool {
        self.outputs.get(output).is_some_and(|name| !name.is_empty())
    }

    fn read(&self, index: usize) -> Option<&Input> {
        self.inputs.get(index)?.as_ref().inspect(|input| input.is_read.set(true))
    }

    pub(super) fn optional(&self, index: usize) -> Option<Value> {
        self.read(index).map(|input| input.value)
    }

    pub(super) fn input(&self, index: usize) -> Result<Value> {
        self.optional(index).ok_or_else(|| Diagnostic::new(format!("it needs input {index}")))
    }

    /// The first `N` inputs.
    pub(super) fn inputs<const N: usize>(&self) -> Result<[Value; N]> {
        let mut values = [Value(0); N];
        for (index, value) in values.iter_mut().enumerate() {
            *value = self.input(index)?;
        }
        Ok(values)
    }

    pub(super) fn inputs_from(&self, first: usize) -> Result<Vec<Value>> {
        (first..self.inputs.len()).map(|index| self.input(index)).collect()
    }

    /// What `value` was made from, if it is a result of `DequantizeLinear`.
    pub(super) fn dequantised(&self, value: Value) -> Option<Dequantised> {
        self.facts.dequantised.borrow().get(&value).copied()
    }

    pub(super) fn note_dequantised(&self, value: Value, source: Dequantised) {
        self.facts.dequantised.borrow_mut().insert(value, source);
    }

    /// The elements of an input, if it is there and they happen to be known.
    pub(super) fn if_known(&self, emitter: &Emitter, index: usize) -> Option<Vec<Scalar>> {
        self.facts.elements(emitter, self.read(index)?.given)
    }

    /// The elements of an input that decides a shape, or `None` if it is left out.
    pub(super) fn known(&self, emitter: &Emitter, index: usize) -> Result<Option<Vec<Scalar>>> {
        let Some(&Input { given, .. }) = self.read(index) else { return Ok(None) };
        let unknown = || self.facts.unknown(emitter, given, &format!("input {index} must be known when loading"));
        self.facts.elements(emitter, given).map(Some).ok_or_else(unknown)
    }

    pub(super) fn known_ints(&self, emitter: &Emitter, index: usize) -> Result<Option<Vec<i64>>> {
        let integer = |scalar: Scalar| {
            let integer =
                scalar.integer().ok_or_else(|| Diagnostic::new(format!("input {index} must hold integers")))?;
            Ok(i64::try_from(integer).unwrap_or(i64::MAX))
        };
        self.known(emitter, index)?.map(|scalars| scalars.into_iter().map(integer).collect()).transpose()
    }

    pub(super) fn known_floats(&self, emitter: &Emitter, index: usize) -> Result<Option<Vec<f64>>> {
        let number = |scalar: Scalar| scalar.float().or(scalar.integer().map(|x| x as f64)).unwrap_or(f64::NAN);
        Ok(self.known(emitter, index)?.map(|scalars| scalars.into_iter().map(number).collect()))
    }

    pub(super) fn known_int(&self, emitter: &Emitter, index: usize) -> Result<Option<i64>> {
        self.known_ints(emitter, index)?.map(|list| only(&list, index)).transpose()
    }

    pub(super) fn known_float(&self, emitter: &Emitter, index: usize, what: &str) -> Result<f64> {
        only(&self.known_floats(emitter, index)?.ok_or_else(|| missing(what))?, index)
    }

    pub(super) fn known_size(&self, emitter: &Emitter, index: usize, what: &str) -> Result<usize> {
        types::size(self.known_int(emitter, index)?.ok_or_else(|| missing(what))?)
    }

    pub(super) fn known_sizes(&self, emitter: &Emitter, index: usize, what: &str) -> Result<Dims> {
        types::sizes(&self.known_ints(emitter, index)?.ok_or_else(|| missing(what))?)
    }

    /// A list that is the attribute `name` before the opset `since`, and an input from then on.
    pub(super) fn moved_list(
        &self,
        emitter: &Emitter,
        name: &str,
        index: usize,
        since: i64,
    ) -> Result<Option<Vec<i64>>> {
        if self.opset < since { Ok(self.ints(name)?.map(<[i64]>::to_vec)) } else { self.known_ints(emitter, index) }
    }

    fn attribute(&self, name: &str, kind: AttributeKind) -> Result<Option<&'m Attribute>> {
        let Some((_, attribute, is_read)) = self.attributes.iter().find(|entry| entry.0 == name) else {
            return Ok(None);
        };
        is_read.set(true);
        ensure!(attribute.kind == kind as i32, "the attribute `{name}` must be of the kind {kind:?}");
        Ok(Some(attribute))
    }

    /// Accepts attributes that cannot change the result.
    pub(super) fn without_effect(&self, names: &[&str]) {
        self.attributes.iter().filter(|entry| names.contains(&entry.0)).for_each(|entry| entry.2.set(true));
    }

    pub(super) fn optional_int(&self, name: &str) -> Result<Option<i64>> {
        Ok(self.attribute(name, AttributeKind::Int)?.map(|attribute| attribute.i))
    }

    pub(super) fn int(&self, name: &str, default: i64) -> Result<i64> {
        Ok(self.optional_int(name)?.unwrap_or(default))
    }

    pub(super) fn flag(&self, name: &str, default: bool) -> Result<bool> {
        Ok(self.int(name, default.into())? != 0)
    }

    /// The attribute `axis`.
    pub(super) fn axis(&self, default: i64, rank: usize) -> Result<usize> {
        types::axis(self.int("axis", default)?, rank)
    }

    /// A positive number, which is required if it has no default.
    pub(super) fn count(&self, name: &str, default: Option<i64>) -> Result<usize> {
        let count = self.optional_int(name)?.or(default).ok_or_else(|| missing(name))?;
        ensure!(count > 0, "`{name}` must be positive, but is {count}");
        types::size(count)
    }

    /// An element type, for which 0 means that none is given.
    pub(super) fn element(&self, name: &str) -> Result<Option<ElementType>> {
        self.optional_int(name)?.filter(|&code| code != 0).map(types::element).transpose()
    }

    pub(super) fn optional_float(&self, name: &str) -> Result<Option<f64>> {
        Ok(self.attribute(name, AttributeKind::Float)?.map(|attribute| attribute.f.into()))
    }

    /// Attributes have single precision, and so do their defaults.
    pub(super) fn float(&self, name: &str, default: f32) -> Result<f64> {
        Ok(self.optional_float(name)?.unwrap_or(default.into()))
    }

    pub(super) fn ints(&self, name: &str) -> Result<Option<&'m [i64]>> {
        Ok(self.attribute(name, AttributeKind::Ints)?.map(|attribute| &attribute.ints[..]))
    }

    /// A list of `len` sizes, each of which is `default` if the list is left out.
    pub(super) fn sizes(&self, name: &str, len: usize, default: usize) -> Result<Dims> {
        let Some(list) = self.ints(name)?.filter(|list| !list.is_empty()) else {
            return Ok(Dims::from_elem(default, len));
        };
        ensure!(list.len() == len, "`{name}` must have {len} numbers, but is {list:?}");
        types::sizes(list).map_err(|fault| fault.within(format_args!("`{name}`")))
    }

    pub(super) fn floats(&self, name: &str) -> Result<Option<&'m [f32]>> {
        Ok(self.attribute(name, AttributeKind::Floats)?.map(|attribute| &attribute.floats[..]))
    }

    pub(super) fn text(&self, name: &str) -> Result<Option<&'m str>> {
        self.attribute(name, AttributeKind::String)?.map(|attribute| utf8(&attribute.s)).transpose()
    }

    pub(super) fn texts(&self, name: &str) -> Result<Option<Vec<&'m str>>> {
        let texts = |attribute: &'m Attribute| attribute.strings.iter().map(|text| utf8(text)).collect();
        self.attribute(name, AttributeKind::Strings)?.map(texts).transpose()
    }

    /// What the word in an attribute stands for. The first of `choices` is the default.
    pub(super) fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<T> {
        let word = self.text(name)?.unwrap_or(choices[0].0);
        choices.iter().find(|choice| choice.0 == word).map(|choice| choice.1).ok_or_else(|| {
            let words: Vec<_> = choices.iter().map(|choice| choice.0).collect();
            Diagnostic::new(format!("`{name}` is `{word}`, and must be one of {}", words.join(", ")))
        })
    }

    pub(super) fn tensor(&self, name: &str) -> Result<Option<Arc<Tensor>>> {
        let stored = self.attribute(name, AttributeKind::Tensor)?.map(|attribute| attribute.t.as_ref());
        stored.map(|stored| self.weights.dense(stored.ok_or_else(|| missing(name))?)).transpose()
    }

    pub(super) fn sparse_tensor(&self, name: &str) -> Result<Option<Arc<Tensor>>> {
        let stored =
            self.attribute(name, AttributeKind::SparseTensor)?.map(|attribute| attribute.sparse_tensor.as_ref());
        stored.map(|stored| self.weights.sparse(stored.ok_or_else(|| missing(name))?)).transpose()
    }

    pub(super) fn graph(&self, name: &str) -> Result<&'m Graph> {
        self.attribute(name, AttributeKind::Graph)?
            .and_then(|attribute| attribute.g.as_deref())
            .ok_or_else(|| missing(name))
    }
}

fn only<T: Copy>(list: &[T], index: usize) -> Result<T> {
    ensure!(list.len() == 1, "input {index} must be one number, but has {}", list.len());
    Ok(list[0])
}

fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| Diagnostic::new("an attribute is not UTF-8 text"))
}
