//! The attributes that the text has given names, as in `#name = ...`.
//!
//! An alias may use others, so a few lines could stand for an attribute of any size or depth.

use std::borrow::Cow;
use std::cell::Cell;

use rustc_hash::FxHashMap;

use crate::import::Result;
use crate::import::xla_common::syntax::Attribute;
use crate::import::xla_common::{MAX_DEPTH, MAX_NODES, too_deep};
use crate::ir::ensure;

#[derive(Default)]
pub(in crate::import) struct Aliases<'a> {
    /// Each with its number of nodes.
    values: FxHashMap<&'a str, (Attribute<'a>, usize)>,
    /// How many nodes all uses of aliases have stood for so far.
    expanded: Cell<usize>,
}

impl<'a> Aliases<'a> {
    pub(super) fn define(&mut self, name: &'a str, value: Attribute<'a>) -> Result<()> {
        let nodes = count_nodes(&value, 0)?;
        self.values.insert(name, (value, nodes));
        Ok(())
    }

    /// An unknown name is no error, because it may be the alias of a location.
    pub(super) fn expand(&self, name: &str) -> Result<Attribute<'a>> {
        let Some((value, nodes)) = self.values.get(name) else { return Ok(Attribute::Opaque) };
        self.expanded.update(|expanded| expanded + nodes);
        ensure!(self.expanded.get() <= MAX_NODES, "the aliases stand for more than {MAX_NODES} attributes");
        Ok(value.clone())
    }
}

fn count_nodes(attribute: &Attribute<'_>, depth: usize) -> Result<usize> {
    ensure!(depth <= MAX_DEPTH, "{}", too_deep("aliases nest"));
    let fields = |fields: &[(&str, Attribute<'_>)]| fields.iter().map(|(_, value)| count_nodes(value, depth + 1)).sum();
    let inner: Result<usize> = match attribute {
        Attribute::Array(items) => items.iter().map(|item| count_nodes(item, depth + 1)).sum(),
        Attribute::Dictionary(named) => fields(named),
        Attribute::Struct(named) => fields(named),
        Attribute::MeshGroups(groups) => count_nodes(&groups.mesh, depth + 1),
        Attribute::Integers(values) => Ok(values.len() / 8),
        Attribute::String(Cow::Owned(bytes)) => Ok(bytes.len() / 64),
        _ => Ok(0),
    };
    Ok(1 + inner?)
}
