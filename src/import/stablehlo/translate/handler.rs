//! What the handler of a custom call is given: its configuration, its layouts, and results that start as operands.

use std::ops::Range;

use super::audit::refuse_unread;
use super::layouts;
use super::node::OpNode;
use crate::diagnostic::Diagnostic;
use crate::import::Result;
use crate::import::xla_common::syntax::{ALIAS_FIELDS, Attribute, Attributes, SyntaxTree, Type, ValueId};
use crate::ir::{Emitter, ensure};
use crate::ops;
use crate::ops::{Alias, Convention, Passing};
use crate::tensor::Shape;

/// Where the call has tokens, and the layouts that it states.
pub(super) fn convention(emitter: &Emitter, node: &OpNode<'_>) -> Result<Convention> {
    let operands = node.operands.iter().map(|&operand| emitter.shape(operand));
    let result_types = node.operation.results.clone().map(|result| node.program.type_of(result));
    Ok(Convention {
        operands: passings(node, "operand_layouts", node.operand_types(), operands)?,
        results: passings(node, "result_layouts", result_types, node.shapes.iter())?,
    })
}

/// `shapes` are those of the tensors in `types`, without any at the end that only give sizes.
fn passings<'a>(
    node: &OpNode<'_>,
    name: &str,
    types: impl Iterator<Item = &'a Type>,
    mut shapes: impl Iterator<Item = &'a Shape>,
) -> Result<Vec<Passing>> {
    fn note_tokens(type_: &Type, is_token: &mut Vec<bool>) {
        match type_ {
            Type::Tuple(members) => members.iter().for_each(|member| note_tokens(member, is_token)),
            _ => is_token.push(*type_ == Type::Token),
        }
    }
    let (mut is_token, mut passings) = (Vec::new(), Vec::new());
    types.for_each(|type_| note_tokens(type_, &mut is_token));
    let layouts = node.optional(name, Attribute::list)?.unwrap_or_default();
    ensure!(layouts.is_empty() || layouts.len() == is_token.len(), "`{name}` must have {} layouts", is_token.len());
    for (position, is_token) in is_token.into_iter().enumerate() {
        if is_token {
            passings.push(Passing::Token);
        } else if let Some(shape) = shapes.next() {
            let order = layouts::order(layouts.get(position), name, shape)?;
            passings.push(if order.iter().rev().is_sorted() { Passing::RowMajor } else { Passing::Permuted(order) });
        }
    }
    Ok(passings)
}

/// A call's `output_operand_aliases`, with their tuples flattened.
pub(super) fn aliases(emitter: &Emitter, node: &OpNode<'_>) -> Result<Vec<Alias>> {
    let wrong = |why| Diagnostic::new(format!("`output_operand_aliases` {why}"));
    let results: Vec<ValueId> = node.operation.results.clone().collect();
    let (mut aliases, mut is_aliased) = (Vec::new(), vec![false; node.shapes.len()]);
    for alias in node.optional("output_operand_aliases", Attribute::list)?.unwrap_or_default() {
        refuse_unread(
            "alias",
            alias.fields().iter().map(|(name, _)| *name).filter(|name| !ALIAS_FIELDS.contains(name)),
        )?;
        let [result_path, operand, operand_path] = ALIAS_FIELDS.map(|name| alias.get(name));
        let path = |path: Option<&Attribute<'_>>| path.map_or(Some(Default::default()), Attribute::integers);
        let (Some(mut result_path), Some(operand), Some(mut operand_path)) =
            (path(result_path), operand.and_then(Attribute::integer), path(operand_path))
        else {
            return Err(wrong("must hold aliases"));
        };
        operand_path.insert(0, operand);
        // Several results count as a tuple, and one as itself.
        if results.len() == 1 {
            result_path.insert(0, 0);
        }
        let found = member(node.program, &results, &result_path).zip(member(
            node.program,
            &node.operation.operands,
            &operand_path,
        ));
        let (targets, sources) = found.ok_or_else(|| wrong("names an operand or a result that the call lacks"))?;
        let operands = node.operands.get(sources.clone()).ok_or_else(|| wrong("names an operand that gives sizes"))?;
        let shapes = operands.iter().map(|&operand| emitter.shape(operand));
        if !shapes.eq(&node.shapes[targets.clone()]) {
            return Err(wrong("joins an operand and a result of different types"));
        }
        for (result, operand) in targets.zip(sources) {
            ensure!(!is_aliased[result], "`output_operand_aliases` names a result twice");
            is_aliased[result] = true;
            aliases.push(Alias { result, operand });
        }
    }
    Ok(aliases)
}

/// Follows `path`, whose first index chooses one of `values` and whose others choose members of tuples. Returns the
/// positions of the tensors found there, among all the tensors in `values`.
fn member(program: &SyntaxTree<'_>, values: &[ValueId], path: &[i64]) -> Option<Range<usize>> {
    let whole = Type::Tuple(values.iter().map(|&value| program.type_of(value).clone()).collect());
    let (mut start, mut type_) = (0, &whole);
    for &index in path {
        let (Type::Tuple(members), Ok(index)) = (type_, usize::try_from(index)) else { return None };
        type_ = members.get(index)?;
        start += members[..index].iter().map(Type::leaves).sum::<usize>();
    }
    Some(start..start + type_.leaves())
}

/// The fields of a call's configuration, and its string if it has one.
pub(super) fn attributes(node: &OpNode<'_>, config: &Attributes<'_>) -> Result<Vec<(String, ops::Attribute)>> {
    let (mut budget, mut attributes) = (1 << 20, Vec::new());
    for (name, value) in config.iter() {
        ensure!(name != Alias::ATTRIBUTE, "the name `{name}` is reserved");
        let value = handler_attribute(value, &mut budget).map_err(|fault| fault.within(format_args!("`{name}`")))?;
        attributes.push((name.to_owned(), value));
    }
    if let Some(Attribute::String(bytes)) = node.operation.get("backend_config")
        && !bytes.is_empty()
    {
        attributes.push(("backend_config".into(), ops::Attribute::Bytes(bytes.to_vec())));
    }
    Ok(attributes)
}

/// `budget` counts values, since shared attributes and splats are written out here.
fn handler_attribute(attribute: &Attribute<'_>, budget: &mut usize) -> Result<ops::Attribute> {
    let cost = 1 + match attribute {
        Attribute::Dense(shape, _) => shape.len(),
        Attribute::Integers(values) => values.len(),
        Attribute::String(bytes) => bytes.len() / 64,
        Attribute::Dictionary(fields) => fields.iter().map(|(name, _)| name.len() / 64).sum(),
        _ => 0,
    };
    *budget = budget
        .checked_sub(cost)
        .ok_or_else(|| Diagnostic::new("its attributes are too large: pass the data as an operand"))?;
    let unsupported =
        || Diagnostic::new("a handler can be given only numbers, strings, and arrays and dictionaries of them");
    Ok(match attribute {
        Attribute::Unit => ops::Attribute::Bool(true),
        Attribute::Bool(value) => ops::Attribute::Bool(*value),
        Attribute::Integer(value) => ops::Attribute::Integer(*value),
        Attribute::Float(value) => ops::Attribute::Float(value.to_bits()),
        Attribute::Number(scalar) => {
            ops::Attribute::Number { element: scalar.element_type(), bits: scalar.bits() as u64 }
        }
        Attribute::String(bytes) => ops::Attribute::Bytes(bytes.to_vec()),
        Attribute::Integers(values) => {
            ops::Attribute::Array(values.iter().copied().map(ops::Attribute::Integer).collect())
        }
        Attribute::Array(items) => {
            ops::Attribute::Array(items.iter().map(|item| handler_attribute(item, budget)).collect::<Result<_>>()?)
        }
        Attribute::Dictionary(fields) => {
            let field = |(name, value): &(&str, _)| Ok(((*name).to_owned(), handler_attribute(value, budget)?));
            ops::Attribute::Dictionary(fields.iter().map(field).collect::<Result<_>>()?)
        }
        Attribute::Dense(shape, data) if !shape.element_type().is_complex() => {
            let copies = if data.shape().rank() == 0 { shape.len() } else { 1 };
            ops::Attribute::Numbers { element: shape.element_type(), bytes: data.bytes().repeat(copies) }
        }
        _ => return Err(unsupported()),
    })
}
