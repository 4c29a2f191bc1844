//! NumPy's format for one array.

use std::io::{self, Read, Write};

use anyhow::{Context, Result, ensure};
use npyz::{DType, NpyHeader, Order};
use thunkrt::Limits;
use thunkrt::tensor::{ElementType, Shape, Tensor};

use super::{Borrowed, NotNumbers, Stored};

/// NumPy has the same limit.
const MAX_HEADER: usize = 10_000;

/// NumPy's code for a type, without the byte order. It stores a type that it lacks, such as `bf16`, as opaque bytes.
fn code(element: ElementType) -> String {
    let kind = match element {
        ElementType::Bool => 'b',
        _ if element.is_small() => 'V',
        _ if element.is_signed() => 'i',
        _ if element.is_unsigned() => 'u',
        _ if element.is_complex() => 'c',
        ElementType::F16 | ElementType::F32 | ElementType::F64 => 'f',
        _ => 'V',
    };
    format!("{kind}{}", element.size())
}

/// Reads an array from a source of `len` bytes.
pub fn read(source: &mut dyn Read, len: u64, limits: &Limits) -> Result<Stored> {
    let mut source = source.take(len);
    let (header, is_e5m2) = read_header(&mut source).context("the .npy header is truncated or damaged")?;
    let descriptor = match header.dtype() {
        DType::Plain(plain) => plain.to_string(),
        other => other.descr(),
    };
    ensure!(
        !header.uses_pickled_array(),
        NotNumbers("it holds pickled Python objects: save each array of a dict or list on its own".into())
    );
    let is_opaque = descriptor.get(1..) == Some("V1") && !is_e5m2;
    let element = match is_opaque {
        true => Some(&ElementType::U8),
        false if is_e5m2 => Some(&ElementType::F8E5M2),
        false => ElementType::ALL.iter().find(|&&element| descriptor.get(1..) == Some(&code(element))),
    };
    let &element =
        element.ok_or_else(|| NotNumbers(format!("the dtype {descriptor} is not a boolean or a supported number")))?;
    let dims: Vec<_> = header.shape().iter().map(|&dim| usize::try_from(dim).unwrap_or(usize::MAX)).collect();
    let shape = Shape::new(element, &dims)?;
    let (expected, found) = (shape.byte_len() as u64, source.limit());
    ensure!(found >= expected, "it is truncated: {shape} takes {expected} bytes, and there are {found}");
    ensure!(found == expected, "{} bytes follow the array: save several arrays with numpy.savez", found - expected);
    limits.check_shape(&shape)?;

    let mut tensor = Tensor::zeros(shape)?;
    source.read_exact(tensor.bytes_mut())?;
    if descriptor.starts_with('>') {
        tensor.bytes_mut().chunks_exact_mut(element.real().size()).for_each(<[u8]>::reverse);
    }
    if header.order() == Order::Fortran {
        tensor = from_column_major(&tensor)?;
    }
    Ok(if is_opaque { Stored::Opaque(tensor) } else { Stored::Typed(tensor) })
}

/// The parser recurses on brackets, trusts the stated length and multiplies the dimensions, so all are bounded first.
///
/// ml_dtypes has NumPy save `float8_e5m2` as `f1`, which the parser refuses. That is read as `V1`, and reported beside it.
fn read_header(source: &mut dyn Read) -> Result<(NpyHeader, bool)> {
    let mut bytes = vec![0; 12];
    source.read_exact(&mut bytes)?;
    let field = if bytes[6] == 1 { 8..10 } else { 8..12 };
    let len = bytes[field.clone()].iter().rev().fold(0, |len, &byte| len << 8 | usize::from(byte));
    ensure!((2..=MAX_HEADER).contains(&len), "it claims to be {len} bytes long");
    bytes.resize(field.end + len, 0);
    source.read_exact(&mut bytes[12..])?;
    let brackets = bytes[field.end..].iter().filter(|byte| b"([{".contains(byte)).count();
    ensure!(brackets <= 8, NotNumbers("it does not describe a plain array".into()));
    ensure!(product_of_numbers(&bytes[field.end..]).is_some(), "its shape is too large to address");
    let float_of_a_byte = bytes[field.end..].windows(3).position(|text| text == b"f1'");
    if let Some(position) = float_of_a_byte {
        bytes[field.end + position] = b'V';
    }
    let header = NpyHeader::from_reader(&bytes[..])?;
    let is_e5m2 = float_of_a_byte.is_some() && matches!(header.dtype(), DType::Plain(_));
    Ok((header, is_e5m2))
}

/// Multiplies every number in a header that is not zero, as Python would read it. `None` means overflow.
fn product_of_numbers(header: &[u8]) -> Option<u64> {
    let words = header.split(|&byte| !byte.is_ascii_alphanumeric() && byte != b'_');
    words.filter(|word| word.first().is_some_and(u8::is_ascii_digit)).try_fold(1, |product: u64, word| {
        let word = String::from_utf8_lossy(word).replace('_', "").to_ascii_lowercase();
        let prefixed = [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().find(|(prefix, _)| word.starts_with(prefix));
        let (digits, radix) = prefixed.map_or((&word[..], 10), |(_, radix)| (&word[2..], radix));
        let digits = digits.chars().map_while(|digit| digit.to_digit(radix));
        let number =
            digits.map(u64::from).try_fold(0, |sum: u64, digit| sum.checked_mul(radix.into())?.checked_add(digit));
        product.checked_mul(number?.max(1))
    })
}

fn from_column_major(stored: &Tensor) -> Result<Tensor> {
    let (shape, mut tensor) = (stored.shape(), Tensor::zeros(stored.shape().clone())?);
    let size = shape.element_type().size();
    for (mut rest, element) in stored.bytes().chunks_exact(size).enumerate() {
        let position = shape.dims().iter().fold(0, |position, dim| {
            let index = rest % dim;
            rest /= dim;
            position * dim + index
        });
        tensor.bytes_mut()[position * size..][..size].copy_from_slice(element);
    }
    Ok(tensor)
}

pub fn write(target: &mut dyn Write, array: &Borrowed<'_>) -> io::Result<()> {
    const PREFIX: &[u8] = b"\x93NUMPY\x01\x00";
    let element = array.shape.element_type();
    let order = if element.size() == 1 || element == ElementType::BF16 { '|' } else { '<' };
    let dims: String = array.shape.dims().iter().map(|dim| format!("{dim},")).collect();
    let header = format!("{{'descr': '{order}{}', 'fortran_order': False, 'shape': ({dims}), }}", code(element));
    // The data starts on a multiple of 64, after the header's length and its final newline.
    let width = (PREFIX.len() + 3 + header.len()).next_multiple_of(64) - PREFIX.len() - 3;
    target.write_all(PREFIX)?;
    target.write_all(&u16::try_from(width + 1).map_err(io::Error::other)?.to_le_bytes())?;
    writeln!(target, "{header:width$}")?;
    target.write_all(array.bytes)
}
