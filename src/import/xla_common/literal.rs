//! The values of constants: nested lists, hexadecimal strings and raw bytes.

use super::cursor::Cursor;
use crate::diagnostic::Diagnostic;
use crate::import::Result;
use crate::tensor::{ElementType, Scalar, Shape, Tensor};

/// Reads one element, which fills the shape, or lists nested as deep as the shape has dimensions.
pub(in crate::import) fn elements(cursor: &mut Cursor<'_>, shape: &Shape, brackets: [&str; 2]) -> Result<Tensor> {
    if !cursor.at(brackets[0]) {
        return Ok(Tensor::from_scalar(scalar(cursor, shape.element_type())?)?);
    }
    // Every element takes a byte of text at least, so this keeps a false shape from exhausting memory.
    if shape.len() > cursor.rest().len() {
        return Err(cursor.error(format!("the constant has fewer elements than its type {shape}")));
    }
    let mut tensor = Tensor::zeros(shape.clone())?;
    rows(cursor, shape, shape.dims(), brackets, tensor.bytes_mut())?;
    Ok(tensor)
}

fn rows(cursor: &mut Cursor<'_>, shape: &Shape, dims: &[usize], brackets: [&str; 2], out: &mut [u8]) -> Result<()> {
    let Some((&count, inner)) = dims.split_first() else {
        out.copy_from_slice(&scalar(cursor, shape.element_type())?.to_bytes()[..out.len()]);
        return Ok(());
    };
    cursor.expect(brackets[0])?;
    let (row_len, mut row, mut first) = (out.len() / count.max(1), 0, true);
    while cursor.next_item(&mut first, brackets[1])? {
        if row == count {
            return Err(cursor.error(format!("the constant has more elements than its type {shape}")));
        }
        rows(cursor, shape, inner, brackets, &mut out[row * row_len..][..row_len])?;
        row += 1;
    }
    if row < count && !shape.is_empty() {
        return Err(cursor.error(format!("the constant has fewer elements than its type {shape}")));
    }
    Ok(())
}

pub(in crate::import) fn scalar(cursor: &mut Cursor<'_>, element: ElementType) -> Result<Scalar> {
    if element.is_complex() {
        cursor.expect("(")?;
        let real = scalar(cursor, element.real())?;
        cursor.expect(",")?;
        let imaginary = scalar(cursor, element.real())?;
        cursor.expect(")")?;
        return Ok(Scalar::from_bits(element, real.bits() | imaginary.bits() << (4 * element.size())));
    }
    let start = cursor.clone();
    let text = cursor.number();
    if cursor.at("(") && text.ends_with("nan") {
        cursor.skip_group()?;
    }
    parse_scalar(&text, element).ok_or_else(|| start.expected(&format!("a value of type {element}")))
}

pub(in crate::import) fn parse_scalar(text: &str, element: ElementType) -> Option<Scalar> {
    let bits = if element == ElementType::Bool { 1 } else { element.bits().min(64) };
    let (negative, magnitude) = text.strip_prefix('-').map_or((false, text), |magnitude| (true, magnitude));
    let magnitude = match (magnitude, magnitude.strip_prefix("0x")) {
        (_, Some(digits)) => u64::from_str_radix(digits, 16).ok()?,
        _ if element.is_float() => return Some(Scalar::from_float(element, text.parse().ok()?)),
        ("true" | "false", _) if bits == 1 => (magnitude == "true").into(),
        _ => magnitude.parse().ok()?,
    };
    let value = if negative { -i128::from(magnitude) } else { magnitude.into() };
    // MLIR's integers have no sign, so both readings of the top bit are allowed.
    let lowest = if element.is_signed() || bits == 1 { -1 << (bits - 1) } else { 0 };
    (lowest..1 << bits).contains(&value).then(|| Scalar::from_bits(element, value as u128 & ((1 << bits) - 1)))
}

pub(in crate::import) fn from_hex(digits: &str, shape: &Shape) -> Result<Tensor> {
    let (pairs, odd) = digits.as_bytes().as_chunks::<2>();
    let whole = pairs.len() == shape.byte_len() && shape.element_type() != ElementType::Bool;
    let mut tensor = Tensor::zeros(if whole { shape.clone() } else { Shape::new(ElementType::U8, &[pairs.len()])? })?;
    // Large weights are written in hexadecimal, so this loop has no branches, which lets it be vectorised.
    let mut valid = odd.is_empty();
    let nibble = |digit: u8| (digit & 15) + 9 * (digit >> 6);
    let is_digit = |digit: u8| (digit.wrapping_sub(b'0') < 10) | ((digit | 32).wrapping_sub(b'a') < 6);
    for (byte, &[high, low]) in tensor.bytes_mut().iter_mut().zip(pairs) {
        *byte = nibble(high) << 4 | nibble(low);
        valid &= is_digit(high) & is_digit(low);
    }
    match valid {
        false => Err(Diagnostic::new("the constant is not an even number of hexadecimal digits")),
        true if whole => Ok(tensor),
        true => from_raw(tensor.bytes(), shape),
    }
}

/// Reads MLIR's storage: every element, or one that fills the shape. Predicates take a byte or a bit each.
pub(in crate::import) fn from_raw(bytes: &[u8], shape: &Shape) -> Result<Tensor> {
    let element = shape.element_type();
    let predicates = |shape: &Shape, is_set: &dyn Fn(usize) -> bool| {
        let mut tensor = Tensor::zeros(shape.clone())?;
        for (position, byte) in tensor.bytes_mut().iter_mut().enumerate() {
            *byte = is_set(position).into();
        }
        Ok(tensor)
    };
    match (element, bytes) {
        (ElementType::Bool, _) if bytes.len() == shape.len() => predicates(shape, &|position| bytes[position] != 0),
        (ElementType::Bool, _) if bytes.len() == shape.len().div_ceil(8) => {
            predicates(shape, &|position| bytes[position / 8] >> (position % 8) & 1 != 0)
        }
        (ElementType::Bool, &[byte]) => predicates(&Shape::scalar(element), &|_| byte != 0),
        _ if bytes.len() == shape.byte_len() => Ok(Tensor::from_bytes(shape.clone(), bytes)?),
        _ if bytes.len() == element.size() => Ok(Tensor::from_bytes(Shape::scalar(element), bytes)?),
        _ => Err(Diagnostic::new(format!("a constant of type {shape} cannot be made of {} bytes", bytes.len()))),
    }
}
