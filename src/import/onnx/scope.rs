//! What the names in a graph or in a function's body stand for.

use rustc_hash::FxHashMap;

use super::proto::{Attribute, Node};
use crate::diagnostic::{Diagnostic, ensure};
use crate::import::Result;
use crate::ir::Value;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Binding {
    Value(Value),
    /// An optional input that was left out.
    Absent,
    /// The output of a node whose fault has been reported.
    Failed,
}

pub(super) struct Scope<'s, 'm> {
    /// The version of the default domain.
    pub opset: i64,
    /// A subgraph sees the names of the graphs around it. A function's body sees only its own.
    outer: Option<&'s Scope<'s, 'm>>,
    names: FxHashMap<&'m str, Binding>,
    /// The attributes of the call, in the outermost scope of a function's body.
    pub attributes: FxHashMap<&'m str, &'m Attribute>,
}

impl<'m> Scope<'_, 'm> {
    pub(super) fn new(opset: i64) -> Self {
        Self { opset, outer: None, names: FxHashMap::default(), attributes: FxHashMap::default() }
    }

    pub(super) fn inner(&self) -> Scope<'_, 'm> {
        Scope { outer: Some(self), ..Scope::new(self.opset) }
    }

    pub(super) fn bind(&mut self, name: &'m str, value: Value) {
        self.set(name, Binding::Value(value));
    }

    pub(super) fn set(&mut self, name: &'m str, binding: Binding) {
        self.names.insert(name, binding);
    }

    fn chain(&self) -> impl Iterator<Item = &Scope<'_, 'm>> {
        std::iter::successors(Some(self), |scope| scope.outer)
    }

    pub(super) fn get(&self, name: &str) -> Result<Binding> {
        if name.is_empty() {
            return Ok(Binding::Absent);
        }
        let found = self.chain().find_map(|scope| scope.names.get(name).copied());
        found.ok_or_else(|| Diagnostic::new(format!("nothing defines `{name}` before it is used")))
    }

    /// The attributes of a node by name, with those that refer to a call's replaced by what the call gave.
    pub(super) fn attributes_of(&self, node: &'m Node) -> Result<Vec<(&'m str, &'m Attribute)>> {
        let mut attributes = Vec::new();
        for attribute in &node.attribute {
            if attribute.ref_attr_name.is_empty() {
                attributes.push((&*attribute.name, attribute));
            } else if let Some(&given) = self.chain().find_map(|scope| scope.attributes.get(&*attribute.ref_attr_name))
            {
                ensure!(given.g.is_none(), "a function cannot take a graph: inline it with `onnx.inliner`");
                attributes.push((&*attribute.name, given));
            }
        }
        Ok(attributes)
    }
}
