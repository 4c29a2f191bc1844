//! Calls of functions, and composites, which are calls that have a name.

use smallvec::smallvec;

use super::audit::refuse_unread;
use super::node::{OpNode, natural};
use super::platform::known_scalar;
use super::walk::Translation;
use super::{elementwise, top_k};
use crate::import::Result;
use crate::import::xla_common::syntax::{Attribute, field};
use crate::ir::{Op, Values};

pub(super) fn call<'p>(translation: &mut Translation<'p>, node: &OpNode<'p>) -> Result<Values> {
    let name = node.text("callee")?;
    if translation.is_polymorphic() {
        return translation.inline_call(name, &node.operands);
    }
    let Translation { emitter, callees, platform, .. } = translation;
    // A callee that is given a known platform is translated for that platform, and does not take it as an operand.
    let position = match node.operands.first() {
        Some(&first) if callees.takes_platform(name) => known_scalar(emitter, first),
        _ => None,
    };
    let callee = callees.id(name, position)?;
    let operands = &node.operands[usize::from(position.is_some())..];
    platform.note_use(node, operands);
    Ok(emitter.push(Op::Call(callee), operands, node.shapes.iter().cloned(), Vec::new()))
}

pub(super) fn composite<'p>(translation: &mut Translation<'p>, node: &OpNode<'p>) -> Result<Values> {
    let name = node.text("name")?;
    let attributes = node.operation.get("composite_attributes").map_or(&[][..], Attribute::fields);
    // The IR's own op stands in for the decomposition only if every attribute is accounted for.
    let others = attributes.iter().map(|(key, _)| *key).filter(|key| (name, *key) != ("chlo.top_k", "k"));
    let is_plain = refuse_unread(name, others).is_ok();
    if let ("chlo.top_k", true, Some(k)) = (name, is_plain, field(attributes, "k").and_then(Attribute::integer)) {
        return top_k::exact(&mut translation.emitter, node, natural(k, "k")?, true);
    }
    if let Some(op) = name.strip_prefix("chlo.").filter(|_| is_plain)
        && let Some(native) = elementwise::native(&mut translation.emitter, node, op)
    {
        return Ok(smallvec![native]);
    }
    let decomposition = node.text("decomposition")?;
    if translation.is_polymorphic() {
        return translation.inline_call(decomposition, &node.operands);
    }
    let callee = translation.callees.id(decomposition, None)?;
    Ok(node.emit(&mut translation.emitter, Op::Call(callee)))
}
