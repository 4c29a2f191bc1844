//! A call's attributes, laid out as a handler reads them.

#![forbid(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::c_void;

use super::abi::{self, AttributeKind};
use super::frame::{Arena, data_type};
use crate::Error;
use crate::ops::Attribute;
use crate::tensor::ElementType;

pub(super) fn dictionary(arena: &mut Arena, fields: &[(String, Attribute)]) -> Result<abi::Attributes, Error> {
    let sorted: BTreeMap<_, _> = fields.iter().map(|(name, value)| (name, value)).collect();
    let (mut kinds, mut names, mut values) = (Vec::new(), Vec::new(), Vec::new());
    for (name, attribute) in sorted {
        let (kind, value) = value(arena, attribute).map_err(|error| Error::argument(format!("`{name}`: {error}")))?;
        kinds.push(kind);
        names.push(text(arena, name.as_bytes()));
        values.push(value);
    }
    let len = kinds.len() as i64;
    let (kinds, names, values) = (arena.keep(kinds), arena.keep(names), arena.keep(values));
    Ok(abi::Attributes { len, kinds, names, values, ..abi::Attributes::EMPTY })
}

fn value(arena: &mut Arena, attribute: &Attribute) -> Result<(AttributeKind, *mut c_void), Error> {
    match attribute {
        Attribute::Bytes(bytes) => Ok((AttributeKind::String, text(arena, bytes).cast())),
        Attribute::Dictionary(fields) => {
            let nested = dictionary(arena, fields)?;
            Ok((AttributeKind::Dictionary, arena.keep(vec![nested]).cast()))
        }
        Attribute::Numbers { element, bytes } => array(arena, *element, bytes),
        Attribute::Array(items) => {
            let element = items.first().and_then(number).map_or(ElementType::I64, |(element, _)| element);
            let mut bytes = Vec::new();
            for item in items {
                let (_, bits) = number(item).filter(|&(own, _)| own == element).ok_or_else(mixed)?;
                bytes.extend(bits.to_le_bytes().into_iter().take(element.size()));
            }
            array(arena, element, &bytes)
        }
        Attribute::Bool(_) | Attribute::Integer(_) | Attribute::Float(_) | Attribute::Number { .. } => {
            let (element, bits) = number(attribute).ok_or_else(mixed)?;
            // There is room for the widest element, whatever type a damaged file states.
            let value = arena.keep(vec![u128::from(bits)]).cast();
            let scalar = abi::Scalar { data_type: data_type(element)?, value };
            Ok((AttributeKind::Scalar, arena.keep(vec![scalar]).cast()))
        }
    }
}

fn mixed() -> Error {
    Error::argument("an array that is passed to a handler of XLA's must hold numbers of one type")
}

/// The type and the bits of a scalar.
fn number(attribute: &Attribute) -> Option<(ElementType, u64)> {
    match *attribute {
        Attribute::Bool(value) => Some((ElementType::Bool, value.into())),
        Attribute::Integer(value) => Some((ElementType::I64, value as u64)),
        Attribute::Float(bits) => Some((ElementType::F64, bits)),
        Attribute::Number { element, bits } => Some((element, bits)),
        Attribute::Bytes(_) | Attribute::Array(_) | Attribute::Dictionary(_) | Attribute::Numbers { .. } => None,
    }
}

fn array(arena: &mut Arena, element: ElementType, bytes: &[u8]) -> Result<(AttributeKind, *mut c_void), Error> {
    let array =
        abi::Array { data_type: data_type(element)?, len: bytes.len() / element.size(), data: keep(arena, bytes) };
    Ok((AttributeKind::Array, arena.keep(vec![array]).cast()))
}

fn text(arena: &mut Arena, bytes: &[u8]) -> *mut abi::ByteSpan {
    let span = abi::ByteSpan { start: keep(arena, bytes).cast(), len: bytes.len() };
    arena.keep(vec![span])
}

/// A copy that is aligned for any element. A zero follows it, as it does XLA's strings, and handlers count on that.
fn keep(arena: &mut Arena, bytes: &[u8]) -> *mut c_void {
    let mut words = vec![0_u128; bytes.len() / size_of::<u128>() + 1];
    bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
    arena.keep(words).cast()
}
